"""Finds promising terms among all products of a given term and one more factor.

As in boosted trees, the residuals are summed in each input's bins. Running totals then give the
gain of a step or a hinge at every knot (Friedman 1991, section 3.9).
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.sparse import csc_array

from causecast_models.arrays import Floats, Ints
from causecast_models.effects.learning.basis import Inputs

FLOOR = 1e-4
"""Of a factor's variance, so that rounding error in single precision never looks like a gain."""


class Gains(NamedTuple):
    """[column, parent]: how far the best new factor would lower the sum of squares."""

    best: Floats
    by_step: Floats
    """[bin, parent], as is `by_hinge`."""
    by_hinge: Floats
    starts: Ints

    def knots(self, column: int, parent: int) -> tuple[int, int]:
        """The best for a step, and for a hinge."""
        bins = np.s_[self.starts[column] : self.starts[column + 1], parent]
        return int(self.by_step[bins].argmax()), int(self.by_hinge[bins].argmax())


@dataclass(frozen=True)
class Screen:
    members: csc_array
    """[bin, row]: which rows are in each bin, for the bins of all columns in turn."""
    starts: Ints
    """Each column's first bin, and then the number of bins."""
    scores: Floats
    """[bin, 1]: normal scores."""

    @classmethod
    def of(cls, inputs: Inputs) -> "Screen":
        starts, width = np.cumsum([0, *(len(one.tops) for one in inputs.bins)]), len(inputs.bins)
        places = np.array([b.locate(c) for b, c in zip(inputs.bins, inputs.columns, strict=True)])
        places = (places.T + starts[:-1]).ravel()
        entries = np.ones(len(places), np.float32), places, np.arange(0, len(places) + 1, width)
        members = csc_array(entries, shape=(starts[-1], len(inputs)))
        return cls(members, starts, np.concatenate([one.scores for one in inputs.bins])[:, None])

    def gains(self, parents: Floats, scores: Floats, information: Floats) -> Gains:
        """For [parent, row], given each row's score and information."""
        both = np.empty((len(scores), 2, len(parents)), np.float32)
        np.multiply(parents.T, scores.astype(np.float32)[:, None], out=both[:, 0])
        np.multiply(np.square(parents.T), information.astype(np.float32)[:, None], out=both[:, 1])
        sums = (self.members @ both.reshape(len(scores), -1)).reshape(-1, 2, len(parents))
        # Take out what the parent explains by itself, and centre the scores under its weights.
        total, size = sums[: self.starts[1]].sum(axis=0) + 1e-9
        sizes, residuals = sums[:, 1] / size, (sums[:, 0] - sums[:, 1] * (total / size)) / size**0.5
        places = self.scores - self._total(sizes * self.scores)
        moments, slopes = sizes * places, residuals * places
        spread, slope = self._total(moments * places) + 1e-6, self._total(slopes)

        below, residual_below = self._running(sizes), self._running(residuals)
        by_step = residual_below**2 / (np.abs(below * (1 - below)) + FLOOR)
        # A hinge's sum, product with the line, and square, over the bins up to its knot.
        first, second = self._running(moments), self._running(moments * places)
        total, product = first - places * below, second - places * first
        unexplained = product - places * total - total**2 - product**2 / spread
        fitted = self._running(slopes) - places * residual_below
        by_hinge = (fitted - product * slope / spread) ** 2 / (np.abs(unexplained) + FLOOR)
        best = np.maximum(by_step, by_hinge + slope**2 / spread)
        return Gains(np.maximum.reduceat(best, self.starts[:-1]), by_step, by_hinge, self.starts)

    def _total(self, values: Floats) -> Floats:
        """[bin, parent]: the sum over all bins of the same column."""
        return np.repeat(np.add.reduceat(values, self.starts[:-1]), np.diff(self.starts), axis=0)

    def _running(self, values: Floats) -> Floats:
        """The sum over that column's bins up to this one."""
        restarted = values.copy()
        restarted[self.starts[1:-1]] -= np.add.reduceat(values, self.starts[:-1])[:-1]
        return np.cumsum(restarted, axis=0, out=restarted)
