"""Two real leases on an NVIDIA GPU, checked against the SMs' own numbers."""

import pytest

from harness import BUILD_DIR, run


def test_two_leases_share_no_sm(broker, device, two_units):
    if device["backend"] != "cuda":
        pytest.skip("needs DEVBROKER_TEST_DEVICE to name an NVIDIA GPU")
    # A lease that comes and goes leaves a hole, so that the second one's units are scattered.
    hole = broker.acquire("--units", "1")
    first = broker.acquire("--units", str(device["units"] // 2))
    broker.ok("lease", "release", hole["id"])
    second = broker.acquire("--units", str(device["units"] - device["units"] // 2))

    units = {
        f"DEVBROKER_UNITS_{name}": ",".join(map(str, lease["partitions"][0]["units"]))
        for name, lease in (("A", first), ("B", second))
    }
    probe = [BUILD_DIR / "tests/cuda_isolation_test", "--gtest_filter=*GivenUnitsShareNoSm"]
    done = run(probe, env=units | {"CUDA_VISIBLE_DEVICES": f"GPU-{device['uuid']}"})
    assert done.returncode == 0, done.stdout.decode()
    assert b"[  PASSED  ] 1 test" in done.stdout
