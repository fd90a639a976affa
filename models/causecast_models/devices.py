"""Where networks train. Choosing does not load torch."""

import os
import warnings
from functools import cache
from typing import TYPE_CHECKING

from causecast_models.errors import Unanswerable

if TYPE_CHECKING:
    import torch

_preferred = "auto"


def prefer_device(name: str) -> None:
    """For this process: `cpu`, `cuda`, `cuda:N`, or `auto` for a GPU if one works."""
    global _preferred  # noqa: PLW0603
    _preferred = name


def best_device() -> "torch.device":
    """Choosing a GPU makes torch deterministic for the whole process. CUDA would otherwise add up
    a node's neighbours in whatever order its threads finish, and seeds would not repeat."""
    import torch

    # cuBLAS repeats only with a fixed workspace, and reads this as it loads.
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    name = ("cuda" if _works("cuda") else "cpu") if _preferred == "auto" else _preferred
    if not _works(name):
        raise Unanswerable(
            "DEVICE_UNAVAILABLE",
            f"The server's device is set to {name}, which this build of PyTorch cannot use.",
        )
    if name != "cpu":
        torch.use_deterministic_algorithms(True, warn_only=True)
    return torch.device(name)


@cache
def _works(name: str) -> bool:
    """`cuda.is_available()` is also true of a GPU that the build has no kernels for."""
    import torch

    try:
        with warnings.catch_warnings(action="ignore"):
            ones = torch.ones(2, 2, device=name)
            return (ones @ ones).sum().item() == 8
    except (AssertionError, RuntimeError):  # The CPU build raises the first.
        return False
