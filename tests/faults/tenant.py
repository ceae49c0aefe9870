"""A client that takes leases, works on them, and gives them up or forgets them."""

import contextlib
import itertools
import random
import threading
import time
import traceback
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from history import Grant, History
from witness import UNSETTLED, CallError, Witness

_T = TypeVar("_T")
_JOB_FAILURES = ("DEVICE_LOST", "BUFFER_LOST")


def insist(call: Callable[[], _T]) -> _T:
    """Repeats a call until its outcome is known."""
    deadline = time.monotonic() + 120
    while True:
        try:
            return call()
        except CallError as error:
            if error.reason not in UNSETTLED:
                raise
            if time.monotonic() > deadline:
                raise TimeoutError(f"still {error.reason}") from error
            time.sleep(0.02)


class Tenant(threading.Thread):
    def __init__(
        self, name: str, address: str, devices: list[Any], history: History, seed: int
    ) -> None:
        super().__init__(name=name, daemon=True)
        self.leave = threading.Event()
        self._witness = Witness(address, history)
        self._devices = devices
        self._history = history
        self._random = random.Random(seed)

    def run(self) -> None:
        try:
            for number in itertools.count():
                if self.leave.wait(self._random.uniform(0, 0.03)):
                    break
                with contextlib.suppress(CallError):
                    if self._random.random() < 0.1:
                        self._borrow()
                    else:
                        self._lease(f"{self.name}-{number}")
        except Exception:
            self._history.violations.append(f"client failed: {traceback.format_exc()}")
        self._witness.hang_up()

    def _request(self, request_id: str) -> dict[str, Any]:
        device = self._random.choice(self._devices)
        count = self._random.choice([1, 1, 1, 2]) if device.units > 1 else 1
        parts = []
        for _ in range(count):
            # Among several devices, the daemon chooses.
            selector = "gpu" if len(self._devices) > 1 and device.simulated else device.id
            units = self._random.randint(
                1, max(1, device.units // (2 if count > 1 else 1) * 3 // 4)
            )
            parts.append({"device": selector, "units": units})
            if self._random.random() < 0.3:
                share = self._random.uniform(0.1, 0.45)
                parts[-1]["memory_bytes"] = int(device.leasable_memory_bytes * share)
        request = {"parts": parts, "request_id": request_id}
        request["ttl"] = {"seconds": self._random.choice([1, 1, 2])}
        if self._random.random() < 0.5:
            request["wait"] = {"nanos": 300_000_000}
        return request

    def _lease(self, request_id: str) -> None:
        request = self._request(request_id)
        grant = insist(lambda: self._witness.acquire(request))
        self._history.count("grants")
        if len(grant.partitions) > 1:
            self._history.count("grants of several parts")
        for _ in range(self._random.randint(0, 4)):
            time.sleep(self._random.uniform(0, 0.02))
            step = self._random.random()
            if step < 0.4:
                insist(lambda: self._witness.renew(grant))
            elif step < 0.55:
                insist(lambda: self._witness.acquire(request))
                self._history.count("requests repeated")
            else:
                self._work(grant)
        # An abandoned lease holds its units for a whole TTL, which one device can seldom spare.
        if self._random.random() < (0.1 if len(self._devices) > 1 else 0.02):
            self._history.count("leases left to expire")
            if self._random.random() < 0.5:
                return
            self.leave.wait(grant.ttl * self._random.uniform(0.8, 1.5))
        insist(lambda: self._witness.release(grant))

    def _work(self, grant: Grant) -> None:
        partition = self._random.randrange(len(grant.partitions))
        place = {"lease_id": grant.id, "partition": partition}
        array, tensor = self._tensor()
        source: dict[str, Any] = {"tensor": tensor}
        try:
            if not self._devices[0].simulated and self._random.random() < 0.5:
                items = [{"header": place | {"spec": tensor["spec"]}}, {"chunk": tensor["data"]}]
                name = "BufferService/UploadBuffer"
                reply, _ = self._witness.call_on(grant.id, name, iter(items), _JOB_FAILURES)
                source = {"buffer": {"buffer_id": reply.buffer.id}}
            job = {"job": {"queue": place, **source}}
            reply, _ = self._witness.call_on(grant.id, "JobService/Nonzero", job, _JOB_FAILURES)
        except CallError:
            return  # The lease's next call finds out whether it has ended.
        self._check(reply, array)

    def _borrow(self) -> None:
        array, tensor = self._tensor()
        job = {"job": {"device": self._random.choice(self._devices).id, "tensor": tensor}}
        reply, _ = self._witness.call("JobService/Nonzero", job, ("DEVICES_BUSY", "DEVICE_LOST"))
        self._check(reply, array)

    def _tensor(self) -> tuple[Any, dict[str, Any]]:
        numbers = np.random.default_rng(self._random.getrandbits(32))
        array = numbers.integers(0, 3, numbers.integers(1, 60, 2), dtype="<i4")
        spec = {"data_type": "DATA_TYPE_INT32", "shape": array.shape}
        return array, {"spec": spec, "data": array.tobytes()}

    def _check(self, reply: Any, array: Any) -> None:
        if reply.job.simulated:
            right = reply.job.nonzero.count == array.size
        else:
            right = reply.coordinates == np.argwhere(array).astype("<i8").tobytes()
        self._history.count("jobs checked")
        if not right:
            self._history.violations.append(f"wrong result: {reply.job}")
