"""What `cmake --install` leaves, once it has been moved."""

import os
import socket
import subprocess

import pytest

from harness import BUILD_DIR, run
from outside_project import PRINTS, write_project
from private_daemon import running_daemon


def succeed(*command, **options):
    done = run(command, timeout=300, **options)
    assert done.returncode == 0, done.stdout.decode() + done.stderr
    return done.stdout.decode()


@pytest.mark.skipif("ASAN_OPTIONS" in os.environ, reason="the library would need the sanitizers")
def test_the_moved_tree_serves_a_program_of_an_outside_project(tmp_path, two_units):
    succeed("cmake", "--install", BUILD_DIR, "--prefix", tmp_path / "first")
    tree, project = (tmp_path / "first").rename(tmp_path / "moved"), tmp_path / "project"
    for file in tree.glob("lib/cmake/devbroker/*"):
        assert str(BUILD_DIR) not in file.read_text()
    write_project(project)
    succeed("cmake", "-S", project, "-B", project / "build", f"-DCMAKE_PREFIX_PATH={tree}")
    succeed("cmake", "--build", project / "build")
    with running_daemon(tree) as daemon:
        assert (
            succeed(project / "build/my_program", env={"DEVBROKER_SERVER": daemon.address})
            == PRINTS
        )


def test_a_service_manager_hears_when_the_daemon_serves_and_stops(unstarted):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(str(unstarted.folder / "notify"))
        manager.settimeout(60)
        places = [
            "--listen",
            unstarted.address,
            "--state-dir",
            unstarted.state_dir,
            "--driver-dir",
            unstarted.drivers(),
        ]
        with subprocess.Popen(
            [BUILD_DIR / "bin/devbrokerd", *places], env={"NOTIFY_SOCKET": manager.getsockname()}
        ) as daemon:
            try:
                assert manager.recv(64) == b"READY=1"
                unstarted.ok("whoami")
            finally:
                daemon.terminate()
            assert manager.recv(64) == b"STOPPING=1"
