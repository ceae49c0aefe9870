"""MPS: on simulated devices, with a stand-in for NVIDIA's control program, and on a real GPU."""

import os
import shutil
import signal
import socket
import stat
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from harness import assert_argwhere, eventually, has_ended, run, sparse
from lease_calls import gpu, name_of, reload, serving
from stand_ins import A, B, serving_stand_ins

PROGRAM = {"use": "LEASE_USE_PROGRAM"}
PIPES = "CUDA_MPS_PIPE_DIRECTORY"
QUICK = {"health": {"probe_interval": "50ms"}}
STRANGER = 61001  # A user id that needs no account.


def device_of(api, id):
    return next(each for each in api.call("DeviceService/ListDevices").devices if each.id == id)


def state(api, id=A):
    return name_of(device_of(api, id), "mps")


def becomes(api, wanted, id=A):
    """Waits for the state, and returns its reason."""
    seen = eventually(lambda: name_of(each := device_of(api, id), "mps") == wanted and [each])
    return seen[0].mps_reason


def share(api, id=A):
    return api.take({"device": id, "units": 1}, **PROGRAM)


def compute(holder):
    return name_of(holder.isolation, "compute")


def pipes_of(lease):
    return lease.program_settings.environment.get(PIPES)


def pipe_dir(broker):
    return broker.folder / "devbroker-mps/pipe"


def run_a_job(broker, id=A):
    """Returns the variables of the driver that ran it."""
    array = sparse((40, 50))
    assert_argwhere(broker.nonzero(array, "--device", id), array)
    (pid,) = eventually(lambda: len(pids := drivers_of(broker)) == 1 and pids)
    variables = Path(f"/proc/{pid}/environ").read_text(errors="replace").split("\0")
    return dict(variable.split("=", 1) for variable in variables if variable)


def drivers_of(broker):
    def is_driver(pid):
        try:
            return Path(f"/proc/{pid}/comm").read_text().startswith("devbroker-drive")
        except OSError:
            return False

    return [pid for pid in broker.driver_pids() if is_driver(pid)]


def test_a_simulated_device_honours_the_setting_and_starts_nothing(unstarted, mps):
    machine = [gpu("g0", isolation="exclusive"), gpu("g1", isolation="exclusive")]
    with serving(unstarted, [*machine, gpu("amd", backend="hip")], {"mps": "G0"}) as api:
        assert [state(api, id) for id in ("g0", "g1", "amd")] == ["ON", "OFF", "UNSPECIFIED"]
        assert [compute(device_of(api, id)) for id in ("g0", "g1")] == ["LIMITED", "EXCLUSIVE"]
        assert pipes_of(share(api, "g0")) == str(pipe_dir(unstarted))
        assert "did you mean 'g0'?" in reload(unstarted, {"mps": ["g1", "g00", "amd"]})
        assert "no CUDA device has the id 'amd'" in unstarted.log()
        assert [state(api, id) for id in ("g0", "g1")] == ["TURNING_OFF", "ON"]
    assert mps.journal() == []
    assert not pipe_dir(unstarted).parent.exists()


def test_a_lease_through_another_driver_defers_a_change_even_past_a_restart(unstarted):
    machine = [gpu("g0"), gpu("cl", backend="opencl", hardware_id="g0")]
    with serving(unstarted, machine) as api:
        lease = api.take({"device": "cl", "units": 1})
    unstarted.stop(signal.SIGKILL)
    with serving(unstarted, machine, {"mps": "all"}) as api:
        assert "devbroker device drain g0" in becomes(api, "TURNING_ON", "g0")
        unstarted.ok("device", "cordon", "g0")
        api.release(lease)
        becomes(api, "ON", "g0")


def test_no_lease_sees_mps_change_and_no_request_is_refused(unstarted):
    with serving(unstarted, [gpu("g0")]) as api:
        done = threading.Event()

        def flip():
            for wanted in ["all", "none"] * 40:
                reload(unstarted, {"mps": wanted})
            done.set()

        flipper = threading.Thread(target=flip)
        flipper.start()
        seen = set()
        while flipper.is_alive():
            lease = share(api, "g0")
            served = state(api, "g0") in ("ON", "TURNING_OFF")
            assert (compute(lease.partitions[0]) == "LIMITED") == served
            assert bool(pipes_of(lease)) == bool(pipes_of(api.get(lease))) == served
            seen.add(served)
            api.release(lease)
            done.wait(0.002)  # A gap in which a change can be made.
        assert done.is_set()
        assert seen == {False, True}


def test_it_is_switched_on_and_off_only_while_there_is_no_lease(unstarted, mps):
    with serving_stand_ins(unstarted) as api:
        assert PIPES not in run_a_job(unstarted)
        before = share(api)
        reload(unstarted, {"mps": A})
        assert "no lease" in becomes(api, "TURNING_ON")
        assert mps.journal() == []
        api.release(before)
        assert becomes(api, "ON") == ""
        assert state(api, B) == "OFF"
        assert mps.journal("start ") == ["start -d -multiuser-server GPU-a0"]
        assert run_a_job(unstarted)[PIPES] == str(pipe_dir(unstarted))

        during = share(api)
        assert compute(during.partitions[0]) == "LIMITED"
        assert compute(api.take({"device": B, "units": 1}).partitions[0]) == "EXCLUSIVE"
        reload(unstarted, {})
        assert "no lease" in becomes(api, "TURNING_OFF")
        assert pipes_of(api.get(during)) == str(pipe_dir(unstarted))
        api.release(during)
        becomes(api, "OFF")
        eventually(lambda: has_ended(mps.pid()))
        assert PIPES not in run_a_job(unstarted)
        assert name_of(device_of(api, A), "state") == "READY"
    assert "warn" not in unstarted.log()


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_it_outlives_the_daemon_and_is_adopted(unstarted, mps, how):
    with serving_stand_ins(unstarted, {"mps": "all"}) as api:
        becomes(api, "ON")
        lease = share(api)
    unstarted.stop(how)
    assert not has_ended(mps.pid())
    with serving_stand_ins(unstarted, {"mps": B}) as api:
        becomes(api, "TURNING_OFF")
        assert state(api, B) == "ON"
        assert api.get(lease).program_settings == lease.program_settings
        assert PIPES in run_a_job(unstarted)
    assert mps.journal("start ") == ["start -d -multiuser-server GPU-a0,GPU-a1"]
    assert mps.journal("quit") == []


def test_a_further_device_waits_until_mps_can_restart(unstarted, mps):
    with serving_stand_ins(unstarted, {"mps": A, **QUICK}) as api:
        becomes(api, "ON")
        lease = share(api)
        reload(unstarted, {"mps": [A, B], **QUICK})
        assert f"no lease on {A} or {B}" in becomes(api, "TURNING_ON", B)
        mps.steer("clients", "12345")
        api.release(lease)
        eventually(lambda: "it still has 1 client" in unstarted.log())
        assert mps.journal("quit") == []
        mps.stop_steering("clients")
        becomes(api, "ON", B)
        assert state(api) == "ON"
    assert [line.split()[-1] for line in mps.journal("start ")] == ["GPU-a0", "GPU-a0,GPU-a1"]


def test_a_control_daemon_that_dies_is_replaced_under_its_leases(unstarted, mps):
    with serving_stand_ins(unstarted, {"mps": A}) as api:
        becomes(api, "ON")
        lease = share(api)
        run_a_job(unstarted)
        (driver,) = drivers_of(unstarted)
        mps.kill()
        eventually(lambda: len(mps.journal("start_server")) == 2 and has_ended(driver))
        assert state(api) == "ON"
        assert api.get(lease).program_settings == lease.program_settings
        assert PIPES in run_a_job(unstarted)
    assert "the MPS control daemon has gone" in unstarted.log()


def test_one_that_cannot_be_replaced_has_failed_and_shares_are_advisory(unstarted, mps):
    with serving_stand_ins(unstarted, {"mps": A, **QUICK}) as api:
        becomes(api, "ON")
        mps.steer("refuse", "No \x1b[31mluck")
        mps.kill()
        assert "saying 'No \\x1b[31mluck'" in becomes(api, "FAILED")
        lease = share(api)
        assert (compute(lease.partitions[0]), pipes_of(lease)) == ("ADVISORY", None)
        assert PIPES not in run_a_job(unstarted)
        mps.stop_steering("refuse")
        becomes(api, "TURNING_ON")
        api.release(lease)
        becomes(api, "ON")


def test_a_missing_program_and_a_server_that_does_not_start_are_named(unstarted, mps):
    mps.program.unlink()
    with serving_stand_ins(unstarted, {"mps": A, **QUICK}) as api:
        assert "is not on the daemon's PATH; install" in becomes(api, "FAILED")
        mps.steer("no_server")
        mps.install()
        eventually(lambda: "mps-log/server.log" in device_of(api, A).mps_reason)
        mps.stop_steering("no_server")
        becomes(api, "ON")


def test_a_program_that_hangs_holds_up_neither_leases_nor_the_stop(unstarted, mps):
    with serving_stand_ins(unstarted, {"mps": A, **QUICK}) as api:
        becomes(api, "ON")
        mps.steer("hang")
        eventually(lambda: mps.journal("hang"))
        api.release(share(api))
        assert state(api) == "ON"
        assert unstarted.stop() == 0
    with serving_stand_ins(unstarted, {"mps": A, "health": {"call_deadline": "100ms"}}) as api:
        assert "did not answer within 100ms" in becomes(api, "FAILED")


def test_one_that_an_admin_started_is_used_and_never_stopped(unstarted, mps):
    pipe_dir(unstarted).parent.mkdir(0o755)
    pipe_dir(unstarted).mkdir(0o755)
    subprocess.run([mps.program, "-d"], env=os.environ | {PIPES: pipe_dir(unstarted)}, check=True)
    with serving_stand_ins(unstarted, {"mps": "all"}) as api:
        becomes(api, "ON", B)
        reload(unstarted, {})
        becomes(api, "OFF", B)
    assert mps.journal("start") == ["start -d None"]
    assert not has_ended(mps.pid())


def test_an_external_one_is_waited_for_and_never_started(unstarted, mps):
    with serving_stand_ins(unstarted, QUICK | {"mps": "all", "mps_external": True}) as api:
        assert "start its service" in becomes(api, "FAILED")
        subprocess.run(
            [mps.program, "-d"], env=os.environ | {PIPES: pipe_dir(unstarted)}, check=True
        )
        becomes(api, "ON")
    assert mps.journal("start") == ["start -d None"]


def test_others_can_use_the_folder_but_not_change_it(unstarted, mps):
    umask = os.umask(0o077)
    try:
        with serving_stand_ins(unstarted, {"mps": A}) as api:
            becomes(api, "ON")
    finally:
        os.umask(umask)
    pipes = pipe_dir(unstarted)
    paths = [pipes.parent, pipes, pipes / "nvidia-cuda-mps-control.pid"]
    assert [stat.S_IMODE(path.stat().st_mode) for path in paths] == [0o755, 0o755, 0o644]


@pytest.mark.parametrize(
    ("name", "complaint"),
    [("open", "other users can write"), ("open/mps", "other users can write"), ("x" * 99, "long")],
)
def test_an_unfit_folder_is_refused(unstarted, mps, name, complaint):
    (unstarted.folder / "open").mkdir()
    (unstarted.folder / "open").chmod(0o777)
    with serving_stand_ins(unstarted, {"mps": A, "mps_dir": str(unstarted.folder / name)}) as api:
        assert complaint in becomes(api, "FAILED")
    assert mps.journal() == []


def terminate(broker, request):
    with socket.socket(socket.AF_UNIX) as desk:
        desk.connect(str(pipe_dir(broker) / "terminate"))
        desk.sendall(request.encode())
        return desk.recv(256).decode()


def test_the_daemon_ends_a_clients_work_on_request(unstarted, mps):
    with serving_stand_ins(unstarted, {"mps": A}) as api:
        becomes(api, "ON")
        assert terminate(unstarted, f"{os.getpid()}\n") == "ok\n"
        assert "send pids" in terminate(unstarted, "1\nquit\n")
        assert mps.journal("terminate_client") == []
        mps.steer("clients", str(os.getpid()))
        assert terminate(unstarted, f"{os.getpid()}\n") == "ok\n"
        assert mps.journal("terminate_client") == [f"terminate_client 4000000 {os.getpid()}"]


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to act as another user")
def test_a_user_can_end_the_work_of_only_their_own_processes(unstarted, mps):
    unstarted.folder.chmod(0o755)
    theirs = subprocess.Popen(["/bin/cat"], stdin=subprocess.PIPE, user=STRANGER)
    with theirs, serving_stand_ins(unstarted, {"mps": A}) as api:
        becomes(api, "ON")
        mps.steer("clients", f"{os.getpid()}\n{theirs.pid}")
        os.seteuid(STRANGER)
        try:
            assert "you have no process" in terminate(unstarted, f"{os.getpid()}\n")
            assert "you have no process" in terminate(unstarted, f"{os.getpid()} {theirs.pid}\n")
        finally:
            os.seteuid(0)
    assert mps.journal("terminate_client") == [f"terminate_client 4000000 {theirs.pid}"]


def test_run_has_the_daemon_end_its_programs_work(unstarted, mps):
    with serving_stand_ins(unstarted, {"mps": A}) as api:
        becomes(api, "ON")
        program = ["/bin/sh", "-c", "echo $$ $DEVBROKER_LEASE; read line"]
        command = unstarted.command("run", "--device", A, "--share", "1/4", "--", *program)
        # With this PATH, `run` can't reach MPS by itself.
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with subprocess.Popen(command, env={"PATH": "/nowhere"}, text=True, **pipes) as job:
            pid, lease = job.stdout.readline().split()
            mps.steer("clients", f"1\n{pid}")
            unstarted.ok("lease", "revoke", lease)
            assert job.wait() == -signal.SIGTERM
        assert mps.journal("terminate_client") == [f"terminate_client 4000000 {pid}"]


def test_a_stuck_driver_has_its_work_ended_before_it_is_killed(unstarted, mps):
    with serving_stand_ins(unstarted, {"mps": A}) as api:
        becomes(api, "ON")
        run_a_job(unstarted)
        (driver,) = drivers_of(unstarted)
        mps.steer("clients", str(driver))
        os.kill(driver, signal.SIGSTOP)
    assert unstarted.stop() == 0
    assert mps.journal("terminate_client") == [f"terminate_client 4000000 {driver}"]
    assert has_ended(driver)


# Tells its SMs, whether it is under MPS, and the results of taking 512 MiB and then 2 GiB.
CLIENT = """
from ctypes import CDLL, byref, c_int, c_size_t, c_void_p
cuda, context, sms, mps = CDLL("libcuda.so.1"), c_void_p(), c_int(), c_int()
assert cuda.cuInit(0) == cuda.cuDevicePrimaryCtxRetain(byref(context), 0) == 0
cuda.cuCtxSetCurrent(context)
cuda.cuDeviceGetAttribute(byref(sms), 16, 0)
cuda.cuDeviceGetAttribute(byref(mps), 133, 0)
takes = [cuda.cuMemAlloc_v2(byref(c_void_p()), c_size_t(size)) for size in (1 << 29, 1 << 31)]
print(sms.value, mps.value, *takes)
"""


def test_on_a_real_gpu_a_share_is_limited_and_jobs_run(unstarted, device):
    if device["backend"] != "cuda":
        pytest.skip("needs DEVBROKER_TEST_DEVICE to name an NVIDIA GPU")
    if os.geteuid() != 0 or not shutil.which("nvidia-cuda-mps-control"):
        pytest.skip("needs root, and NVIDIA's MPS")
    id, units = device["id"], device["units"] // 4
    with serving(unstarted, config={"mps": id}) as api:
        try:
            becomes(api, "ON", id)
            lease = api.take({"device": id, "units": units, "memory_bytes": 2 << 30}, **PROGRAM)
            done = run([sys.executable, "-c", CLIENT], env=dict(lease.program_settings.environment))
            assert done.returncode == 0, done.stderr
            sms = units * device["compute_units"] // device["units"]
            out_of_memory = 2
            assert list(map(int, done.stdout.split())) == [sms, 1, 0, out_of_memory]
            assert PIPES in run_a_job(unstarted, id)
        finally:
            for held in api.active():
                unstarted.ok("lease", "revoke", held)
            reload(unstarted, {})
            eventually(lambda: "stopped the MPS control daemon" in unstarted.log())


# Keeps the GPU busy, and answers each line with its SMs and whether all its work has succeeded.
BUSY_CLIENT = """
import select, sys
from ctypes import CDLL, byref, c_int, c_size_t, c_void_p
cuda, context, sms, memory = CDLL("libcuda.so.1"), c_void_p(), c_int(), c_void_p()
failed = cuda.cuInit(0) or cuda.cuDevicePrimaryCtxRetain(byref(context), 0)
cuda.cuCtxSetCurrent(context)
cuda.cuDeviceGetAttribute(byref(sms), 16, 0)
failed |= cuda.cuMemAlloc_v2(byref(memory), c_size_t(1 << 30))
while True:
    for value in range(20):
        failed |= cuda.cuMemsetD32_v2(memory, value, c_size_t(1 << 28))
    failed |= cuda.cuCtxSynchronize()
    if select.select([sys.stdin], [], [], 0)[0]:
        if not sys.stdin.readline():
            break
        print(sms.value, failed, flush=True)
"""


def test_on_a_real_gpu_two_users_share_through_a_restart_and_a_revocation(unstarted, device):
    if device["backend"] != "cuda" or os.geteuid() != 0:
        pytest.skip("needs root, and DEVBROKER_TEST_DEVICE to name an NVIDIA GPU")
    if not shutil.which("nvidia-cuda-mps-control"):
        pytest.skip("needs NVIDIA's MPS")
    unstarted.folder.chmod(0o755)
    id, config = device["id"], {"mps": device["id"]}

    def start(uid, share):
        flags = ["--device", id, "--share", share, "--label", f"uid={uid}"]
        command = unstarted.command("run", *flags, "--", sys.executable, "-c", BUSY_CLIENT)
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 1, "text": True}
        return subprocess.Popen(command, user=uid, group=uid, extra_groups=[], cwd="/", **pipes)

    def sms_of(job):
        job.stdin.write("\n")
        sms, failed = map(int, job.stdout.readline().split())
        assert not failed
        return sms

    with serving(unstarted, config=config) as api:
        becomes(api, "ON", id)
    try:
        with start(STRANGER, "1/4") as small, start(STRANGER + 1, "1/2") as large:
            before = sms_of(small), sms_of(large)
            assert before[0] <= device["compute_units"] / 4 < before[1]
            unstarted.stop(signal.SIGKILL)
            with serving(unstarted, config=config) as api:
                assert (sms_of(small), sms_of(large)) == before
                leases = api.call("LeaseService/ListLeases").leases
                (lease,) = (each for each in leases if each.labels["uid"] == str(STRANGER))
                unstarted.ok("lease", "revoke", lease.id)
            assert small.wait() == -signal.SIGTERM
            assert [sms_of(large) for _ in range(10)] == [before[1]] * 10
        assert large.returncode == 0
    finally:
        reload(unstarted, {})
        eventually(lambda: "stopped the MPS control daemon" in unstarted.log())
