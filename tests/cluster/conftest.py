import pytest

from tests.cluster.services import Cluster


@pytest.fixture(scope="session")
def cluster():
    with Cluster() as running:
        yield running
