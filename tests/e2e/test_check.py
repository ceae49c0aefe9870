"""`devbroker check` on the device under test."""

import json
import os
import shutil
import signal
import subprocess

import pytest

from harness import BAD_INPUT, BUILD_DIR, FAILED, NO_DEVICE, ROOT, SELECTOR, eventually, run
from private_daemon import clean_environment

FIRST_TURN = "queue allocation write launch finish"
LAYOUTS = {
    "separate": ((2, 2, 1, 3), f"context context {FIRST_TURN} read {FIRST_TURN}"),
    "shared": ((1, 1, 0, 3), f"context {FIRST_TURN} queue launch finish"),
    "fused": ((1, 1, 0, 4), f"context {FIRST_TURN} queue launch finish queue launch finish"),
}


def check(broker, *options):
    return broker.query("check", "--device", SELECTOR, *options)


def figures(answer):
    return answer["contexts"], answer["allocations"], answer["copies"], answer["value"]


def names(answer):
    return " ".join(call["call"] for call in answer["calls"])


def assert_layout(answer, layout):
    expected, calls = LAYOUTS[layout]
    assert answer["layout"] == layout
    assert figures(answer) == expected
    assert names(answer) == f"partition {calls} read"


@pytest.mark.parametrize("layout", LAYOUTS)
def test_one_layout(broker, device, two_units, layout):
    answer = check(broker, "--layout", layout)
    assert_layout(answer, layout)
    assert answer["ok"]
    assert answer["split"]
    assert answer["device"] == device["id"]
    first, second = (set(member["units"]) for member in answer["members"][-2:])
    assert len(first) == len(second) == device["units"] // 2
    assert not first & second
    assert [each["layout"] for each in answer["layouts"]] == [layout]
    assert broker.lease_ids() == []


def test_all_layouts_and_a_nonzero_by_default(broker, two_units):
    answer = check(broker)
    assert_layout(answer, "shared")
    for each, layout in zip(answer["layouts"], LAYOUTS, strict=True):
        assert_layout(each, layout)
    assert answer["nonzero"]["ok"]
    assert answer["nonzero"]["count"] > 0
    assert "launch" in names(answer["nonzero"])
    numbers = [c["number"] for run in [*answer["layouts"], answer["nonzero"]] for c in run["calls"]]
    assert numbers == list(range(1, len(numbers) + 1))


def test_text_has_the_calls_and_the_verdict(broker, device, two_units):
    text = broker.ok("check", "--device", SELECTOR, "--layout", "separate")
    table = text.split("\n\n")[1].splitlines()[2:]
    assert " ".join(row.split()[0] for row in table) == f"partition {LAYOUTS['separate'][1]} read"
    assert text.endswith(f"{device['id']} passed the check.\n")


def test_split_by_affinity_or_else_the_whole(broker, device):
    answer = check(broker, "--partition", "affinity", "--layout", "separate")
    assert answer["split"] is ("next_partitionable" in device["splitting"]["affinity_domains"])
    if answer["split"]:
        assert_layout(answer, "separate")
        assert "next_partitionable" in answer["calls"][0]["detail"]
    else:
        assert figures(answer) == (1, 1, 0, 2)


def test_device_of_one_unit_is_checked_whole(unstarted):
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(allowed)})
    try:
        unstarted.start()
    finally:
        os.sched_setaffinity(0, allowed)
    answer = unstarted.query("check", "--device", "cpu")
    assert answer["ok"]
    assert not answer["split"]
    for layout in answer["layouts"]:
        assert figures(layout) == (1, 1, 0, 2)
        assert names(layout) == f"context {FIRST_TURN} read"
    assert "can't be split" in unstarted.ok("check", "--device", "cpu")


def test_busy_device_is_refused(broker, device):
    lease = broker.acquire("--units", 1)["id"]
    assert device["id"] in broker.fails(NO_DEVICE, "check", "--device", device["id"])
    assert broker.lease_ids() == [lease]


@pytest.mark.parametrize(
    ("options", "word"),
    [
        (["--layout", "seperate"], "did you mean 'separate'?"),
        (["--partition", "counts"], "equally, affinity"),
        (["--device", "gpx:0"], "Invalid filter string!"),
    ],
)
def test_bad_arguments(broker, options, word):
    assert word in broker.fails(BAD_INPUT, "check", *options)


def test_cordoned_device_is_checked_only_by_an_admin_who_names_it(unstarted):
    unstarted.start()
    for device in unstarted.query("devices")["devices"]:
        unstarted.ok("device", "cordon", device["id"], "--reason", "suspect")
    for unnamed in ([], ["--device", "default"]):
        assert "suspect" in unstarted.fails(NO_DEVICE, "check", *unnamed)
    assert unstarted.query("check", "--device", SELECTOR)["ok"]
    assert unstarted.device()["state"] == "cordoned"


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to act as another user")
def test_cordoned_device_is_just_unavailable_to_others(unstarted):
    unstarted.folder.chmod(0o755)
    program = shutil.copy(BUILD_DIR / "bin/devbroker", unstarted.folder)
    unstarted.start()
    device = unstarted.device()["id"]
    unstarted.ok("device", "cordon", device, "--reason", "suspect")
    command = [program, *unstarted.command("check", "--device", device)[1:]]
    done = run(command, user=61001, group=61001, extra_groups=[], cwd="/")
    if done.returncode == 127:
        pytest.skip(f"other users can't load the CLI's libraries: {done.stderr}")
    assert done.returncode == NO_DEVICE, done.stderr
    assert "suspect" in done.stderr


def test_simulated_device_proves_nothing(unstarted):
    unstarted.start("--simulate", ROOT / "deploy/examples/eight-gpus.yaml")
    done = run(unstarted.command("--json", "check"))
    assert done.returncode == FAILED
    assert "gpu0 is simulated" in done.stderr
    assert json.loads(done.stdout)["error"]["reason"] == "DEVICE_SIMULATED"
    assert unstarted.lease_ids() == []


@pytest.fixture
def stuck_check(unstarted):
    """A check of the CPU that has its lease and waits for a stopped driver, and that driver."""
    unstarted.start()
    unstarted.ok("check", "--device", "cpu", "--layout", "shared")
    (driver,) = unstarted.driver_pids()
    os.kill(driver, signal.SIGSTOP)
    with subprocess.Popen(
        unstarted.command("check", "--device", "cpu"),
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        env=clean_environment(),
        # A shell ignores SIGINT for what it runs in the background.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            eventually(unstarted.lease_ids)
            yield process, driver
        finally:
            process.kill()
            if driver in unstarted.driver_pids():
                os.kill(driver, signal.SIGCONT)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_signal_releases_the_lease(unstarted, stuck_check, number):
    process, driver = stuck_check
    (lease,) = unstarted.lease_ids()
    process.send_signal(number)
    eventually(lambda: not unstarted.lease_ids())
    os.kill(driver, signal.SIGCONT)
    assert process.communicate(timeout=30) == ("", "")
    assert process.returncode == -number
    assert unstarted.query("lease", "show", lease)["end_reason"] == "released"


def test_revoked_lease_is_not_blamed_on_the_device(unstarted, stuck_check):
    process, driver = stuck_check
    (lease,) = unstarted.lease_ids()
    with subprocess.Popen(unstarted.command("lease", "revoke", lease), stdout=subprocess.DEVNULL):
        eventually(lambda: not unstarted.lease_ids())
        os.kill(driver, signal.SIGCONT)
    printed, complaint = process.communicate(timeout=30)
    assert (process.returncode, printed) == (FAILED, "")
    assert "lease" in complaint
    assert "failed the check" not in complaint
