"""Connecting, devices, selection, synchronize and errors."""

import dataclasses
import pickle
import re
from datetime import timedelta
from fractions import Fraction

import numpy as np
import pytest

import devbroker
from devbroker import Part, _address, _quantities
from harness import ROOT


def test_the_versions_agree(client):
    assert devbroker.__version__ == client.daemon_version


def test_finds_the_daemon(broker, monkeypatch):
    monkeypatch.setenv("DEVBROKER_SERVER", broker.address)
    assert [d.id for d in devbroker.devices()] == [
        d["id"] for d in broker.query("devices")["devices"]
    ]
    for address in (None, broker.socket, str(broker.socket), f"unix://{broker.socket}"):
        with devbroker.connect(address) as client:
            assert client.address == broker.address


def test_tries_the_users_socket_and_then_the_systems(broker, unstarted, monkeypatch):
    own, system = unstarted.folder / "devbroker/devbroker.sock", unstarted.folder / "a b%.sock"
    monkeypatch.delenv("DEVBROKER_SERVER")
    monkeypatch.setenv("XDG_RUNTIME_DIR", str(unstarted.folder))
    monkeypatch.setattr(_address, "_SYSTEM_SOCKET", str(system))
    with pytest.raises(ConnectionError, match=f"{own}.* or {system}.*running 'devbrokerd'"):
        devbroker.connect()
    own.parent.mkdir()
    for socket in (system, own):
        socket.symlink_to(broker.socket)
        with devbroker.connect() as client:
            assert client.address == f"unix:{socket}"


@pytest.mark.parametrize("address", ["host", "unix:", "a:0", "a:70000", "x://a:1", "/" + "x" * 200])
def test_a_bad_address(address):
    with pytest.raises(devbroker.BadRequestError, match=r"address|system allows"):
        devbroker.connect(address)


def test_the_module_uses_the_latest_open_default_client(client, simulate):
    real = devbroker.devices()
    with simulate() as simulated:
        with devbroker.connect(client.address, default=False):
            assert devbroker.devices() == simulated.devices() != real
        with client.lease():
            assert devbroker.devices() == real
    assert devbroker.devices() == real
    with pytest.raises(devbroker.ClosedError):
        simulated.devices()


def test_devices_are_plain_values(simulate):
    simulate()
    first = devbroker.devices()[1]
    assert (first.id, first.index, first.type, first.state) == ("first", 1, "gpu", "ready")
    assert (first.units, first.numa_node, first.simulated) == (12, None, True)
    assert "equally" in first.splitting.modes
    assert dataclasses.asdict(pickle.loads(pickle.dumps(first))) == dataclasses.asdict(first)
    with pytest.raises(dataclasses.FrozenInstanceError):
        first.units = 1
    assert [device.id for device in devbroker.devices("gpu")] == ["first", "second", "twin"]
    assert devbroker.device_count() == 3


def test_a_machine_with_only_a_cpu_counts_none(simulate):
    simulate([{"id": "host", "backend": "native_cpu", "type": "cpu"}])
    assert devbroker.device_count() == 0
    assert devbroker.current_device().id == "host"


def test_a_machine_with_no_device(simulate):
    simulate([])
    assert (devbroker.devices(), devbroker.device_count()) == ([], 0)
    with pytest.raises(devbroker.NoDeviceError):
        devbroker.current_device()


@pytest.mark.parametrize(
    "kinds",
    [
        ["opencl accelerator", "native_cpu cpu"],
        ["native_cpu cpu", "cuda gpu", "hip gpu"],
        ["cuda gpu", "level_zero gpu"],
        ["cuda gpu bare", "opencl accelerator"],
    ],
)
def test_the_first_current_device_is_the_default_selectors(simulate, kinds):
    simulate(
        [
            {"id": f"d{index}", "backend": backend, "type": kind, "has_kernels": not bare}
            for index, (backend, kind, *bare) in enumerate(map(str.split, kinds))
        ]
    )
    assert devbroker.current_device().id == devbroker.select().selected
    assert devbroker.current_device().id == devbroker.synchronize().device


def test_set_device_and_synchronize(simulate):
    devices = simulate().devices()
    for named, index in ((0, 0), (np.int64(3), 3), ("fpga0", 4), (devices[1], 1), (None, 2)):
        devbroker.set_device(named)
        assert devbroker.current_device() == devices[index]
        assert devbroker.synchronize().device == devices[index].id
    assert devbroker.synchronize(0).device == "host"
    assert devbroker.synchronize(device=devices[4]).device == "fpga0"
    with devbroker.lease("first"):
        assert devbroker.current_device().free_units == 0
        assert devbroker.synchronize().device == "first"
    for bad in (-1, 5, "gpu", True, 1.0):
        with pytest.raises(ValueError, match="no device"):
            devbroker.set_device(bad)
    for bad in (-1, 5):
        with pytest.raises(ValueError, match="no device"):
            devbroker.synchronize(bad)


@pytest.mark.parametrize("bad", [True, False, np.True_, 0.0, "0", "gpu", [0], Part(), object()])
def test_synchronize_refuses_anything_else_with_no_daemon(bad):
    with pytest.raises(ValueError, match="takes nothing, an index or a Device"):
        devbroker.synchronize(bad)


def test_select_explains_and_takes_nothing(simulate):
    simulate()
    decision = devbroker.select("gpu", share="25%", require="fp64")
    assert (decision.selected, decision.outcome) == ("first", "selected")
    assert sum(term.points for term in decision.candidates[1].terms) == decision.score
    assert "fp64" in decision.candidates[2].reason
    assert devbroker.select(units=99).outcome == "refused"
    placed = devbroker.select_parts([Part("gpu", units=1), Part("gpu", units=1, distinct=True)])
    assert [decision.selected for decision in placed] == ["second", "first"]
    assert devbroker.leases() == []


def test_refusals_carry_their_decision_also_when_pickled(simulate):
    simulate(config="quotas: {default: {leases: 1}}")
    with devbroker.lease("first"):
        for call, kind, reason in (
            (lambda: devbroker.lease(units=99), devbroker.NoDeviceError, "NO_DEVICE"),
            (lambda: devbroker.nonzero([1], device=1), devbroker.DevicesBusyError, "DEVICES_BUSY"),
            (lambda: devbroker.lease("cpu"), devbroker.QuotaExceededError, "QUOTA_EXCEEDED"),
        ):
            with pytest.raises(kind) as caught:
                call()
            error = pickle.loads(pickle.dumps(caught.value))
            assert (type(error), str(error), error.reason) == (kind, str(caught.value), reason)
            assert error.decision.id == int(error.details["decision_id"])
            assert error.explanation == error.decision.explanation != ""
            if kind is not devbroker.QuotaExceededError:
                assert len(error.candidates) == 5
                assert all(candidate.reason for candidate in error.candidates)


@pytest.mark.parametrize("name", [name for name in devbroker.__all__ if name.endswith("Error")])
def test_every_error_can_be_pickled(name):
    made = getattr(devbroker, name)("text", reason="WHY", details={"a": "b"})
    error = pickle.loads(pickle.dumps(made))
    assert isinstance(error, devbroker.Error)
    assert (type(error), str(error), vars(error)) == (type(made), "text", vars(made))


def test_reasons_are_the_daemons():
    known = set(re.findall(r'Reason k\w+\{"(\w+)"', (ROOT / "base/error.h").read_text()))
    assert set(devbroker._errors._BY_REASON) <= known


def test_a_dry_run_never_passes_for_an_answer(simulate):
    simulate()
    for x in (np.zeros((2, 3)), np.zeros((1000, 1000))):
        for call in (devbroker.nonzero, devbroker.count_nonzero):
            with pytest.raises(devbroker.SimulatedError) as caught:
                call(x)
            assert caught.value.details["count"] == str(x.size)


@pytest.mark.parametrize(
    ("read", "good", "bad"),
    [
        (
            _quantities.size_in_bytes,
            {"2G": 2 << 30, " 2 GiB": 2 << 30, "1.5gb": 15 * 10**8, "7 B": 7, 5: 5, 2e9: 2 * 10**9},
            ["", "G", "2X", "-1", -1, True, None, "9000PiB", float("nan"), 10**400],
        ),
        (
            _quantities.seconds,
            {
                "1.5h": 5400,
                "1h 30m": 5400,
                "2d": 172800,
                "1d12h": 129600,
                "10min": 600,
                "1 week": 604800,
                "250ms": 0.25,
                "9": 9,
                timedelta(1): 86400,
            },
            ["", "h", "1y", "1h30", "-1s", -1, True, None, float("nan")],
        ),
        (
            _quantities.fraction,
            {"1/4": 0.25, "25%": 0.25, "0.25": 0.25, "1 / 2": 0.5, 1: 1, 1 / 3: Fraction(1, 3)},
            ["0", "5/4", "1/0", "101%", "half", 0, 25, True, float("inf"), Fraction(-1, 2)],
        ),
    ],
)
def test_quantities(read, good, bad):
    assert {text: read(text) for text in good} == good
    for text in bad:
        with pytest.raises(devbroker.BadRequestError, match=re.escape(repr(text))):
            read(text)
