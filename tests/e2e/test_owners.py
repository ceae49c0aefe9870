"""Owners come from the socket's peer credentials."""

import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import BUILD_DIR, FAILED, NO_DEVICE, NOT_ALLOWED, SELECTOR, npy, run
from lease_calls import reload, write_config

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to act as other users")

# User ids that need no account.
ALICE, BOB = 61001, 61002
ACQUIRE = ["lease", "acquire", "--device", SELECTOR]


@pytest.fixture
def as_user(unstarted):
    """Runs the CLI under a user id, from a copy that any user can reach."""
    unstarted.folder.chmod(0o755)
    program = shutil.copy(BUILD_DIR / "bin/devbroker", unstarted.folder)
    unstarted.start()

    def call(uid, *arguments, code=0, groups=(), env=None):
        command = [program, *unstarted.command("--json", *arguments)[1:]]
        done = run(command, npy([1]), env, user=uid, group=uid, extra_groups=groups, cwd="/")
        if done.returncode == 127:
            pytest.skip(f"other users can't load the CLI's libraries: {done.stderr}")
        assert done.returncode == code, done.stderr
        return json.loads(done.stdout) if code == 0 else None

    return call


def test_only_the_owner_and_admins_can_use_a_lease(unstarted, as_user):
    lease = as_user(ALICE, *ACQUIRE)
    assert str(ALICE) in lease["owner"]
    for command in ("lease renew", "lease release", "lease revoke", "sync --lease"):
        as_user(BOB, *command.split(), lease["id"], code=NOT_ALLOWED)
    as_user(BOB, "nonzero", "-", "--count-only", "--lease", lease["id"], code=NOT_ALLOWED)
    as_user(BOB, "lease", "show", lease["id"], code=NOT_ALLOWED)
    assert as_user(BOB, "lease", "list")["leases"] == []
    assert [each["id"] for each in as_user(ALICE, "lease", "list")["leases"]] == [lease["id"]]

    assert int(as_user(ALICE, "nonzero", "-", "--count-only", "--lease", lease["id"])["count"]) == 1
    unstarted.ok("lease", "revoke", lease["id"])
    assert unstarted.lease_ids() == []


def test_roles_go_by_name_and_by_group_and_follow_a_reload(unstarted, as_user):
    unstarted.stop()
    access = {
        "default_role": "none",
        "admins": "group:61010",
        "users": [f"uid:{ALICE}"],
        "viewers": ["group:61011", f"uid:{ALICE}"],
        "priorities": {"group:61011": 7, f"uid:{ALICE}": 5},
    }
    write_config(unstarted, {"access": access})
    unstarted.start("--config", unstarted.folder / "config.yaml")

    def standing(uid, *groups):
        caller = as_user(uid, "whoami", groups=groups)
        return caller["role"], caller["max_priority"]

    assert [standing(ALICE), standing(ALICE, 61011)] == [("user", 5), ("user", 7)]
    assert [standing(BOB, 61011)[0], standing(BOB, 61010)[0]] == ["viewer", "admin"]
    as_user(BOB, "devices", code=NOT_ALLOWED)
    as_user(BOB, *ACQUIRE, groups=[61011], code=NOT_ALLOWED)
    assert as_user(BOB, "top", groups=[61011])["sees_all"] is False
    as_user(ALICE, *ACQUIRE, "--priority", 6, code=NOT_ALLOWED)
    as_user(BOB, "lease", "revoke", as_user(ALICE, *ACQUIRE, "--priority", 5)["id"], groups=[61010])
    (action,) = unstarted.query("audit")["actions"]
    assert (action["admin"], action["action"]) == (f"uid:{BOB}", "revoke_lease")

    reload(unstarted, {})
    assert standing(BOB, 61010) == ("user", 0)


def test_a_user_makes_only_their_own_tokens_and_no_token_changes_who_they_are(unstarted, as_user):
    made = as_user(ALICE, "token", "create")
    assert (made["owner"], made["role"]) == (f"uid:{ALICE}", "user")
    as_user(ALICE, "token", "create", "--role", "admin", code=NOT_ALLOWED)
    as_user(ALICE, "token", "create", "--owner", "root", code=NOT_ALLOWED)
    assert as_user(BOB, "token", "list")["tokens"] == []
    as_user(BOB, "token", "revoke", made["id"], code=FAILED)

    admins = {"DEVBROKER_TOKEN": unstarted.query("token", "create", "--role", "admin")["secret"]}
    assert as_user(BOB, "whoami", env=admins)["name"] == f"uid:{BOB}"
    assert as_user(ALICE, "token", "revoke", made["id"])["revoked_ids"] == [made["id"]]


def test_request_ids_belong_to_their_owner(as_user, device):
    request = ["lease", "acquire", "--device", device["id"], "--request-id", "same"]
    as_user(ALICE, *request)
    as_user(BOB, *request, code=NO_DEVICE)


def test_owner_survives_a_restart(unstarted, as_user):
    lease = as_user(ALICE, *ACQUIRE)["id"]
    unstarted.stop()
    unstarted.start()
    as_user(BOB, "lease", "release", lease, code=NOT_ALLOWED)
    as_user(ALICE, "lease", "release", lease)


def test_reused_descriptors_never_inherit_an_identity(as_user):
    uids = [ALICE, BOB, 0] * 50
    with ThreadPoolExecutor(8) as pool:
        owners = list(pool.map(lambda uid: as_user(uid, "select")["owner"], uids))
    assert len(set(owners[:3])) == 3
    assert owners == owners[:3] * 50
