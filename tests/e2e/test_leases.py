"""Leases, and the decisions behind them."""

from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import pytest

from harness import FAILED, MIB, NO_DEVICE, eventually, npy, run


def test_whole_device_by_default(broker, device):
    lease = broker.acquire()
    (partition,) = lease["partitions"]
    assert partition["device"] == device["id"]
    assert partition["units"] == list(range(device["units"]))
    assert partition["memory_bytes"] == device["leasable_memory_bytes"]
    assert partition["isolation"]["compute"] in ("exclusive", "limited", "advisory")
    assert partition["isolation"]["memory"] in ("exclusive", "limited", "advisory")
    assert broker.device()["free_units"] == 0
    assert broker.lease_ids() == [lease["id"]]
    assert broker.query("lease", "show", lease["id"])["partitions"] == lease["partitions"]
    assert lease["id"] in broker.ok("lease", "list")


def test_units_and_memory(broker, device):
    (partition,) = broker.acquire("--units", 1, "--memory", "64MiB")["partitions"]
    assert (len(partition["units"]), int(partition["memory_bytes"])) == (1, 64 * MIB)
    now = broker.device()
    assert now["free_units"] == device["units"] - 1
    assert int(now["free_memory_bytes"]) == int(device["leasable_memory_bytes"]) - 64 * MIB


@pytest.mark.usefixtures("two_units")
def test_two_halves_fit_and_share_no_unit(broker, device):
    first, second = (broker.acquire("--share", "1/2")["partitions"][0] for _ in range(2))
    assert len(first["units"]) == len(second["units"]) == device["units"] // 2
    assert not set(first["units"]) & set(second["units"])
    assert 0 < 2 * int(first["memory_bytes"]) <= int(device["leasable_memory_bytes"])


@pytest.mark.usefixtures("two_units")
def test_memory_can_run_out_before_units(broker, device):
    broker.acquire("--units", 1, "--memory", device["leasable_memory_bytes"])
    request = ["--device", device["id"], "--units", 1, "--memory", "1MiB"]
    assert "1 MiB" in broker.fails(NO_DEVICE, "lease", "acquire", *request)


def test_racing_requests_get_each_unit_once(broker, device):
    command = broker.command("lease", "acquire", "--device", device["id"], "--units", 1)
    with ThreadPoolExecutor(16) as pool:
        codes = [done.returncode for done in pool.map(run, [command] * (device["units"] + 8))]
    assert sorted(codes) == [0] * device["units"] + [NO_DEVICE] * 8
    leases = broker.query("lease", "list")["leases"]
    units = [unit for lease in leases for unit in lease["partitions"][0]["units"]]
    assert sorted(units) == list(range(device["units"]))


@pytest.mark.parametrize(("verb", "reason"), [("release", "released"), ("revoke", "revoked")])
def test_ending_is_final_and_frees_the_units(broker, verb, reason):
    lease = broker.acquire()
    broker.ok("lease", verb, lease["id"])
    assert broker.lease_ids() == []
    assert broker.query("lease", "show", lease["id"])["end_reason"] == reason
    assert reason in broker.fails(FAILED, "lease", "renew", lease["id"])
    assert reason in broker.fails(FAILED, "lease", "release", lease["id"])
    assert reason in broker.fails(FAILED, "nonzero", "-", "--lease", lease["id"], stdin=npy([1]))
    assert int(broker.acquire()["fencing_token"]) > int(lease["fencing_token"])


def test_renewal_moves_the_expiry(broker):
    lease = broker.acquire("--ttl", "10m")
    renewed = broker.query("lease", "renew", lease["id"])
    assert renewed["fencing_token"] == lease["fencing_token"]
    before, after = (datetime.fromisoformat(each["expire_time"]) for each in (lease, renewed))
    assert after > before


def test_expiry_is_final_and_frees_the_units(broker, device):
    lease = broker.acquire("--ttl", "1s")["id"]
    eventually(lambda: broker.device()["free_units"] == device["units"])
    ended = broker.query("lease", "show", lease)
    assert ended["end_reason"] == "expired"
    created, gone = (datetime.fromisoformat(ended[key]) for key in ("create_time", "end_time"))
    assert (gone - created).total_seconds() > 0.99
    assert "expired" in broker.fails(FAILED, "lease", "renew", lease)


def test_same_request_id_gives_the_same_lease(broker):
    with ThreadPoolExecutor() as pool:
        leases = list(pool.map(lambda _: broker.acquire("--request-id", "once"), range(4)))
    assert {lease["id"] for lease in leases} == set(broker.lease_ids())
    assert len(broker.lease_ids()) == 1


def test_grants_refusals_and_jobs_are_recorded(unstarted, device):
    broker = unstarted
    broker.start()
    broker.nonzero([1])
    lease = broker.acquire()
    broker.fails(NO_DEVICE, "lease", "acquire", "--device", device["id"], "--units", 1)

    eventually(lambda: len(broker.decisions()) == 3)
    refusal, grant, job = broker.decisions()
    assert (job["purpose"], job["selected"]) == ("job", device["id"])
    assert (grant["lease_id"], grant["selected"]) == (lease["id"], device["id"])
    assert grant["id"] == lease["partitions"][0]["decision_id"]
    assert (refusal["outcome"], refusal["selected"]) == ("refused", "")
    assert len(refusal["candidates"]) == len(broker.query("devices")["devices"])
    for candidate in refusal["candidates"]:
        assert candidate["score"] < 0
        assert candidate["reason"]
        assert candidate["reason"] in broker.log()
    assert "refused" in broker.ok("decisions")
