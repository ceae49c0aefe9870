"""The daemon with a stuck client, a nearly full quota or budget, or a lease that ends mid-call."""

import signal
import subprocess
import threading

import numpy as np
import pytest

from grpc_api import Api, grpc
from harness import MIB, SELECTOR, assert_argwhere, eventually, has_ended, npy
from test_grpc import coordinates_in, spec


def upload(client, lease, array):
    data = array.tobytes()
    header = {"header": {"lease_id": lease, "spec": spec(*array.shape)}}
    chunks = [{"chunk": data[at : at + MIB]} for at in range(0, len(data), MIB)]
    return client.call("BufferService/UploadBuffer", [header, *chunks]).buffer.id


def job_on(lease, buffer, **fields):
    return {"job": {"queue": {"lease_id": lease}, "buffer": {"buffer_id": buffer}, **fields}}


def test_a_stopped_client_does_not_hold_up_the_daemons_exit(unstarted):
    unstarted.start()
    source = unstarted.folder / "in.npy"
    source.write_bytes(npy(np.ones(20 * MIB, np.uint8)))
    command = unstarted.command("nonzero", source, "--device", SELECTOR)
    with subprocess.Popen(command, stdout=subprocess.PIPE) as client:
        try:
            assert len(client.stdout.read(8 * MIB)) == 8 * MIB
            client.send_signal(signal.SIGSTOP)
            drivers = unstarted.driver_pids()
            assert unstarted.stop() == 0
        finally:
            client.kill()
    assert "stopped" in unstarted.log().splitlines()[-1]
    assert drivers
    assert all(map(has_ended, drivers))


def test_an_input_near_the_quota_gets_a_window(unstarted):
    config = unstarted.folder / "config.yaml"
    config.write_text("memory: {host_quota: 16MiB}\n")
    unstarted.start("--config", config)
    for size in (15 * MIB + 1, 16 * MIB):
        array = np.zeros(size, np.uint8)
        array[::500] = 1
        assert_argwhere(unstarted.nonzero(array), array)

    with Api(unstarted.address) as client:
        lease = client.acquire()
        request = job_on(lease, upload(client, lease, array))
        assert client.reason("JobService/Nonzero", request)[1] == "LIMIT_EXCEEDED"


def test_a_buffer_that_leaves_no_room_for_its_marks(api):
    array = np.zeros((16, MIB), np.uint8)
    array[:, ::1001] = 1
    array[9:11] = 1
    lease = api.acquire(memory_bytes=array.nbytes)
    buffer = upload(api, lease, array)

    request = job_on(lease, buffer, output="NONZERO_OUTPUT_COUNT")
    assert api.call("JobService/Nonzero", request).job.nonzero.count == np.count_nonzero(array)
    responses = api.call("JobService/StreamNonzero", [job_on(lease, buffer)])
    assert_argwhere(coordinates_in(responses, 2), array)
    with pytest.raises(grpc.RpcError, match="the marks"):
        api.call("JobService/Nonzero", job_on(lease, buffer, output="NONZERO_OUTPUT_BUFFER"))


def test_an_upload_is_refused_at_the_first_chunk_after_its_lease_ends(api):
    lease = api.acquire(memory_bytes=MIB)
    answered = threading.Event()

    def budget_is_taken():
        try:
            api.call("JobService/Nonzero", {"job": probe})
        except grpc.RpcError:
            return True
        return False

    def unfinished_upload():
        yield {"header": {"lease_id": lease, "spec": spec(MIB)}}
        eventually(budget_is_taken)
        api.call("LeaseService/ReleaseLease", {"lease_id": lease})
        yield {"chunk": b"\0"}
        answered.wait()

    probe = {"queue": {"lease_id": lease}, "tensor": {"spec": spec(1), "data": b"\0"}}
    try:
        assert api.reason("BufferService/UploadBuffer", unfinished_upload())[1] == "LEASE_ENDED"
    finally:
        answered.set()
