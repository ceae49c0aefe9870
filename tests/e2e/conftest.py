import contextlib
import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("grpc_api", "harness")

from harness import Broker  # noqa: E402


@contextlib.contextmanager
def temporary_broker():
    # pytest's own temporary folders can be too deep for a socket's path.
    with tempfile.TemporaryDirectory(prefix="devbroker-") as folder:
        broker = Broker(Path(folder))
        try:
            yield broker
        finally:
            broker.stop()


@pytest.fixture(scope="session")
def shared_broker():
    with temporary_broker() as broker:
        broker.start()
        yield broker
        assert broker.stop() == 0, broker.log()


@pytest.fixture
def broker(shared_broker):
    """A running daemon with no leases. Its log is shown if the test fails."""
    logged = len(shared_broker.log())
    yield shared_broker
    print(shared_broker.log()[logged:])
    for lease in shared_broker.lease_ids():
        shared_broker.ok("lease", "revoke", lease)


@pytest.fixture
def api(broker):
    """Plain gRPC to `broker`."""
    with pytest.importorskip("grpc_api").Api(broker.address) as api:
        yield api


@pytest.fixture
def unstarted():
    """A daemon of the test's own, to start, stop and configure."""
    with temporary_broker() as broker:
        yield broker
        with contextlib.suppress(FileNotFoundError):
            print(broker.log())


@pytest.fixture(scope="session")
def device(shared_broker):
    """The device under test, with nothing leased."""
    return shared_broker.device()


@pytest.fixture
def two_units(device):
    if device["units"] < 2:
        pytest.skip("needs a device with two units")


@pytest.fixture
def mps(unstarted, monkeypatch):
    """A stand-in for NVIDIA's control program."""
    pytest.importorskip("grpc_api").load_symbols()  # It needs PATH.
    stand_in = pytest.importorskip("stand_ins").StandInMps(unstarted.folder, monkeypatch)
    yield stand_in
    unstarted.stop()
    stand_in.kill()
