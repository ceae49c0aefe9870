"""Tokens and certificates."""

import re

import pytest

import devbroker
from authority import Authority
from harness import SELECTOR


@pytest.fixture
def authority(unstarted):
    authority = Authority(unstarted.folder / "authority")
    certificate, key = authority.sign("server")
    tls = ["--tls-cert", certificate, "--tls-key", key, "--tls-client-ca", authority.certificate]
    unstarted.start("--listen", "127.0.0.1:0", "--token-socket", unstarted.folder / "t.sock", *tls)
    return authority


def connect(broker, **options):
    return devbroker.connect(re.search(r"on (127\.0\.0\.1:\d+)", broker.log())[1], **options)


def test_a_certificate_names_the_owner(unstarted, authority):
    certificate, key = authority.sign("ada")
    files = {"ca_file": authority.certificate, "certificate_file": certificate, "key_file": key}
    with connect(unstarted, **files) as client, client.lease(SELECTOR) as lease:
        assert lease.info().owner == "ada"
        assert lease.nonzero([0, 7]).tolist() == [[1]]


def test_a_token_works_from_the_environment_until_it_is_revoked(unstarted, authority, monkeypatch):
    token = unstarted.query("token", "create", "--owner", "bo")
    monkeypatch.setenv("DEVBROKER_TOKEN", token["secret"])
    monkeypatch.setenv("DEVBROKER_TLS_CA", str(authority.certificate))
    with connect(unstarted) as client:
        with client.lease(SELECTOR) as lease:
            assert lease.info().owner == "bo"
        unstarted.ok("token", "revoke", token["id"])
        with pytest.raises(devbroker.NotAllowedError, match="revoked") as caught:
            client.devices()
    assert token["secret"] not in str(caught.value)


def test_a_wrong_ca_is_named(unstarted, authority):
    other = Authority(unstarted.folder / "other")
    with pytest.raises(devbroker.UnavailableError, match="CA"):
        connect(unstarted, ca_file=other.certificate, token="dbk_any")


@pytest.mark.usefixtures("authority")
def test_a_leases_token_serves_that_lease_alone(unstarted):
    with devbroker.connect(unstarted.address) as client, client.lease(SELECTOR) as lease:
        secret = lease.create_token()
        with devbroker.connect(unstarted.folder / "t.sock", token=secret, default=False) as guest:
            with guest.attach(lease.id) as attached:
                assert attached.nonzero([3, 0]).tolist() == [[0]]
            with pytest.raises(devbroker.NotAllowedError):
                guest.lease(SELECTOR)
