"""A real Kubernetes of one node. It runs only under `enclose`."""

import json
import os
import secrets
import socket
import subprocess
import time
from pathlib import Path

from harness import run

IMAGE = "localhost/devbroker:test"
PAUSE = "localhost/pause:test"
NODE, NODE_ADDRESS = "node1", "192.0.2.1"
# With no kube-proxy, the API server itself has the address of its service.
API_ADDRESS = "10.96.0.1"
STATE, LOGS = Path("/var/lib/cluster"), Path("/var/log")

# The kubelet would write these, and they are the whole machine's.
KERNEL_SETTINGS = {
    "vm/overcommit_memory": 1,
    "vm/panic_on_oom": 0,
    "kernel/panic": 10,
    "kernel/panic_on_oops": 1,
    "kernel/keys/root_maxkeys": 1000000,
    "kernel/keys/root_maxbytes": 25000000,
}
CONTAINERD = f"""version = 2
disabled_plugins = ["io.containerd.internal.v1.opt", "io.containerd.snapshotter.v1.aufs"]
[plugins."io.containerd.grpc.v1.cri"]
enable_cdi = true
cdi_spec_dirs = ["/var/run/cdi"]
sandbox_image = "{PAUSE}"
disable_apparmor = true
restrict_oom_score_adj = true
cni = {{bin_dir = "/usr/lib/cni", conf_dir = "{STATE}"}}
"""
NETWORK = {
    "cniVersion": "0.4.0",
    "name": "pods",
    "plugins": [
        {
            "type": "ptp",
            "ipam": {
                "type": "host-local",
                "subnet": "198.51.100.0/24",
                "routes": [{"dst": "0.0.0.0/0"}],
            },
        }
    ],
}
KUBELET = {
    "apiVersion": "kubelet.config.k8s.io/v1beta1",
    "kind": "KubeletConfiguration",
    "containerRuntimeEndpoint": "unix:///run/containerd/containerd.sock",
    "cgroupDriver": "cgroupfs",
    "authentication": {"anonymous": {"enabled": True}, "webhook": {"enabled": False}},
    "authorization": {"mode": "AlwaysAllow"},
    "nodeStatusUpdateFrequency": "2s",
    "resolvConf": "",
    # These keep it from needing, or changing, anything of the machine's.
    "protectKernelDefaults": True,
    "makeIPTablesUtilChains": False,
    "failSwapOn": False,
    "oomScoreAdj": 0,
    "maxOpenFiles": 4096,
    "volumePluginDir": str(STATE / "volumes"),
    "imageGCHighThresholdPercent": 100,
    "evictionHard": {"memory.available": "100Mi"},
}


def call(*command, stdin=b""):
    done = run([str(word) for word in command], stdin=stdin, timeout=300)
    assert done.returncode == 0, f"{command}: {done.stderr}"
    return done.stdout


def until(condition, seconds=120):
    """Polls until the condition gives something true. A command that fails counts as false."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            if value := condition():
                return value
            assert time.monotonic() < deadline, "the condition never held"
        except AssertionError:
            if time.monotonic() >= deadline:
                raise
        time.sleep(0.3)


def kubectl(*arguments, stdin=b""):
    return call("kubectl", *arguments, stdin=stdin)


def get(*arguments):
    return json.loads(kubectl("get", *arguments, "--output=json"))


def apply(*objects):
    listing = {"apiVersion": "v1", "kind": "List", "items": objects}
    kubectl("apply", "--filename=-", stdin=json.dumps(listing).encode())


class Cluster:
    def __init__(self):
        assert "DEVBROKER_ENCLOSURE" in os.environ, "run these through ./dev test kubernetes"
        STATE.mkdir()
        os.environ.update(KUBECONFIG=str(STATE / "kubeconfig"), HOME=str(STATE))
        self._processes = {}
        self._prepare_node()
        self._start_control_plane()
        self._start_runtime()
        until(lambda: kubectl("get", "--raw=/readyz"))
        shared = [f"--kubeconfig={STATE}/kubeconfig", "--leader-elect=false", "--secure-port=0"]
        self._start("kube-scheduler", *shared)
        self._start(
            "kube-controller-manager",
            *shared,
            "--root-ca-file=cluster.pem",
            "--service-account-private-key-file=cluster.key",
            "--flex-volume-plugin-dir=volumes",
        )
        self._start(
            "kubelet", shared[0], "--config=kubelet.yaml", f"--node-ip={NODE_ADDRESS}", "-v=2"
        )
        until(lambda: kubectl("wait", "--for=condition=Ready", f"node/{NODE}", "--timeout=1s"))
        until(lambda: get("serviceaccount", "default"))

    def restart_kubelet(self):
        kubelet = self._processes["kubelet"]
        kubelet.kill()
        kubelet.wait()
        self._start(*kubelet.args)

    def _start(self, program, *arguments):
        with (LOGS / f"{program}.log").open("ab") as log:
            self._processes[program] = subprocess.Popen(
                [program, *arguments], cwd=STATE, stdout=log, stderr=log
            )

    def _prepare_node(self):
        socket.sethostname(NODE)
        call("ip", "link", "add", "node", "up", "type", "bridge")
        for address in (NODE_ADDRESS, API_ADDRESS):
            call("ip", "address", "add", address, "dev", "node")
        for name, value in KERNEL_SETTINGS.items():
            stand_in = STATE / Path(name).name
            stand_in.write_text(f"{value}\n")
            call("mount", "--bind", stand_in, f"/proc/sys/{name}")
        (STATE / "kubelet.yaml").write_text(json.dumps(KUBELET))

    def _start_control_plane(self):
        certificate, key, token = STATE / "cluster.pem", STATE / "cluster.key", secrets.token_hex()
        names = ["-subj", "/CN=cluster", "-addext", f"subjectAltName=IP:{API_ADDRESS}"]
        call(
            "openssl",
            "req",
            "-x509",
            "-newkey",
            "rsa:2048",
            "-nodes",
            *names,
            "-keyout",
            key,
            "-out",
            certificate,
        )
        (STATE / "users.csv").write_text(f"{token},admin,admin,system:masters\n")
        server = f"https://{API_ADDRESS}"
        kubectl(
            "config",
            "set-cluster",
            "own",
            f"--server={server}",
            f"--certificate-authority={certificate}",
        )
        kubectl("config", "set-credentials", "own", f"--token={token}")
        kubectl("config", "set-context", "own", "--cluster=own", "--user=own")
        kubectl("config", "use-context", "own")
        self._start("etcd")
        self._start(
            "kube-apiserver",
            "--etcd-servers=http://127.0.0.1:2379",
            f"--advertise-address={NODE_ADDRESS}",
            "--secure-port=443",
            "--service-cluster-ip-range=10.96.0.0/24",
            f"--tls-cert-file={certificate}",
            f"--tls-private-key-file={key}",
            "--token-auth-file=users.csv",
            "--authorization-mode=RBAC",
            f"--service-account-issuer={server}",
            f"--service-account-key-file={key}",
            f"--service-account-signing-key-file={key}",
            "--kubelet-preferred-address-types=InternalIP",
            "--allow-privileged",
        )

    def _start_runtime(self):
        (STATE / "containerd.toml").write_text(CONTAINERD)
        (STATE / "pods.conflist").write_text(json.dumps(NETWORK))
        self._start("containerd", "--config=containerd.toml")
        until(lambda: call("ctr", "version"))
        for archive in Path(os.environ["DEVBROKER_IMAGE_ARCHIVES"]).iterdir():
            call("ctr", "--namespace=k8s.io", "images", "import", archive)
