"""Times nonzero on the CPU as a user meets it: array to array, and file to file."""

import json
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import geometric_mean

import numpy as np

import devbroker
from bench_cases import Array, Contender, Sample, Shape, compete, grid, timed
from bench_report import Figure, micros, print_cells, print_heading
from private_daemon import PrivateDaemon, clean_environment


def _race(
    name: str, elements: int, least: float, make: Callable[[Array], tuple[Contender, Contender]]
) -> list[Figure]:
    """`make` gives our contender and NumPy's, for one case's array."""
    print_heading("case (median, µs)", "devbroker", "NumPy", "speed-up")
    pairs = []
    for each in grid(elements):
        count = int(np.count_nonzero(each.data))
        for case, shape in each.shapes.items():
            contenders = dict(zip(("ours", "theirs"), make(each.data.reshape(shape)), strict=True))
            ours, theirs = (one.seconds for one in compete(contenders, shape, count).values())
            print_cells(case, micros(ours), micros(theirs), f"{theirs / ours:.2f}")
            pairs.append((ours, theirs))
    print()
    ours, theirs = map(geometric_mean, zip(*pairs, strict=True))
    basis = f"{1e3 * ours:.0f} against {1e3 * theirs:.0f} ms"
    return [Figure(name, theirs / ours, basis, least=least)]


def from_python(daemon: PrivateDaemon, elements: int) -> list[Figure]:
    with devbroker.connect(daemon.address) as client, client.lease("cpu") as lease:
        return _race(
            "Python, speed-up over `numpy.argwhere`",
            elements,
            3,
            lambda array: (timed(lease.nonzero, array), timed(np.argwhere, array)),
        )


def from_the_command_line(daemon: PrivateDaemon, elements: int) -> list[Figure]:
    """Ours is a whole process, with no lease. NumPy's interpreter is running already."""
    with tempfile.TemporaryDirectory(prefix="devbroker-") as folder:
        source, result = Path(folder, "in.npy"), Path(folder, "out.npy")
        command = daemon.command("--json", "nonzero", source, "-o", result, "--device", "cpu")

        def ours() -> int:
            printed = subprocess.check_output(command, env=clean_environment())
            return int(json.loads(printed)["count"])

        def theirs() -> int:
            coordinates = np.argwhere(np.load(source))
            np.save(result, coordinates)
            return len(coordinates)

        def contender(work: Callable[[], int]) -> Contender:
            def once(_: Shape) -> Sample:
                start = time.perf_counter()
                sample = Sample(work(), time.perf_counter() - start)
                result.unlink()
                return sample

            return lambda shape, times: [once(shape) for _ in range(times)]

        def make(array: Array) -> tuple[Contender, Contender]:
            np.save(source, array)
            return contender(ours), contender(theirs)

        return _race("CLI, speed-up over load, argwhere and save", elements, 2.5, make)
