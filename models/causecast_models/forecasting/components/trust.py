"""How far to believe a fit to the log, where it disagrees with the pretrained network."""

from typing import Any, TypeVar

Array = TypeVar("Array", bound=Any)
"""Of numpy or of torch."""


def trust(distance: Array, radius: float) -> Array:
    """A redescending weight for what was fitted to the log, by its distance from the pretrained
    forecast. In the states that the log showed they are close. Far apart, as after a break in a
    log that had none, the fit is extrapolating, and the pretrained network has the experience."""
    weight: Array = 1 / (1 + (distance / radius) ** 4)
    return weight
