import httpx
import pytest

from tests.harness import PATIENCE


@pytest.fixture(scope="session")
def web(server):
    with httpx.Client(base_url=server.url, timeout=PATIENCE, trust_env=False) as client:
        yield client
