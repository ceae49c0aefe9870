"""The API as any gRPC client sees it, with messages that protoc generates from the .proto files."""

import importlib
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from harness import MIB, ROOT, SELECTOR, assert_argwhere, sparse

grpc = pytest.importorskip("grpc")
symbol_database = pytest.importorskip("google.protobuf.symbol_database")

UINT8 = "DATA_TYPE_UINT8"


@pytest.fixture(scope="module")
def symbols(tmp_path_factory):
    if not shutil.which("protoc"):
        pytest.skip("needs protoc")
    out = tmp_path_factory.mktemp("generated")
    files = (ROOT / "proto").rglob("*.proto")
    subprocess.run(["protoc", f"-I{ROOT}/proto", f"--python_out={out}", *files], check=True)
    sys.path.insert(0, str(out))
    for module in out.rglob("*_pb2.py"):
        importlib.import_module(".".join(module.relative_to(out).with_suffix("").parts))
    sys.path.remove(str(out))
    return symbol_database.Default()


class Api:
    """Calls methods by name, with requests given as dictionaries."""

    def __init__(self, symbols, channel):
        self.symbols = symbols
        self.channel = channel

    def call(self, name, request=None):
        service, method_name = name.split("/")
        service = f"devbroker.v1.{service}"
        method = self.symbols.pool.FindServiceByName(service).methods_by_name[method_name]
        request_type = self.symbols.GetSymbol(method.input_type.full_name)
        response_type = self.symbols.GetSymbol(method.output_type.full_name)
        streams = (method.client_streaming, method.server_streaming)
        stub = getattr(self.channel, "_".join("stream" if s else "unary" for s in streams))(
            f"/{service}/{method_name}",
            lambda fields: request_type(**fields).SerializeToString(),
            response_type.FromString,
        )
        return stub(iter(request) if method.client_streaming else request or {}, timeout=60)

    def failure(self, name, request=None):
        """The name of the code, and the ErrorInfo, of a call that must fail."""
        with pytest.raises(grpc.RpcError) as caught:
            list(self.call(name, request))
        error = caught.value
        details = dict(error.trailing_metadata())["grpc-status-details-bin"]
        status = self.symbols.GetSymbol("devbroker.status.v1.Status").FromString(details)
        assert (status.code, status.message) == (error.code().value[0], error.details())
        (detail,) = status.details
        assert detail.type_url == "type.googleapis.com/google.rpc.ErrorInfo"
        info = self.symbols.GetSymbol("devbroker.status.v1.ErrorInfo").FromString(detail.value)
        assert info.domain == "devbroker"
        return error.code().name, info

    def reason(self, name, request=None):
        code, info = self.failure(name, request)
        return code, info.reason

    def acquire(self, **part):
        request = {"parts": [{"device": SELECTOR, **part}]}
        return self.call("LeaseService/AcquireLease", request).lease.id


@pytest.fixture
def api(symbols, broker):
    with grpc.insecure_channel(broker.address) as channel:
        yield Api(symbols, channel)


def spec(*shape):
    return {"data_type": UINT8, "shape": shape}


def streamed_job(array):
    data = array.tobytes()
    yield {"job": {"device": SELECTOR, "streamed": spec(*array.shape)}}
    yield from ({"chunk": data[at : at + 700_001]} for at in range(0, len(data), 700_001))


def coordinates_in(responses, rank):
    return np.frombuffer(b"".join(r.chunk for r in responses), "<i8").reshape(-1, rank)


# Debian 13 has no .proto files for gRPC's own services, so these two use the wire format.
def field(number, value):
    return bytes([number << 3 | 2, len(value)]) + value.encode()


def test_health(broker):
    serving = b"\x08\x01"
    with grpc.insecure_channel(broker.address) as channel:
        assert channel.unary_unary("/grpc.health.v1.Health/Check")(b"", timeout=60) == serving


def test_reflection(broker):
    list_services, file_containing_symbol = field(7, ""), field(4, "devbroker.v1.JobService")
    method = "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo"
    with grpc.insecure_channel(broker.address) as channel:
        requests = iter([list_services, file_containing_symbol])
        listing, file = channel.stream_stream(method)(requests, timeout=60)
    for name in ("Admin", "Buffer", "Decision", "Device", "Job", "Lease", "Version"):
        assert field(1, f"devbroker.v1.{name}Service") in listing
    assert field(1, "StreamNonzero") in file


def test_refusal_points_to_its_decision(api, device):
    api.acquire()
    code, info = api.failure("LeaseService/AcquireLease", {"parts": [{"device": device["id"]}]})
    assert (code, info.reason) == ("RESOURCE_EXHAUSTED", "DEVICES_BUSY")
    request = {"id": int(info.metadata["decision_id"])}
    candidates = api.call("DecisionService/GetDecision", request).decision.candidates
    assert all(candidate.score < 0 and candidate.reason for candidate in candidates)
    assert device["id"] in [candidate.device for candidate in candidates]


def test_decisions_come_in_pages(api):
    made = [api.call("DecisionService/SelectDevice").decision.id for _ in range(7)]
    listed, token = [], ""
    for _ in range(3):
        page = api.call("DecisionService/ListDecisions", {"page_size": 3, "page_token": token})
        assert len(page.decisions) <= 3
        listed += [decision.id for decision in page.decisions]
        token = page.next_page_token
    assert listed[:7] == made[::-1]
    assert api.reason("DecisionService/ListDecisions", {"page_token": "?"})[1] == "BAD_REQUEST"


def test_bfloat16(api):
    bits = np.array([0x0000, 0x8000, 0x0001, 0x7FC0, 0x0080], "<u2")
    tensor = {"spec": {"data_type": "DATA_TYPE_BFLOAT16", "shape": [5]}, "data": bits.tobytes()}
    response = api.call("JobService/Nonzero", {"job": {"device": SELECTOR, "tensor": tensor}})
    assert np.frombuffer(response.coordinates, "<i8").tolist() == [2, 3, 4]


def test_one_call_refuses_a_result_that_needs_a_stream(api):
    job = {"device": SELECTOR, "tensor": {"spec": spec(MIB), "data": b"\1" * MIB}}
    assert api.reason("JobService/Nonzero", {"job": job}) == ("OUT_OF_RANGE", "RESULT_TOO_LARGE")


@pytest.mark.parametrize(
    "tensor",
    [
        pytest.param({"spec": {"shape": [1]}, "data": b"1"}, id="no type"),
        pytest.param({"spec": {"data_type": 99, "shape": [1]}, "data": b"1"}, id="unknown type"),
        pytest.param({"spec": spec(3), "data": b"12"}, id="short"),
        pytest.param({"spec": spec(3), "data": b"1234"}, id="long"),
        pytest.param({"spec": spec(2**32, 2**32), "data": b""}, id="product wraps to 0"),
        pytest.param({"spec": spec(*[1] * 65), "data": b"1"}, id="rank 65"),
    ],
)
def test_malformed_tensor(api, tensor):
    bad = ("INVALID_ARGUMENT", "BAD_TENSOR")
    assert api.reason("JobService/Nonzero", {"job": {"device": SELECTOR, "tensor": tensor}}) == bad

    chunk = {"chunk": tensor["data"]}
    job = {"job": {"device": SELECTOR, "streamed": tensor["spec"]}}
    assert api.reason("JobService/StreamNonzero", [job, chunk]) == bad

    lease = api.acquire()
    header = {"header": {"lease_id": lease, "spec": tensor["spec"]}}
    assert api.reason("BufferService/UploadBuffer", [header, chunk]) == bad
    assert not api.call("BufferService/ListBuffers", {"lease_id": lease}).buffers


@pytest.mark.parametrize(
    ("method", "message"),
    [
        ("JobService/Nonzero", {}),
        ("JobService/Nonzero", {"job": {"streamed": spec(1)}}),
        ("JobService/SubmitJob", {}),
        ("JobService/StreamNonzero", []),
        ("JobService/StreamNonzero", [{"chunk": b"1"}]),
        ("JobService/StreamNonzero", [{"job": {"streamed": spec(1)}}] * 2),
        ("BufferService/UploadBuffer", []),
        ("BufferService/UploadBuffer", [{"chunk": b"1"}]),
        ("LeaseService/AcquireLease", {"parts": [{"units": 0}]}),
        ("LeaseService/AcquireLease", {"parts": [{"share": {"numerator": 1}}]}),
        ("LeaseService/AcquireLease", {"ttl": {"seconds": -5}}),
    ],
)
def test_malformed_request(api, method, message):
    assert api.reason(method, message) == ("INVALID_ARGUMENT", "BAD_REQUEST")


def test_upload_past_the_budget_is_refused_at_its_header(api):
    answered = threading.Event()

    def header_alone():
        yield {"header": {"lease_id": api.acquire(memory_bytes=MIB), "spec": spec(2 * MIB)}}
        answered.wait()

    try:
        code, info = api.failure("BufferService/UploadBuffer", header_alone())
    finally:
        answered.set()
    assert (code, info.reason) == ("RESOURCE_EXHAUSTED", "OVER_BUDGET")
    assert int(info.metadata["needed_bytes"]) == 2 * MIB


@pytest.mark.parametrize(
    "message",
    [
        {"wait": {"seconds": 1}},
        {"priority": 1},
        {"preemptible": True},
        {"no_ttl": True},
        {"use": "LEASE_USE_PROGRAM"},
        {"parts": [{"affinity": "AFFINITY_DOMAIN_NUMA"}]},
        {"parts": [{"required_aspects": ["fp64"]}]},
        {"parts": [{"denied_aspects": ["fp64"]}]},
        {"parts": [{"custom_selector": {"conditions": [{"name_contains": "x"}]}}]},
        {"parts": [{"placement": "PLACEMENT_SPREAD"}]},
        {"parts": [{"minimum_isolation": {"compute": "ENFORCEMENT_EXCLUSIVE"}}]},
        {"parts": [{"near_part": 0}]},
        {"parts": [{"distinct_device": True}]},
    ],
    ids=str,
)
def test_planned_field_is_refused_and_not_ignored(api, broker, message):
    assert api.reason("LeaseService/AcquireLease", message) == ("UNIMPLEMENTED", "NOT_SUPPORTED")
    assert broker.lease_ids() == []


def test_planned_jobs_and_queues_are_refused(api):
    queue = {"lease_id": api.acquire()}
    for method, message in [
        ("JobService/SubmitJob", {"add_scalar": {"queue": queue}}),
        ("JobService/Synchronize", {"queue": queue | {"context_id": "c"}}),
        ("DecisionService/SelectDevice", {"context_id": "c"}),
    ]:
        assert api.reason(method, message) == ("UNIMPLEMENTED", "NOT_SUPPORTED")


def test_same_request_id_gives_the_same_job(api):
    job = {
        "queue": {"lease_id": api.acquire()},
        "tensor": {"spec": spec(1), "data": b"1"},
        "output": "NONZERO_OUTPUT_COUNT",
    }
    first, again, other = (
        api.call("JobService/SubmitJob", {"nonzero": job, "request_id": name}).job.id
        for name in "aab"
    )
    assert first == again != other


def test_retried_job_is_found_although_its_input_is_gone(api):
    lease = api.acquire()
    upload = [{"header": {"lease_id": lease, "spec": spec(1)}}, {"chunk": b"1"}]
    buffer = api.call("BufferService/UploadBuffer", upload).buffer.id
    job = {
        "queue": {"lease_id": lease},
        "buffer": {"buffer_id": buffer},
        "output": "NONZERO_OUTPUT_COUNT",
    }
    first = api.call("JobService/SubmitJob", {"nonzero": job, "request_id": "r"}).job.id
    api.call("BufferService/DeleteBuffer", {"lease_id": lease, "buffer_id": buffer})
    assert api.call("JobService/SubmitJob", {"nonzero": job, "request_id": "r"}).job.id == first


def test_a_failed_job_does_not_end_its_session(api):
    jobs = [
        {"nonzero": {"device": SELECTOR, "tensor": {"spec": spec(2), "data": data}}}
        for data in (b"\0\1", b"too long", b"\1\0")
    ]
    answers = list(api.call("JobService/RunJobs", jobs))
    assert [answer.job.error.reason for answer in answers] == ["", "BAD_TENSOR", ""]
    assert [np.frombuffer(a.coordinates, "<i8").tolist() for a in answers] == [[1], [], [0]]


def test_stalled_reader_of_a_job_without_a_lease_does_not_block_a_lease(api):
    array = np.ones((2048, 2048), np.uint8)
    responses = api.call("JobService/StreamNonzero", streamed_job(array))
    assert next(responses).counted.count == array.size

    api.call("LeaseService/ReleaseLease", {"lease_id": api.acquire()})

    assert_argwhere(coordinates_in(responses, 2), array)


def test_abandoned_stream_gives_back_what_it_borrowed(api, device):
    responses = api.call("JobService/StreamNonzero", streamed_job(np.ones(8 * MIB, np.uint8)))
    next(responses)
    responses.cancel()
    assert api.acquire(memory_bytes=int(device["leasable_memory_bytes"]))


def test_jobs_without_a_lease_wait_for_one_another(api):
    def work(index):
        array = sparse((300 + index, 1000), np.uint8)
        responses = api.call("JobService/StreamNonzero", streamed_job(array))
        assert_argwhere(coordinates_in(responses, 2), array)

    with ThreadPoolExecutor(16) as pool:
        list(pool.map(work, range(48)))
