"""Who is using the GPUs: with a stand-in for NVML, and on a real one."""

import contextlib
import ctypes.util
import os
import pwd
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import eventually, sparse
from lease_calls import gpu, serving
from stand_ins import BUILT, A, B, serving_stand_ins

LIST = "DeviceService/ListProcesses"
NO_SUCH_PID = 5_000_000  # Above the kernel's limit.
STRANGER = 61001  # A user id that needs no account.
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to act as another user")


class Nvml:
    def __init__(self, folder):
        self.script = folder / "nvml"

    def tell(self, *lines):
        self.script.write_text("".join(f"{line}\n" for line in lines))

    def starts(self):
        starts = self.script.with_suffix(".starts")
        return len(starts.read_text().splitlines()) if starts.exists() else 0


@pytest.fixture
def nvml(unstarted, monkeypatch):
    stand_in = Nvml(unstarted.folder)
    monkeypatch.setenv("STAND_IN_NVML", str(stand_in.script))
    monkeypatch.setenv("LD_LIBRARY_PATH", str(BUILT), prepend=":")
    return stand_in


@pytest.fixture
def start(unstarted):
    """Starts a process of the given name, which lives as long as the test."""
    unstarted.folder.chmod(0o755)
    with contextlib.ExitStack() as stack:

        def start(name="idler", **options):
            program = unstarted.folder / name
            if not program.exists():
                program.symlink_to(shutil.which("cat"))
            process = subprocess.Popen([program], stdin=subprocess.PIPE, **options)
            return stack.enter_context(process).pid

        yield start


def occupy(api, device, pid):
    lease = api.take({"device": device}, use="LEASE_USE_PROGRAM")
    stream = api.call("LeaseService/OccupyLease", {"lease_id": lease.id, "pid": pid})
    next(stream)
    return lease.id, stream


def leases_by_process(api):
    return {(each.device, each.pid): each.lease_id for each in api.call(LIST).processes}


def test_every_kind_of_process_is_listed_once(unstarted, nvml, start):
    odd, plain = start("a\x1b[2J\nUid:\t9"), start()
    nvml.tell(
        f"compute 0 {odd} 1000",
        f"mps 0 {odd} 1000",
        f"graphics 1 {plain} -1",
        f"mps 1 {NO_SUCH_PID} 5",
    )
    with serving_stand_ins(unstarted) as api:
        answer = api.call(LIST)
    me = pwd.getpwuid(os.getuid()).pw_name
    assert [(p.device, p.pid, p.user, p.memory_bytes, p.lease_id) for p in answer.processes] == [
        (A, odd, me, 1000, ""),
        (B, plain, me, 0, ""),
        (B, NO_SUCH_PID, "", 5, ""),
    ]
    names = [process.name for process in answer.processes]
    assert names[0].startswith("a\\x1b[2J")
    assert names[0].isprintable()
    assert names[1:] == ["idler", ""]
    assert dict(answer.busy_percent) == {A: 40, B: 41}
    assert not answer.blind_drivers


def test_a_process_is_on_the_lease_that_an_ancestor_occupies(unstarted, nvml, start):
    child, stray = start(), os.getppid()
    nvml.tell(f"compute 0 {child} 1", f"compute 1 {child} 1", f"compute 0 {stray} 1")
    with serving_stand_ins(unstarted) as api:
        lease, stream = occupy(api, A, os.getpid())
        assert leases_by_process(api) == {(A, child): lease, (B, child): "", (A, stray): ""}
        stream.cancel()
        # With no occupant, it covers all of its owner's processes on its device.
        eventually(lambda: leases_by_process(api)[A, stray] == lease)
        unstarted.ok("lease", "release", lease)
        assert set(leases_by_process(api).values()) == {""}


@needs_root
def test_only_an_admins_lease_covers_other_users_processes(unstarted, nvml, start):
    mine, theirs = start(), start(user=STRANGER)
    nvml.tell(*(f"compute {card} {pid} 1" for card in (0, 1) for pid in (mine, theirs)))
    with serving_stand_ins(unstarted) as api:
        admins, _admins_stream = occupy(api, A, os.getpid())
        os.seteuid(STRANGER)
        try:
            other = type(api)(unstarted.address)
            strangers, _strangers_stream = occupy(other, B, os.getpid())
        finally:
            os.seteuid(0)
        with other:
            assert leases_by_process(api) == {
                (A, mine): admins,
                (A, theirs): admins,
                (B, mine): "",
                (B, theirs): strangers,
            }
            assert leases_by_process(other) == {(A, theirs): admins, (B, theirs): strangers}


def test_drivers_mps_servers_and_hidden_devices_are_left_out(unstarted, nvml, start):
    with serving_stand_ins(unstarted, {"allow": "cuda:0"}) as api:
        unstarted.nonzero(sparse((9,)), "--device", A)
        (driver,) = unstarted.driver_pids()
        server, user = start("nvidia-cuda-mps-server"), start()
        nvml.tell(*(f"compute {card} {pid} 1" for card in (0, 1) for pid in (driver, server, user)))
        assert list(leases_by_process(api)) == [(A, user)]


@needs_root
def test_a_user_cannot_hide_under_the_name_of_an_mps_server(unstarted, nvml, start):
    namesake = start("nvidia-cuda-mps-server", user=STRANGER)
    nvml.tell(f"compute 0 {namesake} 1")
    with serving_stand_ins(unstarted) as api:
        assert [process.user for process in api.call(LIST).processes] == [f"uid:{STRANGER}"]


def test_callers_share_a_survey_which_later_goes_stale(unstarted, nvml):
    nvml.tell(*(f"compute 0 {NO_SUCH_PID + i} 1" for i in range(1200)))
    with serving_stand_ins(unstarted) as api, ThreadPoolExecutor(8) as pool:
        assert set(pool.map(lambda _: len(api.call(LIST).processes), range(8))) == {1000}
        assert nvml.starts() < 8
        nvml.tell()
        eventually(lambda: not api.call(LIST).processes)


def test_a_lost_card_does_not_hide_the_other(unstarted, nvml):
    nvml.tell("lost 0", f"compute 1 {NO_SUCH_PID} 1")
    with serving_stand_ins(unstarted) as api:
        answer = api.call(LIST)
    assert [process.device for process in answer.processes] == [B]
    assert "GPU is lost (15)" in answer.blind_drivers["cuda"]


def test_a_survey_that_hangs_is_given_up_and_holds_up_no_other_call(unstarted, nvml):
    nvml.tell("hang")
    with serving_stand_ins(unstarted) as api, ThreadPoolExecutor(4) as pool:
        answers = [pool.submit(api.call, LIST) for _ in range(4)]
        eventually(nvml.starts)
        api.take({"device": A})
        for answer in answers:
            assert "did not list the processes within" in answer.result().blind_drivers["cuda"]
        assert nvml.starts() == 1
        assert unstarted.driver_pids() == []


def test_a_missing_nvml_is_named(unstarted):
    if ctypes.util.find_library("nvidia-ml") or shutil.which("nvidia-smi"):
        pytest.skip("needs a machine without NVML")
    with serving_stand_ins(unstarted) as api:
        assert "NVML can't be loaded" in api.call(LIST).blind_drivers["cuda"]


def test_a_driver_with_no_survey_says_so(api):
    assert "can't see other processes" in api.call(LIST).blind_drivers["native_cpu"]


def test_a_simulation_has_no_process(unstarted):
    with serving(unstarted, [gpu("g0")]) as api:
        assert api.call(LIST).ListFields() == []


HOLDER = """
from ctypes import CDLL, byref, c_void_p
cuda = CDLL("libcuda.so.1")
assert cuda.cuInit(0) == cuda.cuDevicePrimaryCtxRetain(byref(c_void_p()), 0) == 0
print(flush=True)
input()
"""


def test_on_a_real_gpu_a_process_is_seen_with_and_without_a_lease(unstarted, device):
    if device["backend"] != "cuda":
        pytest.skip("needs DEVBROKER_TEST_DEVICE to name an NVIDIA GPU")
    environment = os.environ | {"CUDA_VISIBLE_DEVICES": f"GPU-{device['uuid']}"}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with (
        serving(unstarted) as api,
        subprocess.Popen([sys.executable, "-c", HOLDER], env=environment, **pipes) as holder,
    ):
        assert holder.stdout.readline()
        key = (device["id"], holder.pid)
        assert leases_by_process(api)[key] == ""
        assert device["id"] in api.call(LIST).busy_percent
        lease, _stream = occupy(api, device["id"], os.getpid())
        assert leases_by_process(api)[key] == lease
        holder.stdin.write(b"\n")
