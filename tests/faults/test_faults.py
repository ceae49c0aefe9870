"""Short runs of the fault test, and proof that each of its checks can fail."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from checker import check
from history import Grant, History, Life, Partition, Span


def run(*options):
    """The exit code, the counts by name, and all that was printed."""
    for module in ("grpc", "google.protobuf", "numpy"):
        pytest.importorskip(module)
    if not shutil.which("protoc"):
        pytest.skip("needs protoc")
    command = [sys.executable, "-B", Path(__file__).with_name("run.py"), *options]
    done = subprocess.run(command, capture_output=True, text=True)
    print(done.stdout, done.stderr)
    counts = {name: int(n) for n, name in re.findall(r"^ +(\d+)  (.+)$", done.stdout, re.MULTILINE)}
    return done.returncode, counts, done.stdout


@pytest.mark.parametrize("machine", [[], ["--simulate"]], ids=["real", "simulated"])
def test_no_promise_is_broken(machine):
    code, counts, _ = run("--kills", "12", *machine)
    assert (code, counts["violations"], counts["kills"]) == (0, 0, 12)
    assert counts.keys() >= {"grants", "jobs checked", "renewals while the disk stalled"}
    assert machine or counts.keys() >= {"drivers sent SIGKILL", "drivers sent SIGSTOP"}


def test_a_disk_that_ignores_syncs_is_found_to_lose_grants():
    code, _, printed = run("--kills", "6", "--simulate", "--ignore-syncs")
    assert code == 1
    assert "\nlost grant: " in printed


def at(time):
    return Span(time, time + 0.1)


class Script:
    """A history in which lease "a" gets unit 0 at time 1, with a TTL of 10."""

    def __init__(self):
        self.history = History(leasable_memory={"gpu": 100}, lives=[Life(0)])
        self.a = self.grant("a", 1, token=5, unit=0)

    def grant(self, name, time, token, unit, request_id=None, memory=50):
        grant = Grant(name, token, request_id or name, 10, (Partition("gpu", (unit,), memory),))
        self.history.requests.setdefault(grant.request_id, time)
        self.history.saw(grant, at(time))
        return grant

    def renew(self, time):
        self.history.saw(self.a, at(time))
        self.history.story("a").renewals.append(at(time))

    def end(self, time, how, name="a"):
        if how == "released now":
            self.history.story(name).release_sent = time
        self.history.story(name).ends.append((at(time), how))

    def restart(self, time):
        self.history.lives.append(Life(time))

    def commit(self, time):
        self.grant("other", time, token=9, unit=9)
        self.end(time + 0.2, "released now", "other")

    def show(self, time, *grants):
        self.history.lists.append((at(time), list(grants)))
        for grant in grants:
            self.history.saw(grant, at(time))


@pytest.mark.parametrize(
    ("steps", "kinds"),
    [
        (lambda s: s.grant("b", 2, token=6, unit=1), []),
        (lambda s: s.grant("b", 2, token=6, unit=0), ["overlap"]),
        (lambda s: s.grant("b", 12, token=6, unit=0), []),
        (lambda s: [s.renew(8), s.grant("b", 12, token=6, unit=0)], ["overlap"]),
        (lambda s: [s.end(2, "released now"), s.grant("b", 3, token=6, unit=0)], []),
        (lambda s: s.grant("b", 2, token=6, unit=1, memory=51), ["overbooked memory"]),
        (lambda s: s.grant("b", 2, token=5, unit=1), ["reused token"]),
        (lambda s: s.grant("b", 2, token=4, unit=1), ["falling token"]),
        (lambda s: s.grant("b", 2, token=6, unit=1, request_id="a"), ["request granted twice"]),
        (lambda s: s.grant("a", 2, 6, unit=1, request_id="b"), ["changed lease"]),
        (lambda s: [s.history.requests.clear()], ["unasked lease"]),
        (lambda s: s.show(2), ["lost grant"]),
        (lambda s: s.show(12), []),
        (lambda s: s.end(12, "not found"), ["lost grant"]),
        (lambda s: s.end(2, "released"), ["lost grant"]),
        (lambda s: s.end(9, "expired"), ["lost grant"]),
        (lambda s: s.end(12, "expired"), []),
        (lambda s: [s.end(2, "released now"), s.show(3, s.a)], ["revived lease"]),
        (lambda s: [s.end(2, "released now"), s.end(12, "expired")], ["changed end"]),
        # A restart gives a TTL once, and again after a renewal that is known to be stored.
        (lambda s: [s.restart(5), s.end(12, "expired")], ["lost grant"]),
        (lambda s: [s.restart(5), s.restart(9), s.end(16, "expired")], []),
        (lambda s: [s.restart(5), s.renew(6), s.restart(9), s.end(15, "expired")], []),
        (
            lambda s: [s.restart(5), s.renew(6), s.commit(7), s.restart(9), s.end(17, "expired")],
            ["lost grant"],
        ),
    ],
)
def test_the_checker_tells_right_from_wrong(steps, kinds):
    script = Script()
    steps(script)
    assert [violation.partition(":")[0] for violation in check(script.history)] == kinds
