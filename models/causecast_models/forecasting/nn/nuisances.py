"""Stage 1's outputs, as plain arrays."""

from dataclasses import dataclass

from causecast_models.arrays import Floats


@dataclass(frozen=True)
class Expected:
    """From history alone, on the logit or log scale. Axes are [period, place, ...]."""

    outcomes: Floats
    """[..., lead, 2], from lead 0: the outcome's logit and its count's log-mean."""
    propensity: Floats
    """[..., treatment]"""


@dataclass(frozen=True)
class Nuisances:
    """Adjusted for the same period, with the neighbours treated at their own propensities."""

    arms: Floats
    """[..., treatment, arm, lead, 2], from lead 1."""
    propensity: Floats
