"""A daemon with its socket, state and log in one folder, for the demo, tests and benchmark."""

import contextlib
import json
import os
import re
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

_PATIENCE_SECONDS = 60
_READY = re.compile(r'\bready("|$)', re.MULTILINE)


class DaemonError(Exception):
    """The daemon, or a command sent to it, failed."""


def clean_environment() -> dict[str, str]:
    """This process's environment, less what would lead a program to another daemon or lease."""
    return {name: value for name, value in os.environ.items() if not name.startswith("DEVBROKER_")}


class PrivateDaemon:
    """One devbrokerd, which can be stopped and started again on the same state."""

    def __init__(self, build_dir: Path, folder: Path) -> None:
        self.build_dir = build_dir
        self.folder = folder
        self.socket = folder / "devbroker.sock"
        self.address = f"unix:{self.socket}"
        self.state_dir = folder / "state"
        self.environment: dict[str, str] = {}  # Added to the daemon's at each start.
        self._log_path = folder / "devbrokerd.log"
        self._process: subprocess.Popen[bytes] | None = None

    def start(self, *options: str | Path) -> None:
        """Starts the daemon on its own socket and state, and returns when it is ready."""
        self.start_with(["--listen", self.address, "--state-dir", self.state_dir, *options])

    def start_with(self, arguments: Sequence[str | Path]) -> None:
        """Like start(), with these arguments and no others."""
        with self._log_path.open("wb") as log:
            self._process = subprocess.Popen(
                [self.build_dir / "bin/devbrokerd", *arguments],
                stdin=subprocess.DEVNULL,
                stderr=log,
                env=clean_environment() | self.environment,
            )
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while not _READY.search(self.log()):
            if self._process.poll() is not None or time.monotonic() > deadline:
                status = self.stop(signal.SIGKILL)
                raise DaemonError(f"devbrokerd did not start (status {status}):\n{self.log()}")
            time.sleep(0.005)

    def stop(self, signal_number: int = signal.SIGTERM) -> int | None:
        """Signals the daemon and returns its exit status, or None if it was not started."""
        process, self._process = self._process, None
        if process is None:
            return None
        process.send_signal(signal_number)
        try:
            return process.wait(_PATIENCE_SECONDS)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()
            raise DaemonError(f"devbrokerd did not stop:\n{self.log()}") from None

    @property
    def pid(self) -> int:
        if self._process is None:
            raise DaemonError("devbrokerd is not running")
        return self._process.pid

    def log(self) -> str:
        """What the daemon has logged since it last started."""
        return self._log_path.read_text(errors="replace")

    def command(self, *arguments: object) -> list[str]:
        """The command line that runs the CLI against this daemon."""
        program = self.build_dir / "bin/devbroker"
        return [str(word) for word in (program, "--server", self.address, *arguments)]

    def query(self, *arguments: object) -> Any:
        """Runs the CLI with --json and returns its answer."""
        command = self.command("--json", *arguments)
        done = subprocess.run(command, capture_output=True, text=True, env=clean_environment())
        if done.returncode != 0:
            raise DaemonError(f"{' '.join(command)} exited with {done.returncode}: {done.stderr}")
        return json.loads(done.stdout)


@contextlib.contextmanager
def running_daemon(build_dir: Path, *options: str | Path) -> Iterator[PrivateDaemon]:
    """A started daemon in a temporary folder. Both are gone afterwards."""
    with tempfile.TemporaryDirectory(prefix="devbroker-") as folder:
        daemon = PrivateDaemon(build_dir, Path(folder))
        try:
            daemon.start(*options)
            yield daemon
        finally:
            daemon.stop()
