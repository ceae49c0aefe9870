"""Times small calls, transfers and leases, beside bare gRPC and etcd."""

import contextlib
import json
import shutil
import socket
import subprocess
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import median, quantiles

from bench_report import BenchError, Figure, SkippedError, micros
from private_daemon import PrivateDaemon, clean_environment, running_daemon

ROUNDS = 5
MIB = 1 << 20
TRANSFER_BYTES = 256 * MIB
LARGE_TRANSFER_BYTES = 4096 * MIB
CLIENTS = 64

Command = Sequence[object]


def _samples(command: Command) -> list[float]:
    words = list(map(str, command))
    done = subprocess.run(words, capture_output=True, text=True, env=clean_environment())
    if done.returncode != 0:
        raise BenchError(f"{' '.join(words)}: {done.stderr}")
    return list(map(float, done.stdout.split()))


def _in_turns(
    ours: Command, theirs: Command, rounds: int = ROUNDS
) -> tuple[list[float], list[float]]:
    samples: tuple[list[float], list[float]] = ([], [])
    for _ in range(rounds):
        samples[0].extend(_samples(ours))
        samples[1].extend(_samples(theirs))
    return samples


def _p99(samples: list[float]) -> float:
    return quantiles(samples, n=100)[-1]


def _times(name: str, ours: float, theirs: float, most: float) -> Figure:
    return Figure(name, ours / theirs, f"{micros(ours)} against {micros(theirs)} µs", most=most)


def _free_address() -> str:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return f"127.0.0.1:{probe.getsockname()[1]}"


@contextlib.contextmanager
def _in_background(*command: object) -> Iterator[None]:
    """Runs a program from when it has printed a line."""
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout is not None
            if not process.stdout.readline():
                raise BenchError(f"{command[0]} did not start")
            yield
            if process.poll() is not None:
                raise BenchError(f"{command[0]} ended early")
        finally:
            process.kill()


@contextlib.contextmanager
def _on_tcp(build_dir: Path, *options: str | Path) -> Iterator[tuple[PrivateDaemon, str]]:
    address = _free_address()
    with running_daemon(build_dir, "--listen", address, "--insecure", *options) as daemon:
        yield daemon, address


@contextlib.contextmanager
def _etcd(folder: Path) -> Iterator[str]:
    address, peer = _free_address(), _free_address()
    command = [
        "etcd",
        f"--data-dir={folder}/etcd",
        f"--listen-peer-urls=http://{peer}",
        f"--listen-client-urls=http://{address}",
        f"--advertise-client-urls=http://{address}",
    ]
    log = folder / "etcd.log"
    with log.open("w") as output, subprocess.Popen(command, stderr=output) as etcd:
        try:
            while "ready to serve client requests" not in log.read_text():
                if etcd.poll() is not None:
                    raise BenchError(f"etcd did not start:\n{log.read_text()}")
                time.sleep(0.1)
            yield address
        finally:
            etcd.kill()


def small_job(daemon: PrivateDaemon, device_id: str, kind: str) -> list[Figure]:
    library, grpc = (daemon.build_dir / f"tests/bench_{name}" for name in ("library", "grpc"))
    bare = f"unix:{daemon.folder}/bare.sock"
    with _in_background(grpc, "serve", bare):
        ours, empty = _in_turns(
            [library, "small", daemon.address, device_id, 2000], [grpc, "empty", bare, 2000]
        )
    name = f"{kind.upper()}, 1,024 elements over an empty call"
    return [_times(name, median(ours), median(empty), 1.5 if kind == "cpu" else 2)]


def beside_a_hog(daemon: PrivateDaemon, device_id: str) -> list[Figure]:
    library = daemon.build_dir / "tests/bench_library"
    tenant = [library, "tenant", daemon.address, device_id, 2000]
    alone, crowded = [], []
    for _ in range(ROUNDS):
        alone += _samples(tenant)
        with _in_background(library, "hog", daemon.address, device_id):
            crowded += _samples(tenant)
        for lease in daemon.query("lease", "list")["leases"]:
            daemon.query("lease", "release", lease["id"])
    return [_times("GPU, p99 beside a hog over p99 alone", _p99(crowded), _p99(alone), 1.5)]


def over_tcp(build_dir: Path) -> Iterator[Figure]:
    library, grpc = (build_dir / f"tests/bench_{name}" for name in ("library", "grpc"))
    bare = _free_address()
    with _on_tcp(build_dir) as (_, address), _in_background(grpc, "serve", bare):
        for way in ("upload", "download"):
            both = _in_turns(
                [library, way, address, TRANSFER_BYTES, 3],
                [grpc, way, bare, TRANSFER_BYTES, 3],
                rounds=4 * ROUNDS,
            )
            ours, theirs = (TRANSFER_BYTES / median(samples) / 1e9 for samples in both)
            basis = f"{ours:.2f} against {theirs:.2f} GB/s"
            yield Figure(f"TCP {way}, rate over a bare stream's", ours / theirs, basis, least=0.8)


def beside_etcd(build_dir: Path, folder: Path) -> list[Figure]:
    """The device is simulated, so that every client can have a unit. The database is real."""
    if not shutil.which("etcd"):
        raise SkippedError("etcd is not on PATH")
    grpc, machine = build_dir / "tests/bench_grpc", folder / "machine.json"
    device = {"id": "gpu0", "backend": "cuda", "type": "gpu", "units": 2 * CLIENTS}
    machine.write_text(json.dumps({"devices": [device]}))
    with _on_tcp(build_dir, "--simulate", machine) as (_, address), _etcd(folder) as etcd:

        def race(mode: str, *sizes: int) -> tuple[list[float], list[float]]:
            return _in_turns(
                [grpc, mode, address, "devbroker", *sizes], [grpc, mode, etcd, "etcd", *sizes]
            )

        ours, theirs = race("grant", 1000)
        our_rate, their_rate = (1 / median(samples) for samples in race("churn", CLIENTS, 50))
    basis = f"{our_rate:,.0f} against {their_rate:,.0f} pairs a second"
    return [
        _times("acquire, p50 over etcd's", median(ours), median(theirs), 1),
        _times("acquire, p99 over etcd's", _p99(ours), _p99(theirs), 0.5),
        Figure("64 clients, rate over etcd's", our_rate / their_rate, basis, least=1.5),
    ]


def _mebibytes(pid: int, field: str) -> float:
    return int(Path(f"/proc/{pid}/status").read_text().split(f"{field}:")[1].split()[0]) / 1024


def _cpu_seconds(pid: int) -> float:
    threads = Path(f"/proc/{pid}/task").glob("*/schedstat")
    return sum(int(thread.read_text().split()[0]) for thread in threads) / 1e9


def memory(build_dir: Path) -> Iterator[Figure]:
    with running_daemon(build_dir) as daemon:
        time.sleep(1)
        seconds, before = 10, _cpu_seconds(daemon.pid)
        time.sleep(seconds)
        busy = 100 * (_cpu_seconds(daemon.pid) - before) / seconds
        idle = _mebibytes(daemon.pid, "VmRSS")
    yield Figure("idle daemon, memory", idle, "its resident set", most=50, unit=" MiB")
    yield Figure("idle daemon, CPU", busy, f"of one core, over {seconds} s", most=0.1, unit="%")
    for name in ("shared memory", "TCP"):
        with _on_tcp(build_dir) as (daemon, address):
            server = address if name == "TCP" else daemon.address
            before = _mebibytes(daemon.pid, "VmRSS")
            _samples(
                [build_dir / "tests/bench_library", "download", server, LARGE_TRANSFER_BYTES, 0]
            )
            added = _mebibytes(daemon.pid, "VmHWM") - before - LARGE_TRANSFER_BYTES / MIB
        basis = "the daemon's peak, less the buffer"
        yield Figure(f"4 GiB up and down, {name}", added, basis, most=256, unit=" MiB")
