"""The inputs that nonzero is timed on, and how contenders take turns at them."""

import dataclasses
import functools
import itertools
import math
import statistics
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import numpy.typing as npt

from bench_report import BenchError

# In each round, every contender has a turn: one run to warm up, then as many as fit in the turn.
ROUNDS = 3
TURN_SECONDS = 0.1
MOST_RUNS_IN_A_TURN = 200

Shape = tuple[int, ...]
Array = npt.NDArray[Any]


@dataclass(frozen=True)
class Input:
    """Data, and the cases that see it in one shape or another, by their names."""

    data: Array
    shapes: dict[str, Shape]
    # Whether each of our runs follows several of another size, so that a driver's guess is wrong.
    surprising: bool = False


@dataclass(frozen=True)
class Sample:
    count: int
    seconds: float
    device_seconds: float = math.nan


# Runs nonzero on its input, seen in a shape, some number of times.
Contender = Callable[[Shape, int], list[Sample]]


@functools.lru_cache(maxsize=1)
def _draws(elements: int) -> Array:
    return np.random.default_rng(1).integers(1000, size=elements, dtype=np.uint16)


def grid(elements: int) -> Iterator[Input]:
    shapes = [(elements // math.prod(rest), *rest) for rest in ((), (4096,), (64, 64, 64))]
    for kind, per_mille in itertools.product(("bool", "float32"), (1, 100, 500)):
        names = {f"{kind}, rank {len(shape)}, {per_mille / 10:g}%": shape for shape in shapes}
        yield Input((_draws(elements) < per_mille).astype(kind), names)


def off_the_grid(elements: int) -> Iterator[Input]:
    """Unless its name says otherwise, a case is bool of rank 2, with 10% hits at random."""
    hits = _draws(elements) < 100

    def matrix(name: str, data: Array) -> Input:
        rows = data.size // 4096
        return Input(data[: rows * 4096], {name: (rows, 4096)})

    yield matrix("a tenth of the size", hits[: elements // 10])
    yield matrix("the grid's size", hits)
    yield matrix("ten times the size", np.tile(hits, 10))
    for name, rest in (
        ("odd dimensions", (4093,)),
        ("rank 3, odd", (251, 127)),
        ("rank 8", (3, 5, 4, 7, 2, 6, 9)),
    ):
        shape = (elements // math.prod(rest), *rest)
        yield Input(hits[: math.prod(shape)], {name: shape})
    yield dataclasses.replace(matrix("after a run of smaller results", hits), surprising=True)
    for kind in ("float16", "int64"):
        yield matrix(kind, hits.astype(kind))
    run = max(elements // 2560, 1)
    yield matrix("hits in long runs", np.resize(np.repeat(hits[:2560], run), elements))
    yield matrix("all zeros", np.zeros_like(hits))
    yield matrix("all ones", np.ones_like(hits))


def timed(nonzero: Callable[[Any], Any], data: Any) -> Contender:
    """Times a function. Freeing the result is timed for nobody."""

    def run_once(shaped: Any) -> Sample:
        start = time.perf_counter()
        result = nonzero(shaped)
        seconds = time.perf_counter() - start
        return Sample(len(result), seconds)

    return lambda shape, times: [run_once(data.reshape(shape)) for _ in range(times)]


def compete(contenders: Mapping[str, Contender], shape: Shape, count: int) -> dict[str, Sample]:
    """Each contender's medians."""
    samples: dict[str, list[Sample]] = {name: [] for name in contenders}
    for _, (name, run) in itertools.product(range(ROUNDS), contenders.items()):
        (first,) = run(shape, 1)
        # A run that outlasts its turn gains nothing from a warm-up, except in the first round.
        if first.seconds > TURN_SECONDS and samples[name]:
            samples[name].append(first)
        else:
            times = min(MOST_RUNS_IN_A_TURN, math.ceil(TURN_SECONDS / first.seconds))
            samples[name] += run(shape, times)
        if wrong := {sample.count for sample in samples[name]} - {count}:
            raise BenchError(f"{name} found {wrong.pop()} hits in {shape}, which has {count}")
    return {
        name: Sample(
            count,
            statistics.median(sample.seconds for sample in own),
            statistics.median(sample.device_seconds for sample in own),
        )
        for name, own in samples.items()
    }
