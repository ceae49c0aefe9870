"""A broken driver costs its own devices, and nothing else."""

import re
import signal

import pytest

from harness import (
    BUILD_DIR,
    FAILED,
    NO_DEVICE,
    assert_argwhere,
    eventually,
    has_ended,
    npy,
    run,
    sparse,
)

CPU_DRIVER = BUILD_DIR / "libexec/devbroker/devbroker-driver-native_cpu"


def start_beside_cpu(broker, program):
    """Starts with the CPU's driver and this program, and returns what is said of the program."""
    folder = broker.folder / "drivers"
    folder.mkdir()
    (folder / CPU_DRIVER.name).symlink_to(CPU_DRIVER)
    (folder / "devbroker-driver-odd").write_bytes(program)
    (folder / "devbroker-driver-odd").chmod(0o755)
    broker.start("--driver-dir", folder)

    answer = broker.query("devices")
    assert [device["backend"] for device in answer["devices"]] == ["native_cpu"]
    assert broker.nonzero([0, 1], "--device", "cpu").tolist() == [[1]]
    (odd,) = (driver for driver in answer["drivers"] if driver["name"] == "odd")
    assert odd["available"] is False
    return odd


def test_driver_without_its_library_is_absent(unstarted):
    program = CPU_DRIVER.read_bytes().replace(b"libstdc++.so.6", b"libabsent.so.6")
    odd = start_beside_cpu(unstarted, program)
    assert odd["state"] == "absent"
    assert "libabsent.so.6" in odd["reason"]


VENDOR_LIBRARY = re.compile(rb"lib(cuda|amdhip64|ze_loader|OpenCL|nvidia-ml)\.so")


def test_daemon_serves_with_every_vendor_library_removed(unstarted):
    for program in ("devbrokerd", "devbroker"):
        assert not VENDOR_LIBRARY.search(run(["ldd", BUILD_DIR / "bin" / program]).stdout)
    folder = unstarted.folder / "drivers"
    folder.mkdir()
    missing = {}
    for program in CPU_DRIVER.parent.iterdir():
        # The copy asks the loader for a library that no machine has.
        content = program.read_bytes()
        if wanted := VENDOR_LIBRARY.search(content):
            missing[program.name.removeprefix("devbroker-driver-")] = f"not{wanted[1].decode()}.so"
        (folder / program.name).write_bytes(VENDOR_LIBRARY.sub(rb"not\1.so", content))
        (folder / program.name).chmod(0o755)
    if not missing:
        pytest.skip("no vendor's driver was built")
    unstarted.start("--driver-dir", folder)

    answer = unstarted.query("devices")
    assert [device["backend"] for device in answer["devices"]] == ["native_cpu"]
    absent = {d["name"]: d["reason"] for d in answer["drivers"] if d["state"] == "absent"}
    assert absent.keys() == missing.keys()
    for backend, library in missing.items():
        assert library in absent[backend]
    assert unstarted.query("check")["ok"]


def test_daemon_serves_a_driver_that_it_has_never_heard_of(unstarted):
    # The name is too long to turn up in the program by chance.
    assert b"kunlun" not in (BUILD_DIR / "bin/devbrokerd").read_bytes()
    folder = unstarted.drivers("native_cpu")
    (folder / "devbroker-driver-kunlun").symlink_to(BUILD_DIR / "tests/devbroker-driver-example")
    unstarted.start("--driver-dir", folder, "--allow", "kunlun:*;native_cpu:*")

    (device,) = unstarted.query("devices", "--type", "accelerator")["devices"]
    assert device["backend"] == "kunlun"
    assert device["id"].startswith("kunlun-")
    assert unstarted.query("check", "--device", "kunlun:0")["ok"]
    lease = unstarted.query(
        "lease", "acquire", "--device", "accelerator", "--share", "1/2", "--use", "program"
    )
    assert [(p["device"], p["units"]) for p in lease["partitions"]] == [(device["id"], [0, 1])]
    array = sparse((301, 7, 53))
    assert_argwhere(unstarted.nonzero(array, "--lease", lease["id"]), array)
    settings = lease["program_settings"]["environment"]
    assert settings["EXAMPLE_VISIBLE_DEVICES"] == "0"


@pytest.mark.parametrize(
    "script",
    [
        pytest.param("ulimit -c 0; kill -SEGV $$", id="crashes"),
        pytest.param("exit 0", id="says nothing"),
        pytest.param(r"printf '\377\377\377' >&3; cat <&3 >/dev/null", id="talks nonsense"),
        pytest.param(r"printf '\010\177' >&3; cat <&3 >/dev/null", id="speaks protocol 127"),
    ],
)
def test_driver_that_cannot_list_has_failed(unstarted, script):
    odd = start_beside_cpu(unstarted, f"#!/bin/sh\n{script}\n".encode())
    assert odd["state"] == "failed"
    assert odd["reason"]
    assert odd["reason"] in unstarted.ok("devices")


def test_no_drivers_is_an_empty_inventory(unstarted, tmp_path):
    unstarted.start("--driver-dir", tmp_path)
    assert unstarted.query("devices")["devices"] == []
    unstarted.fails(NO_DEVICE, "lease", "acquire")


def test_no_driver_runs_before_the_first_job(unstarted):
    unstarted.start()
    eventually(lambda: not unstarted.driver_pids())
    unstarted.nonzero([1])
    assert len(unstarted.driver_pids()) == 1


@pytest.mark.parametrize("trouble", ["missing", "not executable", "no library", "crashes"])
def test_a_driver_that_fails_to_start_ends_no_lease(unstarted, trouble):
    folder = unstarted.folder / "drivers"
    folder.mkdir()
    program = folder / CPU_DRIVER.name
    program.symlink_to(CPU_DRIVER)
    unstarted.start("--driver-dir", folder)
    lease = unstarted.query("lease", "acquire")["id"]
    unstarted.stop()

    program.unlink()
    if trouble == "no library":
        program.write_bytes(CPU_DRIVER.read_bytes().replace(b"libstdc++.so.6", b"libabsent.so.6"))
    elif trouble != "missing":
        program.write_text("#!/bin/sh\nexit 1\n")
    if trouble in ("no library", "crashes"):
        program.chmod(0o755)
    unstarted.start("--driver-dir", folder)
    assert unstarted.query("devices")["devices"] == []
    assert unstarted.lease_ids() == [lease]
    unstarted.stop()

    program.unlink(missing_ok=True)
    program.symlink_to(CPU_DRIVER)
    unstarted.start("--driver-dir", folder)
    assert unstarted.nonzero([1, 0], "--lease", lease).tolist() == [[0]]


def test_driver_ends_with_a_killed_daemon(unstarted):
    unstarted.start()
    unstarted.nonzero([1])
    (driver,) = unstarted.driver_pids()
    unstarted.stop(signal.SIGKILL)
    eventually(lambda: has_ended(driver))


def test_a_driver_that_fails_at_the_start_is_tried_again(unstarted, tmp_path):
    real = BUILD_DIR / "libexec/devbroker/devbroker-driver-native_cpu"
    broken = tmp_path / "broken"
    (tmp_path / real.name).write_text(f'#!/bin/sh\n[ -e {broken} ] && exit 1\nexec {real} "$@"\n')
    (tmp_path / real.name).chmod(0o755)
    unstarted.start("--driver-dir", tmp_path)
    lease = unstarted.query("lease", "acquire")["id"]
    unstarted.stop()
    broken.touch()
    unstarted.start("--driver-dir", tmp_path)
    assert "failed to list" in unstarted.fails(
        FAILED, "nonzero", "-", "--lease", lease, stdin=npy([1])
    )
    broken.unlink()
    eventually(lambda: unstarted.query("devices")["devices"])
    assert unstarted.nonzero([0, 1], "--lease", lease).tolist() == [[1]]
