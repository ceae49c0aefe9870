"""Times nonzero on resident buffers, beside its peers and the floor."""

import contextlib
import math
import os
import subprocess
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from statistics import geometric_mean
from typing import Any

import numpy as np
import torch

from bench_cases import Array, Contender, Input, Sample, Shape, compete, grid, off_the_grid, timed
from bench_report import BenchError, Figure, micros, print_cells, print_heading
from private_daemon import PrivateDaemon

BROKER = "devbroker"
# The most that other drivers should take, against CUDA on the same card.
BESIDE_CUDA = {"hip": 1.2, "opencl": 2.0}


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

    def print(self) -> None:
        times = map(micros, [self.floor, self.device_time, self.broker, *self.peers.values()])
        print_cells(self.case, *times, f"{self.speedup:.2f}")


class BrokerClient:
    """Drives bench_client, which holds the lease and does the timing."""

    def __init__(self, daemon: PrivateDaemon, device_id: str) -> None:
        program = daemon.build_dir / "tests/bench_client"
        self._process = subprocess.Popen(
            [str(program), daemon.address, device_id], stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )

    def close(self) -> None:
        self._process.communicate()

    def load(self, data: Array) -> None:
        self._ask(f"load DATA_TYPE_{data.dtype.name.upper()} {data.size}", data.view(np.uint8).data)

    def run(self, shape: Shape, times: int) -> list[Sample]:
        answer = self._ask(f"run {times} {' '.join(map(str, shape))}")
        runs = (map(int, run.split()) for run in answer.split(","))
        return [Sample(count, wall / 1e9, device / 1e9) for count, wall, device in runs]

    def surprise(self, shape: Shape, times: int) -> list[Sample]:
        samples = []
        for _ in range(times):
            self.run((shape[0] * 4 // 5, *shape[1:]), 3)
            samples += self.run(shape, 1)
        return samples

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


class Arena:
    """One device, with the peers that can run on its hardware."""

    def __init__(self, daemon: PrivateDaemon, device: dict[str, Any], elements: int) -> None:
        torch.set_num_threads(len(os.sched_getaffinity(0)))
        self._daemon = daemon
        self._device = device
        self._elements = elements
        self._torch_device = torch_device_for(device, device["type"])
        self._rate = copy_rate(self._torch_device, elements)
        print(
            f"{device['name']}, {device['units']} units, {elements:,} elements. "
            f"PyTorch {torch.__version__} with {torch.get_num_threads()} threads, NumPy "
            f"{np.__version__}. A copy runs at {self._rate / 1e9:,.0f} GB/s.\n"
        )

    def _peers(self, data: Array) -> dict[str, Contender]:
        peers = {"numpy.argwhere": timed(np.argwhere, data)} if self._torch_device == "cpu" else {}
        tensor = finished(torch.from_numpy(data).to(self._torch_device))
        return peers | {"torch.nonzero": timed(lambda x: finished(torch.nonzero(x)), tensor)}

    def _measure(self, device_id: str, inputs: Iterable[Input], *, peers: bool) -> Iterator[Row]:
        with contextlib.closing(BrokerClient(self._daemon, device_id)) as broker:
            for each in inputs:
                count = int(np.count_nonzero(each.data))
                broker.load(each.data)
                contenders = self._peers(each.data) if peers else {}
                contenders[BROKER] = broker.surprise if each.surprising else broker.run
                for case, shape in each.shapes.items():
                    medians = compete(contenders, shape, count)
                    ours = medians.pop(BROKER)
                    floor = (each.data.nbytes + 8 * count * len(shape)) / self._rate
                    theirs = {name: median.seconds for name, median in medians.items()}
                    yield Row(case, floor, ours.device_seconds, ours.seconds, theirs)

    def _table(self, inputs: Iterable[Input]) -> list[Row]:
        """Prints each row as it is measured."""
        rows: list[Row] = []
        for row in self._measure(self._device["id"], inputs, peers=True):
            if not rows:
                names = (f"`{name}`" for name in row.peers)
                print_heading(
                    "case (median, µs)", "floor", "device time", BROKER, *names, "speed-up"
                )
            rows.append(row)
            row.print()
        return rows

    def on_the_grid(self) -> list[Figure]:
        rows = self._table(grid(self._elements))
        mean = _mean(rows)
        fastest = geometric_mean(min(row.peers.values()) for row in rows)
        speedup = fastest / mean.broker
        basis = f"{micros(mean.broker)} against {micros(fastest)} µs"
        print(f"\nBy geometric mean, {BROKER} takes {basis}.\n")
        if self._torch_device == "cpu":
            floor = f"{micros(mean.broker)} against {micros(mean.floor)} µs"
            return [
                Figure("CPU grid, speed-up over the faster peer", speedup, basis, least=6),
                Figure("CPU grid, time over the floor", mean.broker / mean.floor, floor, most=1.5),
            ]
        worst = min(rows, key=lambda row: row.speedup)
        floor = f"{micros(mean.device_time)} against {micros(mean.floor)} µs"
        over_floor = mean.device_time / mean.floor
        return [
            Figure("GPU grid, device time over the floor", over_floor, floor, most=1.2),
            Figure("GPU grid, speed-up over `torch.nonzero`", speedup, basis, least=2.4),
            Figure("GPU grid, the same at worst", worst.speedup, worst.case, least=1.5),
            *self._other_drivers(mean),
        ]

    def _other_drivers(self, cuda: Row) -> Iterator[Figure]:
        for other in self._daemon.query("devices")["devices"]:
            backend, same = other["backend"], other["hardware_id"] == self._device["hardware_id"]
            if same and self._device["backend"] == "cuda" and backend in BESIDE_CUDA:
                mean = _mean(list(self._measure(other["id"], grid(self._elements), peers=False)))
                yield Figure(
                    f"GPU grid, time of {backend} over cuda",
                    mean.broker / cuda.broker,
                    f"{micros(mean.broker)} µs, of which {micros(mean.device_time)} on the device",
                    most=BESIDE_CUDA[backend],
                )

    def off_the_grid(self) -> list[Figure]:
        rows = self._table(off_the_grid(self._elements))
        print()
        kind = self._device["type"].upper()
        worst = min(rows, key=lambda row: row.speedup)
        _, usual, large = (row.broker for row in rows[:3])
        growth = f"{micros(large)} against {micros(usual)} µs"
        return [
            Figure(f"{kind} off the grid, worst speed-up", worst.speedup, worst.case, least=1),
            Figure(f"{kind}, time for ten times the size", large / usual, growth, most=12),
        ]


def _mean(rows: list[Row]) -> Row:
    columns = zip(*((row.floor, row.device_time, row.broker) for row in rows), strict=True)
    floor, device_time, broker = map(geometric_mean, columns)
    return Row("mean", floor, device_time, broker, {})
