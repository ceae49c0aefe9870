"""--metrics, and the alert rules that read it."""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
import urllib.request

import pytest

from harness import BAD_INPUT, BUILD_DIR, NO_DEVICE, ROOT, eventually, run
from private_daemon import clean_environment

RULES = ROOT / "deploy/alerts.yaml"
GPUS = ROOT / "deploy/examples/eight-gpus.yaml"
LOOPBACK = ("--metrics", "127.0.0.1:0")
needs_promtool = pytest.mark.skipif(not shutil.which("promtool"), reason="needs promtool")


def scrape(broker):
    url = re.search(r"serving metrics at (\S+)", broker.log())[1]
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as response:
        return response.read().decode()


def samples(broker):
    """The daemon's series, by name and labels as they are printed, less the common prefix."""
    lines = re.findall(r"^devbroker_(.*) (\S+)$", scrape(broker), re.MULTILINE)
    return {series: float(value) for series, value in lines}


def test_capacity_leases_waits_and_refusals(unstarted):
    unstarted.start("--simulate", GPUS, *LOOPBACK)
    device = unstarted.query("devices", "--type", "gpu")["devices"][0]
    of_device = f'{{device="{device["id"]}"}}'
    acquire = ("lease", "acquire", "--device", device["id"])
    lease = unstarted.query(*acquire, "--units", 3, "--memory", "1GiB")
    unstarted.fails(NO_DEVICE, *acquire)
    unstarted.fails(NO_DEVICE, "lease", "acquire", "--device", "accelerator")
    command = unstarted.command(*acquire, "--wait", "1m", "--use", "program")
    with subprocess.Popen(command, env=clean_environment(), stdout=subprocess.DEVNULL) as waiter:
        eventually(lambda: samples(unstarted)["waiters"] == 1)
        now = samples(unstarted)
        unstarted.ok("lease", "release", lease["id"])
        assert waiter.wait(30) == 0

    assert now[f"device_units{of_device}"] == device["units"]
    assert now[f"device_free_units{of_device}"] == device["units"] - 3
    memory = now[f"device_memory_bytes{of_device}"]
    assert memory == int(device["leasable_memory_bytes"])
    assert now[f"device_free_memory_bytes{of_device}"] == memory - (1 << 30)
    assert (now['leases{use="jobs"}'], now['leases{use="program"}']) == (1, 0)
    assert now["longest_wait_seconds"] > 0
    assert now['refusals_total{reason="DEVICES_BUSY"}'] == 1
    assert now['refusals_total{reason="NO_DEVICE"}'] == 1
    assert now["state_writable"] == 1

    unstarted.ok("device", "cordon", device["id"])
    now = samples(unstarted)
    assert (now['leases{use="jobs"}'], now['leases{use="program"}']) == (0, 1)
    assert (now["waiters"], now["longest_wait_seconds"]) == (0, 0)
    assert now["lease_wait_seconds_count"] == 2
    assert now['leases_ended_total{reason="released"}'] == 1
    assert now[f'device_state{{device="{device["id"]}",state="cordoned"}}'] == 1
    assert now[f'device_state{{device="{device["id"]}",state="ready"}}'] == 0


def test_jobs_and_faults(unstarted):
    unstarted.start(*LOOPBACK)
    faults = f'driver_faults_total{{device="{unstarted.device()["id"]}"}}'
    assert samples(unstarted)[faults] == 0
    lease = unstarted.acquire()["id"]
    for _ in range(2):
        unstarted.nonzero([1, 0], "--lease", lease)
    unstarted.ok("sync", "--lease", lease)
    now = samples(unstarted)
    assert now['jobs_total{kind="nonzero",outcome="OK"}'] == 2
    assert now['jobs_total{kind="synchronize",outcome="OK"}'] == 1
    assert now['job_seconds_count{kind="nonzero"}'] == 2
    (driver,) = unstarted.driver_pids()
    os.kill(driver, signal.SIGKILL)
    eventually(lambda: samples(unstarted)[faults] == 1)


def test_no_callers_text_makes_a_series(unstarted):
    unstarted.start("--simulate", GPUS, *LOOPBACK)

    def use(word):
        label = ("--label", f"{word}={word}")
        lease = unstarted.query("lease", "acquire", "--request-id", word, *label)
        unstarted.fails(NO_DEVICE, "lease", "acquire", "--require", "image,custom", *label)
        unstarted.ok("lease", "release", lease["id"])
        return samples(unstarted).keys()

    assert use("first") == use("second") == use("third")


@needs_promtool
def test_promtool_accepts_the_metrics(unstarted, tmp_path):
    hostile = {"id": "gpu0", "backend": "cuda", "type": "gpu", "name": 'a"} 1 \\ b'}
    (tmp_path / "machine.json").write_text(json.dumps({"devices": [hostile]}))
    unstarted.start("--simulate", tmp_path / "machine.json", *LOOPBACK)
    unstarted.ok("lease", "release", unstarted.query("lease", "acquire")["id"])
    unstarted.ok("sync")
    text = scrape(unstarted)
    assert r'name="a\"} 1 \\ b"' in text
    done = run(["promtool", "check", "metrics"], stdin=text.encode())
    assert done.returncode == 0, done.stderr

    served = set(re.findall(r"^# TYPE (devbroker_\w+)", text, re.MULTILINE))
    assert set(re.findall(r"devbroker_\w+", RULES.read_text())) <= served
    assert set(re.findall(r"devbroker_\w+", (ROOT / "docs/metrics.md").read_text())) == served


# What each alert fires on: a series, its values minute by minute, and its healthy values.
TROUBLES = {
    "DevbrokerDown": ('up{job="devbroker"}', "1x10 0x10", "1x20"),
    "DevbrokerDiskFailing": ("devbroker_state_writable", "1x10 0x10", "1x20"),
    "DevbrokerDeviceQuarantined": ('devbroker_device_state{state="quarantined"}', "1x20", "0x20"),
    "DevbrokerDeviceGone": ("devbroker_device_units", "8x10 stale", "8x20"),
    "DevbrokerDriverFailed": ('devbroker_driver_state{state="failed"}', "1x20", "0x20"),
    "DevbrokerDriverFaults": ("devbroker_driver_faults_total", "0x10 1x10", "1x20"),
    "DevbrokerMpsFailed": ('devbroker_device_mps{state="failed"}', "1x20", "0x20"),
    "DevbrokerLeaseStuck": ("devbroker_longest_ending_seconds", "0+60x20", "1x20"),
    "DevbrokerLongWait": ("devbroker_longest_wait_seconds", "3000+60x20", "0+60x20"),
}


@needs_promtool
def test_each_alert_fires_on_its_trouble_alone(tmp_path):
    assert re.findall(r"alert: (\w+)", RULES.read_text()) == list(TROUBLES)
    assert run(["promtool", "check", "rules", RULES]).returncode == 0

    def case(firing):
        series = [
            {"series": name, "values": bad if alert == firing else good}
            for alert, (name, bad, good) in TROUBLES.items()
        ]
        expected = [{"labels": f'{{alertname="{firing}"}}', "value": 1}] if firing else []
        query = 'count by (alertname) (ALERTS{alertstate="firing"})'
        return {
            "interval": "1m",
            "input_series": [*series, {"series": "up", "values": "1x20"}],
            "promql_expr_test": [{"expr": query, "eval_time": "20m", "exp_samples": expected}],
        }

    cases = {"rule_files": [str(RULES)], "tests": [case(alert) for alert in [None, *TROUBLES]]}
    (tmp_path / "cases.yaml").write_text(json.dumps(cases))
    done = run(["promtool", "test", "rules", tmp_path / "cases.yaml"])
    assert done.returncode == 0, done.stdout.decode() + done.stderr


def test_an_address_that_cannot_be_used_is_refused(unstarted):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        for address in (f"127.0.0.1:{busy.getsockname()[1]}", "9464", "unix:metrics"):
            flags = ["--listen", unstarted.address, "--state-dir", unstarted.state_dir]
            done = run([BUILD_DIR / "bin/devbrokerd", *flags, "--metrics", address])
            assert done.returncode == BAD_INPUT, done.stderr
            assert address in done.stderr
