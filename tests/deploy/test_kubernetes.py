"""The chart, on a real cluster, in each mode."""

import io
import json
import os
from pathlib import Path

import numpy as np
import pytest
from cluster import IMAGE, LOGS, NODE, Cluster, apply, call, get, kubectl, until

from harness import ROOT, assert_argwhere, npy, run, sparse

CHART = ROOT / "deploy/helm/devbroker"
EIGHT_GPUS = [
    {"id": f"gpu{n}", "backend": "cuda", "type": "gpu", "units": 64, "memory": "80GiB"}
    | {"numa_node": n // 4, "aspects": ["fp64"] * (n >= 2)}
    for n in range(8)
]


@pytest.fixture(scope="session")
def cluster():
    return Cluster()


class Release:
    def __init__(self, mode):
        self.mode = mode

    def install(self, daemon, **values):
        values |= {"image": IMAGE, "mode": self.mode, "daemon": {"privileged": False} | daemon}
        call(
            "helm",
            "upgrade",
            "--install",
            "devbroker",
            CHART,
            "--values=-",
            stdin=json.dumps(values).encode(),
        )
        kubectl("rollout", "status", "daemonset/devbroker", "--timeout=120s")

    def query(self, *arguments):
        command = ["exec", "daemonset/devbroker", "-c", "daemon", "--", "devbroker", "--json"]
        return json.loads(kubectl(*command, *arguments))

    def leases(self):
        """By the name of their pods."""
        leases = self.query("lease", "list")["leases"]
        return {
            lease["labels"].get("kubernetes.pod", "").removeprefix("default/"): lease
            for lease in leases
        }

    def offered(self, kind):
        if self.mode == "dra":
            devices = [
                each for item in get("resourceslices")["items"] for each in item["spec"]["devices"]
            ]
            return sum(device["attributes"]["type"]["string"] == kind for device in devices)
        return int(get("node", NODE)["status"]["allocatable"].get(f"devbroker/{kind}", 0))

    def launch(self, name, kind, count, selector=None):
        container = {"name": "main", "image": IMAGE, "command": ["sleep", "infinity"]}
        spec = {
            "containers": [container],
            "terminationGracePeriodSeconds": 1,
            "restartPolicy": "Never",
        }
        if self.mode == "dra":
            request = {"deviceClassName": f"devbroker-{kind}", "count": count}
            request["selectors"] = [{"cel": {"expression": selector}}] if selector else []
            devices = {
                "requests": [{"name": "slices", "exactly": request}],
                "constraints": [{"matchAttribute": "devbroker/device"}],
            }
            apply(
                manifest(
                    "resource.k8s.io/v1",
                    "ResourceClaimTemplate",
                    name,
                    {"spec": {"devices": devices}},
                )
            )
            spec["resourceClaims"] = [{"name": "slices", "resourceClaimTemplateName": name}]
            container["resources"] = {"claims": [{"name": "slices"}]}
        else:
            container["resources"] = {"limits": {f"devbroker/{kind}": count}}
        pod = manifest("v1", "Pod", name, spec)
        pod["metadata"]["labels"] = {"workload": ""}
        apply(pod)

    def lease_of(self, pod):
        until(lambda: phase_of(pod) == "Running")
        return until(lambda: self.leases().get(pod))

    def kill(self, container):
        """Returns when it runs again."""
        pod = own_pod()

        def status():
            return next(
                each
                for each in get("pod", pod)["status"]["containerStatuses"]
                if each["name"] == container
            )

        before = status()
        task = before["containerID"].removeprefix("containerd://")
        call("ctr", "--namespace=k8s.io", "tasks", "kill", "--signal=SIGKILL", task)
        until(lambda: (now := status())["restartCount"] > before["restartCount"] and now["ready"])


def manifest(version, kind, name, spec):
    return {"apiVersion": version, "kind": kind, "metadata": {"name": name}, "spec": spec}


def own_pod(component="node"):
    (pod,) = get("pods", f"--selector=app.kubernetes.io/component={component}")["items"]
    return pod["metadata"]["name"]


def phase_of(pod):
    return get("pod", pod)["status"]["phase"]


def is_unschedulable(pod):
    status = get("pod", pod)["status"]
    reasons = [condition.get("reason") for condition in status.get("conditions", [])]
    return status["phase"] == "Pending" and reasons == ["Unschedulable"]


def assert_nonzero_works(pod):
    array = sparse((30, 7, 5))
    command = ["exec", "-i", pod, "--", "devbroker", "nonzero", "-", "-o", "-"]
    assert_argwhere(np.load(io.BytesIO(kubectl(*command, stdin=npy(array)))), array)


def places_of(lease):
    return [(partition["device"], len(partition["units"])) for partition in lease["partitions"]]


@pytest.fixture(params=["dra", "device-plugin"])
def release(request, cluster):
    release = Release(request.param)
    try:
        yield release
        print(kubectl("get", "pods,resourceclaims,resourceslices").decode())
        kubectl("delete", "pods", "--selector=!app.kubernetes.io/name")
        until(lambda: not release.leases())
        assert not list(Path("/run/cdi").glob("*"))
    finally:
        for command in (["logs", "daemonset/devbroker", "--all-containers"], ["get", "events"]):
            print(run(["kubectl", *command]).stdout.decode())
        print(*(LOGS / "kubelet.log").read_text().splitlines()[-20:], sep="\n")
        call("helm", "uninstall", "devbroker")
        kubectl("delete", "pods,resourceclaimtemplates,events", "--all")


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two cores")
def test_pods_share_the_cpu_through_restarts(cluster, release):
    release.install({"config": {"kubernetes": ["cpu"]}}, slices={"cpu": 2})
    until(lambda: release.offered("cpu") == 2)
    for pod in ("one", "two"):
        release.launch(pod, "cpu", 1)
    one, two = release.lease_of("one"), release.lease_of("two")
    assert one["ttl"] is None
    assert not set(one["partitions"][0]["units"]) & set(two["partitions"][0]["units"])
    release.launch("three", "cpu", 1)
    until(lambda: is_unschedulable("three"))

    def restart_kubelet():
        def registrations():
            return kubectl("logs", "daemonset/devbroker", "-c", "plugin").count(b" registered ")

        before = registrations()
        cluster.restart_kubelet()
        until(lambda: registrations() > before)

    for disturb in (
        lambda: None,
        lambda: release.kill("plugin"),
        lambda: release.kill("daemon"),
        restart_kubelet,
    ):
        disturb()
        for pod in ("one", "two"):
            assert_nonzero_works(pod)
        assert {pod: lease["id"] for pod, lease in release.leases().items()} == {
            "one": one["id"],
            "two": two["id"],
        }
        assert phase_of("three") == "Pending"

    # A pod's token is good for its own lease alone.
    intrusion = run(["kubectl", "exec", "one", "--", "devbroker", "lease", "show", two["id"]])
    assert intrusion.returncode == 5, intrusion.stderr

    kubectl("delete", "pod", "one")
    assert release.lease_of("three")["partitions"][0]["units"] == one["partitions"][0]["units"]
    for pod in ("two", "three"):
        assert_nonzero_works(pod)
    assert release.leases()["two"]["id"] == two["id"]


def test_eight_gpus_are_chosen_packed_withdrawn_and_upgraded(release, tmp_path):
    stand_in = tmp_path / "nvidia-cuda-mps-control"
    stand_in.write_text("#!/bin/sh\ntrap exit TERM\nsleep infinity & wait\n")
    for path in (tmp_path, stand_in):
        path.chmod(0o755)
    values = {"mps": {"enabled": True}, "mounts": [f"{tmp_path}:/usr/local/sbin"]}
    release.install({"simulate": EIGHT_GPUS}, **values)
    until(lambda: release.offered("gpu") == 32)

    places = []
    for pod, count in (("half", 2), ("quarter", 1), ("whole", 4), ("last", 1)):
        release.launch(pod, "gpu", count)
        places += places_of(release.lease_of(pod))
    assert places == [("gpu0", 32), ("gpu0", 16), ("gpu1", 64), ("gpu0", 16)]
    variables = kubectl("exec", "quarter", "--", "env").decode().split()
    assert "CUDA_MPS_ACTIVE_THREAD_PERCENTAGE=25" in variables
    assert any(variable.startswith("CUDA_VISIBLE_DEVICES=GPU-") for variable in variables)
    kubectl("exec", "quarter", "--", "test", "-x", f"/usr/local/sbin/{stand_in.name}")

    if release.mode == "dra":
        release.launch("far", "gpu", 1, 'device.attributes["devbroker"].numa_node == 1')
        assert places_of(release.lease_of("far")) == [("gpu4", 16)]
    example = "with-claim" if release.mode == "dra" else "with-limits"
    text = (ROOT / f"deploy/examples/pod-{example}.yaml").read_text()
    kubectl("apply", "--filename=-", stdin=text.replace("IMAGE", IMAGE).encode())
    until(lambda: phase_of(example) == "Succeeded")
    assert b"gpu2" in kubectl("logs", example)
    until(lambda: example not in release.leases() and "" not in release.leases())

    release.query("device", "cordon", "gpu7")
    until(lambda: release.offered("gpu") == 28)
    release.query("device", "uncordon", "gpu7")
    until(lambda: release.offered("gpu") == 32)

    def standing():
        pods = [get("pod", name) for name in ("half", "whole", own_pod("mps"))]
        containers = [pod["status"]["containerStatuses"][0]["containerID"] for pod in pods]
        return containers, {pod: lease["id"] for pod, lease in release.leases().items()}

    before, old_pod = standing(), own_pod()
    release.install({"simulate": EIGHT_GPUS, "env": {"NEW": "1"}}, slices={"default": 8}, **values)
    assert own_pod() != old_pod
    # Slices of the new size are withheld where pods have those of the old one.
    held = sum(units for lease in release.leases().values() for _, units in places_of(lease))
    until(lambda: release.offered("gpu") == 64 - held // 8)
    assert standing() == before
    kubectl("exec", "half", "--", "devbroker", "whoami")


@pytest.mark.parametrize("release", ["dra"], indirect=True)
def test_the_plugins_account_can_do_little(release):
    release.install({"simulate": EIGHT_GPUS[:1]})
    until(lambda: release.offered("gpu") == 4)
    account = ["kubectl", "--as=system:serviceaccount:default:devbroker"]
    assert "forbidden" in run([*account, "get", "pods"]).stderr
    name = get("resourceslices")["items"][0]["metadata"]["name"]
    until(
        lambda: (
            "its own node"
            in run(
                [*account, "delete", "--dry-run=server", "--wait=false", "resourceslice", name]
            ).stderr
        )
    )


def test_a_misspelt_value_is_refused():
    done = run(["helm", "template", CHART, f"--set=image={IMAGE},daemon.priviledged=false"])
    assert (done.returncode, "priviledged" in done.stderr) == (1, True)
