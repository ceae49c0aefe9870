"""The command line's contract: its JSON fields and its exit codes."""

import json
import re
from datetime import UTC, datetime

import pytest

from harness import BAD_INPUT, FAILED, NO_DEVICE, SELECTOR, UNREACHABLE, npy, run


def test_devices(broker):
    answer = broker.query("devices")
    assert "native_cpu" in [device["backend"] for device in answer["devices"]]
    for device in answer["devices"]:
        assert device["id"].startswith(device["backend"] + "-")
        assert ":" not in device["id"]
        assert device["type"] in ("cpu", "gpu", "accelerator")
        assert device["free_units"] == device["units"] >= 1
        assert int(device["memory_bytes"]) > 0
        assert device["id"] in broker.ok("devices")
        assert device["name"] in broker.ok("devices", "-v")
    for driver in answer["drivers"]:
        has_device = any(device["backend"] == driver["name"] for device in answer["devices"])
        assert driver["available"] is has_device
        assert bool(driver["reason"]) is not has_device


@pytest.mark.parametrize("kind", ["cpu", "gpu", "accelerator"])
def test_devices_of_one_type(broker, kind):
    expected = [device for device in broker.query("devices")["devices"] if device["type"] == kind]
    assert broker.query("devices", "--type", kind)["devices"] == expected
    assert int(broker.ok("devices", "--type", kind, "--count")) == len(expected)


def test_select_scores_every_device_and_takes_nothing(broker, device):
    answer = broker.query("select", "--device", SELECTOR)
    candidates = {candidate["device"]: candidate for candidate in answer["candidates"]}
    assert answer["selected"] == device["id"]
    assert answer["score"] == candidates[device["id"]]["score"] > 0
    assert list(candidates) == [device["id"] for device in broker.query("devices")["devices"]]
    assert all(bool(c["reason"]) is (c["score"] < 0) for c in candidates.values())
    assert broker.device()["free_units"] == device["units"]


def test_scores_of_a_cpu(broker):
    assert broker.query("select", "--device", "cpu")["score"] == 2000
    scores = {c["device"]: c["score"] for c in broker.query("select")["candidates"]}
    assert scores[broker.query("devices", "--type", "cpu")["devices"][0]["id"]] == 1300


def test_sync(broker, device):
    lease = broker.acquire()["id"]
    for scope in (["--lease", lease], [device["id"]], [device["index"]]):
        before = datetime.now(UTC)
        answer = broker.query("sync", *scope)
        assert answer["device"] == device["id"]
        assert before <= datetime.fromisoformat(answer["finish_time"]) <= datetime.now(UTC)


def test_version(broker):
    answer = broker.query("version")
    assert re.fullmatch(r"\d+\.\d+\.\d+", answer["version"])
    assert answer["git_revision"]
    assert {d["name"]: d["runtime_version"] for d in answer["drivers"]}["native_cpu"]
    daemon = run([broker.build_dir / "bin/devbrokerd", "--version"])
    assert answer["version"] in daemon.stdout.decode()


def test_server_can_come_from_the_environment(broker):
    command = [broker.build_dir / "bin/devbroker", "--json", "devices"]
    done = run(command, env={"DEVBROKER_SERVER": broker.address})
    assert json.loads(done.stdout) == broker.query("devices")


@pytest.mark.parametrize(
    "command", ["", "devices", "select", "lease", "lease acquire", "nonzero", "sync", "decisions"]
)
def test_help_needs_no_daemon(unstarted, command):
    assert "Usage" in unstarted.ok(*command.split(), "--help")


@pytest.mark.parametrize(
    ("code", "command", "word"),
    [
        (BAD_INPUT, "frobnicate", "frobnicate"),
        (BAD_INPUT, "devices --type toaster", "toaster"),
        (BAD_INPUT, "select --device toaster", "toaster"),
        (BAD_INPUT, "select --units 0", "units"),
        (BAD_INPUT, "select --units -1", "units"),
        (BAD_INPUT, "select --units 1 --share 1/2", "share"),
        (BAD_INPUT, "select --share 3/2", "3/2"),
        (BAD_INPUT, "select --memory lots", "lots"),
        (BAD_INPUT, "lease acquire --ttl 10ms", "second"),
        (BAD_INPUT, "lease acquire --ttl soon", "soon"),
        (BAD_INPUT, "nonzero - --lease a --device cpu", "--lease"),
        (BAD_INPUT, "sync 999", "999"),
        (FAILED, "lease show absent", "absent"),
        (FAILED, "lease renew absent", "absent"),
        (FAILED, "lease release absent", "absent"),
        (FAILED, "nonzero - --lease absent", "absent"),
        (FAILED, "sync --lease absent", "absent"),
        (NO_DEVICE, "select --units 100000", "no device"),
        (NO_DEVICE, "lease acquire --units 100000", "100000"),
        (NO_DEVICE, "lease acquire --memory 900TiB", "900 TiB"),
        (NO_DEVICE, "lease acquire --share 1/100000", "1/100000"),
        (NO_DEVICE, "lease acquire --device accelerator", "accelerator"),
    ],
)
def test_exit_code_and_cause(broker, code, command, word):
    assert word in broker.fails(code, *command.split(), stdin=npy([1]))
    assert broker.lease_ids() == []


def test_overlong_selector_is_refused_and_not_echoed_whole(broker):
    assert len(broker.fails(BAD_INPUT, "select", "--device", "x" * 4097)) < 1000


def test_control_characters_do_not_reach_the_terminal_or_the_log(broker):
    assert "\x1b" not in broker.fails(BAD_INPUT, "select", "--device", "a\x1b[2J")
    assert "\x1b" not in broker.fails(FAILED, "lease", "show", "a\x1b[2J")
    assert "\x1b" not in broker.log()


@pytest.mark.parametrize("command", ["devices", "lease acquire", "nonzero -", "sync"])
def test_absent_daemon(unstarted, command):
    complaint = unstarted.fails(UNREACHABLE, *command.split(), stdin=npy([1]))
    assert str(unstarted.socket) in complaint
