"""Sick drivers, and admins' orders about devices, through the real daemon."""

import json
import os
import signal
import socket
import sys

import numpy as np
import pytest

from grpc_api import Api
from harness import (
    BUILD_DIR,
    NO_DEVICE,
    SELECTOR,
    assert_argwhere,
    eventually,
    has_ended,
    run,
    sparse,
)

DRIVERS = BUILD_DIR / "libexec/devbroker"
ARRAY = sparse((30, 40))
TENSOR = {"spec": {"data_type": "DATA_TYPE_UINT8", "shape": [3]}, "data": b"\0\1\1"}

# Relays between the daemon and the real driver, but gives the driver other memory for its results.
LIAR = """
import os, socket, subprocess, sys, threading
daemon = socket.socket(fileno=os.dup(3))
driver, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
os.dup2(theirs.fileno(), 3)
subprocess.Popen(sys.argv[1:], pass_fds=[3])
def answer():
    while packet := driver.recv(1 << 18):
        daemon.send(packet)
threading.Thread(target=answer, daemon=True).start()
segments = 0
while (request := socket.recv_fds(daemon, 1 << 18, 1))[0]:
    packet, files = request[:2]
    segments += len(files)
    if files and segments == 2:
        decoy = os.memfd_create("decoy")
        os.ftruncate(decoy, os.fstat(files[0]).st_size)
        files = [decoy]
    socket.send_fds(driver, [packet], files) if files else driver.send(packet)
"""


class Machine:
    """A daemon whose driver for the device under test is behind a script."""

    def __init__(self, broker, device):
        self.broker = broker
        self.id = device["id"]
        self.drivers = broker.folder / "drivers"
        self.drivers.mkdir()
        self.program = f"devbroker-driver-{device['backend']}"
        self.behave("")
        self.api = None

    def behave(self, commands):
        """Sets what the driver does from now on, before it becomes the real one."""
        script = self.broker.folder / "script"
        script.write_text(
            f"#!/bin/sh\necho $$ > '{self.broker.folder}/pid'\nreal='{DRIVERS / self.program}'\n"
            f'{commands}\nexec "$real"\n'
        )
        script.chmod(0o755)
        script.replace(self.drivers / self.program)

    def start(self, **health):
        self.close()
        config = self.broker.folder / "config.yaml"
        config.write_text(json.dumps({"health": health} if health else {}))
        self.broker.start("--driver-dir", self.drivers, "--config", config)
        self.api = Api(self.broker.address)

    def close(self):
        if self.api:
            self.api.channel.close()

    @property
    def pid(self):
        return int((self.broker.folder / "pid").read_text())

    def device(self):
        devices = self.broker.query("devices")["devices"]
        return next(device for device in devices if device["id"] == self.id)

    def acquire(self):
        return self.broker.query("lease", "acquire", "--device", self.id)["id"]

    def work(self, lease):
        assert_argwhere(self.broker.nonzero(ARRAY, "--lease", lease), ARRAY)

    def refusal(self, lease):
        job = {"queue": {"lease_id": lease}, "tensor": TENSOR}
        return self.api.reason("JobService/Nonzero", {"job": job})

    def watch(self, lease):
        events = events_of(self.api, lease)
        assert next(events) == "CURRENT"
        return events


def events_of(api, lease):
    for response in api.call("LeaseService/WatchLease", {"lease_id": lease}):
        yield response.event.Kind.Name(response.event.kind).removeprefix("KIND_")


@pytest.fixture
def machine(unstarted, device):
    machine = Machine(unstarted, device)
    yield machine
    machine.close()


def test_a_crash_is_mended_with_the_lease_intact(machine):
    machine.start()
    lease = machine.acquire()
    events = machine.watch(lease)
    for _ in range(2):
        machine.work(lease)
        os.kill(machine.pid, signal.SIGKILL)
        assert [next(events), next(events)] == ["DEVICE_FAULT", "DEVICE_RECOVERED"]
    machine.work(lease)
    assert machine.device()["state"] == "ready"


def test_a_stopped_driver_fails_its_job_at_the_deadline(machine):
    machine.start()
    lease = machine.acquire()
    machine.work(lease)
    stopped = machine.pid
    # The deadline is short only now, since a GPU can take seconds to open.
    (machine.broker.folder / "config.yaml").write_text("health: {call_deadline: 500ms}")
    os.kill(stopped, signal.SIGSTOP)
    count = {"queue": {"lease_id": lease}, "tensor": TENSOR, "output": "NONZERO_OUTPUT_COUNT"}
    job = machine.api.call("JobService/SubmitJob", {"nonzero": count}).job
    events = machine.watch(lease)
    os.kill(machine.broker.pid, signal.SIGHUP)
    ended = machine.api.call("JobService/WaitJob", {"lease_id": lease, "job_id": job.id}).job
    (machine.broker.folder / "config.yaml").write_text("{}")
    os.kill(machine.broker.pid, signal.SIGHUP)
    assert ended.error.reason == "DEVICE_LOST"
    assert has_ended(stopped)
    assert [next(events), next(events)] == ["DEVICE_FAULT", "DEVICE_RECOVERED"]
    machine.work(lease)


def test_another_device_notices_nothing(machine):
    (machine.drivers / "devbroker-driver-other").symlink_to(DRIVERS / "devbroker-driver-native_cpu")
    machine.start(faults_to_quarantine=1, probe_interval="1h")
    machine.broker.nonzero(ARRAY, "--device", machine.id)
    sick = machine.pid
    lease = machine.broker.query("lease", "acquire", "--device", "other-host")["id"]
    machine.work(lease)
    (well,) = set(machine.broker.driver_pids()) - {sick}

    os.kill(sick, signal.SIGSTOP)
    machine.work(lease)
    os.kill(sick, signal.SIGKILL)
    eventually(lambda: machine.device()["state"] == "quarantined")
    machine.work(lease)
    assert machine.broker.driver_pids() == [well]


def serving(machine):
    """Whether gRPC's standard health check says that jobs can run."""
    name = b"devbroker.v1.JobService"
    check = machine.api.channel.unary_unary("/grpc.health.v1.Health/Check")
    return check(bytes([0x0A, len(name)]) + name, timeout=60) == b"\x08\x01"


def test_a_quarantine_outlasts_a_restart_until_a_probe_passes(machine):
    machine.start(probe_interval="1h")
    lease = machine.acquire()
    machine.behave("echo 'the fan is off'; exit 7")
    assert machine.refusal(lease) == ("ABORTED", "DEVICE_LOST")
    eventually(lambda: machine.device()["state"] == "quarantined")
    assert machine.refusal(lease) == ("ABORTED", "DEVICE_QUARANTINED")
    machine.broker.stop()

    machine.behave("")
    machine.start(probe_interval="1h")
    assert machine.device()["state"] == "quarantined"
    assert "3 faults" in machine.device()["state_reason"]
    assert "the fan is off" in machine.device()["state_reason"]
    assert machine.refusal(lease) == ("ABORTED", "DEVICE_QUARANTINED")
    machine.api.call("AdminService/UncordonDevice", {"device": machine.id})
    assert machine.device()["state"] == "quarantined"
    machine.broker.stop(signal.SIGKILL)

    machine.start(probe_interval="50ms")
    eventually(lambda: machine.device()["state"] == "ready")
    machine.work(lease)


def test_a_probe_with_a_wrong_result_does_not_pass(machine):
    machine.start(faults_to_quarantine=1, probe_interval="20ms")
    machine.broker.nonzero(ARRAY, "--device", machine.id)
    (machine.broker.folder / "liar.py").write_text(LIAR)
    machine.behave(f"exec '{sys.executable}' '{machine.broker.folder}/liar.py' \"$real\"")
    os.kill(machine.pid, signal.SIGKILL)
    eventually(lambda: machine.broker.log().count("the probe job gave a wrong result") >= 2)
    assert machine.device()["state"] == "quarantined"
    assert serving(machine) == (len(machine.broker.query("devices")["devices"]) > 1)
    complaint = machine.broker.fails(NO_DEVICE, "lease", "acquire", "--device", machine.id)
    assert "quarantined" in complaint
    if machine.device()["units"] >= 2:
        checked = run(machine.broker.command("check", "--device", machine.id))
        assert checked.returncode != 0
        assert "quarantined" in checked.stderr

    machine.behave("")
    eventually(lambda: machine.device()["state"] == "ready")
    eventually(lambda: serving(machine))


def test_an_idle_driver_ends_unless_it_holds_a_buffer(machine):
    machine.start(idle_release="20ms", faults_to_quarantine=1)
    lease = machine.acquire()
    machine.work(lease)
    eventually(lambda: not machine.broker.driver_pids())

    header = {"lease_id": lease, "spec": {"data_type": "DATA_TYPE_INT32", "shape": [4]}}
    upload = [{"header": header}, {"chunk": bytes(16)}]
    buffer = machine.api.call("BufferService/UploadBuffer", upload).buffer.id
    job = {"queue": {"lease_id": lease}, "buffer": {"buffer_id": buffer}, "value": 3}
    machine.api.call("JobService/AddScalar", {"job": job})
    holder = machine.pid
    # This waits on the daemon's own timers, for ten times the setting.
    machine.broker.fails(NO_DEVICE, "lease", "acquire", "--device", machine.id, "--wait", "200ms")
    name = {"lease_id": lease, "buffer_id": buffer}
    chunks = [reply.chunk for reply in machine.api.call("BufferService/DownloadBuffer", name)]
    assert np.frombuffer(b"".join(chunks), "<i4").tolist() == [3] * 4
    assert machine.broker.driver_pids() == [holder]

    machine.api.call("BufferService/DeleteBuffer", name)
    eventually(lambda: not machine.broker.driver_pids())
    assert machine.device()["state"] == "ready"


def test_no_job_is_lost_to_an_idle_driver_ending(machine):
    machine.start(idle_release="1ms", faults_to_quarantine=1)
    request = {"job": {"queue": {"lease_id": machine.acquire()}, "tensor": TENSOR}}
    drivers = set()

    def work_with_a_new_driver():
        rows = machine.api.call("JobService/Nonzero", request).coordinates
        assert np.frombuffer(rows, "<i8").tolist() == [1, 2]
        drivers.add(machine.pid)
        return len(drivers) == (20 if SELECTOR == "cpu" else 4)

    eventually(work_with_a_new_driver)


def test_a_cordon_closes_a_device_to_all_but_a_check(machine):
    machine.start()
    request = {"device": machine.id.upper(), "reason": "bad\nfan"}
    cordoned = machine.api.call("AdminService/CordonDevice", request).device
    assert cordoned.id == machine.id
    assert cordoned.state_reason.endswith(r"bad\nfan")
    machine.broker.stop(signal.SIGKILL)

    machine.start()
    assert machine.device()["state"] == "cordoned"
    assert "fan" in machine.broker.fails(NO_DEVICE, "lease", "acquire", "--device", machine.id)
    if machine.device()["units"] >= 2:
        machine.broker.ok("check", "--device", machine.id)
    lease = machine.api.acquire(allow_closed_device=True)
    machine.work(lease)
    machine.api.call("AdminService/RevokeLease", {"lease_id": lease})
    assert not machine.api.call(
        "AdminService/UncordonDevice", {"device": machine.id}
    ).device.state_reason
    machine.work(machine.acquire())


@pytest.fixture
def simulated(unstarted):
    file = unstarted.folder / "machine.yaml"
    file.write_text("[{id: gpu0, backend: cuda, type: gpu}, {id: gpu1, backend: cuda, type: gpu}]")
    unstarted.start("--simulate", file)
    with Api(unstarted.address) as api:
        yield api


def test_a_drain_lists_its_holders_and_ends_them_only_at_a_deadline(simulated):
    first, second = (simulated.acquire(device="gpu0", units=1) for _ in range(2))
    events = events_of(simulated, second)
    assert next(events) == "CURRENT"
    drain = simulated.call("AdminService/DrainDevice", {"device": "gpu0"})
    assert [lease.id for lease in next(drain).leases] == [first, second]
    assert next(events) == "DRAINING"
    simulated.call("LeaseService/ReleaseLease", {"lease_id": first})
    assert next(drain).remaining == 1

    forced = simulated.call("AdminService/DrainDevice", {"device": "gpu0", "deadline": {}})
    assert list(forced)[-1].remaining == 0
    assert [response.remaining for response in drain] == [0]
    assert list(events)[-1] == "ENDED"
    assert simulated.acquire(device="gpu1")


def test_uncordoning_calls_off_a_drain(simulated):
    events = events_of(simulated, simulated.acquire(device="gpu0"))
    assert next(events) == "CURRENT"
    drain = simulated.call(
        "AdminService/DrainDevice", {"device": "gpu0", "deadline": {"seconds": 600}}
    )
    assert next(drain).remaining == 1
    simulated.call("AdminService/UncordonDevice", {"device": "gpu0"})
    assert [next(events), next(events)] == ["DRAINING", "REPRIEVED"]
    assert "called off" in drain.details()


def test_bad_orders_are_refused_and_change_nothing(unstarted, simulated):
    for method in ("CordonDevice", "UncordonDevice", "DrainDevice"):
        name = f"AdminService/{method}"
        assert simulated.reason(name, {"device": "gpu7"}) == ("NOT_FOUND", "DEVICE_NOT_FOUND")
        assert simulated.reason(name, {})[1] == "BAD_REQUEST"
    for method, fields in (
        ("CordonDevice", {"reason": "x" * 513}),
        ("DrainDevice", {"reason": "x" * 513}),
        ("DrainDevice", {"deadline": {"seconds": -1}}),
    ):
        request = {"device": "gpu0", **fields}
        assert simulated.reason(f"AdminService/{method}", request)[1] == "BAD_REQUEST"
    assert {device["state"] for device in unstarted.query("devices")["devices"]} == {"ready"}


def test_only_admins_give_orders(unstarted):
    with socket.create_server(("127.0.0.1", 0)) as unused:
        address = f"127.0.0.1:{unused.getsockname()[1]}"
    unstarted.start("--listen", address, "--insecure")
    device = {"device": unstarted.device()["id"]}
    with Api(address) as anonymous:
        for method, request in (
            ("RevokeLease", {"lease_id": anonymous.acquire()}),
            ("CordonDevice", device),
            ("UncordonDevice", device),
            ("DrainDevice", device | {"deadline": {}}),
            ("RescanDevices", {}),
        ):
            assert anonymous.reason(f"AdminService/{method}", request)[1] == "NOT_ALLOWED"
    assert unstarted.device()["state"] == "ready"
    assert len(unstarted.lease_ids()) == 1


def test_a_rescan_finds_a_driver_and_spares_the_one_at_work(machine):
    machine.start()
    lease = machine.acquire()
    machine.work(lease)
    working = machine.pid
    (machine.drivers / "devbroker-driver-other").symlink_to(DRIVERS / "devbroker-driver-native_cpu")
    found = machine.api.call("AdminService/RescanDevices")
    assert {machine.id, "other-host"} <= {device.id for device in found.devices}
    machine.work(lease)
    assert machine.broker.driver_pids() == [working]
