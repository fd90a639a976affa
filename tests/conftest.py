import os

# Tests run side by side, and small networks gain nothing from more threads.
os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"
for name in [
    name for name in os.environ if name.startswith("CAUSECAST_") and name != "CAUSECAST_DATA"
]:
    del os.environ[name]

from pathlib import Path

import pytest
from hypothesis import settings

import causecast
from causecast_models.simulation.city import City, Mechanism
from tests.harness import Server

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


def pytest_make_parametrize_id(val, argname):
    """Keep files' bytes out of test ids: gzip and zip hold the time, and workers must agree."""
    return argname if isinstance(val, bytes) else None


@pytest.fixture(scope="session")
def data():
    default = Path(__file__).parents[2] / "shared" / "data"
    folder = Path(os.environ.get("CAUSECAST_DATA", default))
    if not folder.is_dir():
        pytest.skip("the reference data is not in CAUSECAST_DATA")
    return folder.resolve()


@pytest.fixture(scope="session")
def town():
    """Small enough to train on in seconds."""
    return City(Mechanism(rows=3, columns=3, periods=240, seed=1))


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("home"), http="127.0.0.1:0") as running:
        yield running


@pytest.fixture(scope="session")
def cc(server):
    with causecast.connect(server.address) as client:
        yield client


@pytest.fixture(scope="session")
def served(cc, town):
    """A model that no test changes."""
    return cc.train_forecaster(
        town.events,
        outcome="unrest",
        name="town",
        edges=town.edges,
        treatments=town.treatments,
        horizon=2,
    )


@pytest.fixture(autouse=True)
def private_home(tmp_path, monkeypatch):
    monkeypatch.setenv("CAUSECAST_HOME", str(tmp_path / "home"))
