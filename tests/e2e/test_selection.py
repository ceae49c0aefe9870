"""Selection through the real daemon and CLI, on simulated machines."""

import json
import re
import tempfile
from pathlib import Path

import pytest

from harness import BAD_INPUT, BUILD_DIR, NO_DEVICE, ROOT, Broker, eventually, run

# The cases are model-written.
SPECIFIED = json.loads((ROOT / "tests/selection-cases.json").read_text())
# Cases that need the same daemon come together.
CASES = sorted(SPECIFIED["cases"], key=lambda case: (case["inventory"], case.get("allow", "")))

GPU = {"backend": "cuda", "type": "gpu", "platform": "CUDA", "units": 8, "memory": "16GiB"}
SERVER = [
    GPU | {"id": "a", "name": "Example A10", "numa_node": 0, "aspects": ["fp16"]},
    GPU | {"id": "b", "name": "Example H100", "numa_node": 1, "aspects": ["fp16", "fp64"]},
    {
        "id": "host",
        "backend": "native_cpu",
        "type": "cpu",
        "units": 12,
        "aspects": ["fp64"],
        "affinity_domains": {"numa": [8, 4]},
    },
]


class Simulator:
    """Keeps one daemon for as long as tests ask for the same machine."""

    def __init__(self, folder):
        self.broker = Broker(folder)
        self.serving = None

    def options(self, devices):
        file = self.broker.folder / "machine.json"
        file.write_text(json.dumps({"devices": devices}))
        return ["--simulate", file]

    def serve(self, devices, *options):
        if self.serving != (devices, options):
            self.broker.stop()
            self.serving = None
            self.broker.start(*self.options(devices), *options)
            self.serving = (devices, options)
        return self.broker

    def complaint(self, devices, *options):
        """What a daemon says as it refuses its settings."""
        folder = self.broker.folder
        places = ["--listen", f"unix:{folder}/refused.sock", "--state-dir", folder / "refused"]
        done = run([BUILD_DIR / "bin/devbrokerd", *places, *self.options(devices), *options])
        assert done.returncode == BAD_INPUT, done.stderr
        return done.stderr


@pytest.fixture(scope="module")
def module_simulator():
    with tempfile.TemporaryDirectory(prefix="devbroker-") as folder:
        simulator = Simulator(Path(folder))
        yield simulator
        simulator.broker.stop()


@pytest.fixture
def simulator(module_simulator):
    yield module_simulator
    if module_simulator.serving:
        for lease in module_simulator.broker.lease_ids():
            module_simulator.broker.ok("lease", "release", lease)


@pytest.fixture
def server(simulator):
    return simulator.serve(SERVER)


def select(broker, *flags):
    """The decision, whether it selects or refuses."""
    done = run(broker.command("--json", "select", *flags))
    assert done.returncode in (0, NO_DEVICE), done.stderr
    decision = json.loads(done.stdout)
    assert (done.returncode == 0) == bool(decision["selected"])
    return decision


def reasons(decision):
    return {candidate["device"]: candidate["reason"] for candidate in decision["candidates"]}


def acquire(broker, *flags):
    return broker.query("lease", "acquire", *flags)


def flags_for(selector):
    if "kind" in selector:
        return ["--device", selector["kind"]]
    if "filter" in selector:
        text = selector["filter"]
        bare_type = text.lower() in ("cpu", "gpu", "accelerator", "fpga")
        return ["--device", text + "," if bare_type else text]
    return [f"--{name}={','.join(aspects)}" for name, aspects in selector.items() if aspects]


def no_device_sentence(selector, decision):
    if selector.get("kind", "default") != "default":
        return f"No device of requested type 'info::device_type::{selector['kind']}' available."
    if "filter" in selector and decision["candidates"]:
        return "Could not find a device that matches the specified filter(s)!"
    return "No device of requested type available."


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_specified_case(module_simulator, case):
    devices = SPECIFIED["inventories"][case["inventory"]]
    allow = ["--allow", case["allow"]] if "allow" in case else []
    expect, selector = case["expect"], case.get("selector")
    if expect.get("error") == "invalid" and allow:
        assert "allow" in module_simulator.complaint(devices, *allow)
        return
    broker = module_simulator.serve(devices, *allow)
    if selector is None:
        assert [device["id"] for device in broker.query("devices")["devices"]] == expect["visible"]
    elif expect.get("error") == "invalid":
        assert "Invalid filter string!" in broker.fails(BAD_INPUT, "select", *flags_for(selector))
    elif expect.get("error") == "no_device":
        decision = select(broker, *flags_for(selector))
        assert decision["explanation"] == no_device_sentence(selector, decision)
        assert not decision["selected"]
    else:
        decision = select(broker, *flags_for(selector))
        assert {name: decision[name] for name in ("selected", "score")} == expect


def test_aspects_score_alone_and_only_reject_beside_a_device(server):
    assert select(server, "--require", "fp64")["score"] == 2000
    beside = select(server, "--device", "default", "--require", "fp64")
    assert (beside["selected"], beside["score"], beside["simulated"]) == ("b", 1500, True)
    assert "fp64" in reasons(beside)["a"]
    assert "did you mean 'fp64'?" in server.fails(BAD_INPUT, "select", "--require", "fp644")


def test_mistakes_are_marked(server):
    complaint = server.fails(BAD_INPUT, "lease", "acquire", "--device", "cuda:gup")
    assert "'cuda:>>gup<<'" in complaint
    assert "did you mean 'gpu'?" in complaint
    assert "No device has the id" in server.fails(NO_DEVICE, "sync", "cuda-absent")


def test_custom_selector(server):
    decision = select(server, "--where", "name!~a10", "--prefer", "numa=1:40", "--units", 1)
    assert (decision["selected"], decision["score"]) == ("b", 1540)
    assert reasons(decision)["a"] == "needs a name without 'a10', has 'Example A10'"
    assert {"name": "NUMA node 1", "points": 40} in decision["candidates"][1]["terms"]
    assert select(server, "--prefer", "free_units:100", "--units", 1)["selected"] == "host"


@pytest.mark.parametrize(("placement", "devices"), [("pack", "aaa"), ("spread", "aba")])
def test_placement(server, placement, devices):
    request = ["--units", 2, "--count", 3, "--placement", placement]
    decisions = select(server, *request)["decisions"]
    assert [decision["selected"] for decision in decisions] == list(devices)
    assert f"placement {placement}s" in decisions[1]["explanation"]
    assert [part["device"] for part in acquire(server, *request)["partitions"]] == list(devices)


def test_busy_gpus_yield_a_cpu_only_to_a_request_that_asks(server):
    acquire(server, "--count", 2)
    assert "no fallback" in server.fails(NO_DEVICE, "lease", "acquire")
    assert select(server, "--fallback")["selected"] == "host"
    assert select(server, "--device", "gpu,cpu")["selected"] == "host"


def test_affinity(server):
    partitions = acquire(server, "--affinity", "numa", "--count", 2)["partitions"]
    assert [part["units"] for part in partitions] == [list(range(8)), list(range(8, 12))]
    refused = reasons(select(server, "--affinity", "numa"))
    assert refused["a"] == "it has no numa domain"
    assert "0 of 4 units free" in refused["host"]


def test_selection_in_a_context_never_takes_the_runner_up(server):
    lease = acquire(server, "--device", "host")["id"]
    assert select(server, "--lease", lease, "--device", "cpu")["selected"] == "host"
    complaint = server.fails(BAD_INPUT, "select", "--lease", lease)
    assert "Selected device is not in the given context." in complaint


def test_an_exposed_sub_device_and_its_parent_share_units(simulator):
    halved = [GPU | {"id": "g", "sub_devices": [{"id": "g.0"}, {"id": "g.1"}]}]
    broker = simulator.serve(halved, "--allow", "cuda:0,0.*")
    assert acquire(broker, "--device", "g.1")["partitions"][0]["units"] == [4, 5, 6, 7]
    assert reasons(select(broker, "--device", "g"))["g"] == "needs 8 units, has 4 free"
    acquire(broker, "--device", "g", "--share", "1/2")
    assert [device["free_units"] for device in broker.query("devices")["devices"]] == [0, 0, 0]


def test_a_refusal_among_a_thousand_devices_reaches_the_client(simulator):
    fleet = [GPU | {"id": f"cuda-{n:032x}", "units": 1 + n % 200} for n in range(1000)]
    broker = simulator.serve(fleet)
    complaint = broker.fails(NO_DEVICE, "lease", "acquire", "--units", 201)
    assert "and 1 more: needs 201 units, has 1 leasable." in complaint
    named = re.search(r"Decision (\d+) has the cause for each of the 1000 devices", complaint)[1]
    stored = broker.query("decisions", "--limit", 1)["decisions"][0]
    assert (str(stored["id"]), len(reasons(stored))) == (named, 1000)


@pytest.mark.parametrize(("level", "lines"), [("off", 0), ("chosen", 2), ("all", 8)])
def test_trace_level(simulator, level, lines):
    broker = simulator.serve(SERVER, "--trace", level)
    select(broker, "--device", "gpu")
    select(broker, "--device", "accelerator")
    assert len(broker.decisions()[0]["candidates"]) == len(SERVER)
    lease = acquire(broker)["id"]
    eventually(lambda: lease in broker.log())

    traced = re.findall(r"simulated decision (\d+): (.*)", broker.log())
    made = {str(decision["id"]) for decision in broker.decisions()[1:3]}
    said = [text for number, text in traced if number in made]
    assert len(said) == lines
    if level != "off":
        assert "requested gpu" in said[0]
        assert "selected a on platform 'CUDA', final score 2000" in said[0]
        assert "refused: No device of requested type" in said[lines // 2]
    if level == "all":
        assert said[1] == "candidate a, score 2000 = 1000 (kernels) + 1000 (type match)"
        assert said[3] == "candidate host, score -1 (REJECTED): its type is cpu, not gpu"
