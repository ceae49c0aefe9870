"""One socket to the daemon. No exception of gRPC's gets past it."""

import contextlib
import math
import os
import queue
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

import grpc

from ._address import Address
from ._credentials import Secrets
from ._decoding import reported_error
from ._errors import (
    ClosedError,
    DeadlineError,
    Error,
    NotSupportedError,
    UnavailableError,
    error_for,
)
from ._schema import METHODS, Message
from ._version import __version__

# Covers the longest pause between gRPC's attempts to connect, with its jitter.
_RECONNECT_WAIT = 0.5
# gRPC's deadlines overflow long before floats do.
_LONGEST_TIMEOUT = 400 * 24 * 3600.0

# The process that made the first channel. gRPC's threads and locks don't survive a fork.
_grpc_pid: int | None = None


def forked() -> bool:
    """Whether this process was forked from one that had connected."""
    return _grpc_pid not in (None, os.getpid())


def refuse_if_forked() -> None:
    if forked():
        raise ClosedError(
            "this process was forked from one that had connected to devbrokerd, and gRPC does not "
            "survive that; start it with multiprocessing's 'spawn' or 'forkserver' method",
            reason="FORKED",
        )


def _options(address: Address) -> list[tuple[str, Any]]:
    options: dict[str, Any] = {
        # Without this, channels to one address share a socket.
        "grpc.use_local_subchannel_pool": 1,
        # gRPC's retries keep a copy of what was sent.
        "grpc.enable_retries": 0,
        "grpc.initial_reconnect_backoff_ms": 100,
        # Well within the shortest TTL, which is all that a restarted daemon waits for a renewal.
        "grpc.max_reconnect_backoff_ms": 250,
        # A selection has a decision for each part, and each of those names every device.
        "grpc.max_receive_message_length": 64 << 20,
        "grpc.primary_user_agent": f"devbroker-python/{__version__}",
    }
    if address.local:
        options["grpc.enable_http_proxy"] = 0
    else:
        # Finds a peer that vanished during a long job. A server allows a ping every five minutes.
        options["grpc.keepalive_time_ms"] = 6 * 60 * 1000
    return list(options.items())


def _open(address: Address, secrets: Secrets) -> grpc.Channel:
    if not (address.is_tcp and secrets.any()):
        return grpc.insecure_channel(address.target, _options(address))
    tls = grpc.ssl_channel_credentials(
        secrets.ca or None, secrets.key or None, secrets.certificate or None
    )
    return grpc.secure_channel(address.target, tls, _options(address))


class Channel:
    """Thread-safe. Requests are encoded messages."""

    def __init__(self, address: Address, secrets: Secrets) -> None:
        global _grpc_pid
        refuse_if_forked()
        _grpc_pid = os.getpid()
        self._address = address
        self.companion = address.companion
        self._grpc = _open(address, secrets)
        self._metadata = [("authorization", f"Bearer {secrets.token}")] if secrets.token else None
        self._stubs: dict[str, Any] = {}
        self._lost = False
        self._closed = False
        # When a call last succeeded, on the monotonic clock.
        self.heard = -math.inf

    def close(self) -> None:
        self._closed = True
        self._grpc.close()

    def call(self, name: str, request: bytes | Iterator[bytes], timeout: float) -> Message:
        """Makes a call that has one answer."""
        answer = self._start(name, request, timeout)
        self.heard = time.monotonic()
        return METHODS[name].response.FromString(answer)

    def stream(self, name: str, request: bytes | Iterator[bytes], timeout: float) -> "Stream":
        """Prepares a call that has many."""
        return Stream(lambda: self._start(name, request, timeout), self._explain)

    def _start(self, name: str, request: bytes | Iterator[bytes], timeout: float) -> Any:
        refuse_if_forked()
        try:
            # A failed channel fails calls at once, and reconnects promptly only while one waits.
            if self._lost:
                with contextlib.suppress(grpc.RpcError):
                    patience = min(timeout, _RECONNECT_WAIT)
                    self._stub("GetVersion")(
                        b"", timeout=patience, metadata=self._metadata, wait_for_ready=True
                    )
                    self._lost = False
            return self._stub(name)(
                request,
                timeout=timeout if timeout < _LONGEST_TIMEOUT else None,
                metadata=self._metadata,
            )
        except grpc.RpcError as failure:
            raise self._explain(failure) from None
        except ValueError:
            if self._closed:
                raise ClosedError("the client is closed") from None
            raise

    def _stub(self, name: str) -> Any:
        if name not in self._stubs:
            self._stubs[name] = getattr(self._grpc, METHODS[name].kind)(METHODS[name].path)
        return self._stubs[name]

    def _explain(self, failure: grpc.RpcError) -> Error:
        if self._closed:
            return ClosedError("the client is closed")
        if error := reported_error(failure):
            return error
        code, message = failure.code().name, failure.details() or ""
        if code == "DEADLINE_EXCEEDED":
            return DeadlineError("the call did not finish within its timeout")
        # A stream whose socket closes can end with any of these.
        if code in ("UNAVAILABLE", "CANCELLED") or message.startswith("Stream removed"):
            self._lost = True
            # gRPC puts the system's words last, after the layers that they passed through.
            cause = message.rpartition(": ")[2]
            return UnavailableError(
                f"lost the connection to the daemon at {self._address.text}: {cause}",
                details={"cause": cause},
            )
        if code == "UNIMPLEMENTED":
            return NotSupportedError(
                f"the daemon at {self._address.text} does not serve this call; "
                "it may be older than this client"
            )
        # The daemon has cut the call off, and gRPC sends no details then.
        return error_for(code, code if code == "UNAUTHENTICATED" else "", message, {})


class Stream:
    """A call's encoded answers. Leaving a `with` block cancels it, as any thread can.

    The first read starts the call, on a thread of its own. On the caller's, a KeyboardInterrupt
    could strike while grpcio holds a lock that all of the channel's streams then wait for.
    """

    def __init__(self, start: Callable[[], Any], explain: Callable[[grpc.RpcError], Error]) -> None:
        self._start = start
        self._explain = explain
        self._answers = queue.SimpleQueue[bytes | Exception | None]()
        self._call: Any = None
        self._started = False
        self._cancelled = False

    def __enter__(self) -> "Stream":
        return self

    def __exit__(self, *_: object) -> None:
        self.cancel()

    def __iter__(self) -> Iterator[bytes]:
        return iter(self.read, None)

    def read(self, timeout: float = math.inf) -> bytes | None:
        """The next answer, or None at the end. A DeadlineError leaves the call as it is."""
        if not self._started:
            self._started = True
            threading.Thread(target=self._receive, name="devbroker-stream", daemon=True).start()
        try:
            answer = self._answers.get(timeout=timeout if timeout < _LONGEST_TIMEOUT else None)
        except queue.Empty:
            raise DeadlineError("no answer came within the timeout") from None
        if isinstance(answer, Exception):
            raise answer
        return answer

    def cancel(self) -> None:
        self._cancelled = True
        if call := self._call:
            call.cancel()

    def _receive(self) -> None:
        end: Exception | None = None
        try:
            self._call = self._start()
            if self._cancelled:
                self._call.cancel()
            for answer in self._call:
                self._answers.put(answer)
        except grpc.RpcError as failure:
            end = UnavailableError("cancelled") if self._cancelled else self._explain(failure)
        except Exception as error:
            end = error
        # The call has ended, and whoever drops it last takes its lock.
        self._call = None
        self._answers.put(end)
