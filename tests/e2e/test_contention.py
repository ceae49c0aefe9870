"""The line, preemption, quotas and the streams of leases, as any gRPC client sees them."""

import contextlib
import os
import re
import select
import signal
import socket
import sqlite3
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from grpc_api import grpc
from harness import ROOT, SELECTOR, eventually
from lease_calls import (
    ACQUIRE,
    BUSY,
    HOLD,
    MINUTE,
    OVER_QUOTA,
    UPDATE,
    WATCH,
    Leases,
    devices_of,
    gpu,
    name_of,
    next_event,
    serving,
)

BAD = ("INVALID_ARGUMENT", "BAD_REQUEST")
NOT_ALLOWED = ("PERMISSION_DENIED", "NOT_ALLOWED")
NO_DEVICE = ("FAILED_PRECONDITION", "NO_DEVICE")
TCP = ["--listen", "127.0.0.1:0", "--insecure"]
WHOLE = {"device": "gpu"}


def units(count, **fields):
    return {"device": "gpu", "units": count, **fields}


def port_of(broker):
    return int(re.search(r"listening on 127\.0\.0\.1:(\d+)", broker.log())[1])


@pytest.fixture
def one_gpu(unstarted):
    with serving(unstarted, [gpu("g0")]) as api:
        yield api
    assert unstarted.stop() == 0


def test_the_line_goes_by_priority_then_arrival(one_gpu):
    api = one_gpu
    held = api.take(WHOLE)
    first, place = api.join(WHOLE)
    assert place.position == 1
    assert [each.device for each in place.decision.candidates if each.reason] == ["g0"]
    second, place = api.join(WHOLE)
    assert place.position == 2
    urgent, place = api.join(WHOLE, priority=5)
    assert place.position == 1
    assert [next(stream).waiting.position for stream in (first, second)] == [2, 3]

    for stream, priority in ((urgent, 5), (first, 0), (second, 0)):
        api.release(held)
        granted = next_event(stream)
        assert (name_of(granted, "kind"), granted.lease.priority) == ("CURRENT", priority)
        assert list(stream) == []
        held = granted.lease
        assert api.active() == [held.id]


def test_small_requests_do_not_starve_a_large_one(one_gpu):
    api = one_gpu
    small = [api.take(units(2)) for _ in range(4)]
    large, _ = api.join(WHOLE)
    for lease in small:
        api.release(lease)
        assert api.refusal(units(1)) == BUSY
    assert len(next_event(large).lease.partitions[0].units) == 8


def test_a_wait_runs_out_but_what_can_never_fit_does_not_wait(one_gpu):
    one_gpu.take(WHOLE)
    assert one_gpu.refusal(WHOLE, wait={"nanos": 50_000_000}) == BUSY
    assert one_gpu.refusal(units(9), wait={"seconds": 3600}) == NO_DEVICE
    assert one_gpu.reason(HOLD, {"request": {"parts": [WHOLE]}}) == BUSY


def start_acquiring(api, timeout=60, **fields):
    """An AcquireLease call that can be cancelled."""
    request = api.symbols.GetSymbol("devbroker.v1.AcquireLeaseRequest")(**fields)
    call = api.channel.unary_unary(f"/devbroker.v1.{ACQUIRE}")
    return call.future(request.SerializeToString(), timeout=timeout)


@pytest.mark.parametrize("way", ["cancelled", "timed out", "stream cancelled", "disconnected"])
def test_a_caller_that_goes_leaves_the_line(unstarted, one_gpu, way):
    api = one_gpu
    held = api.take(WHOLE)
    behind, _ = api.join(WHOLE)
    fields = {"parts": [WHOLE], "wait": MINUTE, "priority": 1, "request_id": "r"}
    with Leases(unstarted.address) as other:
        if way == "stream cancelled":
            call = other.call(HOLD, {"request": fields})
        else:
            call = start_acquiring(other, timeout=0.5 if way == "timed out" else 60, **fields)
        assert next(behind).waiting.position == 2
        if way == "disconnected":
            other.channel.close()
        elif way != "timed out":
            call.cancel()
        assert next(behind).waiting.position == 1
    api.release(held)
    assert [next_event(behind).lease.id] == api.active()


def test_a_grant_that_races_with_its_cancel_is_taken_back_unless_it_is_retried(unstarted):
    requests = {
        "unnamed": {},
        "endless": {"request_id": "endless", "no_ttl": True},
        "given-up": {"request_id": "given-up"},
        "streamed": {"request_id": "streamed"},
        "retried": {"request_id": "retried"},
    }
    with serving(unstarted, [gpu(name) for name in [*requests, "told"]]) as api:
        told = api.take({"device": "told"}, request_id="told")
        # While the database is locked, leases have their units but nobody can be told of them.
        with contextlib.closing(sqlite3.connect(unstarted.state_dir / "simulated.db")) as database:
            database.execute("BEGIN IMMEDIATE")
            calls = [
                api.hold({"device": name}, **fields)
                if name == "streamed"
                else start_acquiring(api, parts=[{"device": name}], **fields)
                for name, fields in requests.items()
            ]
            eventually(lambda: not any(api.free_units().values()))
            for call in calls:
                call.cancel()
            for _ in range(50):  # Round trips, behind the cancellations.
                api.free_units()

        def free():
            return {name for name, count in api.free_units().items() if count}

        eventually(lambda: free() == {"unnamed", "endless"})
        retried = api.take({"device": "retried"}, request_id="retried")
        assert retried.fencing_token <= told.fencing_token + len(requests)
        start_acquiring(api, request_id="told").cancel()
        eventually(lambda: free() == {"unnamed", "endless", "given-up", "streamed"})
        assert api.active() == [told.id, retried.id]
        assert api.refusal(request_id="given-up")[1] == "LEASE_ENDED"


def test_parts_are_granted_all_or_none_distinct_and_near(unstarted):
    host = {"id": "host", "backend": "native_cpu", "type": "cpu", "affinity_domains": {"numa": 2}}
    with serving(unstarted, [gpu("g0", numa_node=0), gpu("g1", numa_node=1), host]) as api:
        apart = [units(2), units(2, distinct_device=True)]
        held = api.take({"device": "g1"})
        assert api.refusal(*apart) == BUSY
        assert api.free_units() == {"g0": 8, "g1": 0, "host": 8}

        stream, _ = api.join(*apart, {"device": "cpu", "units": 2, "near_part": 1})
        api.release(held)
        lease = next_event(stream).lease
        assert devices_of(lease) == ["g0", "g1", "host"]
        assert min(lease.partitions[2].units) >= 4


def test_minimum_isolation(unstarted):
    with serving(unstarted, [gpu("loose"), gpu("tight", isolation="exclusive")]) as api:
        assert devices_of(api.take(units(1, minimum_isolation={}))) == ["loose"]
        lease = api.take(units(1, minimum_isolation={"compute": "ENFORCEMENT_LIMITED"}))
        assert devices_of(lease) == ["tight"]
        assert name_of(lease.partitions[0].isolation, "compute") == "EXCLUSIVE"
        impossible = units(1, minimum_isolation={"memory": "ENFORCEMENT_EXCLUSIVE"})
        assert api.refusal(impossible) == NO_DEVICE


def test_hardware_is_held_through_one_view_at_a_time(unstarted):
    views = [gpu("native", hardware_id="h"), gpu("generic", hardware_id="h", backend="opencl")]
    with serving(unstarted, views) as api:
        held = api.take({"device": "native", "units": 1})
        assert api.free_units() == {"native": 7, "generic": 0}
        stream, _ = api.join({"device": "generic", "units": 1})
        api.release(held)
        assert devices_of(next_event(stream).lease) == ["generic"]
        assert api.refusal({"device": "native", "units": 1}) == BUSY


def test_preemption_gives_notice_and_is_called_off_with_its_request(one_gpu):
    api = one_gpu
    victim = api.take(WHOLE, preemptible=True)
    assert victim.preemptible
    events = api.watch(victim)
    urgent, _ = api.join(WHOLE, priority=1)
    notice = next_event(events)
    assert name_of(notice, "kind") == "PREEMPTING"
    assert 29 <= notice.deadline.seconds - victim.create_time.seconds <= 60
    (shown,) = api.renew(victim).notices
    assert (name_of(shown, "reason"), shown.message) == ("PREEMPTED", notice.message)
    assert shown.HasField("deadline")

    urgent.cancel()
    assert name_of(next_event(events), "kind") == "REPRIEVED"
    assert not api.get(victim).notices


def test_preemption_ends_a_lease_after_the_grace(unstarted):
    with serving(unstarted, [gpu("g0")], {"leases": {"preemption_grace": "50ms"}}) as api:
        firm, victim = api.take(units(4)), api.take(units(4), preemptible=True)
        events = api.watch(victim)
        winner = api.take(units(4), priority=1, wait=MINUTE)
        notice, end = (update.event for update in events)
        assert name_of(end.lease, "end_reason") == "PREEMPTED"
        # Each is turned into wall time by itself, and so may be off by a little.
        assert end.lease.end_time.ToMilliseconds() >= notice.deadline.ToMilliseconds() - 10
        assert api.active() == [firm.id, winner.id]


HOST = {"id": "host", "backend": "native_cpu", "type": "cpu"}


def test_a_preemption_keeps_only_its_units_of_a_device_that_has_room(unstarted):
    with serving(unstarted, [gpu("g0"), HOST]) as api:
        victim = api.take(WHOLE, preemptible=True)
        urgent, _ = api.join(WHOLE, {"device": "cpu", "units": 1}, priority=1)
        assert api.get(victim).notices
        assert api.refusal({"device": "cpu"}) == BUSY
        api.take({"device": "cpu", "units": 7})
        urgent.cancel()


def test_parts_that_can_never_fit_are_refused_for_that_and_keep_their_type(unstarted):
    with serving(unstarted, [gpu("g0"), HOST]) as api:
        assert api.refusal({"units": 1}, {"units": 1, "distinct_device": True}) == NO_DEVICE
        api.take(units(1))
        complaint = unstarted.fails(3, "lease", "acquire", "--cpus", 9)
        assert "needs 9 units, has 8 leasable" in complaint


def test_quotas_are_by_owner_and_by_type(unstarted):
    quotas = {
        "default": {"leases": 2, "gpu": {"units": 4, "memory": "4GiB"}},
        "owners": {"anonymous": {"gpu": {"units": 0}}},
    }
    with serving(unstarted, [gpu("g0"), HOST], {"quotas": quotas}, TCP) as api:
        small = {"memory_bytes": 1 << 20}
        assert api.refusal(units(5, **small), wait=MINUTE) == OVER_QUOTA
        assert api.refusal(units(1, memory_bytes=5 << 30)) == OVER_QUOTA
        first = api.take(units(4, **small))
        api.take({"device": "cpu", "units": 5})
        assert api.refusal({"device": "cpu", "units": 1}) == OVER_QUOTA

        with Leases(f"127.0.0.1:{port_of(unstarted)}") as anonymous:
            assert anonymous.refusal(units(1)) == OVER_QUOTA
            for _ in range(3):
                anonymous.take({"device": "cpu", "units": 1})

        stream, place = api.join(units(1, **small))
        assert "quota" in place.decision.explanation
        api.release(first)
        assert next_event(stream).lease.id in api.active()


def test_a_lifetime_ends_all_but_a_lease_with_no_ttl(unstarted):
    with serving(unstarted, [gpu("g0")], {"leases": {"max_lifetime": "200ms"}}) as api:
        endless, mortal = api.take(units(1), no_ttl=True), api.take(units(1))
        assert not any(map(endless.HasField, ["ttl", "expire_time", "lifetime_end_time"]))
        assert mortal.lifetime_end_time.seconds < mortal.expire_time.seconds
        assert api.end_of(mortal) == "LIFETIME_REACHED"
        assert api.active() == [endless.id]


def test_jobs_keep_a_lease_from_its_idle_timeout_and_renewals_do_not(unstarted, two_units):
    with serving(unstarted, config={"leases": {"idle_timeout": "1s"}}) as api:
        busy, idle = (api.take({"device": SELECTOR, "units": 1}) for _ in range(2))
        tensor = {"spec": {"data_type": "DATA_TYPE_UINT8", "shape": [1]}, "data": b"1"}

        def work():
            job = {"queue": {"lease_id": busy.id}, "tensor": tensor}
            api.call("JobService/Nonzero", {"job": job})
            with contextlib.suppress(grpc.RpcError):
                api.renew(idle)
            return api.active() == [busy.id]

        eventually(work)
        assert [api.end_of(lease) for lease in (idle, busy)] == ["IDLE", "IDLE"]


def test_what_only_admins_may_ask(unstarted):
    closed = {"device": "g0", "allow_closed_device": True}
    with (
        serving(unstarted, [gpu("g0")], flags=TCP) as api,
        Leases(f"127.0.0.1:{port_of(unstarted)}") as anonymous,
    ):
        api.call("AdminService/CordonDevice", {"device": "g0"})
        assert anonymous.refusal(no_ttl=True) == NOT_ALLOWED
        assert anonymous.refusal(closed) == NOT_ALLOWED
        assert anonymous.reason("DecisionService/SelectDevice", {"parts": [closed]}) == NOT_ALLOWED
        assert api.refusal({"device": "g0"}) == BUSY
        (decision,) = api.call("DecisionService/SelectDevice", {"parts": [closed]}).decisions
        assert decision.selected == "g0"

        lease = api.take(closed, no_ttl=True, request_id="endless")
        for method in (WATCH, UPDATE):
            assert anonymous.reason(method, {"lease_id": lease.id}) == NOT_ALLOWED
        for request in ({"no_ttl": True}, {"request_id": "endless"}):
            assert api.reason(HOLD, {"request": request, "end_with_stream": True}) == BAD
        assert api.active() == [lease.id]


HOLDER = """
import sys
from lease_calls import Leases, next_event
api = Leases(sys.argv[1])
stream = api.hold(tied=True, ttl={"seconds": 3600})
print(next_event(stream).lease.id, flush=True)
sys.stdin.read()
"""


def test_a_tied_lease_ends_when_its_client_is_killed(unstarted, one_gpu):
    path = f"{Path(__file__).parent}:{ROOT}/tools"
    with subprocess.Popen(
        [sys.executable, "-B", "-c", HOLDER, unstarted.address],
        env=os.environ | {"PYTHONPATH": path},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as holder:
        lease_id = holder.stdout.readline().strip()
        (lease,) = one_gpu.call("LeaseService/ListLeases").leases
        assert lease.id == lease_id
        holder.kill()
    assert one_gpu.end_of(lease) == "DISCONNECTED"


@contextlib.contextmanager
def relay(port):
    """Passes on one TCP connection. Once the event is set it goes silent, and closes nothing."""
    silent = threading.Event()
    ends = []

    def run():
        ends.extend([listener.accept()[0], socket.create_connection(("127.0.0.1", port))])
        while not silent.is_set():
            for end in select.select(ends, [], [], 0.01)[0]:
                ends[1 - ends.index(end)].sendall(end.recv(1 << 16))

    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=run, daemon=True)
        thread.start()
        try:
            yield f"127.0.0.1:{listener.getsockname()[1]}", silent
        finally:
            silent.set()
            thread.join(60)
            for end in ends:
                end.close()


def test_a_tied_lease_ends_when_its_tcp_peer_vanishes(unstarted):
    with (
        serving(unstarted, [gpu("g0")], {"tcp_keepalive": "1s"}, TCP) as api,
        relay(port_of(unstarted)) as (address, silent),
        Leases(address) as remote,
    ):
        stream = remote.hold(tied=True, ttl={"seconds": 3600})
        lease = next_event(stream).lease
        silent.set()
        assert api.end_of(lease) == "DISCONNECTED"


def test_a_stop_dismisses_all_who_wait_and_a_tied_lease_can_be_tied_again(unstarted):
    with serving(unstarted, [gpu("g0")]) as api:
        tied = api.hold(tied=True, request_id="mine")
        lease = next_event(tied).lease
        watcher = api.watch(lease)
        waiter, _ = api.join(WHOLE)
        unary = start_acquiring(api, wait=MINUTE, priority=1)
        assert next(waiter).waiting.position == 2
        assert unstarted.stop() == 0
        for call in (tied, watcher, waiter, unary):
            assert call.code() == grpc.StatusCode.UNAVAILABLE
            assert "the daemon is stopping" in call.details()

    with serving(unstarted, [gpu("g0")]) as api:
        ties = [api.hold(tied=True, request_id="mine") for _ in range(2)]
        assert [next_event(tie).lease.id for tie in ties] == [lease.id] * 2
        ties[0].cancel()
        api.call(UPDATE, {"lease_id": lease.id})  # A commit, which an end would have joined.
        assert api.active() == [lease.id]
        ties[1].cancel()
        assert api.end_of(lease) == "DISCONNECTED"


def test_a_watch_reports_up_to_the_end_and_ties_nothing(one_gpu):
    api = one_gpu
    tied = api.hold(tied=True)
    lease = next_event(tied).lease
    api.watch(lease).cancel()
    watcher = api.watch(lease)
    api.release(lease)
    for stream in (tied, watcher):
        (last,) = stream
        assert name_of(last.event.lease, "end_reason") == "RELEASED"
    assert api.end_of(lease) == "RELEASED"
    assert api.reason(WATCH, {"lease_id": "lease-0"}) == ("NOT_FOUND", "LEASE_NOT_FOUND")


def test_a_watcher_that_does_not_read_loses_events_but_never_the_end(unstarted, one_gpu):
    api = one_gpu
    labels = {f"{index:02}": "x" * 500 for index in range(64)}
    lease = api.take(WHOLE, preemptible=True, labels=labels)
    prompt = api.watch(lease)
    with Leases(unstarted.address) as other:
        # gRPC's own buffer otherwise grows to megabytes.
        other.channel = grpc.insecure_channel(unstarted.address, [("grpc.http2.bdp_probe", 0)])
        slow = other.watch(lease)
        for _ in range(50):
            api.join(WHOLE, priority=1)[0].cancel()
            heard = [name_of(next_event(prompt), "kind") for _ in range(2)]
            assert heard == ["PREEMPTING", "REPRIEVED"]
        api.release(lease)
        events = [update.event for update in slow]
    kinds = [name_of(event, "kind") for event in events]
    assert kinds[-1] == "ENDED"
    assert len(kinds) < 50
    assert events[kinds.index("EVENTS_DROPPED")].lease.id == lease.id


def test_streams_are_limited_and_cancelling_frees_a_place(one_gpu):
    api = one_gpu
    lease = api.take(WHOLE)
    streams = [api.watch(lease) for _ in range(1024)]
    for method, request in ((WATCH, {"lease_id": lease.id}), (HOLD, {})):
        assert api.reason(method, request) == ("RESOURCE_EXHAUSTED", "LIMIT_EXCEEDED")
    streams.pop().cancel()

    def another():
        with contextlib.suppress(grpc.RpcError):
            return api.watch(lease)

    eventually(another)


def test_labels_change_within_the_limits_and_outlast_a_crash(unstarted):
    with serving(unstarted, [gpu("g0")]) as api:
        lease = api.take(labels={"a": "1", "b": "2"})
        change = {"lease_id": lease.id, "set_labels": {"b": "3", "c": ""}, "remove_labels": ["a"]}
        assert dict(api.call(UPDATE, change).lease.labels) == {"b": "3", "c": ""}
        for bad in (
            {"set_labels": {"": "x"}},
            {"set_labels": {"k": "x" * 512}},
            {"set_labels": {str(index): "" for index in range(63)}},
            {"remove_labels": ["b"] * 65},
            {"remove_labels": ["k" * 513]},
        ):
            assert api.reason(UPDATE, {"lease_id": lease.id, **bad}) == BAD
        unstarted.stop(signal.SIGKILL)
    with serving(unstarted, [gpu("g0")]) as api:
        assert dict(api.get(lease).labels) == {"b": "3", "c": ""}
        api.release(lease)
        assert api.reason(UPDATE, change)[1] == "LEASE_ENDED"
