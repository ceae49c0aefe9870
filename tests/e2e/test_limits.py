"""Each limit, just under and just over, on a daemon whose memory is capped."""

import contextlib
import io
import os
import queue
import resource
import signal
import socket
import struct
import time
import zipfile
from pathlib import Path

import pytest

from conftest import temporary_broker
from grpc_api import grpc
from guests import LIMIT_EXCEEDED, MACHINE, hosting, outcome_of
from harness import BAD_INPUT, MIB, eventually, npy
from lease_calls import ACQUIRE, HOLD, MINUTE, WATCH, gpu

VERSION, SELECT = "VersionService/GetVersion", "DecisionService/SelectDevice"
UPLOAD, SUBMIT = "BufferService/UploadBuffer", "JobService/SubmitJob"
SPLIT, CREATE_TOKEN = "ContextService/SplitDevice", "TokenService/CreateToken"
YEAR = 365 * 86400


def status_of(broker, field):
    lines = Path(f"/proc/{broker.pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field + ":"))


@contextlib.contextmanager
def capped(broker, devices=MACHINE, **limits):
    """A daemon that dies if it takes 640 MiB more private memory than it has at its start."""
    with hosting(broker, devices, {"limits": limits, "log": {"trace": "off"}}) as house:
        # A sanitizer's own records would not fit.
        if "ASAN_OPTIONS" not in os.environ:
            cap = status_of(broker, "VmData") * 1024 + 640 * MIB
            resource.prlimit(broker.pid, resource.RLIMIT_DATA, (cap, cap))
        yield house
    assert broker.stop() == 0, broker.log()


def assert_refused(outcome, limit):
    code, message = outcome
    assert code in ("INVALID_ARGUMENT", "RESOURCE_EXHAUSTED"), outcome
    assert str(limit) in message


def spec(size):
    return {"data_type": "DATA_TYPE_UINT8", "shape": [size]}


# The sizes within one request


def part(**fields):
    return SELECT, {"parts": [fields]}


def lease(**fields):
    return ACQUIRE, {"parts": [{"units": 1}], **fields}


def dry_run(shape=(1,), data=b""):
    tensor = {"spec": {"data_type": "DATA_TYPE_UINT8", "shape": shape}, "data": data}
    return "JobService/Nonzero", {"job": {"tensor": tensor, "dry_run": True}}


def conditions(count, text="x"):
    return part(custom_selector={"conditions": [{"name_contains": text}] * count})


FRAMING_BYTES = 24
# Each limit, as its refusal names it, and a call of a given size.
SIZES = {
    "message": (4 * MIB, lambda n: dry_run(data=bytes(n - FRAMING_BYTES))),
    "selector": (4096, lambda n: part(device="gpu".ljust(n))),
    "parts": (256, lambda n: (SELECT, {"parts": [{"units": 1}] * n})),
    "exact units": (4096, lambda n: part(exact_units={"units": range(n)})),
    "required aspects": (64, lambda n: part(required_aspects=["gpu"] * n)),
    "denied aspects": (64, lambda n: part(denied_aspects=["cpu"] * n)),
    "conditions": (64, conditions),
    "a condition's text": (256, lambda n: conditions(1, "x" * n)),
    "weights": (64, lambda n: part(custom_selector={"weights": [{"points": 1}] * n})),
    "request id": (256, lambda n: lease(request_id="x" * n)),
    "labels": (64, lambda n: lease(labels={str(key): "" for key in range(n)})),
    "a label": (512, lambda n: lease(labels={"k": "v" * (n - 1)})),
    "ttl": (365, lambda n: lease(ttl={"seconds": YEAR + n - 365})),
    "wait": (365, lambda n: lease(wait={"seconds": YEAR + n - 365})),
    "rank": (64, lambda n: dry_run([1] * n)),
    "filter": (4096, lambda n: ("DecisionService/ListDecisions", {"filter": {"owner": "x" * n}})),
    "reason": (512, lambda n: ("AdminService/CordonDevice", {"device": "gpu4", "reason": "x" * n})),
    "deadline": (
        365,
        lambda n: (
            "AdminService/DrainDevice",
            {"device": "gpu4", "deadline": {"seconds": YEAR + n - 365}},
        ),
    ),
    "owner": (256, lambda n: (CREATE_TOKEN, {"token": {"owner": "x" * n}})),
    "description": (512, lambda n: (CREATE_TOKEN, {"token": {"description": "x" * n}})),
}


@pytest.fixture(scope="module")
def house():
    with temporary_broker() as broker, capped(broker, [*MACHINE, gpu("gpu4")]) as house:
        yield house


@pytest.mark.parametrize("what", SIZES)
def test_sizes(house, what):
    limit, call = SIZES[what]
    assert outcome_of(house.host, *call(limit)) == ("OK", "")
    assert_refused(outcome_of(house.host, *call(limit + 1)), limit)


def test_a_header_of_an_npy_file(broker):
    def file_with(length):
        header = "{'descr': '|u1', 'fortran_order': False, 'shape': (1,)}".ljust(length).encode()
        return b"\x93NUMPY\2\0" + struct.pack("<I", length) + header + b"\1"

    assert broker.ok("nonzero", "-", "--count-only", stdin=file_with(MIB)).strip() == "1"
    assert "limit is 1 MiB" in broker.fails(BAD_INPUT, "nonzero", "-", stdin=file_with(MIB + 1))


def test_the_expansion_of_an_npz_file(broker):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=9) as archive:
        archive.writestr("a.npy", npy(bytearray(32 * MIB)))
        (entry,) = archive.infolist()
    content = file.getvalue()
    assert entry.file_size > 1000 * entry.compress_size
    assert broker.ok("nonzero", "-", "--count-only", stdin=content).strip() == "0"
    sizes = (entry.file_size, 1033 * entry.compress_size)
    lying = content.replace(*(struct.pack("<I", size) for size in sizes))
    assert "limit is 1032 to 1" in broker.fails(BAD_INPUT, "nonzero", "-", stdin=lying)


# The numbers of things


def fill(api, limit, name, request, named=None):
    """Makes `limit` calls that succeed and one that is refused. Returns the answers."""
    answers = [api.call(name, request) for _ in range(limit)]
    assert_refused(outcome_of(api, name, request), named or limit)
    return answers


def open_streams(api, count, name, request):
    streams = [api.call(name, request, timeout=600) for _ in range(count)]
    for stream in streams:
        next(stream)
    return streams


def test_leases(unstarted):
    with capped(unstarted, leases=100) as house:
        ada = house.guest("ada", "ROLE_ADMIN")
        first, *_ = fill(ada, 100, *lease())
        assert house.guest("bo").take({"units": 1})
        ada.release(first.lease)
        assert ada.take({"units": 1})


def test_waiters(unstarted):
    with capped(unstarted, [gpu("gpu0", units=256)]) as house:
        house.host.take({}, ttl={"seconds": 600})
        request = {"request": {"wait": {"seconds": 600}, "parts": [{"units": 1}]}}
        *crowd, last = (house.guest(f"user{n}", "ROLE_ADMIN") for n in range(4))
        wide, _ = last.join(*[{"units": 1}] * 256)
        assert_refused(outcome_of(last, HOLD, request), "256 parts")
        wide.cancel()
        eventually(lambda: not house.host.call("LeaseService/ListWaiters").waiters)
        streams = []
        for api in crowd:
            streams += open_streams(api, 256, HOLD, request)
            assert_refused(outcome_of(api, HOLD, request), "256 parts")
        streams += open_streams(last, 1000 - len(streams), HOLD, request)
        assert_refused(outcome_of(last, HOLD, request), "full, at 1000")
        unstarted.stop(signal.SIGKILL)  # Each that left would move all the others up.
        unstarted.start()


@pytest.mark.parametrize(
    ("name", "each", "in_all"), [(WATCH, 1024, 16384), ("DecisionService/WatchDecisions", 32, 128)]
)
def test_streams(unstarted, name, each, in_all):
    with capped(unstarted) as house:
        request = (
            {"lease_id": house.host.take({}, ttl={"seconds": 600}).id} if name == WATCH else {}
        )
        *crowd, late = (house.guest(f"user{n}", "ROLE_ADMIN") for n in range(in_all // each + 1))
        streams = []
        for api in crowd:
            streams += open_streams(api, each, name, request)
            assert_refused(outcome_of(api, name, request), each)
        assert_refused(outcome_of(late, name, request), in_all)
        streams.pop().cancel()
        eventually(lambda: outcome_of(late, name, request)[0] == "OK")


def test_an_owner_gains_little_by_a_token_for_each_lease(unstarted):
    with capped(unstarted, open_calls=10) as house:
        ada = house.guest("ada")
        *crowd, (late, _) = (
            (house.enter(house.issue(ada, lease_id=held.id).secret), held)
            for held in [ada.take({"units": 1}, ttl=MINUTE) for _ in range(5)]
        )
        streams = [api.watch(held) for api, held in crowd for _ in range(10)]
        assert_refused(outcome_of(late, VERSION, {}), "lease tokens together have 40 calls")
        assert ada.take({"units": 1})
        streams.pop().cancel()
        eventually(lambda: outcome_of(late, VERSION, {})[0] == "OK")


def test_strangers_watching_health(house):
    *crowd, late = (house.enter(None) for _ in range(1024 // 64 + 1))
    streams = []
    for api in (*crowd, late):
        if api is not late:
            streams += [api.watch_health() for _ in range(64)]
            assert {next(stream) for stream in streams[-64:]} == {"SERVING"}
        with pytest.raises(grpc.RpcError, match="already 1024" if api is late else "already 64"):
            next(api.watch_health())
    assert late.health() == "SERVING"


def test_candidates_and_the_time_that_they_take(unstarted):
    with capped(unstarted, [gpu(f"gpu{n}") for n in range(100)], core_percent=1) as house:
        most, more = ({"parts": [{"units": 1}] * count} for count in (250, 251))
        assert_refused(outcome_of(house.host, SELECT, more), 25000)
        ada = house.guest("ada")
        assert outcome_of(ada, SELECT, most) == ("OK", "")
        eventually(lambda: "1% of one core" in outcome_of(ada, SELECT, most)[1])
        assert house.guest("bo").take({})


def test_reads_of_the_store_count_against_the_reader(unstarted):
    with capped(unstarted, core_percent=1) as house:
        for _ in range(8):
            house.host.call(SELECT, {"parts": [{"units": 1}] * 256})
        ada = house.guest("ada")

        def outcomes():
            # Each searches all the decisions, and finds none.
            name, request = "DecisionService/ListDecisions", {"filter": {"device": "gpu0"}}
            calls = [ada.call(name, request, future=True) for _ in range(200)]
            return "".join(call.details() or "" for call in calls)

        eventually(lambda: "1% of one core" in outcomes())


def test_tokens(house):
    fill(house.host, 1024, CREATE_TOKEN, {"token": {"owner": "ada"}})
    fill(house.host, 16, CREATE_TOKEN, {"token": {"lease_id": house.host.take({"units": 1}).id}})
    decade = int(time.time()) + 3653 * 86400
    assert house.issue(expire_time={"seconds": decade - 60})
    request = {"token": {"expire_time": {"seconds": decade + 60}}}
    assert_refused(outcome_of(house.host, CREATE_TOKEN, request), "ten years")


def test_sub_devices_and_contexts(house):
    api = house.host
    name = {"lease_id": api.take({"units": 32}, ttl=MINUTE).id}
    fill(api, 4096 // 32, SPLIT, {**name, "equally": 1}, named=4096)

    name = {"lease_id": api.take({"units": 32}, ttl=MINUTE).id}
    deepest = ""
    for depth in range(1, 17):
        request = {**name, "sub_device_id": deepest, "by_counts": {"counts": [32 - depth]}}
        deepest = api.call(SPLIT, request).sub_devices[0].id
    assert_refused(outcome_of(api, SPLIT, {**name, "sub_device_id": deepest, "equally": 1}), 16)

    request = {"lease_id": api.take({"units": 2}).id, "members": [""]}
    fill(api, 2 * 8 - 1, "ContextService/CreateContext", request, named=16)


def test_buffers_and_tensors_in_host_memory(unstarted):
    if resource.getrlimit(resource.RLIMIT_NOFILE)[1] < 3 * 5001:
        pytest.skip("needs 15,003 descriptors")
    with capped(unstarted) as house:
        for count, named in ((4096, "4096 buffers"), (5000 - 4096, "5000 tensors")):
            header = {"lease_id": house.host.take({}, ttl={"seconds": 600}).id, "spec": spec(1)}
            fill(house.host, count, UPLOAD, [{"header": header}, {"chunk": b"1"}], named)


def test_queued_jobs(unstarted):
    with capped(unstarted, None) as house:
        api = house.host
        place = {"lease_id": api.take({"device": "cpu"}, ttl={"seconds": 600}).id}
        buffer = api.call(UPLOAD, [{"header": {**place, "spec": spec(1)}}, {"chunk": b"1"}]).buffer
        job = {"queue": place, "buffer": {"buffer_id": buffer.id}, "output": "NONZERO_OUTPUT_COUNT"}
        api.call("JobService/Nonzero", {"job": job})
        (driver,) = unstarted.driver_pids()
        os.kill(driver, signal.SIGSTOP)
        fill(api, 4096, SUBMIT, {"nonzero": job})
        # Each of these would otherwise leave something behind for each queued job.
        for _ in range(2):
            waits = [
                api.call("JobService/Synchronize", place, future=True, timeout=1)
                for _ in range(1500)
            ]
            assert {wait.code().name for wait in waits} == {"DEADLINE_EXCEEDED"}
        os.kill(driver, signal.SIGCONT)
        api.call("JobService/Synchronize", place)


def test_open_calls_keep_out_no_renewal_and_no_other_user(unstarted):
    with capped(unstarted, open_calls=50) as house:
        ada = house.guest("ada")
        held = ada.take({})
        streams = [ada.watch(held) for _ in range(49)]
        streams.append(eventually(lambda: try_watching(ada, held)))
        assert_refused(outcome_of(ada, VERSION, {}), "50 calls")
        assert ada.failure(VERSION)[1].metadata["transient"] == "true"
        assert ada.renew(held).id == held.id
        assert house.guest("bo").take({})
        streams.pop().cancel()
        eventually(lambda: outcome_of(ada, VERSION, {})[0] == "OK")


def try_watching(api, held):
    with contextlib.suppress(grpc.RpcError):
        return api.watch(held)


def test_the_rate_of_calls(unstarted):
    with capped(unstarted, calls_per_second=3) as house:
        ada = house.guest("ada")
        outcomes = [outcome_of(ada, VERSION, {}) for _ in range(3)]
        assert outcomes == [("OK", "")] * 3
        refusal = eventually(lambda: outcome_of(ada, VERSION, {})[1])
        assert "at most 3 calls a second" in refusal
        # The CLI's library waits its turn.
        for _ in range(3):
            unstarted.ok("lease", "list")


@pytest.mark.parametrize("limit", ["connections", "connections_per_source"])
def test_connections(unstarted, limit):
    with capped(unstarted, **{limit: 3}) as house:
        secret = house.issue().secret
        *served, late = (house.enter(secret) for _ in range(4))
        assert [outcome_of(api, VERSION, {})[0] for api in served] == ["OK"] * 3
        assert_refused(outcome_of(late, VERSION, {}), f"limits.{limit})")
        unstarted.ok("devices")  # The other socket has its own count.

        with contextlib.ExitStack() as stack:
            crowd = [stack.enter_context(socket.socket(socket.AF_UNIX)) for _ in range(16)]
            for each in crowd:
                each.connect(house.address.removeprefix("unix:"))
            assert crowd[-2].recv(1)
            assert not crowd[-1].recv(1)
        served[0].channel.close()
        eventually(lambda: outcome_of(late, VERSION, {})[0] == "OK")


# Clients that flood, stall or read nothing


def test_stalled_uploads_hold_no_thread_and_are_freed_when_they_end(unstarted):
    with capped(unstarted) as house:
        ada, bo = house.guest("ada"), house.guest("bo")
        held, never = ada.take({"memory_bytes": 256 * 2 * MIB}, ttl=MINUTE), queue.Queue()
        header = {"header": {"lease_id": held.id, "spec": spec(2 * MIB)}}

        def stalling():
            yield header
            yield {"chunk": bytes(MIB)}
            never.get()

        threads = status_of(unstarted, "Threads")
        uploads = [ada.call(UPLOAD, stalling(), future=True) for _ in range(256)]
        eventually(lambda: status_of(unstarted, "RssShmem") >= 256 * 1024)
        assert_refused(outcome_of(ada, UPLOAD, [header]), "256 large calls")
        assert status_of(unstarted, "Threads") < threads + 32
        assert ada.renew(held).id == held.id
        assert bo.active() == []

        for upload in uploads:
            upload.cancel()
            never.put(None)
        whole = [{"header": {"lease_id": held.id, "spec": spec(256 * 2 * MIB)}}]
        # Once it is let in, it fails for its lack of chunks.
        eventually(lambda: outcome_of(ada, UPLOAD, whole)[0] == "INVALID_ARGUMENT")


def test_unread_results_are_bounded_and_freed_at_their_deadline(unstarted):
    with capped(unstarted, None, large_calls=4) as house:
        ada = house.guest("ada")
        tensor = {"spec": spec(3 * MIB) | {"shape": [1] * 31 + [3 * MIB]}, "data": b"1" * (3 * MIB)}
        request = [{"job": {"device": "cpu", "tensor": tensor}}]
        streams = [ada.call("JobService/StreamNonzero", request, timeout=8) for _ in range(4)]
        assert [next(stream).counted.size_bytes for stream in streams] == [768 * MIB] * 4
        assert ada.reason("LeaseService/ListLeases") == LIMIT_EXCEEDED
        assert next(ada.call("JobService/RunJobs", [{}])).job.error.reason == "LIMIT_EXCEEDED"
        assert house.host.take({"device": "cpu"})
        eventually(lambda: outcome_of(ada, "LeaseService/ListLeases", {})[0] == "OK")


def test_a_strangers_calls_of_unknown_methods_leave_nothing_behind(unstarted):
    with capped(unstarted) as house:
        call = house.enter(None).channel.unary_unary("/devbroker.v2.FutureService/Foresee")
        for _ in range(200):
            assert call.future(b"", timeout=30).code().name == "UNIMPLEMENTED"


@pytest.mark.parametrize("compression", ["NoCompression", "Gzip"])
def test_a_message_larger_than_the_daemons_memory(unstarted, compression):
    with capped(unstarted, transport_memory="64MiB") as house:
        call = house.enter(None).channel.unary_unary("/devbroker.v1.VersionService/GetVersion")
        with pytest.raises(grpc.RpcError) as caught:
            call(bytes(800 * MIB), compression=grpc.Compression[compression], timeout=60)
        assert caught.value.code().name in ("RESOURCE_EXHAUSTED", "UNIMPLEMENTED")
        unstarted.ok("devices")
