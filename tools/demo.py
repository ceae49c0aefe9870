"""A tour of devbroker through its command line, against a private daemon."""

import argparse
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np

from private_daemon import DaemonError, PrivateDaemon, clean_environment, running_daemon


def heading(text: str) -> None:
    print(f"\n\033[1m# {text}\033[0m" if sys.stdout.isatty() else f"\n# {text}")


def show(daemon: PrivateDaemon, *arguments: str) -> None:
    """Prints a command as a user would type it, and runs it."""
    print("$ devbroker", shlex.join(arguments), flush=True)
    command = daemon.command(*arguments)
    subprocess.run(command, cwd=daemon.folder, env=clean_environment(), check=True)


def tour(daemon: PrivateDaemon) -> None:
    heading("The devices")
    show(daemon, "devices")

    best = daemon.query("select")["selected"]
    units = next(d["units"] for d in daemon.query("devices")["devices"] if d["id"] == best)
    if units > 1:
        heading("Lease half of the best one")
        show(daemon, "lease", "acquire", "--share", "1/2", "--ttl", "5m")
    else:
        heading("Lease the best one, whole, since it has a single unit")
        show(daemon, "lease", "acquire", "--ttl", "5m")
    lease = daemon.query("lease", "list")["leases"][0]["id"]

    heading("Find the elements of array.npy that are not zero")
    array = np.array([[0, 1.5, 0, 0], [-0.0, 0, np.nan, 0], [7, 0, 0, -2]], dtype=np.float32)
    np.save(daemon.folder / "array.npy", array)
    print(array)
    show(daemon, "nonzero", "array.npy", "--lease", lease)
    show(daemon, "nonzero", "array.npy", "--lease", lease, "-o", "coordinates.npy")
    if not np.array_equal(np.load(daemon.folder / "coordinates.npy"), np.argwhere(array)):
        raise DaemonError("coordinates.npy differs from numpy.argwhere")
    print("coordinates.npy equals numpy.argwhere.")

    heading("Wait for all of the lease's work")
    show(daemon, "sync", "--lease", lease)

    heading("Why the lease got that device")
    show(daemon, "decisions", "--lease", lease, "--verbose")

    heading("Give it back")
    show(daemon, "lease", "release", lease)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build_dir", type=Path)
    try:
        with running_daemon(parser.parse_args().build_dir.resolve()) as daemon:
            heading(f"A private daemon is listening on {daemon.address}")
            tour(daemon)
    except (DaemonError, subprocess.CalledProcessError) as error:
        sys.exit(f"demo: {error}")
    print("\nThe daemon has stopped, and its folder is gone.")


if __name__ == "__main__":
    main()
