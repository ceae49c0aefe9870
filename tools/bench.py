"""Times nonzero through the broker, beside its peers and the floor, and prints Markdown tables."""

import argparse
import contextlib
import itertools
import math
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
import torch

from private_daemon import DaemonError, PrivateDaemon, running_daemon

LOG2_ELEMENTS = {"cpu": 26, "gpu": 28}
TYPES = ("bool", "float32")
DENSITIES = (0.001, 0.1, 0.5)
TRAILING_DIMENSIONS = ((), (4096,), (64, 64, 64))

# In each round, every contender has a turn: one run to warm up, then as many as fit in the turn.
ROUNDS = 3
TURN_SECONDS = 0.1
MOST_RUNS_IN_A_TURN = 20

BROKER = "devbroker"

Shape = tuple[int, ...]


class BenchError(Exception):
    """The benchmark can't give a result that deserves trust."""


@dataclass(frozen=True)
class Sample:
    count: int
    seconds: float
    device_seconds: float = math.nan


# Runs nonzero on its input, seen in a shape, some number of times.
Contender = Callable[[Shape, int], list[Sample]]


@dataclass(frozen=True)
class Row:
    """One case's medians, in seconds."""

    case: str
    floor: float
    device_time: float
    broker: float
    peers: dict[str, float]

    @property
    def speedup(self) -> float:
        return min(self.peers.values()) / self.broker


class BrokerClient:
    """Drives bench_client, which holds the lease and does the timing."""

    def __init__(self, daemon: PrivateDaemon, device_id: str) -> None:
        program = daemon.build_dir / "tests/bench_client"
        self._process = subprocess.Popen(
            [str(program), daemon.address, device_id], stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )

    def close(self) -> None:
        self._process.communicate()

    def load(self, data: npt.NDArray[Any]) -> None:
        self._ask(f"load {data.dtype} {data.size}", data.view(np.uint8).data)

    def run(self, shape: Shape, times: int) -> list[Sample]:
        answer = self._ask(f"run {times} {' '.join(map(str, shape))}")
        runs = (map(int, run.split()) for run in answer.split(","))
        return [Sample(count, wall / 1e9, device / 1e9) for count, wall, device in runs]

    def _ask(self, command: str, data: bytes | memoryview = b"") -> str:
        assert self._process.stdin is not None
        assert self._process.stdout is not None
        with contextlib.suppress(BrokenPipeError):
            self._process.stdin.write(f"{command}\n".encode())
            self._process.stdin.write(data)
            self._process.stdin.flush()
        if answer := self._process.stdout.readline():
            return answer.decode()
        raise BenchError(f"bench_client failed at '{command}'")


def peer(nonzero: Callable[[Any], Any], data: Any) -> Contender:
    """Times a function. As with the broker, freeing the result is not part of the time."""

    def run_once(shaped: Any) -> Sample:
        start = time.perf_counter()
        result = nonzero(shaped)
        seconds = time.perf_counter() - start
        return Sample(len(result), seconds)

    return lambda shape, times: [run_once(data.reshape(shape)) for _ in range(times)]


def finished(tensor: Any) -> Any:
    if tensor.is_cuda:
        torch.cuda.synchronize(tensor.device)
    return tensor


def torch_device_for(device: dict[str, Any], kind: str) -> str:
    """PyTorch's name for the hardware that the broker chose."""
    if kind == "cpu":
        return "cpu"
    for index in range(torch.cuda.device_count()):
        if str(torch.cuda.get_device_properties(index).uuid) in device["uuid"].lower():
            return f"cuda:{index}"
    raise BenchError(f"PyTorch {torch.__version__} does not see {device['id']}")


def copy_rate(torch_device: str, elements: int) -> float:
    """Bytes read plus bytes written per second, in the best of several large copies."""
    source = torch.ones(elements, dtype=torch.float64, device=torch_device)
    target = finished(torch.zeros_like(source))
    best = math.inf
    for _ in range(10):
        start = time.perf_counter()
        finished(target.copy_(source))
        best = min(best, time.perf_counter() - start)
    return 2 * 8 * elements / best


def compete(contenders: dict[str, Contender], shape: Shape, count: int) -> dict[str, list[Sample]]:
    samples: dict[str, list[Sample]] = {name: [] for name in contenders}
    for _, (name, run) in itertools.product(range(ROUNDS), contenders.items()):
        (warm_up,) = run(shape, 1)
        times = min(MOST_RUNS_IN_A_TURN, math.ceil(TURN_SECONDS / warm_up.seconds))
        samples[name] += run(shape, times)
        if wrong := {sample.count for sample in samples[name]} - {count}:
            raise BenchError(f"{name} found {wrong.pop()} hits in {shape}, which has {count}")
    return samples


def run_grid(broker: BrokerClient, torch_device: str, elements: int, rate: float) -> Iterator[Row]:
    draws = np.random.default_rng(1).integers(1000, size=elements, dtype=np.uint16)
    for type_name, density in itertools.product(TYPES, DENSITIES):
        hits = draws < round(1000 * density)
        count = int(np.count_nonzero(hits))
        data = hits.astype(type_name)
        broker.load(data)
        contenders: dict[str, Contender] = {BROKER: broker.run}
        if torch_device == "cpu":
            contenders["numpy.argwhere"] = peer(np.argwhere, data)
        tensor = finished(torch.from_numpy(data).to(torch_device))
        contenders["torch.nonzero"] = peer(lambda input: finished(torch.nonzero(input)), tensor)

        for trailing in TRAILING_DIMENSIONS:
            shape = (elements // math.prod(trailing), *trailing)
            samples = compete(contenders, shape, count)
            ours = samples.pop(BROKER)
            yield Row(
                case=f"{type_name}, rank {len(shape)}, {100 * density:g}%",
                floor=(data.nbytes + 8 * count * len(shape)) / rate,
                device_time=statistics.median(sample.device_seconds for sample in ours),
                broker=statistics.median(sample.seconds for sample in ours),
                peers={
                    name: statistics.median(sample.seconds for sample in theirs)
                    for name, theirs in samples.items()
                },
            )


def print_cells(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def print_row(case: str, seconds: Sequence[float], speedup: float) -> None:
    print_cells(case, *(f"{1e6 * value:,.0f}" for value in seconds), f"{speedup:.2f}")


def print_table(rows: Iterator[Row]) -> None:
    """Prints each row as it is measured, then the summary."""
    done: list[Row] = []
    figures = []
    for row in rows:
        if not done:
            times = ["floor", "device time", BROKER, *(f"`{name}`" for name in row.peers)]
            print_cells("case (median, µs)", *times, "speed-up")
            print_cells("---", *["---:"] * (len(times) + 1))
        done.append(row)
        figures.append([row.floor, row.device_time, row.broker, *row.peers.values()])
        print_row(row.case, figures[-1], row.speedup)

    mean = statistics.geometric_mean
    speedup = mean(row.speedup for row in done)
    print_row("**geometric mean**", [mean(c) for c in zip(*figures, strict=True)], speedup)
    worst = min(done, key=lambda row: row.speedup)
    print(
        f"\nThe speed-up over each case's fastest peer is {speedup:.2f}x by geometric mean, and "
        f"{worst.speedup:.2f}x at worst ({worst.case}). With the RPC included, {BROKER} takes "
        f"{mean(row.broker / row.floor for row in done):.2f}x the floor.\n"
    )


def bench(daemon: PrivateDaemon, kind: str, log2_elements: int) -> None:
    chosen = daemon.query("select", "--device", kind)["selected"]
    device = next(d for d in daemon.query("devices")["devices"] if d["id"] == chosen)
    version = daemon.query("version")
    runtime = next(d for d in version["drivers"] if d["name"] == device["backend"])
    torch_device = torch_device_for(device, kind)
    rate = copy_rate(torch_device, 1 << log2_elements)

    print(f"## {kind.upper()}: {device['name']}, 2^{log2_elements} elements\n")
    print(
        f"- {device['units']} units, {device['compute_units']} compute units, "
        f"{device['compute_capability']}. The host has {torch.get_num_threads()} threads for "
        "the broker and the peers alike.\n"
        f"- devbroker {version['version']} ({version['git_revision']}), {device['backend']} on "
        f"{runtime['runtime_version']}, PyTorch {torch.__version__}, NumPy {np.__version__}.\n"
        f"- The floor is the input and the result at the rate of a copy: {rate / 1e9:,.0f} GB/s.\n"
    )
    with contextlib.closing(BrokerClient(daemon, chosen)) as broker:
        print_table(run_grid(broker, torch_device, 1 << log2_elements, rate))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", nargs="?", choices=LOG2_ELEMENTS, help="by default, all there are")
    parser.add_argument("--build-dir", type=Path, default=Path(__file__).parent.parent / "build")
    parser.add_argument(
        "--log2-elements",
        type=int,
        choices=range(18, 32),
        metavar="18..31",
        help="the input's size; by default 26 on a CPU and 28 on a GPU",
    )
    options = parser.parse_args()
    torch.set_num_threads(len(os.sched_getaffinity(0)))
    try:
        with running_daemon(options.build_dir.resolve()) as daemon:
            for kind in [options.kind] if options.kind else LOG2_ELEMENTS:
                if options.kind or daemon.query("devices", "--type", kind)["devices"]:
                    bench(daemon, kind, options.log2_elements or LOG2_ELEMENTS[kind])
                else:
                    print(f"bench: skipping the {kind} grid: no such device", file=sys.stderr)
    except (BenchError, DaemonError, FileNotFoundError) as error:
        sys.exit(f"bench: {error}")


if __name__ == "__main__":
    main()
