"""Every RPC in the descriptors, against every kind of caller."""

import contextlib

import pytest

from companion_calls import LocalJobs, connect
from conftest import temporary_broker
from grpc_api import grpc, load_symbols
from guests import NOT_ALLOWED, hosting, outcome_of
from harness import ROOT, eventually
from lease_calls import reload

VIEWING = {"GetVersion", "GetCaller", "ListDevices"}
ON_A_LEASE = {
    *("RenewLease", "GetLease", "ListLeases", "WatchLease", "OccupyLease"),
    *("UploadBuffer", "DownloadBuffer", "ListBuffers", "DeleteBuffer"),
    *("SplitDevice", "GetSubDevice", "DeleteSubDevice"),
    *("CreateContext", "DeleteContext", "ListDriverCalls"),
    *("Nonzero", "StreamNonzero", "AddScalar", "RunJobs", "SubmitJob"),
    *("WaitJob", "GetJob", "CancelJob", "Synchronize"),
    *("Transfer", "RunLocalJobs"),
}
OWNING = {
    *("AcquireLease", "HoldLease", "ReleaseLease", "UpdateLease", "ListWaiters"),
    *("SelectDevice", "GetDecision", "ListDecisions", "WatchDecisions"),
    *("ListProcesses", "GetUsage", "CreateToken", "ListTokens", "RevokeToken"),
}
MANAGING = {
    *("RevokeLease", "CordonDevice", "UncordonDevice", "DrainDevice", "RescanDevices"),
    "ListAdminActions",
}
ALLOWED = {
    "stranger": set(),
    "viewer": VIEWING,
    "lease token": VIEWING | ON_A_LEASE,
    "user": VIEWING | ON_A_LEASE | OWNING,
    "admin": VIEWING | ON_A_LEASE | OWNING | MANAGING,
}
TENSOR = {"spec": {"data_type": "DATA_TYPE_UINT8", "shape": [1]}, "data": b"1"}


def all_methods():
    pool = load_symbols().pool
    files = (f"devbroker/v1/{file.name}" for file in (ROOT / "proto/devbroker/v1").glob("*.proto"))
    services = (
        each for file in files for each in pool.FindFileByName(file).services_by_name.values()
    )
    return [method for service in services for method in service.methods]


def naming(method, lease):
    """A request that names the lease, or None if the method can't."""
    job = {"queue": {"lease_id": lease}, "tensor": TENSOR, "output": "NONZERO_OUTPUT_COUNT"}
    special = {
        "Nonzero": {"job": job},
        "StreamNonzero": {"job": job},
        "RunJobs": {"nonzero": job},
        "RunLocalJobs": {"nonzero": job},
        "Transfer": {"start": {"nonzero": job}},
        "SubmitJob": {"nonzero": job},
        "AddScalar": {"job": {"queue": {"lease_id": lease}, "buffer": {"buffer_id": "none"}}},
        "UploadBuffer": {"header": {"lease_id": lease, "spec": TENSOR["spec"]}},
        "SplitDevice": {"lease_id": lease, "equally": 1},
        "SelectDevice": {"context": {"lease_id": lease}},
        "CreateToken": {"token": {"lease_id": lease}},
    }
    plain = {"lease_id": lease} if "lease_id" in method.input_type.fields_by_name else None
    return special.get(method.name, plain)


def code_of(api, method, request):
    name = f"{method.containing_service.name}/{method.name}"
    if method.name == "RunLocalJobs":
        try:
            with contextlib.closing(LocalJobs(api)) as jobs:
                denied = jobs.run(**request).job.error.reason == "NOT_ALLOWED"
        except grpc.RpcError as error:
            return error.code().name
        return "PERMISSION_DENIED" if denied else "OK"
    if method.name == "Transfer":
        companion, request["start"]["ticket"] = connect(api.address)
        with companion:
            return outcome_of(api, name, [request])[0]
    if method.name == "RunJobs" and outcome_of(api, name, [request])[0] == "OK":
        denied = next(api.call(name, [request])).job.error.reason == "NOT_ALLOWED"
        return "PERMISSION_DENIED" if denied else "OK"
    return outcome_of(api, name, [request] if method.client_streaming else request)[0]


@pytest.fixture(scope="module")
def shared_house():
    with temporary_broker() as broker, hosting(broker) as house:
        yield house


@pytest.fixture
def house(shared_house):
    yield shared_house
    for lease in shared_house.host.active():
        shared_house.broker.ok("lease", "revoke", lease)


def test_each_rpc_is_in_one_of_these_lists():
    assert sorted(method.name for method in all_methods()) == sorted(
        [*VIEWING, *ON_A_LEASE, *OWNING, *MANAGING]
    )


# An RPC with no rule is denied to admins too, and so fails here.
@pytest.mark.parametrize("kind", ALLOWED)
def test_each_rpc_is_served_to_just_those_whom_its_rule_names(house, kind):
    if kind == "stranger":
        api = house.enter(None)
    elif kind == "lease token":
        api = house.enter(house.issue(lease_id=house.host.take({"units": 1}).id).secret)
    else:
        api = house.guest("ada", f"ROLE_{kind.upper()}")
    denial = "UNAUTHENTICATED" if kind == "stranger" else "PERMISSION_DENIED"
    codes = {
        method.name: code_of(api, method, naming(method, "lease-unknown") or {})
        for method in all_methods()
    }
    assert "UNIMPLEMENTED" not in codes.values()
    served = {name for name, code in codes.items() if code != denial}
    assert served == ALLOWED[kind]
    assert not {codes[name] for name in served} & {"UNAUTHENTICATED", "PERMISSION_DENIED"}


@pytest.mark.parametrize("intruder", ["another user", "the token of another of its owner's leases"])
def test_no_rpc_reaches_anothers_lease(house, intruder):
    ada = house.guest("ada")
    lease = ada.take({"units": 2})
    if intruder == "another user":
        api = house.guest("bo")
    else:
        api = house.enter(house.issue(ada, lease_id=ada.take({"units": 1}).id).secret)
    requests = {method: naming(method, lease.id) for method in all_methods()}
    codes = {m.name: code_of(api, m, request) for m, request in requests.items() if request}
    assert set(codes) >= ON_A_LEASE - {"ListLeases"}
    assert codes == dict.fromkeys(codes, "PERMISSION_DENIED")
    assert lease.id not in api.active()
    assert ada.renew(lease).id == lease.id


def test_a_leases_token_borrows_no_device(house):
    api = house.enter(house.issue(lease_id=house.host.take({"units": 1}).id).secret)
    assert api.reason("JobService/Nonzero", {"job": {"tensor": TENSOR}}) == NOT_ALLOWED
    for scope in ({"device": "gpu0"}, {"device_index": 0}):
        assert api.reason("JobService/Synchronize", scope) == NOT_ALLOWED


def test_users_read_only_their_own_records_unless_leases_are_public(unstarted):
    with hosting(unstarted) as house:
        ada, bo = house.guest("ada"), house.guest("bo")
        follower = bo.call("DecisionService/WatchDecisions")
        next(follower)
        hers, _ = ada.take({"device": "gpu0"}), bo.take({"device": "gpu1"})
        _waiting = [api.join({"device": "gpu0"}) for api in (ada, bo)]
        assert next(follower).decision.owner == "bo"
        decision = {"id": hers.partitions[0].decision_id}

        def owners_seen_by(api):
            lists = (
                api.call("LeaseService/ListLeases").leases,
                api.call("LeaseService/ListWaiters").waiters,
                api.call("DecisionService/ListDecisions").decisions,
                api.call("UsageService/GetUsage").usage,
            )
            return [{item.owner for item in items} for items in lists]

        assert eventually(lambda: owners_seen_by(house.host) == [{"ada", "bo"}] * 4)
        assert owners_seen_by(bo) == [{"bo"}] * 4
        assert bo.call("LeaseService/ListWaiters").waiters[0].position == 2
        assert bo.reason("DecisionService/GetDecision", decision) == NOT_ALLOWED
        assert bo.reason("UsageService/GetUsage", {"owner": "ada"}) == NOT_ALLOWED
        for name in ("ListDecisions", "WatchDecisions"):
            assert bo.reason(f"DecisionService/{name}", {"filter": {"owner": "ada"}}) == NOT_ALLOWED

        reload(unstarted, {"access": {"public_leases": True}})
        assert owners_seen_by(bo) == [{"ada", "bo"}] * 4
        assert bo.get(hers).owner == bo.call("DecisionService/GetDecision", decision).decision.owner
        assert bo.reason("LeaseService/RenewLease", {"lease_id": hers.id}) == NOT_ALLOWED
        assert house.enter(house.issue(lease_id=hers.id).secret).active() == [hers.id]


def test_priorities_are_for_those_whom_an_admin_names(unstarted):
    with hosting(unstarted, config={"access": {"priorities": {"ada": 10}}}) as house:
        ada, bo, unit = house.guest("ada"), house.guest("bo"), {"units": 1}
        assert [ada.take(unit, priority=10).priority, bo.take(unit, priority=-5).priority] == [
            10,
            -5,
        ]
        assert ada.refusal(unit, priority=11) == bo.refusal(unit, priority=1) == NOT_ALLOWED
        assert bo.reason("LeaseService/HoldLease", {"request": {"priority": 1}}) == NOT_ALLOWED
        assert ada.refusal(unit, no_ttl=True) == NOT_ALLOWED
        assert ada.refusal({"allow_closed_device": True}) == NOT_ALLOWED


def test_one_who_is_held_below_zero_need_not_name_a_priority(unstarted):
    with hosting(unstarted, config={"access": {"priorities": {"ada": -5}}}) as house:
        ada = house.guest("ada")
        assert ada.take({}).priority == -5
        assert ada.refusal({}, priority=-4) == NOT_ALLOWED
        assert "below" in reload(unstarted, {"access": {"priorities": {"group:50": -5}}})
