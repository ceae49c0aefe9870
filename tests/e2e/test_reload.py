"""What changes under a running daemon: its policy, its devices, and what it says of its health."""

import os
import resource
import signal
import threading

import pytest

from grpc_api import grpc
from harness import BUILD_DIR, ROOT, SELECTOR, eventually
from lease_calls import (
    MINUTE,
    OVER_QUOTA,
    Leases,
    devices_of,
    gpu,
    next_event,
    reload,
    serving,
    write_config,
    write_machine,
)

LEASES, JOBS = "devbroker.v1.LeaseService", "devbroker.v1.JobService"
RESCAN = "AdminService/RescanDevices"
ONE = {"device": "gpu", "units": 1}
SPEC = {"data_type": "DATA_TYPE_UINT8", "shape": [2]}


def limit(leases):
    return {"quotas": {"default": {"leases": leases}}}


def test_a_reload_changes_quotas_and_lease_rules(unstarted):
    with serving(unstarted, [gpu("g0")], limit(1)) as api:
        first = api.take(ONE)
        stream, _ = api.join(ONE)
        assert "warn" not in reload(unstarted, limit(2))
        second = next_event(stream).lease
        reload(unstarted, limit(0))
        assert api.refusal(ONE) == OVER_QUOTA
        assert api.active() == [first.id, second.id]

        reload(unstarted, {"leases": {"max_lifetime": "1ms"}})
        assert api.end_of(first) == "LIFETIME_REACHED"
        reload(unstarted, {"leases": {"max_lifetime": "never"}})
        assert not api.take(ONE).HasField("lifetime_end_time")


def test_a_reload_changes_the_log_but_flags_still_win(unstarted):
    with serving(unstarted, [gpu("g0"), gpu("g1")], flags=["--allow", "cuda:0"]) as api:
        reload(unstarted, {"allow": "cuda:*", "log": {"trace": "all"}})
        assert list(api.free_units()) == ["g0"]
        api.take(ONE)
        eventually(lambda: "candidate" in unstarted.log())
        # The warning shows when this is in force, since "reloaded" is no longer logged.
        write_config(unstarted, {"log": {"level": "warn", "format": "json"}})
        os.kill(unstarted.pid, signal.SIGHUP)
        eventually(lambda: "log.format has changed" in unstarted.log())
        quiet = api.take(ONE)
    unstarted.stop()
    assert quiet.id not in unstarted.log()


def test_a_reload_names_what_needs_a_restart(unstarted):
    with serving(unstarted, [gpu("g0")], {"retention": {"decisions": 50}}) as api:
        config = {"memory": {"reserve": "8GiB"}, "log": {"trace": "calls"}, "allow": "*:gpu"}
        before = api.call("DeviceService/ListDevices")
        warnings = [line for line in reload(unstarted, config).splitlines() if "restart" in line]
        assert len(warnings) == 3
        for key, line in zip(["memory.reserve", "retention.dec", "calls"], warnings, strict=True):
            assert key in line
        assert api.call("DeviceService/ListDevices") == before


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("leases: {max_lifetime: soon}", "config.yaml, line 3: leases.max_lifetime"),
        ("allow: 'cuda:gpx'", "config.yaml, line 3: allow"),
        ("health: [", "this is not YAML"),
    ],
)
def test_a_bad_file_changes_nothing(unstarted, fault, words):
    with serving(unstarted, [gpu("g0")], limit(1)) as api:
        api.take(ONE)
        logged = reload(unstarted, f"quotas: {{default: {{leases: 9}}}}\nlog.level: error\n{fault}")
        assert "changed nothing" in logged
        assert words in logged
        assert "is empty" in reload(unstarted, "")
        assert api.refusal(ONE) == OVER_QUOTA
        assert "reloaded" in reload(unstarted, limit(2))
        api.take(ONE)


def test_a_reload_needs_a_regular_file(unstarted):
    def complaint():
        os.kill(unstarted.pid, signal.SIGHUP)
        eventually(lambda: "changed nothing" in unstarted.log())
        return unstarted.log()

    with serving(unstarted, [gpu("g0")], limit(0)) as api:
        (unstarted.folder / "config.yaml").unlink()
        os.mkfifo(unstarted.folder / "config.yaml")
        assert "not a regular file" in complaint()
        assert api.refusal(ONE) == OVER_QUOTA
    assert unstarted.stop() == 0
    unstarted.start("--simulate", unstarted.folder / "machine.json")
    assert "no --config" in complaint()
    assert unstarted.stop() == 0


def test_a_new_allow_list_hides_and_shows_devices_and_ends_no_lease(unstarted):
    with serving(unstarted, [gpu("g0"), gpu("g1")], {"allow": "cuda:0"}) as api:
        held = api.take({"device": "gpu"})
        stream, _ = api.join({"device": "gpu"})
        reload(unstarted, {"allow": "cuda:1"})
        assert devices_of(next_event(stream).lease) == ["g1"]
        assert api.rescan() == ["g1"]
        assert [api.health("g0"), api.health("g1")] == ["NOT_SERVING", "SERVING"]
        api.renew(held)
        reload(unstarted, {})
        assert api.free_units() == {"g0": 0, "g1": 0}


def test_the_example_configuration_is_in_force(unstarted):
    examples = ROOT / "deploy/examples"
    unstarted.start(
        *("--config", examples / "devbrokerd.yaml", "--simulate", examples / "eight-gpus.yaml")
    )
    with Leases(unstarted.address) as api:
        lease = api.take(ONE)
        lifetime = lease.lifetime_end_time.seconds - lease.create_time.seconds
        assert lifetime == pytest.approx(7 * 24 * 3600, abs=2)


def test_a_rescan_adds_removes_and_reorders(unstarted):
    with serving(unstarted, [gpu("a"), gpu("b"), gpu("c")]) as api:
        leases = {name: api.take({"device": name}) for name in "abc"}
        assert api.rescan() == ["a", "b", "c"]
        assert api.health("d") == "NOT_FOUND"
        stream, _ = api.join({"device": "gpu", "units": 8})

        write_machine(unstarted, [gpu("d"), gpu("c", units=4), gpu("a")])
        assert api.rescan() == ["d", "c", "a"]
        assert [api.end_of(leases[name]) for name in "bc"] == ["DEVICE_GONE"] * 2
        assert devices_of(next_event(stream).lease) == ["d"]
        assert api.renew(leases["a"]).partitions == leases["a"].partitions
        eventually(lambda: api.free_units() == {"d": 0, "c": 4, "a": 0})
        assert [api.health(name) for name in "abd"] == ["SERVING", "NOT_SERVING", "SERVING"]

        write_machine(unstarted, [gpu("a", units="many")])
        assert api.reason(RESCAN) == ("INVALID_ARGUMENT", "BAD_REQUEST")
        assert list(api.free_units()) == ["d", "c", "a"]
    assert unstarted.stop() == 0
    assert unstarted.log().count("the devices have changed") == 1


class Drivers:
    """A driver folder of scripts, which a test can change."""

    def __init__(self, broker):
        self.folder = broker.folder / "drivers"
        self.folder.mkdir()
        self.flags = ["--driver-dir", self.folder]

    def install(self, backend, script):
        draft = self.folder / "draft"
        draft.write_text(f"#!/bin/sh\n{script}\n")
        draft.chmod(0o755)
        draft.rename(self.folder / f"devbroker-driver-{backend}")


CPU_DRIVER = f'exec "{BUILD_DIR}/libexec/devbroker/devbroker-driver-native_cpu" "$@"'


def test_a_device_keeps_its_buffers_through_rescans_and_reloads(unstarted):
    drivers = Drivers(unstarted)
    drivers.install("native_cpu", CPU_DRIVER)
    with serving(unstarted, flags=drivers.flags) as api:
        lease = api.take()
        upload = [{"header": {"lease_id": lease.id, "spec": SPEC}}, {"chunk": b"\0\1"}]
        buffer = api.call("BufferService/UploadBuffer", upload).buffer.id
        job = {"queue": {"lease_id": lease.id}, "buffer": {"buffer_id": buffer}}

        def check():
            assert api.call("JobService/Nonzero", {"job": job}).job.nonzero.count == 1
            return unstarted.driver_pids()

        pids = check()
        drivers.install("other", "exit 3")
        assert [driver.name for driver in api.call(RESCAN).drivers] == ["native_cpu", "other"]
        assert check() == pids
        drivers.install("native_cpu", "exit 3")
        assert api.rescan() == devices_of(lease)
        assert check() == pids
        reload(unstarted, {"allow": "!native_cpu:*"})
        assert api.free_units() == {}
        assert check() == pids

        reload(unstarted, {})
        (drivers.folder / "devbroker-driver-native_cpu").unlink()
        assert api.rescan() == []
        assert check() == pids
        drivers.install("native_cpu", CPU_DRIVER)
        assert api.rescan() == devices_of(lease)
        assert check() == pids
        assert set(api.free_units().values()) == {0}
    assert unstarted.stop() == 0


def test_a_stop_does_not_wait_for_a_rescan(unstarted):
    drivers = Drivers(unstarted)
    started, gate = unstarted.folder / "started", unstarted.folder / "gate"
    os.mkfifo(gate)
    with serving(unstarted, flags=drivers.flags) as api, gate.open("r+b", buffering=0):
        drivers.install("slow", f'{{ : >"{started}"; read -r line; }} <"{gate}"')
        rescan = api.channel.unary_unary(f"/devbroker.v1.{RESCAN}").future(b"", timeout=60)
        eventually(started.exists)
        assert "reloaded" in reload(unstarted, limit(1))
        assert unstarted.stop() == 0
        assert "the daemon is stopping" in rescan.details()
    assert "stopped without waiting for a rescan" in unstarted.log()


def test_jobs_are_not_served_while_the_drivers_have_failed(unstarted):
    drivers = Drivers(unstarted)
    with serving(unstarted, flags=drivers.flags) as api:
        assert api.health(JOBS) == "SERVING"
        drivers.install("native_cpu", "exit 3")
        assert api.rescan() == []
        assert [api.health(name) for name in ("", JOBS)] == ["SERVING", "NOT_SERVING"]
        drivers.install("native_cpu", CPU_DRIVER)
        (device,) = api.rescan()
        assert [api.health(name) for name in (device, JOBS)] == ["SERVING"] * 2


def test_health_follows_a_cordon_and_a_quarantine_under_reloaded_rules(unstarted):
    with serving(unstarted, flags=["--allow", "native_cpu:*"]) as api:
        (device,) = api.free_units()
        api.call("AdminService/CordonDevice", {"device": device, "reason": "fan"})
        assert [api.health(name) for name in (device, JOBS)] == ["NOT_SERVING", "SERVING"]
        assert "fan" in api.call("DeviceService/ListDevices").devices[0].state_reason
        api.call("AdminService/UncordonDevice", {"device": device})
        assert api.health(device) == "SERVING"

        reload(unstarted, {"health": {"faults_to_quarantine": 1, "probe_interval": "1h"}})
        job = {"queue": {"lease_id": api.take().id}, "tensor": {"spec": SPEC, "data": b"\0\1"}}
        api.call("JobService/Nonzero", {"job": job})
        (driver,) = unstarted.driver_pids()
        os.kill(driver, signal.SIGKILL)
        eventually(lambda: api.health(JOBS) == "NOT_SERVING")
        assert [api.health(name) for name in (device, LEASES)] == ["NOT_SERVING", "SERVING"]


def test_leases_are_not_served_while_the_disk_is_full(unstarted):
    with serving(unstarted, [gpu("g0")]) as api:
        held = api.take(ONE, ttl=MINUTE)
        roomy = resource.prlimit(unstarted.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(unstarted.pid, resource.RLIMIT_FSIZE, (4096, roomy[1]))
        assert api.refusal(ONE)[1] == "STORE_FAILED"
        eventually(lambda: api.health(LEASES) == "NOT_SERVING")
        assert [api.health(name) for name in ("", JOBS)] == ["SERVING"] * 2
        api.renew(held)
        resource.prlimit(unstarted.pid, resource.RLIMIT_FSIZE, roomy)
        eventually(lambda: api.health(LEASES) == "SERVING")
        api.take(ONE)


def test_a_stop_shows_in_health_and_ends_idle_job_sessions(unstarted):
    finished = threading.Event()

    def one_job():
        yield {"nonzero": {"device": SELECTOR, "tensor": {"spec": SPEC, "data": b"\0\1"}}}
        finished.wait()

    with serving(unstarted) as api:
        session = api.call("JobService/RunJobs", one_job())
        try:
            assert next(session).job.nonzero.count == 1
            health = api.watch_health()
            assert next(health) == "SERVING"
            os.kill(unstarted.pid, signal.SIGTERM)
            assert next(health) == "NOT_SERVING"
            health.close()
            assert session.code() == grpc.StatusCode.UNAVAILABLE
            assert "the daemon is stopping" in session.details()
        finally:
            finished.set()
    assert unstarted.stop() == 0
