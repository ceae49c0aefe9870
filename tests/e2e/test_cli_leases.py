"""The command line's waiting, holding, watching and draining, mostly on eight simulated GPUs."""

import itertools
import json
import os
import signal
import subprocess

import pytest

from harness import BAD_INPUT, FAILED, NO_DEVICE, NOT_ALLOWED, ROOT, UNREACHABLE, eventually
from private_daemon import clean_environment

GPU0 = ["lease", "acquire", "--device", "gpu0"]
HOSTILE = "bad\x1b[2J\nfan"
TAMED = "bad\\x1b[2J\\nfan"


def start(broker, config="leases: {preemption_grace: 1s}"):
    (broker.folder / "config.yaml").write_text(config)
    inventory = ROOT / "deploy/examples/eight-gpus.yaml"
    broker.start("--simulate", inventory, "--config", broker.folder / "config.yaml")


@pytest.fixture
def broker(unstarted):
    start(unstarted)
    return unstarted


class Background:
    """A command that keeps running, with its output in files."""

    def __init__(self, command, path):
        self._out, self._err = path.with_suffix(".out"), path.with_suffix(".err")
        with self._out.open("wb") as out, self._err.open("wb") as err:
            self.process = subprocess.Popen(
                command,
                stdout=out,
                stderr=err,
                env=clean_environment(),
                # A shell's background job ignores Ctrl-C, and would pass that on.
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            )

    def out(self):
        return self._out.read_text()

    def err(self):
        return self._err.read_text()

    def objects(self, count=0):
        """The JSON object on each line, once there are at least `count`."""
        eventually(lambda: self.out().count("\n") >= count)
        return [json.loads(line) for line in self.out().split("\n")[:-1]]

    def says(self, text, times=1):
        eventually(lambda: self.err().count(text) >= times)
        return self

    def end(self, signal_number=None):
        if signal_number:
            self.process.send_signal(signal_number)
        return self.process.wait(30)


@pytest.fixture
def spawn(unstarted):
    commands, numbers = [], itertools.count()

    def call(*arguments):
        path = unstarted.folder / f"command{next(numbers)}"
        commands.append(Background(unstarted.command(*arguments), path))
        return commands[-1]

    yield call
    for command in commands:
        command.end(signal.SIGKILL)
        print(command.out(), command.err())


def end_reason(broker, lease):
    return broker.query("lease", "show", lease["id"])["end_reason"]


# Requests


def test_distinct_gpus_with_cpus_near_the_first(broker):
    request = ["--device", "gpu", "--share", "1/4", "--count", 2, "--distinct"]
    request += ["--prefer", "numa=1:100", "--cpus", 16, "--host-memory", "64GiB"]
    assert "3 of 3" in broker.ok("select", *request)
    first, second, host = broker.query("lease", "acquire", *request)["partitions"]
    assert (first["device"], second["device"], host["device"]) == ("gpu4", "gpu5", "host")
    assert len(host["units"]) == 16
    assert min(host["units"]) >= 32
    assert host["memory_bytes"] == 64 << 30


def test_host_memory_alone_takes_one_core_and_all_or_none_holds(broker):
    broker.fails(NO_DEVICE, *GPU0, "--cpus", 65)
    assert len(broker.query(*GPU0, "--host-memory", "1GiB")["partitions"][1]["units"]) == 1


def test_minimum_isolation(broker):
    for flag, what in [("--min-isolation", "compute"), ("--min-memory-isolation", "memory")]:
        assert f"needs exclusive {what}" in broker.fails(NO_DEVICE, *GPU0, flag, "exclusive")
    broker.ok(*GPU0, "--min-isolation", "advisory", "--min-memory-isolation", "advisory")


def test_show_and_list_have_the_terms(unstarted):
    start(unstarted, "leases: {max_lifetime: 10m}")
    mortal = unstarted.query(*GPU0, "--priority", -3, "--preemptible")
    assert "Lifetime ends" in unstarted.ok("lease", "show", mortal["id"])
    endless = unstarted.query("lease", "acquire", "--no-ttl")
    assert (endless["ttl"], endless["expire_time"], endless["lifetime_end_time"]) == (None,) * 3
    _, first, second = unstarted.ok("lease", "list").splitlines()
    assert "-3,preemptible" in first
    assert "never" in second


def test_quota_is_not_allowed(unstarted):
    start(unstarted, "quotas: {default: {leases: 1}}")
    unstarted.ok(*GPU0)
    assert "quota" in unstarted.fails(NOT_ALLOWED, "lease", "acquire")


def test_labels_change_and_stay_text(broker):
    lease = broker.query(*GPU0, "--label", "a=1", "--label", "b=2")["id"]
    shown = broker.ok("lease", "label", lease, "a-", f"c={HOSTILE}", "absent-")
    assert f"b=2,c={TAMED}" in shown
    assert broker.query("lease", "show", lease)["labels"] == {"b": "2", "c": HOSTILE}
    broker.ok("lease", "release", lease)
    broker.fails(FAILED, "lease", "label", lease, "a=1")


# Waiting


def test_waiters_see_their_place_and_go_by_priority(broker, spawn):
    holder = broker.query(*GPU0)
    low = spawn("--json", *GPU0, "--wait", "1m").says("place 1 in line")
    assert "gpu0: " in low.err()
    high = spawn("--json", *GPU0, "--wait", "1m", "--priority", 5)
    low.says("place 2 in line")
    broker.ok("lease", "release", holder["id"])
    assert high.end() == 0
    broker.ok("lease", "release", json.loads(high.out())["id"])
    assert low.end() == 0
    assert broker.lease_ids() == [json.loads(low.out())["id"]]


def test_wait_runs_out(broker):
    broker.ok(*GPU0)
    assert "The wait of 50ms is over" in broker.fails(NO_DEVICE, *GPU0, "--wait", "50ms")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_signal_cancels_a_wait(broker, spawn, number):
    holder = broker.query(*GPU0)
    waiter = spawn(*GPU0, "--wait", "1m").says("in line")
    assert waiter.end(number) == -number
    assert "cancelled" in waiter.err()
    broker.ok("lease", "release", holder["id"])
    assert broker.query(*GPU0)["fencing_token"] == holder["fencing_token"] + 1


def test_wait_rides_out_a_restart_but_needs_a_daemon_to_begin(broker, spawn):
    holder = broker.query(*GPU0)
    waiter = spawn(*GPU0, "--wait", "1m").says("place 1")
    broker.stop(signal.SIGKILL)
    waiter.says("Waiting for the daemon")
    broker.fails(UNREACHABLE, *GPU0, "--wait", "1h")
    start(broker)
    waiter.says("place 1", times=2)
    broker.ok("lease", "release", holder["id"])
    assert waiter.end() == 0


# Holding and watching


@pytest.mark.parametrize(
    ("number", "status", "reason"),
    [(signal.SIGINT, 0, "released"), (signal.SIGKILL, -signal.SIGKILL, "disconnected")],
)
def test_held_lease_ends_with_its_command(broker, spawn, number, status, reason):
    holder = spawn("--json", *GPU0, "--hold", "--ttl", "1h")
    lease = holder.objects(1)[0]
    assert holder.end(number) == status
    assert eventually(lambda: end_reason(broker, lease)) == reason


def test_held_lease_is_renewed_across_a_restart(broker, spawn):
    holder = spawn("--json", *GPU0, "--hold", "--ttl", "2s")
    lease = holder.objects(2)[0]
    broker.stop(signal.SIGKILL)
    start(broker)
    assert holder.objects(3)[2]["kind"] == "current"
    expiry = broker.query("lease", "show", lease["id"])["expire_time"]
    eventually(lambda: broker.query("lease", "show", lease["id"])["expire_time"][:19] > expiry[:19])
    broker.ok("lease", "release", lease["id"])
    assert holder.end() == 0


def test_holder_and_watcher_hear_of_a_preemption(broker, spawn):
    holder = spawn("--json", *GPU0, "--hold", "--preemptible")
    watcher = spawn("lease", "watch", holder.objects(2)[0]["id"])
    eventually(lambda: "is active" in watcher.out())
    assert (
        "It is preempting 1 lease"
        in spawn(*GPU0, "--wait", "1m", "--priority", 1).says("line").err()
    )

    assert holder.end() == FAILED
    assert "preempted" in holder.err()
    _, current, notice, ended = holder.objects()
    assert [current["kind"], notice["kind"], ended["kind"]] == ["current", "preempting", "ended"]
    assert notice["deadline"]
    assert ended["lease"]["end_reason"] == "preempted"
    assert watcher.end() == 0
    assert "needs its units; the lease ends at" in watcher.out()


def test_watcher_hears_of_a_real_drivers_fault(unstarted, spawn):
    unstarted.start()
    lease = unstarted.acquire()["id"]
    unstarted.nonzero([1, 0], "--lease", lease)
    watcher = spawn("--json", "lease", "watch", lease)
    watcher.objects(1)
    for pid in unstarted.driver_pids():
        os.kill(pid, signal.SIGKILL)
    kinds = [event["kind"] for event in watcher.objects(3)]
    assert kinds == ["current", "device_fault", "device_recovered"]


def test_watch_of_an_ended_or_unknown_lease(broker, spawn):
    lease = broker.query(*GPU0)["id"]
    watcher = spawn("--json", "lease", "watch", lease)
    watcher.objects(1)
    assert watcher.end(signal.SIGINT) == 0
    broker.ok("lease", "release", lease)
    assert "was released" in broker.ok("lease", "watch", env={"DEVBROKER_LEASE": lease})
    broker.fails(FAILED, "lease", "watch", "lease-0")


# Closing devices


def test_cordon_and_uncordon(broker):
    assert TAMED in broker.ok("device", "cordon", "gpu0", "--reason", HOSTILE)
    for listing in (["devices"], ["devices", "-v"], ["device", "rescan"]):
        text = broker.ok(*listing)
        assert "cordoned" in text
        assert TAMED in text
    assert TAMED in broker.fails(NO_DEVICE, *GPU0)
    assert broker.query("device", "uncordon", "gpu0")["state"] == "ready"
    broker.ok(*GPU0)


@pytest.mark.parametrize("command", ["cordon", "uncordon", "drain"])
def test_unknown_device(broker, command):
    assert "gpu9" in broker.fails(BAD_INPUT, "device", command, "gpu9")


def test_drain_lists_the_holders_until_none_is_left(broker, spawn):
    leases = [broker.query(*GPU0, "--share", "1/2")["id"] for _ in range(2)]
    drain = spawn("--json", "device", "drain", "gpu0", "--reason", HOSTILE)
    assert [lease["id"] for lease in drain.objects(1)[0]["leases"]] == leases
    assert TAMED in broker.ok("lease", "show", leases[0])
    assert "draining" in broker.ok("lease", "list")
    for heard, lease in enumerate(leases, 2):
        broker.ok("lease", "release", lease)
        drain.objects(heard)
    assert drain.end() == 0
    assert [update["remaining"] for update in drain.objects()] == [2, 1, 0]


def test_interrupted_drain_leaves_the_cordon_and_the_lease(broker, spawn):
    lease = broker.query(*GPU0)["id"]
    drain = spawn("device", "drain", "gpu0")
    eventually(lambda: lease in drain.out())
    drain.process.send_signal(signal.SIGINT)  # It comes twice from `timeout`.
    assert drain.end(signal.SIGINT) == -signal.SIGINT
    assert "stays cordoned" in drain.err()
    assert broker.query("devices")["devices"][0]["state"] == "cordoned"
    assert broker.lease_ids() == [lease]


@pytest.mark.parametrize("flags", [["--force"], ["--deadline", "50ms"]])
def test_drain_ends_leases_when_told_to(broker, flags):
    lease = broker.query(*GPU0)
    assert "has no leases left" in broker.ok("device", "drain", "gpu0", *flags)
    assert end_reason(broker, lease) == "drained"
