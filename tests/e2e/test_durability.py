"""Leases through restarts, reboots, missing devices, bad databases and a full disk."""

import contextlib
import json
import signal
import sqlite3
import sys
import time

import pytest

from harness import BAD_INPUT, BUILD_DIR, FAILED, NO_DEVICE, ROOT, eventually, run

sys.path.append(str(ROOT / "tests/faults"))

from faulty_disk import FaultyDisk

CPU_DRIVER = BUILD_DIR / "libexec/devbroker/devbroker-driver-native_cpu"
FORMAT_1 = ROOT / "tests/unit/store/format_1.sql"


def crash(broker, *options):
    broker.stop(signal.SIGKILL)
    broker.start(*options)


def connect(broker):
    return pytest.importorskip("grpc_api").Api(broker.address)


def simulate(broker, *ids):
    """The options for a machine with these GPUs, in this order."""
    gpu = {"backend": "cuda", "type": "gpu", "units": 8, "memory": "16GiB"}
    file = broker.folder / "machine.json"
    file.write_text(json.dumps({"devices": [gpu | {"id": name} for name in ids]}))
    return "--simulate", file


def acquire(broker, device, *options):
    return broker.query("lease", "acquire", "--device", device, *options)


def show(broker, lease):
    return broker.query("lease", "show", lease["id"])


def free_units(broker):
    return [(device["id"], device["free_units"]) for device in broker.query("devices")["devices"]]


def execute(file, script):
    with contextlib.closing(sqlite3.connect(file)) as database:
        database.executescript(script)


def test_request_id_gives_the_same_lease_or_its_end_after_a_crash(unstarted):
    machine = simulate(unstarted, "gpu0")
    unstarted.start(*machine)
    kept = acquire(unstarted, "gpu", "--units", 2, "--request-id", "kept", "--label", "a=b")
    done = acquire(unstarted, "gpu", "--units", 2, "--request-id", "done")
    unstarted.ok("lease", "release", done["id"])
    crash(unstarted, *machine)

    again = acquire(unstarted, "gpu", "--units", 2, "--request-id", "kept", "--label", "a=b")
    for field in ("id", "fencing_token", "partitions", "labels", "create_time"):
        assert again[field] == kept[field]
    repeat = ("lease", "acquire", "--device", "gpu", "--units", 2, "--request-id", "done")
    assert "released" in unstarted.fails(FAILED, *repeat)
    fresh = acquire(unstarted, "gpu", "--units", 6)
    assert int(fresh["fencing_token"]) > int(done["fencing_token"])


def test_a_restart_gives_one_ttl_and_another_only_after_a_renewal(unstarted):
    machine = simulate(unstarted, "gpu0")
    unstarted.start(*machine)
    lease = {"lease_id": acquire(unstarted, "gpu", "--units", 1, "--ttl", "1h")["id"]}

    def restart():
        """When the restart began, and when the lease then expires."""
        unstarted.stop(signal.SIGKILL)
        began = time.time()
        unstarted.start(*machine)
        with connect(unstarted) as api:
            expiry = api.call("LeaseService/GetLease", lease).lease.expire_time
        return began, expiry.ToNanoseconds() / 1e9

    began, expiry = restart()
    assert expiry > began + 3600
    for _ in range(2):
        began, expiry = restart()
        assert expiry < began + 3600
    unstarted.ok("lease", "renew", lease["lease_id"])
    acquire(unstarted, "gpu", "--units", 1)  # Its commit follows the renewal's.
    began, expiry = restart()
    assert expiry > began + 3600


def test_a_crash_loop_does_not_keep_a_dead_lease_alive(unstarted):
    machine = simulate(unstarted, "gpu0")
    unstarted.start(*machine)
    lease = acquire(unstarted, "gpu", "--ttl", "1s")
    eventually(lambda: crash(unstarted, *machine) or not unstarted.lease_ids())
    assert show(unstarted, lease)["end_reason"] == "expired"


def test_a_job_that_names_a_buffer_from_before_a_restart_is_told_that_it_is_lost(unstarted):
    unstarted.start()
    lease = unstarted.acquire()["id"]
    header = {"lease_id": lease, "spec": {"data_type": "DATA_TYPE_UINT8", "shape": [2]}}
    with connect(unstarted) as api:
        upload = api.call("BufferService/UploadBuffer", [{"header": header}, {"chunk": b"\0\1"}])
    crash(unstarted)
    job = {"queue": {"lease_id": lease}, "buffer": {"buffer_id": upload.buffer.id}}
    with connect(unstarted) as api:
        assert api.reason("JobService/Nonzero", {"job": job}) == ("DATA_LOSS", "BUFFER_LOST")
    assert unstarted.nonzero([0, 1], "--lease", lease).tolist() == [[1]]


def test_a_reboot_ends_every_lease(unstarted):
    boot_id, config = unstarted.folder / "boot_id", unstarted.folder / "config.yaml"
    config.write_text(f"boot_id_file: {boot_id}\n")
    options = ("--config", config, *simulate(unstarted, "gpu0"))
    boot_id.write_text("first\n")
    unstarted.start(*options)
    lease = acquire(unstarted, "gpu")
    crash(unstarted, *options)
    assert unstarted.lease_ids() == [lease["id"]]

    boot_id.write_text("second\n")
    crash(unstarted, *options)
    assert show(unstarted, lease)["end_reason"] == "rebooted"
    assert int(acquire(unstarted, "gpu")["fencing_token"]) > int(lease["fencing_token"])


def test_a_vanished_device_ends_its_leases_for_good_and_no_others(unstarted):
    unstarted.start(*simulate(unstarted, "gpu0", "gpu1"))
    stays, goes = (acquire(unstarted, name, "--units", 2) for name in ("gpu0", "gpu1"))
    spans = acquire(unstarted, "gpu", "--units", 5, "--count", 2)
    for ids in (["gpu0"], ["gpu0", "gpu1"]):
        crash(unstarted, *simulate(unstarted, *ids))
        assert unstarted.lease_ids() == [stays["id"]]
        assert {show(unstarted, lease)["end_reason"] for lease in (goes, spans)} == {"device_gone"}
    assert free_units(unstarted) == [("gpu0", 6), ("gpu1", 8)]


def test_devices_that_come_back_in_another_order_keep_their_leases(unstarted):
    unstarted.start(*simulate(unstarted, "gpu0", "gpu1", "gpu2"))
    leases = [acquire(unstarted, "gpu0"), acquire(unstarted, "gpu1", "--units", 3)]
    crash(unstarted, *simulate(unstarted, "gpu2", "gpu0", "gpu1"))
    assert free_units(unstarted) == [("gpu2", 8), ("gpu0", 0), ("gpu1", 5)]
    for lease in leases:
        assert unstarted.query("lease", "renew", lease["id"])["partitions"] == lease["partitions"]


@pytest.mark.parametrize("script", [None, "ulimit -c 0; kill -SEGV $$"], ids=["missing", "crashes"])
def test_a_driver_that_fails_to_start_ends_no_lease(unstarted, tmp_path, script):
    if script:
        (tmp_path / CPU_DRIVER.name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / CPU_DRIVER.name).chmod(0o755)
    unstarted.start()
    lease = acquire(unstarted, "cpu")
    crash(unstarted, "--driver-dir", tmp_path)
    assert unstarted.query("devices")["devices"] == []
    unstarted.ok("lease", "renew", lease["id"])

    crash(unstarted)
    assert unstarted.nonzero([0, 1], "--lease", lease["id"]).tolist() == [[1]]
    unstarted.fails(NO_DEVICE, "lease", "acquire", "--device", "cpu", "--units", 1)


@pytest.mark.parametrize("years", [-10, 10])
def test_a_wall_clock_that_jumped_between_two_runs_changes_nothing(unstarted, years):
    machine = simulate(unstarted, "gpu0")
    unstarted.start(*machine)
    lease = acquire(unstarted, "gpu", "--ttl", "1h")
    unstarted.stop()
    shift = f"UPDATE leases SET create_time = create_time + {years} * 31536000000000"
    execute(unstarted.state_dir / "simulated.db", shift)
    unstarted.start(*machine)
    with connect(unstarted) as api:
        restored = api.call("LeaseService/GetLease", {"lease_id": lease["id"]}).lease
    assert restored.expire_time.seconds == pytest.approx(time.time() + 3600, abs=300)


def refusal(broker):
    """What a daemon says when it refuses the state folder, which it must leave as it is."""
    before = {file.name: file.read_bytes() for file in broker.state_dir.iterdir()}
    listen = f"unix:{broker.folder}/other.sock"
    done = run([BUILD_DIR / "bin/devbrokerd", "--listen", listen, "--state-dir", broker.state_dir])
    assert done.returncode in (FAILED, BAD_INPUT), done.stderr
    assert {file.name: file.read_bytes() for file in broker.state_dir.iterdir()} == before
    return done.stderr


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda file: file.write_bytes(b""), "is damaged"),
        (lambda file: file.write_bytes(file.read_bytes()[:4096]), "is damaged"),
        (lambda file: file.write_bytes(b"garbage " * 9000), "is damaged"),
        (lambda file: file.unlink(), "only its -wal file is left"),
        (lambda file: execute(file, "UPDATE partitions SET units = 'all'"), "the units 'all'"),
        (lambda file: execute(file, "PRAGMA application_id = 7"), "not a devbroker database"),
        (lambda file: execute(file, "PRAGMA user_version = 99"), "format version 99"),
    ],
    ids=["empty", "cut short", "garbage", "missing", "nonsense", "foreign", "newer"],
)
def test_a_bad_database_is_refused_and_left_alone(unstarted, spoil, cause):
    unstarted.start()
    unstarted.acquire()
    unstarted.stop(signal.SIGKILL)
    spoil(unstarted.state_dir / "state.db")
    assert cause in refusal(unstarted)


def test_a_second_daemon_is_refused_and_the_first_carries_on(unstarted):
    unstarted.start()
    lease = unstarted.acquire()
    assert "another devbrokerd" in refusal(unstarted)
    unstarted.ok("lease", "release", lease["id"])


def test_an_older_database_is_backed_up_and_its_leases_carry_on(unstarted):
    unstarted.state_dir.mkdir()
    execute(unstarted.state_dir / "simulated.db", FORMAT_1.read_text())
    with contextlib.closing(sqlite3.connect(unstarted.state_dir / "simulated.db")) as database:
        old = list(database.iterdump())
    machine = simulate(unstarted, "gpu0", "gpu1")
    unstarted.start(*machine)
    assert "simulated.db.v1.backup" in unstarted.log()
    crash(unstarted, *machine)

    first, second = unstarted.query("lease", "list")["leases"]
    assert first["labels"] == {"note": 'größe "8"', "team": "vision"}
    assert [partition["device"] for partition in second["partitions"]] == ["gpu0", "gpu1"]
    unstarted.ok("lease", "renew", first["id"])
    assert [len(decision["candidates"]) for decision in unstarted.decisions()] == [3] * 7
    assert free_units(unstarted) == [("gpu0", 1), ("gpu1", 4)]
    assert int(acquire(unstarted, "gpu1", "--units", 4)["fencing_token"]) == 5
    (backup,) = unstarted.state_dir.glob("*backup*")
    with contextlib.closing(sqlite3.connect(backup)) as database:
        assert list(database.iterdump()) == old


def is_serving(broker):
    # Both messages have one field: the service's name, and its status, where 1 is SERVING.
    name = b"devbroker.v1.LeaseService"
    with connect(broker) as api:
        check = api.channel.unary_unary("/grpc.health.v1.Health/Check")
        return check(bytes([0x0A, len(name)]) + name) == b"\x08\x01"


@pytest.mark.parametrize("stop", [None, signal.SIGKILL, signal.SIGTERM])
def test_a_full_disk_refuses_new_grants_and_harms_no_lease(unstarted, two_units, stop):
    disk = FaultyDisk(unstarted)
    disk.start_daemon()
    lease = unstarted.acquire("--units", 1)
    request = ("lease", "acquire", "--device", lease["partitions"][0]["device"], "--units", 1)
    disk.set("no_room")
    if stop:
        unstarted.stop(stop)
        disk.start_daemon()

    for _ in range(3):
        assert "disk is full" in unstarted.fails(FAILED, *request)
    unstarted.ok("lease", "renew", lease["id"])
    assert unstarted.nonzero([0, 1], "--lease", lease["id"]).tolist() == [[1]]
    assert unstarted.lease_ids() == [lease["id"]]
    assert unstarted.log().count("new leases are refused until") == 1
    assert not is_serving(unstarted)

    disk.set("none")
    eventually(lambda: is_serving(unstarted))
    second = unstarted.query(*request)
    crash(unstarted)
    assert unstarted.lease_ids() == [lease["id"], second["id"]]
