"""TCP: TLS, client certificates and tokens, from the CLI and from stock clients."""

import contextlib
import json
import os
import re
import shlex
import shutil
import socket
import subprocess

import pytest

from authority import DAY, Authority
from grpc_api import grpc
from guests import UNAUTHENTICATED, outcome_of
from harness import BAD_INPUT, BUILD_DIR, NOT_ALLOWED, ROOT, UNREACHABLE, eventually, run
from lease_calls import Leases, gpu, write_config, write_machine

CLI = BUILD_DIR / "bin/devbroker"
WHO = "IdentityService/GetCaller"


class Remote:
    """A daemon on a loopback port, with TLS."""

    def __init__(self, broker, client_ca=True, config=None):
        self.broker = broker
        self.authority = Authority(broker.folder / "authority")
        self.files = [broker.folder / name for name in ("server.pem", "server.key", "clients.pem")]
        self.install(*self.authority.sign("server"), self.authority.certificate)
        tls = dict(zip(["certificate", "key", "client_ca"], map(str, self.files), strict=True))
        if not client_ca:
            del tls["client_ca"]
        write_config(broker, {"tls": tls, "access": {"admins": ["olga"]}} | (config or {}))
        write_machine(broker, [gpu("gpu0")])
        files = [
            "--config",
            broker.folder / "config.yaml",
            "--simulate",
            broker.folder / "machine.json",
        ]
        broker.start(*files, "--listen", "127.0.0.1:0")
        self.address = re.search(r"listening on (127\.0\.0\.1:\d+)", broker.log())[1]

    def install(self, *files):
        for source, target in zip(files, self.files, strict=False):
            shutil.copy(source, target)

    def whoami(self, pair=None, token="", ca=None):
        flags = ["--tls-ca", ca or self.authority.certificate]
        if pair:
            flags += ["--tls-cert", pair[0], "--tls-key", pair[1]]
        command = [CLI, "--server", self.address, *flags, "--json", "whoami"]
        return run(command, env={"DEVBROKER_TOKEN": token})

    def standing(self, *arguments, **options):
        done = self.whoami(*arguments, **options)
        assert done.returncode == 0, done.stderr
        return tuple(json.loads(done.stdout)[key] for key in ("name", "role", "credential"))

    def api(self, pair=(), token=None):
        files = [self.authority.certificate, *reversed(pair)]
        tls = grpc.ssl_channel_credentials(*(file.read_bytes() for file in files))
        return Leases(self.address, token, tls)

    def token(self, owner):
        return self.broker.query("token", "create", "--owner", owner)["secret"]


@pytest.fixture
def remote(unstarted):
    return Remote(unstarted)


def test_tcp_without_fit_tls_files_does_not_start(unstarted):
    authority = Authority(unstarted.folder / "authority")
    (certificate, key), (_, other_key) = authority.sign("one"), authority.sign("two")
    good = ["--tls-cert", certificate, "--tls-key", key]
    for flags, complaint in (
        ([], "needs TLS"),
        (good[:2], "needs both"),
        ([*good, "--insecure"], "drop it"),
        ([*good[:3], other_key], "it is not the key of"),
        ([*good[:3], certificate], "no private key"),
        ([*good, "--tls-client-ca", key], "no certificate"),
        ([*good, "--tls-client-ca", "missing.pem"], "'missing.pem' for TLS: No such file"),
    ):
        place = ["--listen", "127.0.0.1:0", "--state-dir", unstarted.state_dir]
        done = run(
            [BUILD_DIR / "bin/devbrokerd", *place, "--driver-dir", unstarted.drivers(), *flags]
        )
        assert (done.returncode, complaint in done.stderr) == (BAD_INPUT, True), done.stderr


def test_a_caller_is_who_the_certificate_or_the_token_says(remote):
    sign = remote.authority.sign
    assert remote.standing(sign("ada")) == ("ada", "user", "certificate")
    assert remote.standing(sign("olga")) == ("olga", "admin", "certificate")
    assert remote.standing(sign("root")) == ("root", "user", "certificate")
    assert remote.standing(token=remote.token("bo")) == ("bo", "user", "token")
    assert remote.standing(sign("olga"), remote.token("bo")) == ("bo", "user", "token")
    for done in (
        remote.whoami(),
        remote.whoami(sign("olga"), "dbk_guess"),
        remote.whoami(sign("uid:0")),
    ):
        assert done.returncode == NOT_ALLOWED, done.stderr


def test_a_wrong_ca_or_an_expired_certificate_gets_no_connection(remote):
    other = Authority(remote.broker.folder / "other")
    for done in (
        remote.whoami(other.sign("olga")),
        remote.whoami(remote.authority.sign("olga", -DAY)),
        remote.whoami(token=remote.token("bo"), ca=other.certificate),
    ):
        assert done.returncode == UNREACHABLE
        (complaint,) = done.stderr.splitlines()
        assert "signed by the CA" in complaint
    done = run([CLI, "--server", remote.address, "whoami"])
    assert (done.returncode, "if it serves TLS" in done.stderr) == (UNREACHABLE, True)


def test_with_no_client_ca_a_certificate_counts_for_nothing(unstarted):
    remote = Remote(unstarted, client_ca=False)
    with remote.api(remote.authority.sign("olga")) as api:
        assert api.reason(WHO) == UNAUTHENTICATED
    assert remote.standing(token=remote.token("bo"))[0] == "bo"


def test_a_certificate_expires_on_a_connection_that_stays_open(remote):
    with remote.api(remote.authority.sign("ada", seconds=4)) as api:
        assert api.call(WHO).caller.name == "ada"
        eventually(lambda: "has expired" in outcome_of(api, WHO, {})[1])


def test_certificates_rotate_without_a_restart(remote):
    old, new = remote.authority, Authority(remote.broker.folder / "new")
    certificate, key = new.sign("server")
    with remote.api(old.sign("ada")) as api:
        stream = api.watch(lease := api.take({}))
        remote.install(certificate)
        assert remote.standing(old.sign("ada"))[0] == "ada"
        eventually(lambda: "the earlier files still serve" in remote.broker.log())

        remote.install(certificate, key, new.certificate)
        assert remote.standing(new.sign("bo"), ca=new.certificate)[0] == "bo"
        assert remote.whoami(old.sign("ada"), ca=new.certificate).returncode == UNREACHABLE
        assert remote.whoami(new.sign("bo"), ca=old.certificate).returncode == UNREACHABLE
        api.release(lease)
        assert next(stream).event.lease.end_reason


def test_a_token_is_never_sent_in_the_clear(unstarted):
    with socket.create_server(("127.0.0.1", 0)) as server:
        command = [CLI, "--server", f"127.0.0.1:{server.getsockname()[1]}", "whoami"]
        with subprocess.Popen(command, env={"DEVBROKER_TOKEN": "dbk_secret"}) as client:
            with server.accept()[0] as connection:
                tls_handshake = b"\x16\x03"
                assert connection.recv(2) == tls_handshake
            client.kill()


def test_an_address_has_a_limit_on_its_connections(unstarted):
    remote = Remote(unstarted, config={"limits": {"connections_per_source": 2}})
    token = remote.token("ada")
    with remote.api(token=token) as first, remote.api(token=token) as third:
        with remote.api(token=token) as second:
            assert [api.call(WHO).caller.name for api in (first, second)] == ["ada"] * 2
            assert "127.0.0.1 has 2 connections" in outcome_of(third, WHO, {})[1]
        eventually(lambda: outcome_of(third, WHO, {})[0] == "OK")


def blocks_of_the_manual():
    section = (ROOT / "docs/access.md").read_text().split("## A remote client")[1].split("\n## ")[0]
    return re.findall(r"^```sh\n(.*?)^```", section, re.S | re.M)


@pytest.mark.parametrize("client", ["devbroker", "grpcurl"])
def test_the_manual_leads_from_nothing_to_a_remote_client(unstarted, client):
    if client == "grpcurl" and not shutil.which(client):
        pytest.skip("needs grpcurl")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])

    def here(block):
        local = block.replace("0.0.0.0", "127.0.0.1").replace("gpubox.example.com", "localhost")
        return local.replace("7420", port).replace("/run/devbroker", str(unstarted.folder))

    def shell(block, server=""):
        env = {"PATH": f"{CLI.parent}:{os.environ['PATH']}", "DEVBROKER_SERVER": server}
        done = run(["bash", "-euc", here(block)], env=env, cwd=unstarted.folder)
        assert done.returncode == 0, done.stderr
        return done.stdout.decode()

    certify, serve, issue, use, grpcurl = blocks_of_the_manual()
    shell(certify)
    with contextlib.chdir(unstarted.folder):
        _, *flags = shlex.split(here(serve).replace("\\\n", ""))
        unstarted.start_with(
            [*flags, "--state-dir", "state", "--driver-dir", unstarted.drivers("native_cpu")]
        )
    shell(issue, unstarted.address)
    printed = shell(use if client == "devbroker" else grpcurl)
    assert "ada" in printed
    assert "token" in printed.lower()
