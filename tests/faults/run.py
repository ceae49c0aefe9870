"""The fault test. docs/state.md says what it does and checks. Exits with 1 on any violation.

DEVBROKER_BUILD_DIR names the build, and DEVBROKER_TEST_DEVICE the real device's type or id.
"""

import argparse
import os
import signal
import sys
import tempfile
import time
import traceback
from collections import Counter
from pathlib import Path

# The daemon is started while other threads are in gRPC, whose handlers for fork() object to that.
os.environ["GRPC_ENABLE_FORK_SUPPORT"] = "0"
sys.path.append(str(Path(__file__).resolve().parents[2] / "tools"))
sys.path.append(str(Path(__file__).resolve().parents[1] / "e2e"))

from checker import check
from ordeal import Ordeal


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=24, help="how often to kill the daemon")
    parser.add_argument("--clients", type=int, default=6)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--simulate", action="store_true", help="lease eight simulated GPUs")
    parser.add_argument(
        "--ignore-syncs", action="store_true", help="plant a bug, which the test must then find"
    )
    options = parser.parse_args()

    # An interrupted run still ends its daemon, and reports what it has seen.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    began = time.monotonic()
    with tempfile.TemporaryDirectory(prefix="devbroker-") as folder:
        ordeal = Ordeal(Path(folder), options.seed, options.simulate, options.ignore_syncs)
        try:
            ordeal.run(options.kills, options.clients)
        except (Exception, KeyboardInterrupt):
            ordeal.history.violations.append(f"run failed: {traceback.format_exc()}")
    violations = check(ordeal.history)

    print(f"seed {options.seed}, {options.clients} clients, {time.monotonic() - began:.0f} s")
    for name, count in sorted(ordeal.history.counts.items()):
        print(f"{count:8}  {name}")
    print(f"{len(violations):8}  violations")
    shown: Counter[str] = Counter()
    for violation in violations:
        kind = violation.partition(":")[0]
        shown[kind] += 1
        if shown[kind] <= 3:
            print(violation)
    sys.exit(1 if violations else 0)


if __name__ == "__main__":
    main()
