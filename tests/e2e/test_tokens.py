"""Tokens, the socket that takes only them, and the record of admins' actions."""

import hashlib
import json
import re
import signal
import time
import urllib.request

import numpy as np
import pytest

from grpc_api import grpc
from guests import NOT_ALLOWED, UNAUTHENTICATED, hosting, outcome_of
from harness import BAD_INPUT, BUILD_DIR, assert_argwhere, eventually, npy, run, sparse
from harness import NOT_ALLOWED as EXIT_NOT_ALLOWED
from lease_calls import name_of

WHO = "IdentityService/GetCaller"
REVOKE = "TokenService/RevokeToken"


@pytest.fixture
def house(unstarted):
    with hosting(unstarted, config={"log": {"level": "debug", "trace": "all,calls"}}) as house:
        yield house


def inside(house, *arguments, secret=None, **options):
    """Runs the CLI as a container would."""
    env = {"DEVBROKER_SERVER": house.address, "DEVBROKER_TOKEN": secret or ""}
    return run([BUILD_DIR / "bin/devbroker", *map(str, arguments)], env=env, **options)


def test_the_daemons_own_user_is_nobody_on_the_token_socket(house):
    assert name_of(house.host.call(WHO).caller, "role") == "ADMIN"
    for secret in (None, "dbk_guess"):
        assert house.enter(secret).reason(WHO) == UNAUTHENTICATED
        assert inside(house, "devices", secret=secret).returncode == EXIT_NOT_ALLOWED
    for headers in (["Basic YTpi"], ["Bearer " + house.issue().secret] * 2):
        api = house.enter(None)
        api.metadata = [("authorization", header) for header in headers]
        assert api.reason(WHO) == UNAUTHENTICATED
    assert house.enter(None).health() == "SERVING"

    caller = house.enter(house.issue().secret).call(WHO).caller
    assert (name_of(caller, "role"), name_of(caller, "credential")) == ("USER", "TOKEN")


def test_a_secret_is_stored_only_as_its_hash_and_never_logged(house):
    made = house.broker.query("token", "create", "--owner", "ada", "--role", "admin")
    secret = made["secret"]
    assert inside(house, "lease", "acquire", secret=secret).returncode == 0
    mistakes = [
        inside(house, "whoami", secret=secret + "x"),
        inside(house, "whoami", secret=f"{secret} and more"),
        inside(house, "whoami", "--token-file", secret),
        inside(house, "token", "revoke", secret, secret=secret),
    ]
    assert [done.returncode for done in mistakes] == [EXIT_NOT_ALLOWED, BAD_INPUT, BAD_INPUT, 1]
    shown = house.broker.ok("--json", "token", "list") + house.broker.ok("--json", "audit")
    house.broker.stop()

    stored = b"".join(file.read_bytes() for file in house.broker.state_dir.glob("*.db*"))
    assert hashlib.sha256(secret.encode()).hexdigest().encode() in stored
    assert made["id"] in shown
    assert made["id"] in house.broker.log()
    everything = shown + house.broker.log() + "".join(done.stderr for done in mistakes)
    assert secret[4:] not in everything + stored.decode("latin-1")


def test_tokens_and_revocations_survive_a_crash(unstarted):
    with hosting(unstarted) as house:
        kept, revoked = house.issue(owner="ada", role="ROLE_VIEWER"), house.issue(owner="bo")
        of_lease = house.issue(lease_id=house.host.take({}).id)
        house.host.call(REVOKE, {"id": revoked.token.id})
    unstarted.stop(signal.SIGKILL)
    with hosting(unstarted) as house:
        listed = house.host.call("TokenService/ListTokens").tokens
        assert list(listed) == sorted([kept.token, of_lease.token], key=lambda token: token.id)
        assert name_of(house.enter(kept.secret).call(WHO).caller, "role") == "VIEWER"
        assert house.enter(of_lease.secret).active() == [of_lease.token.lease_id]
        assert house.enter(revoked.secret).reason(WHO) == UNAUTHENTICATED


def test_a_revocation_ends_open_calls_and_the_tokens_that_were_made_with_it(house):
    made = house.issue(owner="ada")
    ada = house.enter(made.secret)
    lease = ada.take({"device": "gpu0"})
    child = house.issue(ada, lease_id=lease.id)
    streams = [
        ada.watch(lease),
        ada.join({"device": "gpu0"})[0],
        house.enter(child.secret).watch(lease),
    ]

    assert ada.call(REVOKE, {"id": made.token.id}).revoked_ids == [made.token.id, child.token.id]
    for stream in streams:
        with pytest.raises(grpc.RpcError) as caught:
            list(stream)
        assert caught.value.code().name == "UNAUTHENTICATED"
    assert ada.reason(WHO) == house.enter(child.secret).reason(WHO) == UNAUTHENTICATED
    assert house.host.active() == [lease.id]
    eventually(lambda: not house.host.call("LeaseService/ListWaiters").waiters)


def test_a_token_makes_no_token_but_for_a_lease(house):
    ada = house.guest("ada")
    assert ada.reason("TokenService/CreateToken") == NOT_ALLOWED
    request = {"token": {"lease_id": ada.take({}).id, "role": "ROLE_ADMIN"}}
    assert outcome_of(ada, "TokenService/CreateToken", request)[0] == "INVALID_ARGUMENT"


def test_an_expired_token_is_refused(house):
    made = house.issue(expire_time={"seconds": int(time.time()) + 2})
    api = house.enter(made.secret)
    eventually(lambda: outcome_of(api, WHO, {})[0] == "UNAUTHENTICATED")
    assert time.time() >= made.token.expire_time.seconds


def test_a_leases_token_runs_jobs_and_programs_until_the_lease_ends(unstarted):
    with hosting(unstarted, None) as house:
        lease = unstarted.acquire("--use", "program")["id"]
        secret = unstarted.ok("token", "create", "--lease", lease).strip()
        array, result = sparse((40, 9)), unstarted.folder / "out.npy"
        done = inside(
            house, "nonzero", "-", "-o", result, "--lease", lease, secret=secret, stdin=npy(array)
        )
        assert done.returncode == 0, done.stderr
        assert_argwhere(np.load(result), array)

        # The program is given the file, whatever its directory.
        (unstarted.folder / "token").write_text(f"\ufeff{secret}\r\n")
        program = ["env", "-C", "/", BUILD_DIR / "bin/devbroker", "--json", "whoami"]
        flags = ["--token-file", "token", "run", "--lease", lease, "--"]
        done = inside(house, *flags, *program, secret="dbk_outranked", cwd=unstarted.folder)
        assert json.loads(done.stdout)["lease_id"] == lease, done.stderr
        assert inside(house, "top", secret=secret).returncode == 0
        assert (
            inside(house, "lease", "release", lease, secret=secret).returncode == EXIT_NOT_ALLOWED
        )

        unstarted.ok("lease", "release", lease)
        assert house.enter(secret).reason(WHO) == UNAUTHENTICATED
        assert unstarted.query("token", "list")["tokens"] == []


def test_admins_actions_are_recorded_with_who_did_them(unstarted):
    with hosting(unstarted) as house:
        made = house.issue(owner="olga", role="ROLE_ADMIN")
        olga, ada = house.enter(made.secret), house.guest("ada")
        first, second, own = (api.take({"device": "gpu1", "units": 1}) for api in (ada, ada, olga))
        olga.call("AdminService/CordonDevice", {"device": "GPU0", "reason": "bad fan"})
        list(olga.call("AdminService/DrainDevice", {"device": "gpu0"}))
        olga.call("AdminService/UncordonDevice", {"device": "gpu0"})
        olga.rescan()
        olga.call("LeaseService/UpdateLease", {"lease_id": first.id, "set_labels": {"a": "b"}})
        olga.call("AdminService/RevokeLease", {"lease_id": first.id})
        olga.release(second)
        olga.release(own)
        assert ada.reason("AdminService/RescanDevices") == NOT_ALLOWED
        house.host.call(REVOKE, {"id": made.token.id})
        host = house.host.call(WHO).caller.name
    assert f"admin 'olga', with {made.token.id}: cordon gpu0 (reason 'bad fan')" in unstarted.log()
    unstarted.stop()

    with hosting(unstarted):
        last, *olgas, _, earliest = unstarted.query("audit")["actions"]
        assert len(unstarted.ok("audit", "--limit", 2).splitlines()) == 3
    for action, word in ((earliest, "create_token"), (last, "revoke_token")):
        facts = [action[key] for key in ("admin", "credential", "action", "target")]
        assert facts == [host, "local", word, made.token.id]
    assert {(each["admin"], each["token_id"]) for each in olgas} == {("olga", made.token.id)}
    assert [(each["action"], each["target"]) for each in reversed(olgas)] == [
        *[(action, "gpu0") for action in ("cordon", "drain", "uncordon")],
        ("rescan", ""),
        *[("label_lease", first.id), ("revoke_lease", first.id), ("revoke_lease", second.id)],
    ]


def test_names_and_labels_stay_text_everywhere(unstarted):
    name, text = "a'\"; $(touch b) `c` {d} %s", "x\nforged \x1b[2J\u202e'\"; $(touch b)"
    with hosting(unstarted, config={"metrics": "127.0.0.1:0", "log": {"trace": "all"}}) as house:
        assert (
            outcome_of(house.host, "TokenService/CreateToken", {"token": {"owner": text}})[0]
            == "INVALID_ARGUMENT"
        )
        api = house.enter(house.issue(owner=name, role="ROLE_ADMIN", description=text).secret)
        terms = {"labels": {text: text}, "request_id": text, "use": "LEASE_USE_PROGRAM"}
        lease = api.take({"device": "gpu0"}, **terms)
        _waiting = api.join({"device": "gpu0"}, labels={text: text})
        api.refusal({"custom_selector": {"conditions": [{"name_contains": text}]}})
        api.call("AdminService/CordonDevice", {"device": "gpu1", "reason": text})

        commands = [
            "lease list",
            f"lease show {lease.id}",
            "top",
            "token list",
            "audit",
            "usage -v",
        ]
        commands += ["decisions -v", "devices -v", f"lease env {lease.id}"]
        shown = {command: unstarted.ok(*command.split()) for command in commands}
        port = re.search(r"metrics.*127\.0\.0\.1:(\d+)", unstarted.log())[1]
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        metrics = opener.open(f"http://127.0.0.1:{port}/metrics").read().decode()

        for command in ("lease list", "top", "token list", "audit", "usage -v", "decisions -v"):
            assert name in shown[command], command
        for output in (*shown.values(), unstarted.log()):
            assert not re.search("^forged|\x1b|\u202e", output, re.MULTILINE)
        assert "touch" not in metrics + shown[f"lease env {lease.id}"]
        assert unstarted.query("lease", "show", lease.id)["labels"] == {text: text}
        assert unstarted.query("token", "list")["tokens"][0]["description"] == text
