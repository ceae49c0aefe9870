"""Calls the daemon through plain gRPC, and writes what it hears into the history."""

import math
import time
from collections.abc import Collection
from typing import Any

import grpc
from history import Grant, History, Partition, Span

from grpc_api import load_symbols

DISCONNECTED = "DISCONNECTED"
ENDED = ("LEASE_EXPIRED", "LEASE_ENDED", "LEASE_NOT_FOUND")
# After these the outcome is unknown, and the call can be made again.
UNSETTLED = (DISCONNECTED, "STORE_FAILED", "LEASE_UNSETTLED")

_PATIENCE_SECONDS = 30
_ACTIVE = 1


class CallError(Exception):
    def __init__(self, reason: str, details: dict[str, str], span: Span) -> None:
        super().__init__(reason)
        self.reason = reason
        self.details = details
        self.span = span


class Witness:
    """One connection, for one thread."""

    def __init__(self, address: str, history: History) -> None:
        self._address = address
        self._history = history
        self._symbols = load_symbols()
        self._channel: grpc.Channel | None = None

    def hang_up(self) -> None:
        """The next call connects afresh, with none of gRPC's back-off."""
        if self._channel is not None:
            self._channel.close()
        self._channel = None

    def call(self, name: str, request: Any, expected: Collection[str] = ()) -> tuple[Any, Span]:
        """Raises CallError. A reason that is neither unsettled nor expected is a violation too."""
        service, method_name = f"devbroker.v1.{name}".split("/")
        method = self._symbols.pool.FindServiceByName(service).methods_by_name[method_name]
        request_type = self._symbols.GetSymbol(method.input_type.full_name)
        if self._channel is None:
            options = [("grpc.use_local_subchannel_pool", 1), ("grpc.enable_retries", 0)]
            self._channel = grpc.insecure_channel(self._address, options)
        stub = (
            self._channel.stream_unary if method.client_streaming else self._channel.unary_unary
        )(
            f"/{service}/{method_name}",
            lambda fields: request_type(**fields).SerializeToString(),
            self._symbols.GetSymbol(method.output_type.full_name).FromString,
        )
        sent = time.monotonic()
        try:
            return stub(request, timeout=_PATIENCE_SECONDS), Span(sent, time.monotonic())
        except grpc.RpcError as failure:
            error = self._parse(failure, Span(sent, time.monotonic()))
            if error.reason not in (*UNSETTLED, *expected):
                self._history.violations.append(f"unexpected error: {name}: {failure}")
        if error.reason == DISCONNECTED:
            self.hang_up()
        else:
            self._history.count(f"errors: {error.reason}")
        raise error

    def call_on(
        self, lease_id: str, name: str, request: Any, expected: Collection[str] = ()
    ) -> tuple[Any, Span]:
        """Like call(), for one that may report the end of this lease."""
        try:
            return self.call(name, request, (*expected, *ENDED))
        except CallError as error:
            if error.reason in ENDED:
                how = error.reason.removeprefix("LEASE_").replace("_", " ").lower()
                how = "released" if "released" in error.details else how
                self._history.story(lease_id).ends.append((error.span, how))
            raise

    def acquire(self, request: dict[str, Any]) -> Grant:
        self._history.requests.setdefault(request["request_id"], time.monotonic())
        # A request that is repeated may find its lease ended.
        expected = ("DEVICES_BUSY", "LEASE_EXPIRED")
        reply, span = self.call("LeaseService/AcquireLease", request, expected)
        return self._note(reply.lease, span)

    def renew(self, grant: Grant) -> None:
        reply, span = self.call_on(grant.id, "LeaseService/RenewLease", {"lease_id": grant.id})
        self._note(reply.lease, span)
        self._history.story(grant.id).renewals.append(span)
        self._history.count("renewals")

    def release(self, grant: Grant) -> None:
        story = self._history.story(grant.id)
        if story.release_sent == math.inf:
            story.release_sent = time.monotonic()
        _, span = self.call_on(grant.id, "LeaseService/ReleaseLease", {"lease_id": grant.id})
        story.ends.append((span, "released now"))
        self._history.count("releases")

    def list_leases(self) -> list[Grant]:
        reply, span = self.call("LeaseService/ListLeases", {"page_size": 1000})
        grants = [self._note(lease, span) for lease in reply.leases]
        self._history.lists.append((span, grants))
        self._history.count("lists")
        return grants

    def list_devices(self) -> list[Any]:
        return list(self.call("DeviceService/ListDevices", {})[0].devices)

    def _note(self, lease: Any, span: Span) -> Grant:
        partitions = (Partition(p.device, tuple(p.units), p.memory_bytes) for p in lease.partitions)
        ttl = lease.ttl.ToNanoseconds() / 1e9
        grant = Grant(lease.id, lease.fencing_token, lease.request_id, ttl, tuple(partitions))
        if lease.state != _ACTIVE:
            self._history.violations.append(f"inactive lease: {lease}")
        self._history.saw(grant, span)
        return grant

    def _parse(self, failure: Any, span: Span) -> CallError:
        details = dict(failure.trailing_metadata() or ()).get("grpc-status-details-bin")
        if details is None:
            lost = failure.code() == grpc.StatusCode.UNAVAILABLE
            return CallError(DISCONNECTED if lost else failure.code().name, {}, span)
        status = self._symbols.GetSymbol("devbroker.status.v1.Status").FromString(details)
        info_type = self._symbols.GetSymbol("devbroker.status.v1.ErrorInfo")
        info = info_type.FromString(status.details[0].value)
        return CallError(info.reason, dict(info.metadata), span)
