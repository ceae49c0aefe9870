"""Transfers through the memory of a daemon on this machine.

The memory is read and written through its descriptor, so none of it is mapped into this process.
"""

import contextlib
import os
import queue
import select
import socket
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from ._arrays import HostTensor
from ._channel import Channel
from ._errors import Error, NotSupportedError
from ._retry import Countdown
from ._schema import METHODS, Fields, Message

_TRANSFER = METHODS["Transfer"]
_DONE = _TRANSFER.encode({"done": {}})
_PIECE_BYTES = 1 << 20
_TICKET_SECONDS = 1.0
# Most of a read is the system's making of the array's pages, which several threads do faster.
_READERS = min(os.cpu_count() or 1, 4)


class _Companion(contextlib.ExitStack):
    """A connection to the daemon's companion socket, and the files that come through it."""

    def __init__(self) -> None:
        super().__init__()
        self._file = -1
        self._readers = ThreadPoolExecutor(_READERS, "devbroker-reader")

    def connect(self, path: str, timeout: float) -> bytes:
        """Returns the ticket, or nothing."""
        try:
            self._socket = self.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET))
            self._socket.settimeout(min(timeout, _TICKET_SECONDS))
            self._socket.connect(path)
            return self._socket.recv(256)
        except OSError:
            return b""

    def file_of(self, lent: Message) -> int:
        if lent.new_file:
            _, files, _, _ = socket.recv_fds(self._socket, 16, 1)
            if not files:
                raise OSError("its descriptor did not arrive")
            self._file = files[0]
            os.set_inheritable(self._file, False)
            self.callback(os.close, self._file)
        return self._file

    def fill(self, lent: Message, tensor: HostTensor) -> None:
        """Stops early if the daemon ends the call, which then says why."""
        file, offset, recall = self.file_of(lent), 0, select.poll()
        recall.register(self._socket, select.POLLIN)
        for piece in tensor.pieces(_PIECE_BYTES):
            if recall.poll(0):
                return
            end = offset + len(piece)
            while offset < end:
                offset += os.pwrite(file, piece[offset - end :], offset)

    def read(self, file: int, into: memoryview) -> None:
        def read_part(offset: int) -> None:
            end = min(offset + step, len(into))
            while offset < end:
                if not (got := os.preadv(file, [into[offset:end]], offset)):
                    raise OSError("it is smaller than was announced")
                offset += got

        step = max(-(-len(into) // _READERS), _PIECE_BYTES)
        others = [self._readers.submit(read_part, start) for start in range(step, len(into), step)]
        read_part(0)
        for part in others:
            part.result()

    def __exit__(self, *failure: Any) -> None:
        self._readers.shutdown()  # Before their files are closed.
        super().__exit__(*failure)


def transfer(
    channel: Channel,
    work: Fields,
    timeout: Countdown,
    *,
    tensor: HostTensor | None = None,
    room: Callable[[int], memoryview] | None = None,
    on_answer: Callable[[Message], object] = lambda _: None,
) -> bool:
    """Makes a Transfer call, or returns False and has left nothing behind.

    `room` gives the place for the next so many bytes of output, which are whole only if the call
    succeeds. `on_answer` takes the answers that are neither input nor output.
    """
    # The daemon rearranges data of any other layout as it arrives in a stream.
    if tensor and (tensor.spec["column_major"] or tensor.spec["big_endian"]):
        return False
    with _Companion() as companion:
        if not (
            ticket := channel.companion and companion.connect(channel.companion, timeout.left())
        ):
            return False
        requests = queue.SimpleQueue[bytes | None]()
        companion.callback(requests.put, None)
        requests.put(_TRANSFER.encode({"start": {"ticket": ticket, **work}}))
        answer, delivered = None, False
        try:
            with channel.stream("Transfer", iter(requests.get, None), timeout.left()) as answers:
                for answer in map(_TRANSFER.response.FromString, answers):
                    try:
                        if answer.HasField("input") and tensor:
                            companion.fill(answer.input, tensor)
                        elif answer.HasField("output") and room:
                            file, delivered = companion.file_of(answer.output), True
                            companion.read(file, room(answer.output.size_bytes))
                        else:
                            on_answer(answer)
                            continue
                    except OSError as error:
                        if delivered:
                            raise Error(f"can't use the daemon's shared memory: {error}") from None
                        # The call's end shows that the daemon has given back what it held.
                        requests.put(None)
                        with contextlib.suppress(Error):
                            list(answers)
                        return False
                    requests.put(_DONE)
        except NotSupportedError:
            if answer is None:
                return False
            raise
    return True
