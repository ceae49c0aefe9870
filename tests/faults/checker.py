"""Finds the promises that a history shows to be broken. It knows nothing of the daemon's code."""

import bisect
import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from history import Grant, History, Span


class Tenancy(NamedTuple):
    """When a lease must have had its units."""

    grant: Grant
    since: float
    until: float


def check(history: History) -> list[str]:
    """Each violation, as "kind: details"."""
    return [*history.violations, *_Checker(history).run()]


class _Checker:
    def __init__(self, history: History) -> None:
        self._history = history
        self._launches = [life.launched for life in history.lives]
        self._grants = sorted(history.grants, key=lambda grant: (grant.token, grant.id))
        # For each run of the daemon, when its last acknowledged release was sent.
        self._last_commit: defaultdict[int, float] = defaultdict(lambda: -math.inf)
        for story in history.stories.values():
            for span, how in story.ends:
                if how == "released now" and (life := self._life_of(span)) is not None:
                    self._last_commit[life] = max(self._last_commit[life], span.sent)

    def run(self) -> Iterator[str]:
        yield from self._check_identities()
        tenancies = []
        for grant in self._grants:
            story = self._history.stories[grant.id]
            expiry = self._earliest_expiry(grant)
            yield from self._check_ends(grant, expiry)
            until = max(min(expiry, story.release_sent), *(span.sent for span in story.active))
            tenancies.append(Tenancy(grant, min(span.answered for span in story.active), until))
        yield from self._check_token_order(tenancies)
        yield from self._check_units(tenancies)
        yield from self._check_memory(tenancies)
        yield from self._check_lists(tenancies)

    def _life_of(self, span: Span) -> int | None:
        """Which run of the daemon served a call, if only one can have."""
        first, last = (bisect.bisect(self._launches, time) - 1 for time in span)
        return first if first == last else None

    def _is_stored(self, renewal: Span) -> bool:
        """Writes are stored in order, so a later one that was acknowledged vouches for it."""
        life = self._life_of(renewal)
        return (
            life is not None
            and not self._history.lives[life].disk_failed
            and self._last_commit[life] > renewal.answered
        )

    def _earliest_expiry(self, grant: Grant) -> float:
        """A restart gives one TTL. Another restart gives another only after a stored renewal."""
        story = self._history.stories[grant.id]
        asked = self._history.requests.get(grant.request_id, -math.inf)
        last_active = max(span.sent for span in story.active)
        last_renewal = max((span.sent for span in story.renewals), default=asked)
        restarts = self._launches[bisect.bisect(self._launches, asked) :]
        events = [(span.sent, span) for span in story.renewals]
        deadline, grace = asked + grant.ttl, None
        for time, renewal in sorted([*events, *((t, None) for t in restarts)], key=lambda e: e[0]):
            if time > max(deadline, last_active, last_renewal):
                break
            if renewal is None:
                deadline = grace = time + grant.ttl if grace is None else grace
            else:
                deadline = time + grant.ttl
                grace = None if self._is_stored(renewal) else grace
        return deadline

    def _check_identities(self) -> Iterator[str]:
        for kind, values in [
            ("changed lease", [grant.id for grant in self._grants]),
            ("reused token", [str(grant.token) for grant in self._grants]),
            ("request granted twice", [grant.request_id for grant in self._grants]),
        ]:
            yield from (f"{kind}: {value}" for value, n in Counter(values).items() if n > 1)
        for grant in self._grants:
            if grant.request_id not in self._history.requests:
                yield f"unasked lease: {grant}"

    def _check_ends(self, grant: Grant, expiry: float) -> Iterator[str]:
        story = self._history.stories[grant.id]
        if not story.ends:
            return
        span, how = min(story.ends, key=lambda end: end[0].answered)
        allowed = {"released now": story.release_sent, "released": story.release_sent}
        if span.answered < (allowed | {"expired": expiry}).get(how, math.inf):
            yield f"lost grant: {grant.id} was {how} at {span}; it could expire at {expiry}"
        if any(active.sent > span.answered for active in story.active):
            yield f"revived lease: {grant.id} was active after it was {how} at {span}"
        if len(reasons := {how.removesuffix(" now") for _, how in story.ends}) > 1:
            yield f"changed end: {grant.id} was {' and '.join(sorted(reasons))}"

    def _check_token_order(self, tenancies: list[Tenancy]) -> Iterator[str]:
        higher: Tenancy | None = None  # Of those with higher tokens, the first to be seen.
        for tenancy in reversed(tenancies):
            grant = tenancy.grant
            if higher and higher.since < self._history.requests.get(grant.request_id, -math.inf):
                yield f"falling token: {grant} was asked for after {higher.grant} was granted"
            if higher is None or tenancy.since < higher.since:
                higher = tenancy

    def _check_units(self, tenancies: list[Tenancy]) -> Iterator[str]:
        """A unit passes from lower tokens to higher, and each lease has left it before the next."""
        holders: dict[tuple[str, int], Tenancy] = {}
        for tenancy in tenancies:
            rivals = set()
            for device, units, _ in tenancy.grant.partitions:
                for unit in units:
                    earlier = holders.get((device, unit))
                    if earlier and (earlier is tenancy or earlier.until > tenancy.since):
                        rivals.add(earlier)
                    if not earlier or earlier.until < tenancy.until:
                        holders[device, unit] = tenancy
            yield from (f"overlap: {rival} and {tenancy}" for rival in rivals)

    def _check_memory(self, tenancies: list[Tenancy]) -> Iterator[str]:
        changes = []
        for grant, since, until in tenancies:
            for device, _, memory in grant.partitions if since < until else ():
                changes += [(since, memory, device), (until, -memory, device)]
        leased: Counter[str] = Counter()
        for time, memory, device in sorted(changes):
            leased[device] += memory
            if memory > 0 and leased[device] > self._history.leasable_memory[device]:
                yield f"overbooked memory: {leased[device]} bytes of {device} at {time}"

    def _check_lists(self, tenancies: list[Tenancy]) -> Iterator[str]:
        lists = sorted(self._history.lists)
        for span, grants in lists:
            partitions = itertools.chain.from_iterable(grant.partitions for grant in grants)
            units = [(device, unit) for device, units, _ in partitions for unit in units]
            if len(units) != len(set(units)):
                yield f"overlap: in the list at {span}: {grants}"
        sent = [span.sent for span, _ in lists]
        for grant, since, until in tenancies:
            for span, grants in lists[bisect.bisect(sent, since) : bisect.bisect(sent, until)]:
                if span.answered < until and grant not in grants:
                    yield f"lost grant: {grant.id} is missing from the list at {span}"
                    break
