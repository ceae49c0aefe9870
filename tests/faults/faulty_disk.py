"""Starts a daemon on the disk that preload.cc makes, and steers that disk."""

import os
from pathlib import Path
from unittest import mock

from private_daemon import PrivateDaemon

# The disk's states that refuse writes. faulty_disk.h explains each.
FAILURES = ("full", "no_room", "write_error", "sync_error", "sync_loss")


class FaultyDisk:
    """Killing a daemon that this has started loses what the daemon had not synced."""

    def __init__(self, daemon: PrivateDaemon) -> None:
        self._daemon = daemon
        self._control = daemon.folder / "disk"
        self._marker = daemon.folder / "disk.sync"
        self._library = daemon.build_dir / "tests/libfaulty_disk_preload.so"
        if not self._library.exists():
            raise FileNotFoundError(f"{self._library} is not built")
        self.set("none")

    def start_daemon(self, *options: str | Path, seed: int = 1) -> None:
        self._marker.unlink(missing_ok=True)
        variables = {
            "LD_PRELOAD": str(self._library),
            "FAULTY_DISK_CONTROL": str(self._control),
            "FAULTY_DISK_SEED": str(seed),
            # ASan wants its own library first, lest another replace malloc. This one does not.
            "ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0",
        }
        # Not os.environ, since gRPC's threads may be reading that, and would crash.
        with mock.patch.dict(self._daemon.environment, variables):
            self._daemon.start(*options)

    def set(self, state: str) -> None:
        """Takes "none", "stall", "sync_ignored" or one of FAILURES."""
        draft = self._control.with_suffix(".next")
        draft.write_text(state)
        draft.replace(self._control)

    def is_syncing(self) -> bool:
        """Whether a sync is half done, or was when the daemon was killed."""
        return self._marker.exists()

    def is_stalled(self) -> bool:
        try:
            return self._marker.read_text() == "stalled"
        except FileNotFoundError:
            return False
