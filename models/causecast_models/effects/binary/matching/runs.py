"""Nearest neighbours on one number, with replacement and averaged ties.

In sorted order every matched set is a run of rows. Sets are kept as their two ends and summed
through running totals, so time and memory do not grow with the number of ties.
"""

from dataclasses import dataclass

import numpy as np

from causecast_models.arrays import Floats, Ints

ROUNDING = 1e-12


@dataclass(frozen=True)
class Runs:
    """Row `rows[i]` is matched to `pool[starts[i]:stops[i]]`."""

    rows: Ints
    pool: Ints
    starts: Ints
    stops: Ints
    positions: Floats
    """Of the pool, in order."""

    @property
    def sizes(self) -> Ints:
        return self.stops - self.starts

    def total(self, values: Floats) -> Floats:
        """The sum of `values` over each row's matches."""
        totals = np.concatenate([[0], np.cumsum(values[self.pool])])
        return np.asarray(totals[self.stops] - totals[self.starts])

    def mean(self, values: Floats) -> Floats:
        return self.total(values) / self.sizes

    def uses(self, power: int = 1) -> Floats:
        """For each row of the pool, the sum of its shares in all sets, each raised to `power`."""
        return self._spread(1.0 / self.sizes**power)

    def weighted_uses(self, weights: Floats) -> Floats:
        """As `uses`, where each row shares its weight in proportion to those of its matches."""
        return self._spread(weights[self.rows] / self.total(weights)) * weights[self.pool]

    def _spread(self, shares: Floats) -> Floats:
        """For each row of the pool, the sum of `shares` over the sets that hold it."""
        length = len(self.pool) + 1
        steps = np.bincount(self.starts, shares, length) - np.bincount(self.stops, shares, length)
        opened = np.bincount(self.starts, minlength=length)
        opened -= np.bincount(self.stops, minlength=length)
        return np.asarray(np.where(np.cumsum(opened) > 0, np.cumsum(steps), 0.0)[:-1])


def nearest_runs(
    positions: Floats, rows: Ints, pool: Ints, k: int, tie: float, caliper: float
) -> Runs:
    """`rows` and `pool` are in order of position. A row with none in the caliper is left out."""
    points, ordered = positions[rows], positions[pool]
    reach = np.minimum(np.sqrt(kth_distance(points, ordered, k) ** 2 + tie), caliper)
    reach += ROUNDING + 4 * np.spacing(np.abs(points))
    starts = np.searchsorted(ordered, points - reach, "left")
    stops = np.searchsorted(ordered, points + reach, "right")
    found = stops > starts
    return Runs(rows[found], pool, starts[found], stops[found], ordered)


def kth_distance(points: Floats, ordered: Floats, k: int) -> Floats:
    """From each point to its k-th nearest in `ordered`, or infinity."""
    padded = np.concatenate([[-np.inf], ordered, [np.inf]])
    right = np.searchsorted(padded, points)
    left = right - 1
    for _ in range(k - 1):
        goes_left = points - padded[left] <= padded[right] - points
        left, right = np.maximum(left - goes_left, 0), right + ~goes_left
    return np.asarray(np.minimum(points - padded[left], padded[right] - points))
