"""Where networks train. Choosing does not load torch."""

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
    import torch

    if _preferred == "auto":
        return torch.device("cuda" if _works("cuda") else "cpu")
    if not _works(_preferred):
        raise Unanswerable(
            "DEVICE_UNAVAILABLE",
            f"The server's device is set to {_preferred}, which this build of PyTorch cannot use.",
        )
    return torch.device(_preferred)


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
