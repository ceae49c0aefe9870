"""nonzero on the real daemon, against numpy.argwhere."""

import array
import math
import os
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import devbroker
from harness import MIB, SELECTOR, assert_argwhere, sparse

TYPES = ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8", "c8", "c16"]


def random_values(rng, dtype, count):
    if dtype.kind in "fc":
        special = [-0.0, np.nan, np.inf, -np.inf, np.finfo(dtype).smallest_subnormal, 1.5]
        values = np.array(special + [1j] * (dtype.kind == "c"), dtype)[
            rng.integers(0, len(special) + (dtype.kind == "c"), count)
        ]
    else:
        # One bit in each, so that every byte of an element is tried alone.
        bits = np.uint64(1) << rng.integers(0, 8 * dtype.itemsize, count).astype(np.uint64)
        values = bits.astype(f"u{dtype.itemsize}").view(dtype)
    values[rng.random(count) >= rng.choice([0, 0.01, 0.5, 1])] = 0
    return values


def random_view(rng, elements):
    """An array of any type, rank, byte order and layout."""
    rank = rng.integers(0, 6)
    longest = max(2, round(2 * elements ** (1 / max(rank, 1))))
    shape = rng.integers(0 if rng.random() < 0.1 else 1, longest, rank)
    x = random_values(rng, np.dtype(rng.choice(TYPES)), math.prod(shape.tolist())).reshape(shape)
    if rng.random() < 0.3:
        x = x.byteswap().view(x.dtype.newbyteorder())
    layout = rng.integers(0, 5)
    if layout == 1:
        return x.copy(order="F")
    if layout == 2:
        steps = (slice(None, None, rng.choice([1, 2, -1, -3])) for _ in shape)
        return x[(*steps, ...)].transpose(rng.permutation(rank))
    if layout == 3:
        return np.broadcast_to(x, (2, *x.shape))
    if layout == 4:
        return np.frombuffer(b"\0" + x.tobytes(), x.dtype, offset=1).reshape(x.shape)
    return x


@pytest.mark.parametrize(("seed", "cases", "elements"), [(1, 400, 300), (2, 24, 500_000)])
def test_equals_argwhere(lease, seed, cases, elements):
    for case in range(cases):
        x = random_view(np.random.default_rng([seed, case]), elements)
        print(case, x.dtype, x.shape, x.strides)
        assert_argwhere(devbroker.nonzero(x), x)
        if case % 4 == 0:
            assert devbroker.count_nonzero(x) == len(np.argwhere(x))
            with devbroker.upload(x) as buffer, devbroker.nonzero_buffer(buffer) as kept:
                assert_argwhere(kept.download(), x)
                assert_argwhere(devbroker.nonzero(buffer), x)
                np.testing.assert_array_equal(buffer.download(), x)


def test_borrows_a_device_with_no_lease(client):
    for x in (sparse((5, 7)), sparse((1100, 1000))):
        assert_argwhere(devbroker.nonzero(x, device=SELECTOR), x)
        assert_argwhere(devbroker.nonzero(x), x)


class OnlyDlpack:
    def __init__(self, x):
        self._x = x

    def __dlpack__(self, **options):
        return self._x.__dlpack__(**options)

    def __dlpack_device__(self):
        return self._x.__dlpack_device__()


@pytest.mark.parametrize(
    ("x", "expected"),
    [
        ([[0, 1.5, 0], [0, 0, -2]], [[0, 1], [1, 2]]),
        ((False, True), [[1]]),
        (range(3), [[1], [2]]),
        ([], []),
        (7, [[]]),
        (-0.0, []),
        (np.float16(1), [[]]),
        (b"a\0b", [[0], [2]]),
        (bytearray(b"\0b"), [[1]]),
        (memoryview(b"a\0\0\0b")[::2], [[0], [2]]),
        (array.array("d", [0, -0.0, 3]), [[2]]),
        (np.ma.array([1, 2, 0], mask=[True, False, False]), [[1]]),
        (OnlyDlpack(np.eye(2)[::-1]), [[0, 1], [1, 0]]),
    ],
)
def test_takes_anything_array_like(lease, x, expected):
    assert devbroker.nonzero(x).tolist() == expected


@pytest.mark.parametrize(
    "x", [None, "text", {1: 2}, [[1], [2, 3]], [2**70], np.zeros(2, "M8[s]"), np.zeros(2, "i4,i4")]
)
def test_refuses_what_is_no_array_of_numbers(client, x):
    with pytest.raises(devbroker.BadTensorError, match=type(x).__name__):
        devbroker.nonzero(x)


def test_as_tuple_indexes_the_input(lease):
    x = sparse((4, 5, 6))
    np.testing.assert_array_equal(devbroker.nonzero(x, as_tuple=True), np.nonzero(x))
    assert x[devbroker.nonzero(x, True)].all()
    assert [axis.tolist() for axis in devbroker.nonzero(3, as_tuple=True)] == [[0]]
    assert [axis.tolist() for axis in devbroker.nonzero(0, as_tuple=True)] == [[]]
    assert devbroker.nonzero(x).flags.writeable


def test_bfloat16_of_ml_dtypes(lease):
    bfloat16 = pytest.importorskip("ml_dtypes").bfloat16
    x = np.array([[0, -0.0, 1e-40], [np.nan, 0, 2]], bfloat16)
    assert devbroker.nonzero(x[:, ::-1]).tolist() == [[0, 0], [1, 0], [1, 2]]
    back = devbroker.upload(x).download()
    assert (back.dtype, back.tobytes()) == (x.dtype, x.tobytes())


@pytest.mark.parametrize("view", [np.s_[:], np.s_[::-1, ::2], np.s_[None, :1]])
def test_a_large_input_is_never_copied_whole(lease, view):
    x = np.zeros((2, 32 * MIB), np.uint8)[view]
    x[..., -1] = 1
    tracemalloc.start()
    try:
        found = devbroker.nonzero(x)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert_argwhere(found, x)
    assert peak < 8 * MIB


def test_a_result_past_the_budget_streams_but_cannot_stay(client):
    x = np.ones((1000, 1000), bool)
    with devbroker.lease(SELECTOR, memory="8MiB"):
        with pytest.raises(devbroker.OverBudgetError) as caught:
            devbroker.nonzero_buffer(x)
        assert caught.value.details["count"] == "1000000"
        with pytest.raises(devbroker.OverBudgetError):
            devbroker.nonzero(np.broadcast_to(True, 1 << 36))
        assert_argwhere(devbroker.nonzero(x), x)


def test_threads_share_a_lease(lease):
    arrays = [sparse((n + 1, 3000 * (n % 5) + 1)) for n in range(64)]
    with ThreadPoolExecutor(8) as pool:
        for x, found in zip(arrays, pool.map(lease.nonzero, arrays), strict=True):
            assert_argwhere(found, x)


@pytest.mark.parametrize("through_a_link", [False, True])
def test_bulk_data_is_shared_or_else_streamed(broker, monkeypatch, through_a_link):
    socket = broker.socket
    if through_a_link:
        socket = broker.folder / "link.sock"
        socket.symlink_to(broker.socket)
    writes = []
    pwrite = os.pwrite
    monkeypatch.setattr(os, "pwrite", lambda *words: writes.append(1) or pwrite(*words))
    x = sparse((6, 2 * MIB), np.int8)[:, ::2]
    with devbroker.connect(socket) as client, client.lease(SELECTOR) as lease:
        assert_argwhere(lease.nonzero(x), x)
        assert bool(writes) != through_a_link
        buffer = lease.upload(x)
        assert_argwhere(lease.nonzero(buffer), x)
        assert np.array_equal(buffer.download(), x)


def test_a_process_that_cannot_take_shared_memory_streams(client, monkeypatch):
    monkeypatch.setattr("socket.recv_fds", lambda *_: (b"m", [], 0, None))
    x = sparse((6, MIB), np.int8)
    with client.lease(SELECTOR, memory="8MiB") as lease:
        assert_argwhere(lease.nonzero(x), x)
        buffer = lease.upload(x)
        assert_argwhere(lease.nonzero(buffer), x)
        assert np.array_equal(buffer.download(), x)
