"""What the clients asked for and were told. Times are on the monotonic clock, like the daemon's."""

import threading
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple


class Span(NamedTuple):
    """A call, which took effect at some moment between these."""

    sent: float
    answered: float


class Partition(NamedTuple):
    device: str
    units: tuple[int, ...]
    memory: int


class Grant(NamedTuple):
    """What never changes about a lease."""

    id: str
    token: int
    request_id: str
    ttl: float
    partitions: tuple[Partition, ...]


@dataclass
class Story:
    """All that was heard of one lease."""

    active: list[Span] = field(default_factory=list)
    renewals: list[Span] = field(default_factory=list)
    # With the reason: "released", "expired", "not found" and so on.
    ends: list[tuple[Span, str]] = field(default_factory=list)
    release_sent: float = float("inf")


@dataclass
class Life:
    """One run of the daemon."""

    launched: float
    disk_failed: bool = False


@dataclass
class History:
    leasable_memory: dict[str, int] = field(default_factory=dict)
    # When each request id was first sent.
    requests: dict[str, float] = field(default_factory=dict)
    grants: set[Grant] = field(default_factory=set)
    stories: defaultdict[str, Story] = field(default_factory=lambda: defaultdict(Story))
    lists: list[tuple[Span, list[Grant]]] = field(default_factory=list)
    lives: list[Life] = field(default_factory=list)
    counts: Counter[str] = field(default_factory=Counter)
    # What was seen to be wrong on the spot, each as "kind: details".
    violations: list[str] = field(default_factory=list)
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def story(self, lease_id: str) -> Story:
        with self._lock:
            return self.stories[lease_id]

    def saw(self, grant: Grant, span: Span) -> None:
        """Notes that a call showed the lease as active."""
        self.grants.add(grant)
        self.story(grant.id).active.append(span)

    def count(self, name: str) -> None:
        with self._lock:
            self.counts[name] += 1
