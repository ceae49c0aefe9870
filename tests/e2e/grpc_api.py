"""The API as any gRPC client sees it, with messages that protoc generates from the .proto files."""

import functools
import importlib
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from harness import ROOT, SELECTOR

grpc = pytest.importorskip("grpc")
symbol_database = pytest.importorskip("google.protobuf.symbol_database")


@functools.cache
def load_symbols():
    if not shutil.which("protoc"):
        pytest.skip("needs protoc")
    with tempfile.TemporaryDirectory() as out:
        files = [*ROOT.glob("proto/devbroker/**/*.proto"), *ROOT.glob("proto/kubelet/*.proto")]
        subprocess.run(["protoc", f"-I{ROOT}/proto", f"--python_out={out}", *files], check=True)
        sys.path.insert(0, out)
        for module in Path(out).rglob("*_pb2.py"):
            importlib.import_module(".".join(module.relative_to(out).with_suffix("").parts))
        sys.path.remove(out)
    return symbol_database.Default()


class Api:
    """Calls methods by name, with requests given as dictionaries."""

    def __init__(self, address, token=None, tls=None):
        """It has a connection of its own. `tls` is grpc.ssl_channel_credentials()."""
        self.address = address
        self.symbols = load_symbols()
        self.metadata = [("authorization", f"Bearer {token}")] if token else None
        options = [("grpc.use_local_subchannel_pool", 1), ("grpc.enable_http_proxy", 0)]
        if tls:
            self.channel = grpc.secure_channel(address, tls, options)
        else:
            self.channel = grpc.insecure_channel(address, options)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        self.channel.close()

    def call(self, name, request=None, *, future=False, timeout=60, **options):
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
        request = iter(request) if method.client_streaming else request or {}
        start = stub.future if future else stub
        return start(request, timeout=timeout, metadata=self.metadata, **options)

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
