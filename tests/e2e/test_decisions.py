"""The history of decisions: filters, pages, following, restarts and retention."""

import contextlib
import json
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from grpc_api import Api, grpc
from harness import BAD_INPUT, FAILED, MIB, UNREACHABLE, eventually
from private_daemon import clean_environment

LIST = "DecisionService/ListDecisions"
SELECT = "DecisionService/SelectDevice"
WATCH = "DecisionService/WatchDecisions"
REFUSED = "OUTCOME_REFUSED"
# As many weights as a selector may have. Each adds a term with a long name to every candidate.
HEAVY = {"weights": [{"condition": {"name_contains": "x" * 256, "negate": True}, "points": 1}] * 64}


@contextlib.contextmanager
def serving(broker, gpus=2, **retention):
    """Starts the daemon on a simulated machine, and gives its API."""
    machine, config = broker.folder / "machine.json", broker.folder / "config.yaml"
    devices = [{"id": f"g{i}", "backend": "cuda", "type": "gpu", "units": 4} for i in range(gpus)]
    machine.write_text(json.dumps({"devices": devices}))
    config.write_text(json.dumps({"retention": {"decisions": 100_000} | retention}))
    broker.start("--simulate", machine, "--config", config)
    with Api(broker.address) as api:
        yield api


@pytest.fixture
def api(unstarted):
    with serving(unstarted) as api:
        yield api


def select(api, device="gpu", **part):
    (decision,) = api.call(SELECT, {"parts": [{"device": device, **part}]}).decisions
    return decision


def pages(api, **request):
    token = ""
    while True:
        page = api.call(LIST, request | {"page_token": token})
        yield page.decisions
        if not (token := page.next_page_token):
            return


def listed(api, **conditions):
    return [decision.id for page in pages(api, filter=conditions) for decision in page]


def watch(api, **request):
    """A stream that has begun."""
    stream = api.call(WATCH, request)
    first = next(stream)
    assert first.WhichOneof("item") == "after_id"
    assert first.after_id == request.get("after_id", first.after_id)
    return stream


def told(stream, count):
    """The next items: an id for a decision, and a pair for a gap."""
    items = (next(stream) for _ in range(count))
    return [(i.gap.first_id, i.gap.last_id) if i.HasField("gap") else i.decision.id for i in items]


def four_decisions(api):
    """g0, a refusal, a lease of g1, and g0 again. Returns the second and the lease's id."""
    select(api, "g0")
    refusal = select(api, "cpu")
    lease_id = api.acquire(device="g1")
    select(api, "g0")
    return refusal, lease_id


def test_lists_and_followers_take_every_filter(api):
    second, lease_id = four_decisions(api)
    for conditions, ids in [
        ({}, [1, 2, 3, 4]),
        ({"since": second.time}, [2, 3, 4]),
        ({"until": second.time}, [1]),
        ({"owner": second.owner}, [1, 2, 3, 4]),
        ({"owner": "' OR 1 --"}, []),
        ({"device": "g0"}, [1, 4]),
        ({"lease_id": lease_id}, [3]),
        ({"outcome": REFUSED}, [2]),
        ({"outcome": "OUTCOME_SELECTED"}, [1, 3, 4]),
        ({"since": second.time, "device": "g0"}, [4]),
    ]:
        assert listed(api, **conditions) == ids[::-1], conditions
        assert told(watch(api, filter=conditions, after_id=0), len(ids)) == ids, conditions


def test_a_stored_decision_is_the_one_that_select_gave(api):
    given = select(api)
    given.time.nanos -= given.time.nanos % 1000
    assert given.simulated
    assert api.call("DecisionService/GetDecision", {"id": given.id}).decision == given
    assert api.call(LIST).decisions[0] == given
    assert next(watch(api, after_id=0)).decision == given


@pytest.mark.parametrize("method", [LIST, WATCH])
def test_bad_filters_are_refused(api, method):
    for conditions in [
        {"since": {"seconds": 1 << 62}},
        {"until": {"seconds": -(1 << 62)}},
        {"since": {"nanos": -1}},
        {"owner": "x" * 4097},
    ]:
        assert api.reason(method, {"filter": conditions}) == ("INVALID_ARGUMENT", "BAD_REQUEST")
    assert api.reason(method, {"filter": {"outcome": 9}}) == ("UNIMPLEMENTED", "NOT_SUPPORTED")


def test_pages_hold_still_while_decisions_are_added(api):
    for _ in range(6):
        select(api)
    seen = []
    for page in pages(api, page_size=2):
        seen.append([decision.id for decision in page])
        select(api)
    assert seen == [[6, 5], [4, 3], [2, 1]]
    assert api.reason(LIST, {"page_token": "next"}) == ("INVALID_ARGUMENT", "BAD_REQUEST")


def test_parts_are_selected_in_turn_up_to_a_refusal(api):
    decisions = api.call(SELECT, {"parts": [{"device": "gpu"}] * 4}).decisions
    assert [decision.selected for decision in decisions] == ["g0", "g1", ""]
    assert listed(api) == [3, 2, 1]
    two_in_a_context = {"parts": [{}, {}], "context": {"lease_id": api.acquire(device="g0")}}
    assert api.reason(SELECT, two_in_a_context) == ("INVALID_ARGUMENT", "BAD_REQUEST")


def test_followers_hear_of_each_decision_once_under_concurrent_writers(api):
    select(api)
    everything, refusals = watch(api), watch(api, filter={"outcome": REFUSED})
    with ThreadPoolExecutor(5) as pool:
        heard = pool.submit(told, everything, 600)
        made = list(pool.map(lambda i: select(api, "gpu" if i % 3 else "cpu"), range(600)))
    assert heard.result() == list(range(2, 602))
    # This one has read nothing so far, and has held nobody up.
    assert told(refusals, 200) == sorted(d.id for d in made if not d.selected)


def test_a_follower_is_dismissed_at_a_stop_and_resumes_with_no_gap(unstarted):
    with serving(unstarted) as api:
        stream = watch(api)
        select(api)
        select(api)
        assert told(stream, 2) == [1, 2]
        assert unstarted.stop() == 0
        assert unstarted.log().rstrip().endswith("stopped")
        with pytest.raises(grpc.RpcError) as caught:
            next(stream)
        assert caught.value.code() == grpc.StatusCode.UNAVAILABLE
        assert "resume after decision 2" in caught.value.details()
    with serving(unstarted) as api:
        select(api)
        assert told(watch(api, after_id=1), 2) == [2, 3]


def test_a_follower_that_reads_nothing_holds_up_no_grant_and_no_stop(unstarted):
    with serving(unstarted, gpus=1000) as api:
        stream = watch(api)
        for _ in range(4):
            select(api, custom_selector=HEAVY)
            api.acquire(device="gpu")
        assert unstarted.stop() == 0
        with pytest.raises(grpc.RpcError) as caught:
            list(stream)
        assert caught.value.code() == grpc.StatusCode.UNAVAILABLE


def test_after_a_crash_no_id_is_used_again_and_a_follower_is_told(unstarted):
    with serving(unstarted) as api:
        api.acquire(device="g0")
        unstarted.stop(signal.SIGKILL)
    with serving(unstarted) as api:
        later = select(api).id
        assert told(watch(api, after_id=0), 3) == [1, (2, later - 1), later]


def test_a_follower_is_told_what_retention_dropped(unstarted):
    with serving(unstarted, decisions=3) as api:
        for _ in range(8):
            select(api)
        assert listed(api) == [8, 7, 6]
        assert told(watch(api, after_id=2), 4) == [(3, 5), 6, 7, 8]
        assert told(watch(api, after_id=5), 3) == [6, 7, 8]


def test_an_id_from_the_future_is_refused(api):
    select(api)
    for after_id in (2, (1 << 64) - 1):
        code, info = api.failure(WATCH, {"after_id": after_id})
        assert (code, info.reason) == ("NOT_FOUND", "DECISION_NOT_FOUND")
        assert info.metadata["last_decision_id"] == "1"


def test_followers_are_limited_and_cancelling_frees_a_place(api):
    streams = [watch(api) for _ in range(32)]
    assert api.reason(WATCH) == ("RESOURCE_EXHAUSTED", "LIMIT_EXCEEDED")
    streams.pop().cancel()

    def another():
        with contextlib.suppress(grpc.RpcError):
            return watch(api)

    streams.append(eventually(another))
    select(api)
    assert [told(stream, 1) for stream in streams] == [[1]] * 32


def test_a_large_machine_fits_in_messages_and_in_its_share_of_the_disk(unstarted):
    file = unstarted.state_dir / "simulated.db"
    with serving(unstarted, gpus=1000) as api:
        for _ in range(40):
            select(api)
        found = list(pages(api, page_size=1000))
        assert len(found) > 1
        assert [d.id for page in found for d in page] == list(range(40, 0, -1))
        assert {len(d.candidates) for page in found for d in page} == {1000}
        assert api.reason(SELECT, {"parts": [{}] * 26}) == ("RESOURCE_EXHAUSTED", "LIMIT_EXCEEDED")
    assert unstarted.stop() == 0
    assert file.stat().st_size > 1.5 * MIB
    with serving(unstarted, gpus=1000, decision_bytes="1MiB") as api:
        assert file.stat().st_size <= MIB
        assert listed(api)[:2] == [40, 39]


def test_a_decision_too_large_for_a_message_stops_no_reader(unstarted):
    with serving(unstarted, gpus=1000) as api:
        huge = select(api, custom_selector=HEAVY)
        assert 0 < len(huge.candidates) < 1000
        assert f"first {len(huge.candidates)} of 1000 candidates" in huge.explanation
        assert listed(api) == [1]
        select(api)
        assert listed(api) == [2, 1]
        assert told(watch(api, after_id=0), 2) == [1, 2]
        two = {"parts": [{"custom_selector": HEAVY}] * 2}
        assert api.reason(SELECT, two) == ("RESOURCE_EXHAUSTED", "LIMIT_EXCEEDED")


def test_the_cli_filters_and_pages(unstarted, api):
    def ids(*options):
        return [int(d["id"]) for d in unstarted.query("decisions", *options)["decisions"]]

    second, lease_id = four_decisions(api)
    assert ids("--since", second.time.ToJsonString()) == [4, 3, 2]
    assert ids("--until", second.time.ToJsonString()) == [1]
    assert ids("--owner", second.owner) == [4, 3, 2, 1]
    assert ids("--owner", "nobody at all") == []
    assert ids("--device", "g0") == [4, 1]
    assert ids("--lease", lease_id) == [3]
    assert ids("--outcome", "refused") == [2]
    assert ids("--limit", 3) == [4, 3, 2]
    token = unstarted.query("decisions", "--limit", 3)["next_page_token"]
    assert ids("--page-token", token) == [1]
    assert "yesterweek" in unstarted.fails(BAD_INPUT, "decisions", "--since", "yesterweek")


def test_the_cli_follows(unstarted):
    with serving(unstarted, decisions=2) as api:
        for _ in range(4):
            select(api)
        assert listed(api) == [4, 3]
        assert "99" in unstarted.fails(FAILED, "decisions", "--follow", "--after", 99)
        command = unstarted.command("--json", "decisions", "--follow", "--after", 1)
        with subprocess.Popen(command, stdout=subprocess.PIPE, env=clean_environment()) as cli:
            try:
                lines = (json.loads(line) for line in cli.stdout)
                gap = next(lines)["gap"]
                assert (int(gap["first_id"]), int(gap["last_id"])) == (2, 2)
                assert [int(next(lines)["decisions"][0]["id"]) for _ in range(2)] == [3, 4]
                select(api, "g1")
                assert next(lines)["decisions"][0]["selected"] == "g1"
                assert unstarted.stop() == 0
                assert cli.wait(60) == UNREACHABLE
            finally:
                cli.kill()
