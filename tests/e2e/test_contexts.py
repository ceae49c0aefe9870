"""Sub-devices, contexts and the buffers that move between them, through plain gRPC."""

import os
import random
import signal

import numpy as np
import pytest

from grpc_api import Api
from harness import MIB, ROOT, eventually, has_ended

ONES = np.ones(1024, "<i4")
ROOT_DEVICE = ""


class Holder:
    """A lease, and shorthands for the calls on it."""

    def __init__(self, api, **part):
        self.api = api
        self.id = api.acquire(**part)

    def call(self, name, **fields):
        return self.api.call(name, {"lease_id": self.id, **fields})

    def refusal(self, name, **fields):
        return self.api.reason(name, {"lease_id": self.id, **fields})[1]

    def split(self, **fields):
        return list(self.call("ContextService/SplitDevice", **fields).sub_devices)

    def halves(self):
        root = self.call("ContextService/GetSubDevice").sub_device
        return [child.id for child in self.split(equally=len(root.units) // 2)[:2]]

    def queues(self, *members):
        """Makes a context, and returns its members' queues."""
        context = self.call("ContextService/CreateContext", members=members).context.id
        return [{"lease_id": self.id, "context_id": context, "sub_device_id": m} for m in members]

    def upload(self, array, data_type="DATA_TYPE_INT32"):
        header = {"lease_id": self.id, "spec": {"data_type": data_type, "shape": array.shape}}
        data = array.tobytes()
        chunks = [{"chunk": data[at : at + MIB]} for at in range(0, len(data), MIB)]
        return self.api.call("BufferService/UploadBuffer", [{"header": header}, *chunks]).buffer.id

    def download(self, buffer, dtype="<i4"):
        responses = self.call("BufferService/DownloadBuffer", buffer_id=buffer)
        return np.frombuffer(b"".join(response.chunk for response in responses), dtype)

    def add(self, queue, buffer, value=1):
        return self.api.call("JobService/AddScalar", {"job": addition(queue, buffer, value)}).job

    def submit(self, **job):
        return self.api.call("JobService/SubmitJob", job).job.id

    def wait(self, job):
        return self.call("JobService/WaitJob", job_id=job).job

    def count(self, queue, buffer):
        job = {"queue": queue, "buffer": {"buffer_id": buffer}, "output": "NONZERO_OUTPUT_COUNT"}
        return self.api.call("JobService/Nonzero", {"job": job}).job.nonzero.count

    def calls(self):
        calls, token = [], ""
        while True:
            page = self.call("ContextService/ListDriverCalls", page_size=1000, page_token=token)
            calls += page.calls
            if not (token := page.next_page_token):
                return calls

    def tally(self):
        """The contexts, allocations and copies so far."""
        calls = self.calls()
        names = [call.call for call in calls]
        copies = sum(call.call == "write" and call.between_contexts for call in calls)
        return names.count("context"), names.count("allocation"), copies


def view(buffer, first=None, count=None):
    window = None if first is None else {"element_offset": first, "shape": [count]}
    return {"buffer_id": buffer, "window": window}


def addition(queue, buffer, value=1, *window):
    return {"queue": queue, "buffer": view(buffer, *window), "value": value}


@pytest.fixture
def holder(api, two_units):
    return Holder(api)


FIRST_USE = ["queue", "allocation", "write", "launch", "finish"]
NEXT_USE = ["queue", "launch", "finish"]


@pytest.mark.parametrize(
    ("layout", "tally", "value", "order"),
    [
        ("separate", (2, 2, 1), 3, ["context", "context", *FIRST_USE, "read", *FIRST_USE]),
        ("shared", (1, 1, 0), 3, ["context", *FIRST_USE, *NEXT_USE]),
        ("fused", (1, 1, 0), 4, ["context", *FIRST_USE, *NEXT_USE, *NEXT_USE]),
    ],
)
def test_layouts(holder, layout, tally, value, order):
    a, b = holder.halves()
    contexts = {"separate": [[a], [b]], "shared": [[a, b]], "fused": [[ROOT_DEVICE, a, b]]}[layout]
    queues = [queue for members in contexts for queue in holder.queues(*members)]
    buffer = holder.upload(ONES)
    jobs = [holder.add(queue, buffer).id for queue in queues]

    assert np.array_equal(holder.download(buffer), ONES * value)
    assert holder.tally() == tally
    calls = holder.calls()
    assert [call.call for call in calls] == ["partition", *order, "read"]
    assert [call.number for call in calls] == list(range(1, len(calls) + 1))
    launches = [(c.context_id, c.sub_device_id, c.job_id) for c in calls if c.call == "launch"]
    assert launches == [
        (queue["context_id"], queue["sub_device_id"], job)
        for queue, job in zip(queues, jobs, strict=True)
    ]
    moved = {(c.buffer_id, c.size_bytes) for c in calls if c.call in ("read", "write")}
    assert moved == {(buffer, ONES.nbytes)}


def test_a_buffer_is_allocated_once_per_context_and_copied_only_when_it_has_changed(holder):
    (here,), (there,) = (holder.queues(half) for half in holder.halves())
    buffer = holder.upload(ONES)
    for queue in (here, there, here, there):
        assert holder.count(queue, buffer) == ONES.size
    assert holder.tally() == (2, 2, 1)
    holder.add(here, buffer, -1)
    assert holder.count(there, buffer) == 0
    assert holder.tally() == (2, 2, 2)


def test_each_allocation_counts_against_the_budget(api, two_units):
    holder = Holder(api, memory_bytes=5 * MIB)
    ones = np.ones(MIB // 2, "<i4")
    first, second, third = (holder.queues(ROOT_DEVICE)[0] for _ in range(3))
    buffer = holder.upload(ones)
    holder.add(first, buffer)
    holder.add(second, buffer)
    code, info = api.failure("JobService/AddScalar", {"job": addition(third, buffer)})
    assert (code, info.reason) == ("RESOURCE_EXHAUSTED", "OVER_BUDGET")
    assert info.metadata["needed_bytes"] == str(ones.nbytes)

    holder.call("ContextService/DeleteContext", context_id=first["context_id"])
    holder.add(third, buffer)
    assert np.array_equal(holder.download(buffer), ones * 4)


def test_a_buffer_leaves_a_deleted_context_without_room_for_two(api, two_units):
    holder = Holder(api, memory_bytes=30 * MIB)
    ones = np.ones(5 * MIB, "<i4")
    buffer = holder.upload(ones)
    for _ in range(3):
        (queue,) = holder.queues(ROOT_DEVICE)
        for _ in range(10):
            holder.submit(add_scalar=addition(queue, buffer))
        holder.call("ContextService/DeleteContext", context_id=queue["context_id"])
    holder.call("JobService/Synchronize")
    assert np.array_equal(holder.download(buffer), ones * 31)


def test_a_member_runs_while_another_is_in_the_middle_of_a_kernel(holder, device):
    if device["type"] != "cpu":
        pytest.skip("a GPU finishes the long job before the short one can be sent")
    slow, quick = holder.queues(*holder.halves())
    large, small = holder.upload(np.ones(64 * MIB, "<i4")), holder.upload(ONES)
    holder.add(slow, large)
    holder.add(quick, small)

    def overtaken():
        long_job = holder.submit(add_scalar=addition(slow, large))
        short_job = holder.add(quick, small)
        long_job = holder.wait(long_job)
        # The long job was with the driver before the short one was, and came back after it.
        return long_job.finish_time.ToNanoseconds() > short_job.finish_time.ToNanoseconds()

    eventually(overtaken)


def test_deleting_a_context_loses_no_data_and_no_queued_job(holder):
    (queue,) = holder.queues(holder.halves()[0])
    buffer = holder.upload(ONES)
    for _ in range(20):
        holder.submit(add_scalar=addition(queue, buffer))
    holder.call("ContextService/DeleteContext", context_id=queue["context_id"])
    refusal = holder.api.reason("JobService/AddScalar", {"job": addition(queue, buffer)})
    assert refusal == ("NOT_FOUND", "CONTEXT_NOT_FOUND")
    assert np.array_equal(holder.download(buffer), ONES * 21)
    holder.add({"lease_id": holder.id}, buffer)
    assert np.array_equal(holder.download(buffer), ONES * 22)


def test_the_members_of_contexts_are_limited_and_deleting_makes_room(api):
    holder = Holder(api, units=1)
    queues = [holder.queues(ROOT_DEVICE)[0] for _ in range(7)]
    assert holder.refusal("ContextService/CreateContext", members=[""]) == "LIMIT_EXCEEDED"
    buffer = holder.upload(ONES)
    for queue in queues:
        holder.add(queue, buffer)
        holder.call("ContextService/DeleteContext", context_id=queue["context_id"])
    # The last lingers, since it has the data.
    for _ in range(6):
        holder.queues(ROOT_DEVICE)
    assert holder.refusal("ContextService/CreateContext", members=[""]) == "LIMIT_EXCEEDED"
    assert np.array_equal(holder.download(buffer), ONES * 8)


def test_a_queue_runs_while_another_is_held_up(holder):
    default = {"lease_id": holder.id}
    (member,) = holder.queues(holder.halves()[0])
    large = holder.upload(np.ones(16 * MIB, "<i4"))
    small = holder.upload(ONES)
    holder.add(default, large)
    # A download that nobody reads holds the default queue, and any job that would change its data.
    unread = holder.call("BufferService/DownloadBuffer", buffer_id=large)
    next(unread)
    behind = holder.submit(add_scalar=addition(default, holder.upload(ONES)))

    assert holder.count(member, small) == ONES.size
    holder.api.call("JobService/Synchronize", {"queue": member})
    dependent = holder.submit(add_scalar=addition(member, large))
    for job in (behind, dependent):
        assert holder.call("JobService/GetJob", job_id=job).job.state == 1  # Queued.
    assert np.all(np.frombuffer(b"".join(r.chunk for r in unread), "<i4") == 2)
    assert np.all(holder.download(large) == 3)


@pytest.mark.parametrize("seed", range(3))
def test_jobs_on_any_queues_give_the_results_of_running_in_the_order_submitted(holder, seed):
    rng = random.Random(seed)
    a, b = holder.halves()
    queues = [{"lease_id": holder.id}, *holder.queues(ROOT_DEVICE, a, b), *holder.queues(a, b)]
    size = 200_000
    models = {holder.upload(np.zeros(size, "<i4")): np.zeros(size, "<i4") for _ in range(3)}
    counts = {}
    for step in range(300):
        queue, buffer = rng.choice(queues), rng.choice(list(models))
        first = rng.randrange(size)
        window = (first, rng.randrange(size - first + 1))
        part = models[buffer][first : first + window[1]]
        if rng.random() < 0.6:
            value = rng.choice([-1, 1])
            holder.submit(add_scalar=addition(queue, buffer, value, *window))
            part += value
        else:
            job = {"queue": queue, "buffer": view(buffer, *window)}
            job = holder.submit(nonzero=job | {"output": "NONZERO_OUTPUT_COUNT"})
            counts[job] = np.count_nonzero(part)
        if step == 150:
            holder.call("ContextService/DeleteContext", context_id=queues[-1]["context_id"])
            queues[-2:] = holder.queues(b, a)
    for buffer, model in models.items():
        assert np.array_equal(holder.download(buffer), model)
    assert {job: holder.wait(job).nonzero.count for job in counts} == counts
    holder.call("JobService/Synchronize")


def test_a_cancelled_addition_has_changed_nothing(holder):
    queue, buffer = {"lease_id": holder.id}, holder.upload(np.zeros(4 * MIB, "<i4"))
    jobs = []
    for _ in range(30):
        jobs.append(holder.submit(add_scalar=addition(queue, buffer)))
        holder.call("JobService/CancelJob", job_id=jobs[-1])
    succeeded = sum(not holder.wait(job).HasField("error") for job in jobs)
    assert np.all(holder.download(buffer) == succeeded)


def test_a_kept_result_moves_to_another_context(holder):
    (here,), (there,) = (holder.queues(half) for half in holder.halves())
    job = {"queue": here, "buffer": view(holder.upload(ONES)), "output": "NONZERO_OUTPUT_BUFFER"}
    result = holder.api.call("JobService/Nonzero", {"job": job}).job.nonzero.buffer.id
    assert holder.count(there, result) == ONES.size - 1  # The first coordinate is 0.
    assert [c.buffer_id for c in holder.calls() if c.call == "allocation"][1:] == [result, result]
    assert np.array_equal(holder.download(result, "<i8"), np.arange(ONES.size))


def test_what_is_not_a_member_has_no_queue(holder):
    a, b = holder.halves()
    (on_a,) = holder.queues(a)
    (on_root,) = holder.queues(ROOT_DEVICE)
    buffer = holder.upload(ONES)
    for queue in (
        on_a | {"sub_device_id": b},
        on_a | {"sub_device_id": ROOT_DEVICE},
        on_root | {"sub_device_id": a},
        {"lease_id": holder.id, "sub_device_id": a},
    ):
        refusal = holder.api.reason("JobService/AddScalar", {"job": addition(queue, buffer)})
        assert refusal == ("INVALID_ARGUMENT", "NOT_IN_CONTEXT")


def test_bad_requests(holder):
    a, _ = holder.halves()
    create, split = "ContextService/CreateContext", "ContextService/SplitDevice"
    assert holder.refusal(create) == "BAD_REQUEST"
    assert holder.refusal(create, members=[a, a]) == "BAD_REQUEST"
    assert holder.refusal(create, members=["nothing"]) == "SUB_DEVICE_NOT_FOUND"
    assert holder.refusal(create, members=[a], partition=1) == "BAD_REQUEST"
    assert holder.refusal(split) == "BAD_SPLIT"
    assert holder.refusal(split, equally=0) == "BAD_SPLIT"
    assert holder.refusal(split, by_counts={"counts": [2**32 - 1, 2]}) == "BAD_SPLIT"
    assert holder.refusal("ContextService/DeleteContext") == "BAD_REQUEST"
    assert holder.refusal("ContextService/DeleteSubDevice") == "BAD_REQUEST"

    queue = {"lease_id": holder.id}
    floats = holder.upload(np.ones(4, "<f4"), "DATA_TYPE_FLOAT32")
    for job in (addition(queue, floats), addition(queue, holder.upload(ONES), 1, 1000, 25)):
        assert holder.api.reason("JobService/AddScalar", {"job": job})[1] == "BAD_TENSOR"
    assert holder.api.reason("JobService/AddScalar")[1] == "BAD_REQUEST"


def test_a_retry_makes_nothing_new_and_a_repeat_does(holder):
    first = holder.split(equally=1, request_id="once")
    assert holder.split(equally=1, request_id="once") == first
    assert holder.split(equally=1)[0].id != first[0].id
    request = {"members": [first[0].id], "request_id": "once"}
    made = holder.call("ContextService/CreateContext", **request)
    assert holder.call("ContextService/CreateContext", **request) == made
    assert holder.tally()[0] == 1
    other_split = {"by_counts": {"counts": [2]}, "request_id": "once"}
    assert holder.refusal("ContextService/SplitDevice", **other_split) == "BAD_REQUEST"
    other_context = request | {"members": [first[1].id]}
    assert holder.refusal("ContextService/CreateContext", **other_context) == "BAD_REQUEST"


def test_a_context_outlives_its_members_name(holder):
    a, _ = holder.halves()
    (queue,) = holder.queues(a)
    holder.call("ContextService/DeleteSubDevice", sub_device_id=a)
    assert holder.refusal("ContextService/GetSubDevice", sub_device_id=a) == "SUB_DEVICE_NOT_FOUND"
    assert holder.count(queue, holder.upload(ONES)) == ONES.size


def test_contexts_work_again_after_their_driver_is_lost(broker, holder):
    (here,), (there,) = (holder.queues(half) for half in holder.halves())
    lost = holder.upload(ONES)
    holder.add(here, lost)
    for pid in broker.driver_pids():
        os.kill(pid, signal.SIGKILL)
        eventually(lambda pid=pid: has_ended(pid))
    request = {"job": addition(there, lost)}
    eventually(lambda: holder.api.reason("JobService/AddScalar", request)[1] == "BUFFER_LOST")
    fresh = holder.upload(ONES)
    holder.add(here, fresh)
    holder.add(there, fresh)
    assert np.array_equal(holder.download(fresh), ONES * 3)


def test_a_lease_ends_with_work_queued_in_several_contexts(api, holder):
    a, b = holder.halves()
    queues = [*holder.queues(a, b), *holder.queues(b)]
    buffer = holder.upload(np.ones(4 * MIB, "<i4"))
    for turn in range(60):
        holder.submit(add_scalar=addition(queues[turn % 3], buffer))
    holder.call("LeaseService/ReleaseLease")
    assert Holder(api).calls() == []


def test_the_trace_keeps_the_latest_calls(api):
    holder = Holder(api)
    job = {"add_scalar": addition({"lease_id": holder.id}, holder.upload(ONES))}
    answers = list(api.call("JobService/RunJobs", [job] * 2100))
    calls = holder.calls()
    assert len(calls) == 4096
    assert calls[0].number > 1
    assert calls[-1].job_id == answers[-1].job.id


def test_nested_splits_of_a_simulated_machine(unstarted):
    unstarted.start("--simulate", ROOT / "deploy/examples/eight-gpus.yaml")
    with Api(unstarted.address) as api:
        holder = Holder(api, device="cpu")
        root = holder.call("ContextService/GetSubDevice").sub_device
        assert not root.HasField("parent_id")
        nodes = holder.split(by_affinity_domain="AFFINITY_DOMAIN_NEXT_PARTITIONABLE")
        assert [node.parent_id for node in nodes] == [ROOT_DEVICE] * 2
        assert [*nodes[0].units, *nodes[1].units] == list(root.units)
        one, three = holder.split(sub_device_id=nodes[1].id, by_counts={"counts": [1, 3]})
        assert (three.parent_id, list(three.units)) == (nodes[1].id, nodes[1].units[1:4])
        assert not one.splitting.modes
        refusal = holder.refusal("ContextService/SplitDevice", sub_device_id=one.id, equally=1)
        assert refusal == "FEATURE_NOT_SUPPORTED"

        buffer = holder.upload(ONES)
        assert holder.add(holder.queues(three.id)[0], buffer).simulated
        assert np.array_equal(holder.download(buffer), ONES)


def test_the_log_has_the_calls_if_asked(unstarted):
    unstarted.start("--trace", "off,calls")
    with Api(unstarted.address) as api:
        holder = Holder(api)
        holder.add({"lease_id": holder.id}, holder.upload(ONES))
    unstarted.nonzero(ONES, "--lease", holder.id)
    unstarted.ok("lease", "release", holder.id)
    unstarted.nonzero(ONES)
    unstarted.stop()
    assert f"driver call for {holder.id}: launch add_scalar" in unstarted.log()
    assert "driver call for a job with no lease: finish" in unstarted.log()
