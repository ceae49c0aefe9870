"""Shared memory and local jobs, through the companion socket."""

import contextlib
import errno
import mmap
import os
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest

from companion_calls import LocalJobs, Transfer, connect
from grpc_api import Api, grpc
from guests import hosting
from harness import MIB, SELECTOR, assert_argwhere, eventually, npy, run, sparse

UNSUPPORTED = ("UNIMPLEMENTED", "NOT_SUPPORTED")


def spec_of(array):
    return {"data_type": f"DATA_TYPE_{array.dtype.name.upper()}", "shape": array.shape}


def job_on(array, lease=None, *, inline=False):
    target = {"queue": {"lease_id": lease}} if lease else {"device": SELECTOR}
    if inline:
        return target | {"tensor": {"spec": spec_of(array), "data": array.tobytes()}}
    return target | {"streamed": spec_of(array)}


def rows(coordinates, array):
    return np.frombuffer(coordinates, "<i8").reshape(-1, array.ndim)


def inode(file):
    return os.fstat(file).st_ino


@contextlib.contextmanager
def acting_as(uid):
    os.seteuid(uid)
    try:
        yield
    finally:
        os.seteuid(0)


@pytest.fixture
def keep():
    """Closes what it is given when the test ends."""
    with contextlib.ExitStack() as stack:
        yield lambda thing: stack.enter_context(contextlib.closing(thing))


@pytest.fixture
def house(unstarted):
    with hosting(unstarted, devices=None) as house:
        yield house


@pytest.mark.parametrize("shape", [(0, 3), (5,), (300, 7, 11), (3, 1 << 20)])
def test_nonzero_equals_argwhere_in_any_number_of_windows(api, keep, shape):
    array = sparse(shape, np.int16, density=0.6)
    output, last = keep(Transfer(api, nonzero=job_on(array))).finish(array.tobytes())
    assert_argwhere(rows(output, array), array)
    assert last.job.nonzero.count == np.count_nonzero(array)


def test_a_buffer_comes_back_whole_from_the_host_and_from_the_device(api, keep):
    lease, array = api.acquire(), np.arange(5 * MIB, dtype=np.int32)
    upload = keep(Transfer(api, upload={"lease_id": lease, "spec": spec_of(array)}))
    buffer = upload.finish(array.tobytes())[1].buffer.id
    name = {"lease_id": lease, "buffer_id": buffer}
    assert keep(Transfer(api, download=name)).finish()[0] == array.tobytes()
    job = {"queue": {"lease_id": lease}, "buffer": {"buffer_id": buffer}, "value": 1}
    api.call("JobService/AddScalar", {"job": job})
    assert keep(Transfer(api, download=name)).finish()[0] == (array + 1).tobytes()


def test_memory_that_is_shrunk_emptied_or_rewritten_harms_nothing(broker, api, keep):
    array = np.ones((2, 2 * MIB), np.uint8)
    broker.nonzero(array[:, :1])
    drivers = broker.driver_pids()
    transfer = keep(Transfer(api, nonzero=job_on(array)))
    transfer.answer()
    (input_file,) = transfer.files
    for size in (0, 1 << 30):
        with pytest.raises(PermissionError) as refusal:
            os.ftruncate(input_file, size)
        assert refusal.value.errno == errno.EPERM
    os.pwrite(input_file, array.tobytes(), 0)
    transfer.done()
    assert transfer.answer().counted.count == array.size
    assert transfer.answer().output.size_bytes < array.size * 16
    for file in transfer.files:
        with mmap.mmap(file, 0) as memory:
            memory.madvise(mmap.MADV_REMOVE)
    transfer.done()
    with pytest.raises(grpc.RpcError, match="the input changed"):
        transfer.finish()
    assert_argwhere(broker.nonzero(array), array)
    assert broker.driver_pids() == drivers


def test_memory_is_used_again_unless_its_client_might_still_write(api, keep):
    array = np.ones(7 * MIB, np.uint8)
    job = job_on(array) | {"output": "NONZERO_OUTPUT_COUNT"}
    first = keep(Transfer(api, nonzero=job))
    first.finish(array.tobytes())
    abandoned = keep(Transfer(api, nonzero=job))
    abandoned.answer()
    assert inode(abandoned.files[0]) == inode(first.files[0])
    assert os.fstat(first.files[0]).st_blocks > 0

    abandoned.call.cancel()
    assert abandoned.companion.recv(1) == b""
    eventually(lambda: os.fstat(first.files[0]).st_blocks == 0)
    third = keep(Transfer(api, nonzero=job))
    assert third.finish(array.tobytes())[1].job.nonzero.count == array.size
    assert inode(third.files[0]) != inode(first.files[0])


def test_a_token_is_never_given_memory_that_holds_its_owners_other_data(house, keep):
    lease = house.host.acquire()
    guest = house.enter(house.issue(lease_id=lease).secret)
    own, secret = (np.full(2 * MIB, value, np.uint8) for value in (1, 7))
    count = {"output": "NONZERO_OUTPUT_COUNT"}
    theirs = keep(Transfer(guest, nonzero=job_on(own, lease) | count))
    theirs.finish(own.tobytes())
    ours = keep(Transfer(house.host, nonzero=job_on(secret, lease) | count))
    ours.finish(secret.tobytes())
    house.host.call("JobService/Nonzero", {"job": job_on(secret, lease, inline=True) | count})
    assert os.pread(theirs.files[0], own.size, 0) == own.tobytes()

    # The token may read this buffer, but not what its memory holds later.
    upload = keep(Transfer(house.host, upload={"lease_id": lease, "spec": spec_of(secret)}))
    buffer = upload.finish(secret.tobytes())[1].buffer.id
    download = keep(Transfer(guest, download={"lease_id": lease, "buffer_id": buffer}))
    assert download.finish()[0] == secret.tobytes()
    assert inode(upload.files[0]) not in map(inode, download.files)


@pytest.mark.skipif(os.geteuid() != 0, reason="needs a second user id")
def test_a_local_user_is_never_given_an_admins_memory(house, keep):
    house.broker.folder.chmod(0o755)
    array = np.full(2 * MIB, 7, np.uint8)
    with acting_as(61001):
        user = keep(Api(house.broker.address))
        lease = user.acquire()
    upload = keep(Transfer(house.host, upload={"lease_id": lease, "spec": spec_of(array)}))
    buffer = upload.finish(array.tobytes())[1].buffer.id
    with acting_as(61001):
        download = keep(Transfer(user, download={"lease_id": lease, "buffer_id": buffer}))
    assert download.finish()[0] == array.tobytes()
    assert inode(upload.files[0]) not in map(inode, download.files)


def test_a_ticket_is_good_for_one_call(api, keep):
    companion, ticket = connect(api.address)
    keep(companion)
    call = api.call("CompanionService/RunLocalJobs", {"ticket": ticket})
    next(call)
    for stale in (ticket, b"", b"0" * len(ticket)):
        assert api.reason("CompanionService/RunLocalJobs", {"ticket": stale}) == UNSUPPORTED
        assert (
            api.reason("CompanionService/Transfer", [{"start": {"ticket": stale}}]) == UNSUPPORTED
        )
    call.cancel()


@pytest.mark.skipif(os.geteuid() != 0, reason="needs a second user id")
def test_another_users_ticket_is_refused(house, keep):
    house.broker.folder.chmod(0o755)
    with acting_as(61001):
        companion, ticket = connect(house.broker.address)
    keep(companion)
    assert ticket
    assert house.host.reason("CompanionService/RunLocalJobs", {"ticket": ticket}) == UNSUPPORTED


def test_past_the_limit_on_connections_clients_use_streams(unstarted, keep):
    unstarted.start()
    tickets = []
    while not tickets or tickets[-1]:
        companion, ticket = connect(unstarted.address)
        keep(companion)
        tickets.append(ticket)
        assert len(tickets) <= 129
    for array in (sparse(9), sparse((3, MIB))):
        assert_argwhere(unstarted.nonzero(array), array)


def test_bad_transfers_are_named(api, keep):
    array = np.ones((2, 2), np.int16)
    transposed = job_on(array)
    transposed["streamed"]["column_major"] = True
    for work, cause in (({"nonzero": transposed}, "row-major"), ({}, "no input")):
        with pytest.raises(grpc.RpcError, match=cause):
            keep(Transfer(api, **work)).finish()
    assert api.reason("CompanionService/Transfer", [{"done": {}}])[1] == "BAD_REQUEST"


def test_local_jobs_run_and_fail_one_by_one(api, keep):
    jobs, array = keep(LocalJobs(api)), sparse((40, 50))
    fits, too_many = (np.ones(8192 + extra, np.uint8) for extra in (0, 1))
    assert jobs.exchange(b"\xff").job.error.reason == "BAD_REQUEST"
    assert jobs.run(nonzero=job_on(too_many, inline=True)).job.error.reason == "RESULT_TOO_LARGE"
    for each in (fits, array):
        assert_argwhere(rows(jobs.run(nonzero=job_on(each, inline=True)).coordinates, each), each)

    assert jobs.run(nonzero=job_on(np.zeros(64 << 10, np.uint8), inline=True)) is None
    with pytest.raises(grpc.RpcError, match="at most 64 KiB"):
        next(jobs.call)


def test_local_jobs_end_with_their_token_and_with_the_daemon(house, keep):
    job = job_on(np.ones(3), inline=True)
    issued = house.issue(owner="ada")
    guest, host = keep(LocalJobs(house.enter(issued.secret))), keep(LocalJobs(house.host))
    assert guest.run(nonzero=job).job.nonzero.count == 3
    house.broker.ok("token", "revoke", issued.token.id)
    assert guest.companion.recv(1) == b""
    assert host.run(nonzero=job).job.nonzero.count == 3

    assert house.broker.stop() == 0
    assert host.run(nonzero=job) is None
    assert not list(house.broker.folder.glob("*.companion"))


def test_a_client_that_hangs_up_has_its_queued_job_cancelled(unstarted, keep):
    with hosting(unstarted, devices=None) as house:
        api = house.host
        lease, array = api.acquire(), np.zeros(4, np.int32)
        upload = keep(Transfer(api, upload={"lease_id": lease, "spec": spec_of(array)}))
        buffer = upload.finish(array.tobytes())[1].buffer.id
        add = {"queue": {"lease_id": lease}, "buffer": {"buffer_id": buffer}, "value": 1}
        api.call("JobService/AddScalar", {"job": add})
        (driver,) = unstarted.driver_pids()
        os.kill(driver, signal.SIGSTOP)
        api.call("JobService/SubmitJob", {"add_scalar": add})
        jobs = keep(LocalJobs(api))
        jobs.send(add_scalar=add)
        jobs.companion.close()
        assert list(jobs.call) == []
        os.kill(driver, signal.SIGCONT)
        download = keep(Transfer(api, download={"lease_id": lease, "buffer_id": buffer}))
        assert download.finish()[0] == (array + 2).tobytes()


def test_the_cli_streams_if_it_has_no_room_to_map_the_memory(broker, tmp_path):
    size = 1 << 30
    with (tmp_path / "in.npy").open("wb") as file:
        header = {"descr": "|u1", "fortran_order": False, "shape": (size,)}
        np.lib.format.write_array_header_1_0(file, header)
        file.seek(size - 1, os.SEEK_CUR)
        file.write(b"1")
    if b"libasan" in Path(broker.command()[0]).read_bytes():
        pytest.skip("ASan needs its address space")
    limit = ["prlimit", f"--as={size}"]
    command = broker.command("nonzero", tmp_path / "in.npy", "--device", SELECTOR)
    done = run([*limit, *command], env={"MALLOC_ARENA_MAX": "1"})
    assert (done.returncode, done.stdout.split()) == (0, [str(size - 1).encode()]), done.stderr


@pytest.mark.parametrize("through_a_link", [False, True])
def test_the_cli_shares_memory_if_it_finds_the_companion(broker, tmp_path, through_a_link):
    array, socket = sparse((5, MIB), np.uint8), broker.socket
    if through_a_link:
        socket = broker.folder / "link.sock"
        socket.symlink_to(broker.socket)
    program, *_ = broker.command()
    command = [program, "--server", socket, "nonzero", "-", "-o", tmp_path / "out.npy"]
    with subprocess.Popen([*command, "--device", SELECTOR], stdin=subprocess.PIPE) as cli:
        # A pipe holds far less than this, so by now the program is reading the data.
        cli.stdin.write(npy(array)[:-1])
        cli.stdin.flush()
        shares = "memfd:devbroker" in Path(f"/proc/{cli.pid}/maps").read_text()
        cli.stdin.write(npy(array)[-1:])
    assert (cli.returncode, shares) == (0, not through_a_link)
    assert_argwhere(np.load(tmp_path / "out.npy"), array)
