"""Moves tensors between this process and the daemon. Each function is one attempt.

Bulk data goes through shared memory where that can be had, and otherwise in a stream of chunks.
"""

import functools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _shared_memory
from ._arrays import HostTensor
from ._channel import Channel
from ._decoding import check_job
from ._errors import Error
from ._retry import Countdown
from ._schema import METHODS, Fields, Message

MAX_INLINE_BYTES = 3 << 20
_CHUNK_BYTES = 1 << 20
COORDINATE = np.dtype("<i8")


def _varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)


@functools.lru_cache(maxsize=64)
def _chunk_prefix(message: Any, size: int) -> bytes:
    """What precedes the data in a message that has only a chunk.

    Protobuf would copy each chunk twice more, on its way into a message and out of it.
    """
    length_delimited = 2
    number = message.DESCRIPTOR.fields_by_name["chunk"].number
    return _varint(number << 3 | length_delimited) + _varint(size)


def _requests(name: str, first: Fields, tensor: HostTensor | None) -> Iterator[bytes]:
    method = METHODS[name]
    header = method.encode(first)  # Here, since gRPC's own thread would swallow an error.

    def generate() -> Iterator[bytes]:
        yield header
        for piece in tensor.pieces(_CHUNK_BYTES) if tensor else ():
            yield b"".join((_chunk_prefix(method.request, len(piece)), piece))

    return generate()


def _chunk_in(answer: bytes, message: Any) -> memoryview | None:
    """The data of an answer that is a chunk and nothing else."""
    for prefix_size in range(2, min(len(answer), 6)):
        if answer[:prefix_size] == _chunk_prefix(message, len(answer) - prefix_size):
            return memoryview(answer)[prefix_size:]
    return None


class _Receiver:
    """Fills an array from its start."""

    def __init__(self, array: NDArray[Any]) -> None:
        self.aim_at(array)

    def aim_at(self, array: NDArray[Any]) -> None:
        self._array = array
        self._room = array.reshape(-1).view(np.uint8).data

    def room(self, size: int) -> memoryview:
        """The place for the next `size` bytes."""
        if size > len(self._room):
            raise _broken()
        place, self._room = self._room[:size], self._room[size:]
        return place

    def take(self, answer: bytes, message: Any) -> Message:
        """Stores the answer's chunk, if any. Returns the answer, unless that was all of it."""
        decoded = None
        if (chunk := _chunk_in(answer, message)) is None:
            decoded = message.FromString(answer)
            chunk = decoded.chunk
        self.room(len(chunk))[:] = chunk
        return decoded

    def finish(self) -> NDArray[Any]:
        if len(self._room):
            raise _broken()
        return self._array


def _broken() -> Error:
    return Error("the daemon's answer does not match the size that it announced")


def inline(tensor: HostTensor) -> Fields:
    """A small tensor, as part of a request."""
    return {"spec": tensor.spec, "data": b"".join(tensor.pieces(MAX_INLINE_BYTES))}


def upload(channel: Channel, header: Fields, tensor: HostTensor, timeout: float) -> Message:
    header, time = {**header, "spec": tensor.spec}, Countdown(timeout)
    answers: list[Message] = []
    if tensor.elements.nbytes > _CHUNK_BYTES and _shared_memory.transfer(
        channel, {"upload": header}, time, tensor=tensor, on_answer=answers.append
    ):
        return answers[-1].buffer
    requests = _requests("UploadBuffer", {"header": header}, tensor)
    return channel.call("UploadBuffer", requests, time.left()).buffer


def download(channel: Channel, request: Fields, into: NDArray[Any], timeout: float) -> NDArray[Any]:
    method, receiver, time = METHODS["DownloadBuffer"], _Receiver(into), Countdown(timeout)
    if into.nbytes <= _CHUNK_BYTES or not _shared_memory.transfer(
        channel, {"download": request}, time, room=receiver.room
    ):
        with channel.stream("DownloadBuffer", method.encode(request), time.left()) as answers:
            for answer in answers:
                receiver.take(answer, method.response)
    return receiver.finish()


def nonzero(
    channel: Channel, job: Fields, shape: tuple[int, ...], tensor: HostTensor | None, timeout: float
) -> tuple[Message, NDArray[np.int64]]:
    """Runs a job on `tensor`, or on the buffer that it names. Returns it and any coordinates."""
    wanted = job["output"] == "NONZERO_OUTPUT_COORDINATES"
    largest_result = math.prod(shape) * len(shape) * COORDINATE.itemsize if wanted else 0

    def room_for(result: Message) -> NDArray[np.int64]:
        rows = result.count if wanted and not result.dry_run else 0
        return np.empty((rows, len(shape)), COORDINATE)

    if max(tensor.elements.nbytes if tensor else 0, largest_result) <= MAX_INLINE_BYTES:
        request = METHODS["Nonzero"].encode({"job": {**job, "tensor": tensor and inline(tensor)}})
        response = channel.call("Nonzero", request, timeout)
        check_job(response.job)
        coordinates = room_for(response.job.nonzero)
        coordinates.reshape(-1)[:] = np.frombuffer(response.coordinates, COORDINATE)
        return response.job, coordinates

    job, time = {**job, "streamed": tensor and tensor.spec}, Countdown(timeout)
    receiver = _Receiver(np.empty((0, len(shape)), COORDINATE))
    ended = []

    def follow(item: Message) -> None:
        if item.HasField("counted"):
            receiver.aim_at(room_for(item.counted))
        elif item.HasField("job"):
            ended.append(item.job)

    if not _shared_memory.transfer(
        channel, {"nonzero": job}, time, tensor=tensor, room=receiver.room, on_answer=follow
    ):
        requests = _requests("StreamNonzero", {"job": job}, tensor)
        with channel.stream("StreamNonzero", requests, time.left()) as answers:
            for answer in answers:
                if item := receiver.take(answer, METHODS["StreamNonzero"].response):
                    follow(item)
    if not ended:
        raise _broken()
    check_job(ended[0])
    return ended[0], receiver.finish()
