"""How far to believe a fit to the log, where it disagrees with the pretrained network."""

from torch import Tensor


def trust(distance: Tensor, radius: float) -> Tensor:
    """A redescending weight for what was fitted to the log, by its distance from the pretrained
    forecast. In the states that the log showed they are close. Far apart, as after a break in a
    log that had none, the fit is extrapolating, and the pretrained network has the experience."""
    weight: Tensor = 1 / (1 + (distance / radius) ** 4)
    return weight
