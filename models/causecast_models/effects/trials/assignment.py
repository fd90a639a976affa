"""How a trial gave out its arms, if not with one chance for all rows."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from causecast_models.arrays import Bools, Floats, Ints

USUAL_SHARES = np.array([1 / 2, 2 / 5, 1 / 3, 3 / 10, 1 / 4, 1 / 5, 1 / 10, 1 / 20, 1 / 100])
"""Of the smaller arm."""


def usual_share(share: float) -> float:
    """The nearest of the shares that trials usually plan to treat."""
    return float(min([*USUAL_SHARES, *1 - USUAL_SHARES], key=lambda one: abs(one - share)))


@dataclass(frozen=True)
class Assignment:
    """Every array has one value for each row."""

    strata: Ints
    """From 0, with none unused. Arms are compared only within a stratum."""
    units: Floats
    """How many identical units the row stands for."""
    propensity: Floats | None = None
    """The known chance of the arm that the row got."""
    denominator: Floats | None = None
    """Of a ratio metric. It and the sample's outcome are both divided by its mean."""

    @classmethod
    def simple(cls, rows: int) -> Self:
        return cls(np.zeros(rows, np.int64), np.ones(rows))

    def take(self, rows: Ints) -> "Assignment":
        known = (None if one is None else one[rows] for one in (self.propensity, self.denominator))
        strata = np.unique(self.strata[rows], return_inverse=True)[1]
        return Assignment(strata, self.units[rows], *known)

    def stratum_means(self, values: Floats | Bools, weights: Floats | None = None) -> Floats:
        """[row]: the mean in its stratum, over units unless other `weights` are given."""
        weights = self.units if weights is None else weights
        means = np.bincount(self.strata, values * weights) / np.bincount(self.strata, weights)
        return np.asarray(means[self.strata])

    def chances(self, arms: tuple[Bools, ...]) -> Floats:
        """[arm, row]: known or, if not, the arm's share of the row's stratum."""
        if self.propensity is not None and len(arms) == 2:
            return np.where(arms, self.propensity, 1 - self.propensity)
        return np.array([self.stratum_means(arm) for arm in arms])
