"""Positivity: the doses that rows of every kind have some chance of getting."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from causecast_models.arrays import Bools, Floats, Ints
from causecast_models.effects.binary.overlap import REFUSE_SHARE
from causecast_models.effects.dose.results import DoseBin

# These are judgements. The benchmarks check the coverage that they lead to.
TAIL_SHARE = 0.01
"""The share of rows at each end of the doses that no model is fitted to."""
BANDWIDTH = 0.1
"""A dose's neighbourhood, as a share of the doses' range and of the rows."""
MIN_NEAR = 5
"""Rows within the bandwidth of a dose, and rows in each tail."""
MIN_NEIGHBOURS = 30
REACH = 3
"""In standard deviations: the range of some 500 neighbours, which fewer fall short of by chance."""
GRID_POINTS = 25
GRID_TAIL_SHARE = 0.05
"""The default grid runs from the 5th to the 95th percentile."""


@dataclass(frozen=True)
class Doses:
    """The doses that the rows had."""

    order: Ints
    ordered: Floats

    @classmethod
    def of(cls, values: Floats) -> "Doses":
        order = np.argsort(values)
        return cls(order, values[order])

    def quantiles(self, shares: Floats | list[float]) -> Floats:
        """Doses that some row had."""
        return np.asarray(
            self.ordered[np.rint(np.multiply(shares, len(self.ordered) - 1)).astype(int)]
        )

    @property
    def tail_share(self) -> float:
        return max(TAIL_SHARE, (MIN_NEAR - 1) / (len(self.ordered) - 1))

    @property
    def neighbours(self) -> int:
        """How many of the rows nearest to a dose show what kinds of row get it."""
        return min(max(int(BANDWIDTH * len(self.ordered)), MIN_NEIGHBOURS), len(self.ordered))

    @cached_property
    def limits(self) -> Floats:
        """The lowest and highest doses outside the tails, which are too sparse to fit."""
        return self.quantiles([self.tail_share, 1 - self.tail_share])

    def is_inside(self, doses: Floats) -> Bools:
        return np.asarray((doses >= self.limits[0]) & (doses <= self.limits[1]))

    def grid(self) -> Floats:
        """The doses to give if none are asked for: the usual ones if few, or even steps."""
        share = max(GRID_TAIL_SHARE, self.tail_share)
        # If 90% of the rows share one or two doses, the grid widens to take in the others.
        for low, high in (self.quantiles([share, 1 - share]), self.limits):
            inner = self.ordered[(self.ordered >= low) & (self.ordered <= high)]
            if len(distinct := inner[np.diff(inner, prepend=-np.inf) > 0]) > 2:
                break
        return distinct if len(distinct) <= GRID_POINTS else np.linspace(low, high, GRID_POINTS)

    def support(self, doses: Floats, index: Floats, sampling: Floats) -> tuple[Bools, Floats]:
        """Whether each dose is supported, and the share of the population that lacks support.

        A row lacks it if its expected dose, `index`, is beyond the reach of those of the rows
        whose doses are nearest in rank. A dose also needs some rows close to it in size.
        """
        reach = BANDWIDTH * np.ptp(self.limits) * (1 + 1e-9)
        nearby = np.diff(self._spans(doses - reach, doses + reach), axis=0)[0]
        is_had = self.is_inside(doses) & (nearby >= MIN_NEAR)

        count, size = len(self.ordered), self.neighbours
        starts = np.clip((self._spans(doses, doses).sum(axis=0) - size) // 2, 0, count - size)
        spans = self._spans(self.ordered[starts], self.ordered[starts + size - 1])
        by_dose, shares = index[self.order], np.zeros(len(doses))
        slack = 1e-9 * np.abs(index).max()
        for position, (start, end) in enumerate(spans.T):
            near = by_dose[start:end]
            centre, spread = near.mean(), REACH * near.std()
            low = min(near.min(), centre - spread) - slack
            high = max(near.max(), centre + spread) + slack
            shares[position] = sampling.compress((index < low) | (index > high)).sum() / count
        return is_had & (shares <= REFUSE_SHARE), np.where(is_had, shares, 1)

    def histogram(self) -> tuple[DoseBin, ...]:
        counts, edges = np.histogram(self.ordered, GRID_POINTS, tuple(self.limits))
        return tuple(map(DoseBin, edges[:-1].tolist(), edges[1:].tolist(), counts.tolist()))

    def _spans(self, lows: Floats, highs: Floats) -> Ints:
        """[start and end, span]: the positions of the doses from each low to each high."""
        return np.array(
            [self.ordered.searchsorted(lows), self.ordered.searchsorted(highs, "right")]
        )
