"""`devbroker nonzero` gives what numpy.argwhere gives."""

import json
import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from harness import FAILED, MIB, NO_DEVICE, SELECTOR, assert_argwhere, npy, sparse

TYPES = ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8", "c8", "c16"]
WIDE_TYPES = [name for name in TYPES if np.dtype(name).itemsize > 1]
ON_DEVICE = ["--device", SELECTOR]


def single_bits(dtype):
    """One element for each bit of the type, with only that bit set, each followed by a zero."""
    bits = 8 * np.dtype(dtype).itemsize
    rows = np.zeros((bits, 2, bits), np.uint8)
    rows[:, 0] = np.eye(bits)
    return np.packbits(rows).view(dtype).reshape(bits, 2)


@pytest.mark.parametrize("dtype", TYPES)
def test_every_type(broker, dtype):
    array = sparse((37, 5, 211), dtype)
    assert_argwhere(broker.nonzero(array), array)


@pytest.mark.parametrize("dtype", TYPES + [f">{name}" for name in WIDE_TYPES])
def test_every_bit_counts_but_a_sign_of_zero(broker, dtype):
    array = single_bits(dtype)
    assert_argwhere(broker.nonzero(array), array.view("u1") if dtype == "?" else array)


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "c8", "c16"])
def test_special_values(broker, dtype):
    limits = np.finfo(dtype)
    values = [0.0, -0.0, np.nan, -np.nan, np.inf, -np.inf, limits.smallest_subnormal, limits.max]
    if dtype.startswith("c"):
        values = [complex(real, imaginary) for real in values for imaginary in values]
    array = np.array(values, dtype)
    assert_argwhere(broker.nonzero(array), array)


@pytest.mark.parametrize("rank", range(1, 33))
def test_every_rank(broker, rank):
    shape = np.random.default_rng(rank).permutation(([7, 3, 5, 2, 2, 3, 2] + [1] * 32)[:rank])
    array = sparse(tuple(shape), "i2")
    assert_argwhere(broker.nonzero(array), array)


@pytest.mark.parametrize(("value", "shape"), [(0.0, (0, 0)), (2.5, (1, 0))])
def test_rank_zero(broker, value, shape):
    assert broker.nonzero(np.array(value)).shape == shape


@pytest.mark.parametrize("shape", [(0,), (3, 0, 2), (1 << 40, 0), (4, 5)], ids=str)
def test_nothing_to_find(broker, shape):
    assert broker.nonzero(np.zeros(shape, "u1")).shape == (0, len(shape))


@pytest.mark.parametrize("dtype", ["?", "<i2", ">f4", "<f8", ">c16"])
@pytest.mark.parametrize("shape", [(3, 4), (33, 1, 65, 7), (1201, 1103)], ids=str)
def test_fortran_order(broker, dtype, shape):
    array = np.asfortranarray(sparse(shape, dtype))
    assert_argwhere(broker.nonzero(array), array)


@pytest.mark.parametrize("size", [n * MIB + d for n in (1, 3, 4) for d in (-1, 0, 1)] + [41 * MIB])
def test_inputs_around_the_size_of_a_message(broker, size):
    array = sparse(size, "u1", density=0.001)
    array[[0, -1]] = 1
    assert_argwhere(broker.nonzero(array), array)


@pytest.mark.parametrize("size", [n * MIB // 8 + d for n in (3, 16, 32) for d in (-1, 0, 1)])
def test_results_around_the_size_of_a_message_and_of_a_window(broker, size):
    array = np.ones(size, bool)
    assert_argwhere(broker.nonzero(array), array)


def test_rows_that_straddle_chunks_and_windows(broker):
    array = sparse((11, 13, 17, 19, 41), "f2", density=0.6)
    assert_argwhere(broker.nonzero(array), array)


def test_result_past_the_budget_is_streamed(broker):
    lease = broker.acquire("--memory", "8MiB")["id"]
    array = sparse((128, 128, 128), bool, density=0.9)
    coordinates = broker.nonzero(array, "--lease", lease)
    assert coordinates.nbytes > 5 * 8 * MIB
    assert_argwhere(coordinates, array)


def test_input_past_the_budget_is_refused_and_the_lease_stays_usable(broker):
    lease = broker.acquire("--memory", "8MiB")["id"]
    complaint = broker.fails(FAILED, "nonzero", "-", "--lease", lease, stdin=npy(np.ones(2 * MIB)))
    assert "16 MiB" in complaint
    assert "8 MiB" in complaint
    assert_argwhere(broker.nonzero(np.eye(3), "--lease", lease), np.eye(3))


@pytest.mark.parametrize("shape", [(6, 7), (1500, 1000)], ids=str)
def test_standard_input(broker, tmp_path, shape):
    array = sparse(shape)
    broker.ok("nonzero", "-", "-o", tmp_path / "out.npy", *ON_DEVICE, stdin=npy(array))
    assert_argwhere(np.load(tmp_path / "out.npy"), array)


def test_rows_are_printed_without_an_output_file(broker):
    array = sparse((9, 11, 2))
    printed = broker.ok("nonzero", "-", *ON_DEVICE, stdin=npy(array))
    rows = [list(map(int, line.split())) for line in printed.splitlines()]
    assert rows == np.argwhere(array).tolist()


@pytest.mark.parametrize("shape", [(30, 20), (3000, 2000)], ids=str)
def test_count_only(broker, device, shape):
    array = sparse(shape)
    answer = json.loads(
        broker.ok("--json", "nonzero", "-", "--count-only", *ON_DEVICE, stdin=npy(array))
    )
    assert answer["device"] == device["id"]
    assert int(answer["count"]) == np.count_nonzero(array)
    assert list(map(int, answer["shape"])) == [np.count_nonzero(array), 2]


def test_dry_run_gives_the_worst_case(broker):
    zeros = npy(np.zeros((10, 20, 30)))
    answer = json.loads(broker.ok("--json", "nonzero", "-", "--dry-run", *ON_DEVICE, stdin=zeros))
    assert answer["dry_run"] is True
    assert list(map(int, answer["shape"])) == [6000, 3]
    assert int(answer["size_bytes"]) == 6000 * 3 * 8


def test_job_without_a_lease_needs_an_unleased_unit(broker, device):
    lease = broker.acquire()["id"]
    broker.fails(NO_DEVICE, "nonzero", "-", "--device", device["id"], stdin=npy([1]))
    broker.ok("lease", "release", lease)
    assert broker.nonzero([0, 1]).tolist() == [[1]]


def test_lease_can_come_from_the_environment(broker, device):
    env = {"DEVBROKER_LEASE": broker.acquire()["id"]}
    answer = broker.ok("--json", "nonzero", "-", "--count-only", stdin=npy([1]), env=env)
    assert json.loads(answer)["device"] == device["id"]


@pytest.mark.usefixtures("two_units")
def test_two_leases_at_once(broker, tmp_path):
    def work(density):
        lease = broker.acquire("--share", "1/2")["id"]
        array, result = sparse((2000, 1000), density=density), tmp_path / f"{density}.npy"
        for _ in range(3):
            broker.ok("nonzero", "-", "-o", result, "--lease", lease, stdin=npy(array))
            assert_argwhere(np.load(result), array)

    with ThreadPoolExecutor() as pool:
        list(pool.map(work, [0.1, 0.5]))


@pytest.mark.skipif(
    os.environ.get("DEVBROKER_HUGE_TESTS") != "1", reason="needs DEVBROKER_HUGE_TESTS=1 and 10 GiB"
)
def test_more_than_2_to_the_32_elements(broker, tmp_path):
    shape = (65537, 65539)
    flat = [0, 2**31 - 1, 2**31, 2**32 - 1, 2**32, 2**32 + 1, shape[0] * shape[1] - 1]
    array = np.lib.format.open_memmap(tmp_path / "in.npy", "w+", np.uint8, shape)
    array.reshape(-1)[flat] = 1
    array.flush()
    broker.ok("nonzero", tmp_path / "in.npy", "-o", tmp_path / "out.npy", *ON_DEVICE, timeout=500)
    assert np.load(tmp_path / "out.npy").tolist() == [list(divmod(i, shape[1])) for i in flat]
