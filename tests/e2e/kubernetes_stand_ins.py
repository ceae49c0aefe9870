"""A kubelet and an API server that a test controls, and the real plugin between them and a daemon.

tests/deploy has the same plugin meet the real ones, which takes root and some minutes.
"""

import contextlib
import http.server
import itertools
import json
import ssl
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

from authority import Authority
from grpc_api import grpc, load_symbols
from harness import BUILD_DIR, eventually
from private_daemon import clean_environment

PLUGIN = BUILD_DIR / "bin/devbroker-kube"
NODE = "node1"
SLICES = "/apis/resource.k8s.io/v1/resourceslices"
CLAIMS = "/apis/resource.k8s.io/v1/namespaces/team/resourceclaims"


def types_of(name):
    """The method that "package.Service/Method" names, and the classes of its two messages."""
    symbols = load_symbols()
    service, method_name = name.split("/")
    method = symbols.pool.FindServiceByName(service).methods_by_name[method_name]
    return method, *(
        symbols.GetSymbol(each.full_name) for each in (method.input_type, method.output_type)
    )


class Plugin(contextlib.ExitStack):
    def __init__(self, broker, *flags):
        super().__init__()
        self.folder = broker.folder
        places = [
            "--kubelet-dir",
            self.folder,
            "--status-dir",
            self.folder,
            "--token-socket",
            self.folder / "tokens.sock",
        ]
        self._command = [PLUGIN, "--server", broker.address, "--interval", "20ms", *places, *flags]
        self._process = None
        self.restart()
        self.callback(self._stop)

    def _stop(self):
        self._process.terminate()
        assert self._process.wait(30) == 0

    def restart(self):
        if self._process:
            self._process.kill()
            self._process.wait()
        (self.folder / "ready").unlink(missing_ok=True)
        self._process = subprocess.Popen(self._command, env=clean_environment())

    def is_ready(self):
        return (self.folder / "ready").exists()

    def complains_of(self, words):
        eventually(lambda: not self.is_ready() and words in self._complaint())

    def _complaint(self):
        with contextlib.suppress(FileNotFoundError):
            return (self.folder / "alive").read_text()
        return ""

    def call(self, socket, name, **request):
        method, request_type, response_type = types_of(name)
        options = [
            ("grpc.use_local_subchannel_pool", 1),
            ("grpc.initial_reconnect_backoff_ms", 100),
        ]
        channel = self.enter_context(grpc.insecure_channel(f"unix:{self.folder / socket}", options))
        kind = channel.unary_stream if method.server_streaming else channel.unary_unary
        stub = kind(f"/{name}", request_type.SerializeToString, response_type.FromString)
        return stub(request_type(**request), timeout=60, wait_for_ready=True)


class Kubelet(contextlib.AbstractContextManager):
    """What a device plugin calls."""

    def __init__(self, folder):
        self._folder = folder
        self.registrations = []
        self.pods = {"devbroker": []}  # The slices of each.
        self.listings = 0
        self._start()

    def __exit__(self, *_):
        self._server.stop(0).wait()

    def restart(self):
        self._server.stop(0).wait()
        for socket in self._folder.glob("device-plugins/*"):
            socket.unlink()
        self.registrations = []
        self._start()

    def await_listings(self, count):
        wanted = self.listings + count
        eventually(lambda: self.listings >= wanted)

    def _start(self):
        self._server = grpc.server(ThreadPoolExecutor(2))
        self._serve("device-plugins", "v1beta1.Registration/Register", self._register)
        self._serve("pod-resources", "v1.PodResourcesLister/List", self._list)
        self._server.start()

    def _serve(self, folder, name, answer):
        method, request_type, response_type = types_of(name)
        handler = grpc.unary_unary_rpc_method_handler(
            lambda request, _: response_type(**answer(request)),
            request_type.FromString,
            response_type.SerializeToString,
        )
        self._server.add_generic_rpc_handlers(
            [grpc.method_handlers_generic_handler(name.split("/")[0], {method.name: handler})]
        )
        (self._folder / folder).mkdir(exist_ok=True)
        self._server.add_insecure_port(f"unix:{self._folder / folder}/kubelet.sock")

    def _register(self, request):
        self.registrations.append(request)
        return {}

    def _list(self, _):
        self.listings += 1
        pods = [
            {
                "name": name,
                "pod_namespace": "team",
                "containers": [
                    {"name": "main", "devices": [{"resource_name": "devbroker/gpu", "ids": ids}]}
                ],
            }
            for name, ids in self.pods.copy().items()
        ]
        return {"pods": pods}


class ApiServer(http.server.HTTPServer):
    """Keeps objects by their paths, behind TLS and a token."""

    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), Handler)
        authority = Authority(folder / "account")
        self.account = folder / "account"
        (self.account / "ca.crt").symlink_to(authority.certificate)
        self.rotate_token("first")
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(*authority.sign("server"))
        self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"https://127.0.0.1:{self.server_port}"
        self.objects = {f"/api/v1/nodes/{NODE}": {"metadata": {"uid": "the-node"}}}
        self.numbers = itertools.count()
        self.broken = False
        self.requests = []
        threading.Thread(target=self.serve_forever, args=[0.01]).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def rotate_token(self, token):
        (self.account / "token").write_text(token)
        self.token = token

    def slices(self):
        return [each for path, each in self.objects.copy().items() if path.startswith(SLICES)]

    def devices(self):
        return {
            device["name"]: device for each in self.slices() for device in each["spec"]["devices"]
        }

    def answer(self, method, path, body):
        self.requests.append((method, path))
        if self.broken:
            return 500, {"message": "etcd is away"}
        if path == SLICES and method == "GET":
            return 200, {"items": self.slices()}
        if method == "POST":
            name = body["metadata"]["name"] = (
                f"{body['metadata']['generateName']}{next(self.numbers)}"
            )
            path = f"{path}/{name}"
        elif path not in self.objects:
            return 404, {"message": "not found"}
        if body:
            self.objects[path] = body
        return 200, self.objects.pop(path) if method == "DELETE" else self.objects[path]


class Handler(http.server.BaseHTTPRequestHandler):
    def answer(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"] or 0)) or "null")
        code, answer = 401, {"message": "Unauthorized"}
        if self.headers["Authorization"] == f"Bearer {self.server.token}":
            code, answer = self.server.answer(self.command, self.path.split("?")[0], body)
        content = json.dumps(answer).encode()
        self.send_response(code)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_PUT = do_DELETE = answer

    def log_message(self, *_):
        pass
