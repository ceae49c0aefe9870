"""When to try a call again."""

import math
import random
import time
from collections.abc import Callable
from typing import TypeVar

from ._errors import DeadlineError, Error, UnavailableError

_T = TypeVar("_T")

_FIRST_PAUSE = 0.01
LONGEST_PAUSE = 0.2
_SETTLING_TIME = 5.0

# Leaves the sequence of a program that has seeded `random` alone.
_JITTER = random.SystemRandom()


class Countdown:
    def __init__(self, duration: float) -> None:
        self._end = time.monotonic() + duration

    def left(self) -> float:
        return max(self._end - time.monotonic(), 0.0)


class Retry:
    """Waits for an absent daemon for `patience`, and briefly for what passes by itself.

    Nothing is tried again after `timeout`.
    """

    def __init__(self, patience: float, timeout: float = math.inf) -> None:
        self._patience = patience
        self._timeout = Countdown(timeout)
        self.reset()

    def reset(self) -> None:
        """Notes that the daemon has answered."""
        self._countdowns: dict[bool, Countdown] = {}
        self._pause = _FIRST_PAUSE

    def after(self, error: Error) -> bool:
        """Pauses and returns True, if the call is worth trying again."""
        away = isinstance(error, UnavailableError)
        if not away and error.reason != "LEASE_UNSETTLED" and "transient" not in error.details:
            return False
        patience = self._countdowns.setdefault(
            away, Countdown(self._patience if away else _SETTLING_TIME)
        )
        if not patience.left():
            return False
        # The jitter keeps the clients of a restarted daemon from all calling at once.
        pause = self._pause * _JITTER.uniform(0.5, 1)
        time.sleep(min(pause, patience.left(), self._timeout.left()))
        self._pause = min(self._pause * 2, LONGEST_PAUSE)
        return True

    def run(self, attempt: Callable[[float], _T]) -> _T:
        """Calls `attempt` with what is left of the timeout, until it succeeds or can't."""
        while True:
            try:
                return attempt(self._timeout.left())
            except Error as error:
                if not self.after(error):
                    raise
                if not self._timeout.left():
                    raise DeadlineError(f"the call's timeout has passed: {error}") from None
