"""The package, the image and a build from git, each in a clean Debian."""

import contextlib
import io
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from cluster import IMAGE, call, until

from harness import BUILD_DIR, ROOT, assert_argwhere, npy, run, sparse
from outside_project import PRINTS, write_project

BUILT = BUILD_DIR / "tests/stand_ins"
CCACHE = os.environ.get("DEVBROKER_CCACHE")
ARRAY = sparse((30, 7, 5))
MAIN_JOB = "devbroker nonzero - -o -"
AWAIT_DAEMON = "for _ in $(seq 300); do devbroker whoami >/dev/null 2>&1 && break; sleep 0.1; done"


class Root:
    def __init__(self, name):
        self.name = name
        self.folder = Path(call("buildah", "mount", name).decode().strip())

    def shell(self, script, *options, stdin=b""):
        done = run(
            ["buildah", "run", *options, self.name, "bash", "-ec", script], stdin, timeout=3600
        )
        assert done.returncode == 0, (
            done.stdout.decode(errors="replace")[-3000:] + done.stderr[-3000:]
        )
        return done.stdout

    def with_daemon(self, script, **options):
        return self.shell(
            f"devbrokerd >&2 & trap 'kill $!; wait' EXIT; {AWAIT_DAEMON}; {script}", **options
        )


@contextlib.contextmanager
def root_of(image):
    name = call("buildah", "from", "--pull-never", image).decode().strip()
    try:
        yield Root(name)
    finally:
        call("buildah", "rm", name)


def assert_correct(printed):
    assert_argwhere(np.load(io.BytesIO(printed)), ARRAY)


@pytest.fixture(scope="module")
def installed():
    package = max(BUILD_DIR.glob("devbroker_*.deb"), key=lambda file: file.stat().st_mtime)
    with root_of("localhost/base") as root:
        shutil.copy(package, root.folder / "devbroker.deb")
        root.shell("rm /etc/dpkg/dpkg.cfg.d/*mmdebstrap; apt-get -q update")
        root.shell("apt-get -q install -y --no-install-recommends /devbroker.deb")
        assert_correct(root.with_daemon(MAIN_JOB, stdin=npy(ARRAY)))
        root.shell("apt-get -q install -y --no-install-recommends systemd man-db python3-minimal")
        yield root


def test_the_units_the_manuals_and_the_completion_are_sound(installed):
    units = "/lib/systemd/system/devbroker*.service"
    pages = "/usr/share/man/man?/devbroker*"
    assert installed.shell(f"systemd-analyze verify --recursive-errors=no {units} 2>&1") == b""
    installed.shell(f"systemd-analyze security --offline=true --threshold=45 {units}")
    for page, words in (
        ("devbroker-lease-acquire", "--share"),
        ("devbrokerd", "--tls-cert"),
        ("devbroker-kube", "--slices"),
    ):
        assert words in installed.shell(f"man {page}").decode()
    assert (
        installed.shell(f"for page in {pages}; do man --warnings -l $page 2>&1 >/dev/null; done")
        == b""
    )
    installed.shell(
        "source /usr/share/bash-completion/completions/devbroker; complete -p devbroker"
    )


@contextlib.contextmanager
def booted(root):
    """Starts the root's systemd, and gives a function that runs a script beside it."""
    boot = [
        "systemd-nspawn",
        "--quiet",
        "--boot",
        "--register=no",
        "--keep-unit",
        "--console=passive",
        f"--directory={root.folder}",
    ]
    with subprocess.Popen([Path(__file__).with_name("enclose"), *boot]) as enclosure:

        def find_init():
            pid = enclosure.pid
            while Path(f"/proc/{pid}/comm").read_text() != "systemd\n":
                children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
                assert children
                pid = children[-1]
            return int(pid)

        def shell(script, stdin=b""):
            enter = ["nsenter", f"--target={init}", "--all", "env", "-i", "PATH=/usr/bin:/usr/sbin"]
            return call(*enter, "bash", "-ec", script, stdin=stdin)

        init = until(lambda: find_init() if enclosure.poll() is None else -1)
        assert init > 0, "systemd did not start"
        try:
            yield shell
            print(shell("journalctl --unit=devbrokerd").decode())
        finally:
            os.kill(init, 9)


def add_stand_in_gpus(root):
    shutil.copy(
        BUILT / "stand_in_cuda_driver",
        root.folder / "usr/libexec/devbroker/devbroker-driver-stand_in",
    )
    control = root.folder / "usr/bin/nvidia-cuda-mps-control"
    setup = "#!/usr/bin/python3 -IS\nimport os; os.environ['STAND_IN_MPS'] = '/var/lib/devbroker'\n"
    control.write_text(setup + (ROOT / "tests/stand_ins/mps_control.py").read_text())
    control.chmod(0o755)
    with (root.folder / "etc/devbroker/devbrokerd.yaml").open("a") as config:
        config.write("mps: all\ndriver_dir: /opt/drivers\n")
    root.shell(
        "mkdir /opt/drivers; cd /usr/libexec/devbroker; ln -s $PWD/*native_cpu /opt/drivers;"
        " mv *stand_in /opt/drivers/devbroker-driver-cuda"
    )


def test_under_systemd_a_lease_and_mps_outlast_an_upgrade(installed):
    add_stand_in_gpus(installed)
    with booted(installed) as shell:

        def query(words):
            return json.loads(shell(f"devbroker --json {words}"))

        until(lambda: shell("systemctl is-active devbrokerd"))
        assert_correct(shell(f"setpriv --reuid=65534 {MAIN_JOB} --device cpu", npy(ARRAY)))
        until(lambda: query("devices")["devices"][0]["mps"] == "on")
        lease = query("lease acquire --use program --units 1")["id"]
        daemon, mps = (
            shell(line)
            for line in ("systemctl show -p MainPID devbrokerd", "cat /var/lib/devbroker/pid")
        )

        shell("systemctl reload devbrokerd; dpkg --install /devbroker.deb")
        assert (
            shell("systemctl is-active devbrokerd; systemctl show -p MainPID devbrokerd")
            != b"active\n" + daemon
        )
        assert query(f"lease show {lease}")["partitions"][0]["isolation"]["compute"] == "limited"
        assert shell("kill -0 $(cat /var/lib/devbroker/pid); cat /var/lib/devbroker/pid") == mps

        shell("dpkg --purge devbroker; test -e /var/lib/devbroker/state.db")
        assert shell("systemctl is-active devbrokerd || true") == b"inactive\n"


def test_the_image_serves_without_root_and_has_a_health_check():
    config = json.loads(call("buildah", "inspect", IMAGE))["Docker"]["config"]
    check = " ".join(config["Healthcheck"]["Test"][1:])
    assert config["Cmd"] == ["devbrokerd"]
    with root_of(IMAGE) as root:
        assert root.shell(f"id -u; {check} 2>/dev/null || echo sick").split() == [b"65532", b"sick"]
        assert_correct(root.with_daemon(f"{check} >&2; {MAIN_JOB}", stdin=npy(ARRAY)))


def test_a_build_from_git_installs_and_serves_an_outside_project():
    """It follows the manual, with what has been committed."""
    section = (ROOT / "docs/install.md").read_text().split("## From source")[1]
    steps = re.search(r"^```sh\n(.*?)^```", section, re.S | re.M)[1]
    steps = steps.replace("URL", "file:///origin").replace("sudo ", "")
    # The same options as the image's, so that the compiler's cache serves.
    steps = steps.replace("-DDEVBROKER_TESTS=OFF", "-DDEVBROKER_TESTS=OFF -DDEVBROKER_WERROR=ON")
    with root_of("localhost/base") as root:
        call("git", "clone", "--bare", f"file://{ROOT}", root.folder / "origin")
        root.shell("apt-get -q update; apt-get -q install -y --no-install-recommends git")
        root.shell(f"cd /root\n{steps}", "--volume", f"{CCACHE}:/root/.cache/ccache")
        shutil.rmtree(root.folder / "root/devbroker")
        assert_correct(root.with_daemon(MAIN_JOB, stdin=npy(ARRAY)))
        write_project(root.folder / "project")
        root.shell("cmake -S /project -B /project/build -G Ninja; cmake --build /project/build")
        assert root.with_daemon("/project/build/my_program").decode() == PRINTS
