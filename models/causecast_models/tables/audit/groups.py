"""The intraclass correlation and its test, which find both categories and repeated units."""

from dataclasses import dataclass

import numpy as np

from causecast_models.arrays import Bools, Floats, Ints
from causecast_models.stats.encoding import sum_by

SMOOTH = 0.5
"""Neighbouring codes have a correlation near 0, and a smooth curve's levels near 1."""


@dataclass(frozen=True)
class Intraclass:
    """Each array has one figure for each variable."""

    correlation: Floats
    """The intraclass correlation: that of two rows in one group."""
    z: Floats
    """Its test against zero, as a normal deviate."""
    smoothness: Floats
    """The covariance of rows in neighbouring groups, over that of rows in one group."""

    @classmethod
    def of(cls, values: Floats, codes: Ints) -> "Intraclass":
        """`values` are [variable, row], centred. `codes` are [row], and -1 is in no group.

        The statistic is sum_g sum_{i != j in g} v_i v_j / n_g, which is the analysis of variance
        without its diagonal. It is scaled by its own terms, so unequal variances do no harm, and
        Wilson and Hilferty's (1931) cube root allows for its skew when groups are few.
        """
        counts = np.bincount(codes + 1)[1:]
        squared, used, counts = values * values, 1 + np.flatnonzero(counts), counts[counts > 0]
        powers = values, squared, squared * squared
        sums, squares, fourths = (sum_by(codes + 1, power)[:, used] for power in powers)
        products = np.sum((sums**2 - squares) / counts, axis=1)
        variances = squares * (counts - 1) / counts**2
        error = np.sqrt(2 * np.sum(np.abs(squares**2 - fourths) / counts**2, axis=1)) + 1e-9
        freedom = 1 + variances.sum(axis=1) ** 2 / (np.sum(variances**2, axis=1) + 1e-300)
        ratio = np.cbrt(1 + products / error * np.sqrt(2 / freedom))
        z = (ratio - 1 + 2 / (9 * freedom)) * np.sqrt(9 * freedom / 2)

        sizes = np.sqrt(counts[1:] * counts[:-1])
        beside = np.sum(sums[:, 1:] * sums[:, :-1] / sizes, axis=1) / (sizes.sum() + 1e-300)
        within = np.maximum(products, 1e-100) / max(np.sum(counts - 1), 1)
        return cls(products / (variances @ counts + 1e-9), z, beside / within)

    @property
    def is_rough(self) -> Bools:
        """Whether the order of the groups says little about their means."""
        return self.smoothness < SMOOTH


def cross(codes: Ints, others: Ints) -> Ints:
    """A code for each pair of codes."""
    return np.unique((codes + 1) * (others.max() + 2) + others, return_inverse=True)[1]
