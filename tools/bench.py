"""Times devbroker beside its peers and the floor, and prints Markdown."""

import argparse
import subprocess
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import bench_calls
from bench_report import BenchError, Figure, SkippedError, print_chart, print_targets
from private_daemon import DaemonError, PrivateDaemon, running_daemon

LOG2_ELEMENTS = {"cpu": 26, "gpu": 28}


class Suites:
    """PyTorch and the Python client are imported only by the suites that need them."""

    def __init__(self, daemon: PrivateDaemon, log2_elements: int | None) -> None:
        self.daemon = daemon
        self._log2_elements = log2_elements

    def elements(self, kind: str) -> int:
        return 1 << (self._log2_elements or LOG2_ELEMENTS[kind])

    def device(self, kind: str) -> dict[str, Any]:
        devices: list[dict[str, Any]] = self.daemon.query("devices", "--type", kind)["devices"]
        if not devices:
            raise SkippedError(f"there is no {kind}")
        chosen = self.daemon.query("select", "--device", kind)["selected"]
        return next(device for device in devices if device["id"] == chosen)

    def resident(self, kind: str, *, on_the_grid: bool) -> list[Figure]:
        device = self.device(kind)
        import bench_resident

        arena = bench_resident.Arena(self.daemon, device, self.elements(kind))
        return arena.on_the_grid() if on_the_grid else arena.off_the_grid()

    def host(self, *, python: bool) -> list[Figure]:
        import bench_host

        race = bench_host.from_python if python else bench_host.from_the_command_line
        return race(self.daemon, self.elements("cpu"))

    def small(self, kind: str) -> list[Figure]:
        return bench_calls.small_job(self.daemon, self.device(kind)["id"], kind)


SUITES: dict[str, Callable[[Suites], Iterable[Figure]]] = {
    "gpu": lambda run: run.resident("gpu", on_the_grid=True),
    "gpu-shapes": lambda run: run.resident("gpu", on_the_grid=False),
    "gpu-small": lambda run: run.small("gpu"),
    "hog": lambda run: bench_calls.beside_a_hog(run.daemon, run.device("gpu")["id"]),
    "cpu": lambda run: run.resident("cpu", on_the_grid=True),
    "cpu-shapes": lambda run: run.resident("cpu", on_the_grid=False),
    "cpu-small": lambda run: run.small("cpu"),
    "python": lambda run: run.host(python=True),
    "cli": lambda run: run.host(python=False),
    "tcp": lambda run: bench_calls.over_tcp(run.daemon.build_dir),
    "leases": lambda run: bench_calls.beside_etcd(run.daemon.build_dir, run.daemon.folder),
    "memory": lambda run: bench_calls.memory(run.daemon.build_dir),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "suites",
        nargs="*",
        metavar="SUITE",
        help=f"{', '.join(SUITES)}; by default, all that can run",
    )
    parser.add_argument("--build-dir", type=Path, default=Path(__file__).parent.parent / "build")
    parser.add_argument(
        "--log2-elements",
        type=int,
        choices=range(18, 32),
        metavar="18..31",
        help="the input's size; by default 26 on a CPU and 28 on a GPU",
    )
    options = parser.parse_args()
    if unknown := [name for name in options.suites if name not in SUITES]:
        parser.error(f"{unknown[0]!r} is not one of {', '.join(SUITES)}")
    figures: list[Figure] = []
    try:
        for name in options.suites or SUITES:
            print(f"## {name}\n", flush=True)
            try:
                with running_daemon(options.build_dir.resolve()) as daemon:
                    figures += SUITES[name](Suites(daemon, options.log2_elements))
            except SkippedError as cause:
                if options.suites:
                    raise BenchError(f"can't run {name}: {cause}") from None
                print(f"Skipped: {cause}.\n")
    except (BenchError, DaemonError, FileNotFoundError, subprocess.CalledProcessError) as error:
        sys.exit(f"bench: {error}")
    finally:
        if figures:
            print_targets(figures)
            print_chart(figures)


if __name__ == "__main__":
    main()
