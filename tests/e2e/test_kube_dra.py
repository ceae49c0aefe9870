"""devbroker-kube as a driver for Dynamic Resource Allocation."""

import json
import signal
import stat

import pytest

from guests import UNAUTHENTICATED, House, hosting
from harness import BAD_INPUT, NOT_ALLOWED, eventually, run
from kubernetes_stand_ins import CLAIMS, NODE, PLUGIN, SLICES, ApiServer, Plugin
from lease_calls import gpu, name_of, reload
from stand_ins import A, serving_stand_ins

DRA = "k8s.io.kubelet.pkg.apis.dra.v1.DRAPlugin"
MACHINE = [
    gpu("gpu0", units=10, memory="16GiB", numa_node=1, aspects=["fp64"]),
    gpu("twin", backend="opencl", hardware_id="gpu0"),
    gpu("gpu1"),
    {"id": "host", "backend": "native_cpu", "type": "cpu", "units": 4},
]
CONFIG = {"kubernetes": "gpu", "memory": {"reserve": "6GiB"}}


class Node:
    def __init__(self, house, api, plugin):
        self.house, self.api, self.plugin = house, api, plugin
        self.register()

    def register(self):
        socket, service = "plugins_registry/devbroker-reg.sock", "pluginregistration.Registration"
        self.info = self.plugin.call(socket, f"{service}/GetInfo")
        self.plugin.call(socket, f"{service}/NotifyRegistrationStatus", plugin_registered=True)
        eventually(self.plugin.is_ready)

    def claim(self, name, *slices, **fields):
        results = [
            {"driver": "devbroker", "pool": NODE, "request": "gpus", "device": each, **fields}
            for each in slices
        ]
        results.append({"driver": "another", "pool": NODE, "request": "nic", "device": "eth0"})
        status = {
            "allocation": {"devices": {"results": results}},
            "reservedFor": [{"name": f"{name}-pod"}],
        }
        self.api.objects[f"{CLAIMS}/{name}"] = {
            "metadata": {"uid": f"{name}-uid"},
            "status": status,
        }

    def ask(self, verb, name, uid=None):
        claim = {"claim_namespace": "team", "name": name, "uid": uid or f"{name}-uid"}
        return self.plugin.call(
            self.info.endpoint, f"{DRA}/Node{verb}Resources", claims=[claim]
        ).claims[claim["uid"]]

    def prepare(self, name, *slices):
        self.claim(name, *slices)
        prepared = self.ask("Prepare", name)
        assert prepared.error == ""
        return prepared

    def leases(self):
        return self.house.host.call("LeaseService/ListLeases").leases

    def specs(self):
        return list((self.plugin.folder / "cdi").glob("*"))

    def variables(self):
        (spec,) = self.specs()
        (device,) = json.loads(spec.read_text())["devices"]
        return dict(entry.split("=", 1) for entry in device["containerEdits"]["env"])


@pytest.fixture
def node(unstarted):
    with hosting(unstarted, MACHINE, CONFIG) as house, ApiServer(unstarted.folder) as api:
        flags = ["--node", NODE, "--api-server", api.url, "--service-account", api.account]
        with Plugin(
            unstarted, *flags, "--cdi-dir", unstarted.folder / "cdi", "--slices", "gpu1=2"
        ) as plugin:
            yield Node(house, api, plugin)


def test_each_card_is_published_once_with_what_claims_select_by(node):
    assert (node.info.type, node.info.name) == ("DRAPlugin", "devbroker")
    devices = node.api.devices()
    assert list(devices) == [*(f"gpu0-{n}of4" for n in range(1, 5)), "gpu1-1of2", "gpu1-2of2"]
    attributes = {
        name: next(iter(value.values()))
        for name, value in devices["gpu0-2of4"]["attributes"].items()
    }
    wanted = {
        "type": "gpu",
        "backend": "cuda",
        "device": "gpu0",
        "score": 1500,
        "numa_node": 1,
        "units": 2,
        "fp64": True,
    }
    assert wanted.items() <= attributes.items()
    assert devices["gpu0-2of4"]["capacity"] == {"memory": {"value": "2048Mi"}}
    assert node.api.slices()[0]["metadata"]["ownerReferences"][0]["uid"] == "the-node"


def test_a_claim_is_one_lease_however_often_it_is_prepared(node):
    prepared = node.prepare("train", "gpu0-2of4", "gpu0-4of4", "gpu1-1of2")
    (lease,), (spec,), variables = node.leases(), node.specs(), node.variables()
    assert [(each.device, each.units) for each in lease.partitions] == [
        ("gpu0", [2, 3, 6, 7]),
        ("gpu1", [0, 1, 2, 3]),
    ]
    assert (lease.HasField("ttl"), lease.labels["kubernetes.pod"]) == (False, "team/train-pod")
    assert [each.cdi_device_ids for each in prepared.devices] == [["devbroker/claim=train-uid"]] * 3
    assert stat.S_IMODE(spec.stat().st_mode) == 0o600
    assert variables.items() >= dict(lease.program_settings.environment).items()
    container = node.house.enter(variables["DEVBROKER_TOKEN"])
    assert container.call("IdentityService/GetCaller").caller.lease_id == lease.id

    node.plugin.restart()
    node.register()
    assert node.ask("Prepare", "train") == prepared
    assert ([each.id for each in node.leases()], node.variables()) == ([lease.id], variables)

    for _ in range(2):
        assert node.ask("Unprepare", "train").error == ""
        assert (len(node.leases()), node.specs()) == (0, [])
    assert container.reason("IdentityService/GetCaller") == UNAUTHENTICATED


def test_all_of_a_cards_slices_are_the_whole_card(node):
    node.prepare("train", *(f"gpu0-{n}of4" for n in range(1, 5)))
    (partition,) = node.leases()[0].partitions
    assert (len(partition.units), name_of(partition.isolation, "compute")) == (10, "EXCLUSIVE")


def test_a_claim_whose_lease_has_ended_keeps_its_name_for_the_runtime(node):
    prepared = node.prepare("train", "gpu0-1of4")
    node.house.broker.ok("lease", "revoke", node.leases()[0].id)
    node.prepare("other", "gpu0-2of4")
    node.ask("Unprepare", "other")
    assert len(node.specs()) == 1
    assert node.ask("Prepare", "train") == prepared
    assert node.variables()["DEVBROKER_LEASE"] == node.leases()[0].id


def test_a_subrequest_is_answered_under_its_requests_name(node):
    node.claim("train", "gpu0-1of4", request="gpus/large")
    assert node.ask("Prepare", "train").devices[0].request_names == ["gpus"]


@pytest.fixture
def api_server(unstarted):
    with ApiServer(unstarted.folder) as api:
        yield api


def test_a_card_waits_for_mps_and_brings_its_nodes_and_folder(unstarted, api_server, mps):
    api = api_server  # It is made first, since it needs PATH.
    mps.program.unlink()
    config = {"kubernetes": A, "mps": A, "health": {"probe_interval": "20ms"}}
    with serving_stand_ins(unstarted, config) as host:
        eventually(lambda: unstarted.query("devices")["devices"][0]["mps"] == "failed")
        flags = ["--node", NODE, "--api-server", api.url, "--service-account", api.account]
        with Plugin(unstarted, *flags, "--cdi-dir", unstarted.folder / "cdi") as plugin:
            node = Node(House(unstarted, host, None), api, plugin)
            assert not api.devices()
            mps.install()
            node.prepare("train", next(iter(eventually(api.devices))))
            edits = json.loads(node.specs()[0].read_text())["devices"][0]["containerEdits"]
            assert edits["deviceNodes"] == [{"path": "/dev/null"}]
            writable = [each["hostPath"] for each in edits["mounts"] if "rw" in each["options"]]
            assert writable == [node.variables()["CUDA_MPS_PIPE_DIRECTORY"]]


def test_a_claim_that_cannot_be_served_says_why_and_takes_nothing(node):
    node.claim("old", "gpu0-1of4", "gpu0-2of3")
    node.claim("watcher", "gpu0-1of4", adminAccess=True)
    node.claim("closed", "gpu1-1of2")
    node.house.broker.ok("device", "cordon", "gpu1", "--reason", "bad fan")
    assert "no slice 'gpu0-2of3'" in node.ask("Prepare", "old").error
    assert "adminAccess" in node.ask("Prepare", "watcher").error
    assert "cordoned" in node.ask("Prepare", "closed").error
    assert "replaced" in node.ask("Prepare", "old", uid="earlier").error
    assert "404" in node.ask("Prepare", "../../secrets").error
    assert ("GET", f"{CLAIMS}/..%2F..%2Fsecrets") in node.api.requests
    assert len(node.leases()) == 0


def test_the_lease_of_a_claim_that_has_gone_is_released_but_not_on_a_guess(node):
    node.prepare("kept", "gpu0-1of4")
    node.prepare("lost", "gpu0-2of4")
    node.api.broken = True
    node.api.requests.clear()
    eventually(lambda: node.api.requests.count(("GET", f"{CLAIMS}/kept")) >= 3)
    assert len(node.leases()) == 2
    del node.api.objects[f"{CLAIMS}/lost"]
    node.api.broken = False
    eventually(lambda: len(node.specs()) == 1)
    assert [lease.labels["kubernetes.claim"] for lease in node.leases()] == ["team/kept"]


def test_what_cannot_be_leased_is_withdrawn(node, unstarted):
    def offers(count):
        eventually(lambda: len(node.api.devices()) == count)

    node.api.rotate_token("second")
    unstarted.ok("device", "cordon", "gpu1")
    offers(4)
    assert node.api.slices()[0]["spec"]["pool"]["generation"] == 2
    unstarted.ok("device", "uncordon", "gpu1")
    offers(6)

    reload(unstarted, CONFIG | {"kubernetes": "twin"})
    offers(4)
    direct = node.house.host.take({"device": "gpu1", "units": 1})
    reload(unstarted, CONFIG)
    offers(5)
    node.house.host.release(direct)
    offers(6)

    unstarted.stop(signal.SIGKILL)
    offers(0)
    with hosting(unstarted, MACHINE, CONFIG):
        offers(6)


def test_slices_that_a_kubelet_deletes_come_back(node):
    (published,) = node.api.slices()
    del node.api.objects[f"{SLICES}/{published['metadata']['name']}"]
    assert len(eventually(node.api.devices)) == 6


def test_a_large_node_has_several_lists_of_whole_devices(unstarted):
    machine = [gpu(f"gpu{n}", units=64) for n in range(5)]
    with hosting(unstarted, machine, CONFIG) as house, ApiServer(unstarted.folder) as api:
        flags = ["--node", NODE, "--api-server", api.url, "--service-account", api.account]
        with Plugin(unstarted, *flags, "--slices", "50") as plugin:
            Node(house, api, plugin)
            assert [len(each["spec"]["devices"]) for each in api.slices()] == [100, 100, 50]
            unstarted.ok("device", "cordon", "gpu0")
            pool = {"name": NODE, "generation": 2, "resourceSliceCount": 2}
            eventually(lambda: [each["spec"]["pool"] for each in api.slices()] == [pool] * 2)


def test_direct_clients_get_nothing_of_kubernetess_hardware(unstarted):
    with hosting(unstarted, MACHINE, {"kubernetes": ["gpu0", "gpus"]}) as house:
        assert "'gpus' is neither" in unstarted.log()
        ada = house.guest("ada")
        for device in ("gpu0", "twin"):
            assert ada.refusal({"device": device}) == ("FAILED_PRECONDITION", "NO_DEVICE")
        assert "it belongs to Kubernetes" in unstarted.fails(
            3, "lease", "acquire", "--device", "gpu0"
        )
        assert ada.refusal({"for_kubernetes": True}) == ("PERMISSION_DENIED", "NOT_ALLOWED")
        assert house.host.refusal({"device": "gpu1", "for_kubernetes": True})[1] == "NO_DEVICE"
        assert ada.take({}).partitions[0].device == "gpu1"


def test_bad_flags_and_a_lesser_role_end_the_plugin(unstarted):
    for flags, complaint in (
        ([], "needs --node"),
        (["--node", NODE, "--api-server", "http://127.0.0.1:1"], "needs --api-server"),
        (["--mode", "both"], "--mode"),
        (["--slices", "gpu=65"], "from 1 to 64"),
        (["--mount", "lib"], "absolute"),
    ):
        done = run([PLUGIN, *flags])
        assert (done.returncode, complaint in done.stderr) == (BAD_INPUT, True), done.stderr
    with hosting(unstarted) as house:
        flags = [
            "--mode",
            "device-plugin",
            "--server",
            house.address,
            "--kubelet-dir",
            unstarted.folder,
        ]
        done = run([PLUGIN, *flags], env={"DEVBROKER_TOKEN": house.issue(owner="ada").secret})
        assert (done.returncode, "must be an admin" in done.stderr) == (NOT_ALLOWED, True)
