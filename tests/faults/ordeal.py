"""Runs clients against a real daemon while the daemon, its drivers, connections and disk fail."""

import contextlib
import os
import random
import select
import signal
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from faulty_disk import FAILURES, FaultyDisk
from history import Grant, History, Life
from proxy import Proxy
from tenant import Tenant, insist
from witness import CallError, Witness

from harness import BUILD_DIR, ROOT, SELECTOR, Broker

# Small limits keep a start short, and have old leases and decisions deleted all along.
_CONFIG = """
retention: {ended_leases: 2000, decisions: 500}
log: {trace: "off"}
health: {call_deadline: %s, faults_to_quarantine: 1000}
"""
_DEVICE_TYPES = {1: "cpu", 2: "gpu", 3: "accelerator"}


def _wait_for(condition: Callable[[], object], seconds: float = 30) -> bool:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.005)
    return True


class Ordeal:
    """The seed fixes each thread's choices, but not how the threads interleave."""

    def __init__(self, folder: Path, seed: int, simulate: bool, ignore_syncs: bool) -> None:
        self.history = History()
        self._random = random.Random(seed)
        self._simulate = simulate
        self._sound_disk = "sync_ignored" if ignore_syncs else "none"
        self._daemon = Broker(folder)
        self._disk = FaultyDisk(self._daemon)
        self._proxy = Proxy(folder / "proxy.sock", self._daemon.socket)
        self._witness = Witness(self._daemon.address, self.history)
        self._options = self._configure(folder)
        self._devices: list[Any] = []
        self._own_leases: list[Grant] = []
        self._stopped_drivers: list[int] = []  # Descriptors, since a process id can be reused.

    def run(self, kills: int, clients: int) -> None:
        tenants = []
        try:
            self._set_disk(self._sound_disk)
            self._start()
            self._choose_devices()
            for number in range(clients):
                arguments = (self._proxy.address, self._devices, self.history)
                tenants.append(Tenant(f"client{number}", *arguments, self._random.getrandbits(32)))
                tenants[-1].start()
            # Each of these comes once before any comes again, so that a short run has them all.
            troubles: list[Callable[[], None]] = []
            while self.history.counts["kills"] < kills and not self.history.violations:
                troubles = troubles or self._shuffled_troubles()
                self._live_and_die(troubles.pop())
            for tenant in tenants:
                tenant.leave.set()
            self._finish(tenants)
        finally:
            self._daemon.stop(signal.SIGKILL)
            self._witness.hang_up()
            self._proxy.close()
            self._bury_drivers(0)

    def _configure(self, folder: Path) -> list[str | Path]:
        config = folder / "config.yaml"
        config.write_text(_CONFIG % ("500ms" if SELECTOR == "cpu" else "3s"))
        if self._simulate:
            return ["--config", config, "--simulate", ROOT / "deploy/examples/eight-gpus.yaml"]
        if SELECTOR != "cpu":
            return ["--config", config]
        # Listing GPUs would take most of each start.
        driver = BUILD_DIR / "libexec/devbroker/devbroker-driver-native_cpu"
        (folder / "drivers").mkdir()
        (folder / "drivers" / driver.name).symlink_to(driver)
        return ["--config", config, "--driver-dir", folder / "drivers"]

    def _choose_devices(self) -> None:
        selector = "gpu" if self._simulate else SELECTOR
        for device in self._witness.list_devices():
            self.history.leasable_memory[device.id] = device.leasable_memory_bytes
            if selector in (device.id, _DEVICE_TYPES[device.type]):
                self._devices.append(device)
        if not self._devices:
            raise LookupError(f"no device is {selector!r}")

    def _shuffled_troubles(self) -> list[Callable[[], None]]:
        if self._sound_disk != "none":
            return [self._await_job]  # The planted bug is the only trouble.
        troubles = [self._stall_disk, self._drop_connections, self._lose_replies]
        troubles += [lambda state=state: self._fail_disk(state) for state in FAILURES]
        troubles += [self._await_job, self._pause]
        if not self._simulate:
            troubles += [self._kill_driver, self._stop_driver]
        self._random.shuffle(troubles)
        return troubles

    def _live_and_die(self, trouble: Callable[[], None]) -> None:
        self._pause()
        trouble()
        self._witness.list_leases()
        if (status := self._daemon.stop(signal.SIGKILL)) != -signal.SIGKILL:
            self._violate(f"daemon died: status {status}\n{self._daemon.log()[-4000:]}")
        self.history.count("kills")
        if self._disk.is_syncing():
            self.history.count("kills in the middle of a sync")
        self._bury_drivers(10)
        full = self._sound_disk == "none" and self._random.random() < 0.05
        self._disk.set("no_room" if full else self._sound_disk)
        self._start(disk_failed=full)
        self._set_disk(self._sound_disk)
        while self._own_leases:
            with contextlib.suppress(CallError):
                insist(lambda: self._witness.release(self._own_leases[-1]))
            self._own_leases.pop()

    def _start(self, disk_failed: bool = False) -> None:
        self.history.lives.append(Life(time.monotonic(), disk_failed))
        if disk_failed:
            self.history.count("starts on a full disk")
        self._disk.start_daemon(*self._options, seed=self._random.getrandbits(31))
        self._witness.hang_up()
        self._witness.list_leases()

    def _set_disk(self, state: str) -> None:
        if state in FAILURES:
            self.history.lives[-1].disk_failed = True
        self._disk.set(state)

    def _pause(self) -> None:
        time.sleep(self._random.uniform(0.02, 0.12))

    def _violate(self, violation: str) -> None:
        self.history.violations.append(violation)

    def _fail_disk(self, state: str) -> None:
        self._set_disk(state)
        self.history.count(f"disk: {state}")
        self._pause()
        if self._random.random() < 0.5:
            self._set_disk(self._sound_disk)
            self._pause()

    def _stall_disk(self) -> None:
        request = {
            "parts": [{"device": self._devices[0].id, "units": 1}],
            "request_id": f"stall-{len(self.history.lives)}",
            "ttl": {"seconds": 120},
            "wait": {"seconds": 20},
            "priority": 1,
        }
        self._own_leases.append(insist(lambda: self._witness.acquire(request)))
        self._set_disk("stall")
        self._witness.call("DecisionService/SelectDevice", {}, ("DEVICES_BUSY",))  # It writes.
        if not _wait_for(self._disk.is_stalled):
            raise TimeoutError("the daemon never synced")
        self._witness.renew(self._own_leases[-1])  # If it waits for the disk, it times out.
        self.history.count("renewals while the disk stalled")
        self._pause()
        if self._random.random() < 0.5:
            self._set_disk(self._sound_disk)
            self._pause()

    def _drop_connections(self) -> None:
        self._proxy.drop_now()
        self._pause()

    def _lose_replies(self) -> None:
        self._proxy.drop_at_next_reply()
        self._pause()

    def _await_job(self) -> None:
        """Gives a slow driver the time to start, and shows that the clients still get work done."""
        before = self.history.counts["jobs checked"]
        if not _wait_for(lambda: self.history.counts["jobs checked"] > before):
            self._violate(f"no progress: no job has succeeded\n{self._daemon.log()[-4000:]}")

    def _signal_driver(self, signal_number: int) -> int | None:
        """Returns a descriptor for the driver, unless it was gone before the signal."""
        self._await_job()
        for pid in self._daemon.driver_pids():
            with contextlib.suppress(ProcessLookupError), contextlib.ExitStack() as stack:
                driver = os.pidfd_open(pid)
                stack.callback(os.close, driver)
                if pid in self._daemon.driver_pids():  # The descriptor is that very process's.
                    signal.pidfd_send_signal(driver, signal_number)
                    self.history.count(f"drivers sent {signal.Signals(signal_number).name}")
                    stack.pop_all()
                    return driver
        return None

    def _kill_driver(self) -> None:
        if (driver := self._signal_driver(signal.SIGKILL)) is not None:
            os.close(driver)
        self._await_job()

    def _stop_driver(self) -> None:
        if (driver := self._signal_driver(signal.SIGSTOP)) is None:
            return
        self._stopped_drivers.append(driver)
        self._pause()
        if self._random.random() < 0.3:
            self._await_job()  # The daemon must replace the driver.

    def _bury_drivers(self, seconds: float) -> None:
        while self._stopped_drivers:
            driver = self._stopped_drivers.pop()
            if not select.select([driver], [], [], seconds)[0]:
                self._violate("leaked driver: a stopped driver outlived its daemon")
                with contextlib.suppress(ProcessLookupError):
                    signal.pidfd_send_signal(driver, signal.SIGKILL)
            os.close(driver)

    def _all_is_free(self) -> bool:
        return not self._witness.list_leases() and all(
            (device.free_units, device.free_memory_bytes)
            == (device.units, device.leasable_memory_bytes)
            for device in self._witness.list_devices()
        )

    def _finish(self, tenants: list[Tenant]) -> None:
        if not _wait_for(lambda: not any(tenant.is_alive() for tenant in tenants), 60):
            self._violate("no progress: a client never finished")
        if not _wait_for(self._all_is_free):
            self._violate(f"leak: {self._witness.list_leases()} {self._witness.list_devices()}")
            return
        # What is listed as free can be had.
        parts = [{"device": device.id} for device in self._devices]
        self._witness.release(self._witness.acquire({"parts": parts, "request_id": "everything"}))
        self.history.counts["connections dropped"] = self._proxy.dropped
        if (status := self._daemon.stop()) != 0:
            self._violate(f"daemon died: status {status}\n{self._daemon.log()[-4000:]}")
