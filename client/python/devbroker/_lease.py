"""A lease that this process holds."""

import contextvars
import functools
import weakref
from collections.abc import Iterable, Mapping

from ._contexts import Context, Queue, SubDevice
from ._decoding import decode
from ._errors import BadRequestError, Error
from ._jobs import Runner, synchronize
from ._keeper import LOG, Keeper
from ._place import Place
from ._quantities import Duration, integer
from ._values import LeaseInfo, Partition, Synchronized

# The leases whose `with` blocks this thread or task is in, innermost last.
ENTERED = contextvars.ContextVar[tuple["Lease", ...]]("devbroker_leases", default=())


def checked_labels(labels: Mapping[str, str] | None) -> dict[str, str]:
    if labels is None:
        return {}
    if isinstance(labels, Mapping) and all(isinstance(x, str) for x in (*labels, *labels.values())):
        return dict(labels)
    raise BadRequestError(f"labels map strings to strings, unlike {labels!r}")


class Lease(Runner):
    """A lease that renews itself. Its jobs run on its first partition, or on their buffer's.

    Within its `with` block, the calls that name nothing use it. A lease from lease() is released at
    the end of the block, when it is dropped, and when its client closes or the program exits. One
    from attach() is only detached then.
    """

    def __init__(self, keeper: Keeper, info: LeaseInfo) -> None:
        self.id: str = info.id
        self.fencing_token: int = info.fencing_token
        self.partitions: tuple[Partition, ...] = info.partitions
        self._keeper = keeper
        self._connection = keeper.connection
        # The renewer does it soon; tidy() makes sure that it precedes this client's next request.
        weakref.finalize(self, keeper.dropped).atexit = False
        self._connection.when_dropped(self, functools.partial(keeper.leave, hurry=True))

    def __repr__(self) -> str:
        parts = (f"{len(part.units)} of {part.device}'s units" for part in self.partitions)
        return f"<Lease {self.id}: {', '.join(parts)}>"

    def __enter__(self) -> "Lease":
        ENTERED.set((*ENTERED.get(), self))
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        ENTERED.set(tuple(lease for lease in ENTERED.get() if lease is not self))
        try:
            self._keeper.leave(hurry=kind is not None and not issubclass(kind, Exception))
        except Error as error:
            if kind is None:
                raise
            LOG.warning("lease %s was not released, and lasts until it expires: %s", self.id, error)

    def _place(self, of_buffer: Place | None, device: str | None) -> Place:
        if device is not None:
            raise BadRequestError("a lease's jobs run on its own device, so they take no `device`")
        return self._partition(
            of_buffer.partition if of_buffer and of_buffer.lease_id == self.id else 0
        )

    def _partition(self, index: int) -> Place:
        index = integer(index, "a partition's index", most=len(self.partitions) - 1)
        return Place(self._connection, lease_id=self.id, partition=index, lease=self)

    def check(self) -> None:
        """Raises unless the lease is known to be held. It makes no call, so it suits a tight loop.

        It learns of an end at the next renewal; with `on_event` or `on_lost`, at once.

        Raises:
            LeaseLostError: It has ended.
            UnavailableError: No renewal has got through for a whole TTL, so it may have.
        """
        self._keeper.check()

    def info(self) -> LeaseInfo:
        """The lease as the daemon has it now."""
        return decode(LeaseInfo, self._connection.call("GetLease", {"lease_id": self.id}).lease)

    def update_labels(
        self, labels: Mapping[str, str] | None = None, *, remove: Iterable[str] = ()
    ) -> LeaseInfo:
        """Sets some labels and removes others."""
        request = {
            "lease_id": self.id,
            "set_labels": checked_labels(labels),
            "remove_labels": [remove] if isinstance(remove, str) else list(remove),
        }
        return decode(LeaseInfo, self._connection.call("UpdateLease", request).lease)

    def create_token(self, description: str = "") -> str:
        """Gives the secret of a new token that is good for this lease alone."""
        request = {"token": {"lease_id": self.id, "description": description}}
        return str(self._connection.call("CreateToken", request, patience=0).secret)

    def release(self) -> None:
        """Ends the lease, with its jobs and buffers. It is no error if it has ended already."""
        self._keeper.stop(release=True)

    def detach(self) -> str:
        """Stops renewing, and returns the id. Unless it is tied, the lease lasts for its TTL."""
        self._keeper.stop(release=False)
        return self.id

    def synchronize(self, *, timeout: Duration | None = None) -> Synchronized:
        """Waits for the earlier work on all of the lease's queues."""
        return synchronize(self._partition(0), {"lease_id": self.id}, timeout)

    def queue(self, partition: int = 0) -> Queue:
        """A partition's queue, in its default context."""
        return Queue(self._partition(partition))

    def root(self, partition: int = 0) -> SubDevice:
        """A partition, as a sub-device that can be split."""
        place = self._partition(partition)
        answer = self._connection.call("GetSubDevice", place.partition_for("a sub-device"))
        return SubDevice(place, answer.sub_device, None)

    def context(self, members: Iterable[SubDevice]) -> Context:
        """Makes a context over sub-devices of one partition, which may include its root."""
        return Context(self.id, members)
