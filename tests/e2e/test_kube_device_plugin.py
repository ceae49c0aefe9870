"""devbroker-kube as a device plugin."""

import contextlib
import io
import signal

import numpy as np
import pytest

from grpc_api import grpc
from guests import UNAUTHENTICATED, House, hosting
from harness import assert_argwhere, eventually, npy, run, sparse
from kubernetes_stand_ins import Kubelet, Plugin
from lease_calls import gpu, name_of
from stand_ins import A, serving_stand_ins

MACHINE = [gpu("gpu0", numa_node=1), gpu("gpu1"), gpu("gpu2")]
CONFIG = {"kubernetes": "gpu"}
FLAGS = ["--mode", "device-plugin", "--pod", "team/devbroker", "--mount", "/opt/lib:/usr/local/lib"]


def slices(device, *numbers):
    return [f"{device}-{number}of4" for number in numbers]


class Node:
    def __init__(self, house, kubelet, plugin):
        self.house, self.kubelet, self.plugin = house, kubelet, plugin
        self.registration = eventually(lambda: kubelet.registrations)[0]

    def call(self, method, **request):
        socket = f"device-plugins/{self.registration.endpoint}"
        return self.plugin.call(socket, f"v1beta1.DevicePlugin/{method}", **request)

    def allocate(self, ids):
        return self.call("Allocate", containers=[{"ids": ids}]).containers[0]

    def start(self, pod, ids):
        """Returns the container's variables, once its lease has the pod's name."""
        self.kubelet.pods[pod] = []
        variables = self.allocate(ids).environment
        self.kubelet.pods[pod] = ids
        eventually(lambda: self.leases().get(variables["DEVBROKER_LEASE"]) == f"team/{pod}")
        return variables

    def leases(self):
        leases = self.house.broker.query("lease", "list")["leases"]
        return {lease["id"]: lease["labels"].get("kubernetes.pod") for lease in leases}


@contextlib.contextmanager
def node_with(broker, machine, config):
    with (
        hosting(broker, machine, config) as house,
        Kubelet(broker.folder) as kubelet,
        Plugin(broker, *FLAGS) as plugin,
    ):
        yield Node(house, kubelet, plugin)


@pytest.fixture
def node(unstarted):
    with node_with(unstarted, MACHINE, CONFIG) as node:
        yield node


def test_it_lists_slices_and_their_health(node):
    assert (node.registration.version, node.registration.resource_name) == (
        "v1beta1",
        "devbroker/gpu",
    )
    listings = node.call("ListAndWatch")
    devices = next(listings).devices
    assert [device.health for device in devices] == ["Healthy"] * 12
    assert (devices[0].id, devices[0].topology.nodes[0].id) == ("gpu0-1of4", 1)
    node.house.broker.ok("device", "cordon", "gpu1")
    sick = [device.id for device in next(listings).devices if device.health == "Unhealthy"]
    assert sick == slices("gpu1", 1, 2, 3, 4)


def test_it_prefers_the_fullest_device_that_has_room(node):
    available = [*slices("gpu0", 1, 2, 3, 4), *slices("gpu1", 2, 4), *slices("gpu2", 1)]
    for count, required, wanted in (
        (1, [], slices("gpu2", 1)),
        (2, [], slices("gpu1", 2, 4)),
        (3, [], slices("gpu0", 1, 2, 3)),
        (5, [], [*slices("gpu0", 1, 2, 3, 4), *slices("gpu2", 1)]),
        (2, slices("gpu0", 3), slices("gpu0", 1, 3)),
        (9, [], available),
    ):
        request = {"available_ids": available, "required_ids": required, "count": count}
        assert node.call("GetPreferredAllocation", containers=[request]).containers[0].ids == wanted


def test_a_container_gets_its_leases_settings_and_the_token_sockets_folder(node):
    given = node.allocate(slices("gpu0", 1, 2))
    (lease,) = node.house.host.call("LeaseService/ListLeases").leases
    assert (lease.partitions[0].units, name_of(lease, "use")) == ([0, 1, 2, 3], "PROGRAM")
    assert (
        given.environment["NVIDIA_VISIBLE_DEVICES"]
        == lease.program_settings.environment["CUDA_VISIBLE_DEVICES"]
    )
    assert given.environment["DEVBROKER_SERVER"] == "unix:/run/devbroker/tokens/tokens.sock"
    assert [(each.host_path, each.container_path, each.read_only) for each in given.mounts] == [
        (str(node.plugin.folder), "/run/devbroker/tokens", True),
        ("/opt/lib", "/usr/local/lib", True),
    ]
    with pytest.raises(grpc.RpcError, match="no slice 'gpu9-1of4'"):
        node.allocate(slices("gpu9", 1))


def test_a_lease_lasts_until_its_pod_has_gone(node, unstarted):
    kept = node.start("kept", slices("gpu0", 1))["DEVBROKER_LEASE"]
    node.start("brief", slices("gpu0", 2))
    del node.kubelet.pods["brief"]
    node.plugin.restart()
    eventually(lambda: node.leases() == {kept: "team/kept"})

    unstarted.stop(signal.SIGKILL)
    with hosting(unstarted, MACHINE, CONFIG):
        pods, node.kubelet.pods = node.kubelet.pods, {}
        node.kubelet.restart()
        eventually(lambda: node.kubelet.registrations)
        assert next(node.call("ListAndWatch")).devices
        node.plugin.complains_of("own pod")
        node.kubelet.await_listings(20)
        node.kubelet.pods = pods
        node.kubelet.await_listings(20)
        assert node.leases() == {kept: "team/kept"}


def test_outside_a_pod_an_empty_listing_is_not_believed_at_once(unstarted):
    with (
        hosting(unstarted, MACHINE, CONFIG) as house,
        Kubelet(unstarted.folder) as kubelet,
        Plugin(unstarted, "--mode", "device-plugin") as plugin,
    ):
        node = Node(house, kubelet, plugin)
        node.start("kept", slices("gpu0", 1))
        kubelet.pods = {}
        kubelet.await_listings(20)
        assert len(node.leases()) == 1
        kubelet.pods = {"another": []}
        eventually(lambda: not node.leases())


def test_a_container_gets_its_cards_nodes(unstarted):
    with (
        serving_stand_ins(unstarted, {"kubernetes": A}) as host,
        Kubelet(unstarted.folder) as kubelet,
        Plugin(unstarted, *FLAGS) as plugin,
    ):
        given = Node(House(unstarted, host, None), kubelet, plugin).allocate(slices(A, 1))
        assert [node.host_path for node in given.device_nodes] == ["/dev/null"]


def test_slices_that_the_kubelet_hands_on_get_a_new_lease(node):
    old = node.start("old", slices("gpu0", 1, 2))
    node.kubelet.pods = {}  # The plugin will not notice by itself.
    new = node.allocate(slices("gpu0", 1, 2)).environment
    assert list(node.leases()) == [new["DEVBROKER_LEASE"]] != [old["DEVBROKER_LEASE"]]
    assert (
        node.house.enter(old["DEVBROKER_TOKEN"]).reason("IdentityService/GetCaller")
        == UNAUTHENTICATED
    )


def test_an_init_container_shares_the_lease_of_the_container_that_follows(node):
    first = node.allocate(slices("gpu0", 1)).environment["DEVBROKER_LEASE"]
    assert node.allocate(slices("gpu0", 1)).environment["DEVBROKER_LEASE"] == first
    node.kubelet.await_listings(20)
    assert node.leases() == {first: None}


def test_anothers_lease_with_the_plugins_labels_is_left_alone(unstarted):
    with node_with(unstarted, MACHINE, {"kubernetes": "gpu0"}) as node:
        labels = {"kubernetes.mode": "device-plugin", "kubernetes.pod": "team/gone"}
        lease = node.house.guest("ada").take({}, labels=labels)
        node.kubelet.await_listings(20)
        assert list(node.leases()) == [lease.id]


def test_slices_of_the_cpu_run_jobs_and_set_no_variable_of_a_programs(unstarted):
    with node_with(unstarted, None, {"kubernetes": "cpu"}) as node:
        assert node.registration.resource_name == "devbroker/cpu"
        variables = dict(node.allocate([next(node.call("ListAndWatch")).devices[0].id]).environment)
        assert sorted(variables) == ["DEVBROKER_LEASE", "DEVBROKER_SERVER", "DEVBROKER_TOKEN"]
        array = sparse((9, 11))
        command = [
            unstarted.command()[0],
            "--server",
            node.house.address,
            "nonzero",
            "-",
            "-o",
            "-",
        ]
        assert_argwhere(np.load(io.BytesIO(run(command, npy(array), variables).stdout)), array)
