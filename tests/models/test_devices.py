import pytest
import torch

from causecast_models.devices import best_device, prefer_device
from tests.harness import refused


@pytest.fixture(autouse=True)
def _restore():
    yield
    prefer_device("auto")


def test_a_device_that_cannot_compute_is_refused_by_name():
    prefer_device("cuda:99")
    with refused("DEVICE_UNAVAILABLE", "cuda:99"):
        best_device()
    prefer_device("cpu")
    assert best_device().type == "cpu"


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
def test_a_gpu_that_is_announced_but_does_not_work_is_passed_over(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    assert best_device().type == "cpu"
