"""A connection to one daemon: its calls, with their timeouts and retries."""

import collections
import os
import re
import time
import uuid
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from ._address import default_sockets, parse_address
from ._channel import Channel, forked, refuse_if_forked
from ._credentials import Secrets
from ._decoding import decode
from ._errors import (
    BadRequestError,
    DeadlineError,
    Error,
    NotFoundError,
    NotSupportedError,
    RefusedError,
    UnavailableError,
)
from ._retry import Retry
from ._schema import METHODS, Fields, Message
from ._values import Decision, Device

_T = TypeVar("_T")

# A daemon that has answered this recently is taken to be there still.
_RECENTLY = 0.005
# A refusal is sent before its decision is stored.
_DECISION_PAUSES = (0, 0.002, 0.01, 0.05, 0.2, 0.5)


@dataclass(frozen=True)
class Timeouts:
    connect: float = 5
    call: float = 30
    retry: float = 30


def no_answer(timeout: float) -> UnavailableError:
    return UnavailableError(f"the daemon did not answer within {timeout:g} s")


class Connection:
    """Thread-safe."""

    def __init__(self, address: str, secrets: Secrets, timeouts: Timeouts) -> None:
        parsed = parse_address(address)
        self.address = parsed.text
        self.timeouts = timeouts
        self.main = Channel(parsed, secrets)
        # It carries no tensors, so no transfer delays a renewal.
        self.leases = Channel(parsed, secrets)
        self.current_device: Device | None = None
        self.has_submitted = False
        self._dropped = collections.deque[Callable[[], object]]()
        self.daemon_version = self._greet()

    def _greet(self) -> str:
        try:
            retry = Retry(0, self.timeouts.connect)
            return str(retry.run(lambda left: self.main.call("GetVersion", b"", left)).version)
        except BaseException as error:
            self.close()
            if isinstance(error, DeadlineError):
                raise UnavailableError(f"no answer within {self.timeouts.connect:g} s") from None
            if isinstance(error, NotSupportedError):
                raise UnavailableError("what listens there is not devbrokerd") from None
            if isinstance(error, Error) and not error.reason:
                raise UnavailableError(error.details.get("cause", str(error))) from None
            raise

    def close(self) -> None:
        self.main.close()
        self.leases.close()

    def call(
        self,
        name: str,
        fields: Fields,
        *,
        patience: float | None = None,
        timeout: float | None = None,
    ) -> Message:
        """Makes a call whose lateness means that the daemon is stuck.

        Unless `patience` is 0, the call must be safe to repeat.
        """
        method = METHODS[name]
        request = method.encode(fields)
        channel = self.leases if ".LeaseService/" in method.path else self.main
        limit = self.timeouts.call if timeout is None else timeout
        retry = Retry(self.timeouts.retry if patience is None else patience)
        try:
            return retry.run(lambda _: channel.call(name, request, limit))
        except DeadlineError:
            raise no_answer(limit) from None

    def create(self, name: str, fields: Fields, *, timeout: float | None = None) -> Message:
        """Makes a call that a request id makes safe to repeat."""
        return self.call(name, {**fields, "request_id": uuid.uuid4().hex}, timeout=timeout)

    def repeat(self, attempt: Callable[[float], _T], timeout: float) -> _T:
        """Does work that leaves nothing behind, again if the connection is lost."""
        try:
            return Retry(self.timeouts.retry, timeout).run(attempt)
        except RefusedError as error:
            self.add_decision(error)
            raise

    def once(self, attempt: Callable[[float], _T], timeout: float, *, wait: bool = True) -> _T:
        """Does work that must not be done twice. With `wait`, it first waits for the daemon."""
        deadline = time.monotonic() + timeout
        # An idle channel learns of a restart only by failing a call, which had better not be this.
        if wait and time.monotonic() - self.main.heard > _RECENTLY:
            self.repeat(lambda left: self.main.call("GetVersion", b"", left), timeout)
        return Retry(0, deadline - time.monotonic()).run(attempt)

    def add_decision(self, error: Error) -> None:
        """Fetches the decision that an error names, if the daemon has it."""
        if not error.details.get("decision_id", "").isdigit():
            return
        request = {"id": int(error.details["decision_id"])}
        for pause in _DECISION_PAUSES:
            time.sleep(pause)
            try:
                found = self.call("GetDecision", request, patience=0)
            except NotFoundError:
                continue
            except Error:
                return
            error.decision = decode(Decision, found.decision)
            return

    def when_dropped(self, handle: object, free: Callable[[], object]) -> Callable[[], object]:
        """Has the first tidy() after `handle` is collected call `free`. Returns what cancels that.

        The collector can run on any thread, even inside gRPC, so it must make no call itself.
        """
        return weakref.finalize(handle, self._dropped.append, free).detach

    def tidy(self) -> None:
        """Frees what the program has dropped. Whatever fails here goes with its lease."""
        while self._dropped and not forked():
            try:
                free = self._dropped.popleft()
                free()
            except UnavailableError:
                self._dropped.append(free)
                return
            except (IndexError, Error):
                continue

    def delete(self, name: str, fields: Fields) -> None:
        """Frees a part of a lease, unless it is gone already, or belongs to the parent process."""
        try:
            self.call(name, fields, patience=0)
        except Error as error:
            if error.code not in ("NOT_FOUND", "DATA_LOSS", "FAILED_PRECONDITION"):
                raise

    def free_soon(self, free: Callable[[], object]) -> None:
        """Calls `free` now; or, if the daemon is away, in a later tidy()."""
        try:
            free()
        except UnavailableError:
            self._dropped.append(free)


def _advice(address: str, secrets: Secrets, cause: str) -> str:
    """A failed handshake says little of its cause, least of all to the side that is turned away."""
    if not parse_address(address).is_tcp or re.search("refused|resol|no answer", cause):
        return "check the address, and that devbrokerd is running"
    if not secrets.any():
        return "if it serves TLS, give its CA certificate, and a token or a client certificate"
    return (
        "check that it serves TLS, that its certificate has this name and is signed by the CA, "
        "and that your own, if any, is valid"
    )


def open_connection(address: str | None, secrets: Secrets, timeouts: Timeouts) -> Connection:
    """Connects to `address`, else DEVBROKER_SERVER, else the user's socket, else the system's."""
    refuse_if_forked()
    origin = "" if address else " (from DEVBROKER_SERVER)"
    if named := address or os.environ.get("DEVBROKER_SERVER"):
        try:
            return Connection(named, secrets, timeouts)
        except BadRequestError as error:
            raise BadRequestError(f"{error}{origin}") from None
        except UnavailableError as error:
            raise UnavailableError(
                f"can't reach a daemon at {named}{origin}: {error}; "
                + _advice(named, secrets, str(error))
            ) from None
    failures = []
    for socket in default_sockets():
        try:
            return Connection(socket, secrets, timeouts)
        except (BadRequestError, UnavailableError) as error:
            failures.append(f"{socket} ({error})")
    raise UnavailableError(
        f"can't reach a daemon at {' or '.join(failures)}; "
        "start one by running 'devbrokerd', or name one in DEVBROKER_SERVER"
    )
