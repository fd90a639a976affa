"""The forecast distribution of a count, whose shape is learned.

It is a hurdle model. A count is above 0 with some probability, and is then a continuous Z, rounded
and at least 1. Log Z is piecewise linear in a normal score, through the network's quantiles.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit, ndtr, ndtri

from causecast_models.arrays import Floats, Ints

SCORES = np.linspace(-2.7, 2.7, 13)
"""The normal scores at which the network gives quantiles: from 0.35% to 99.65%."""
ALL_SCORES = np.r_[-5, SCORES, 5]
"""The outer pieces run on to these, beyond which lies less than one chance in a million."""
MAX_TAIL = 2.5
"""The top piece rises by at most this, or what was never learned could decide the mean."""
SUMMED_TERMS = 4
"""In a mean, so many counts are summed one by one before an integral takes over."""
TINY = 1e-12


def log_sd(predicted: Floats) -> Floats:
    """The standard deviation of log Z, from the width of its middle 82%."""
    return np.asarray((predicted[..., -4] - predicted[..., 5]) / (SCORES[-4] - SCORES[3]) + 1e-9)


def jittered_logs(counts: Floats, random: np.random.Generator) -> Floats:
    """Log Z, or -inf for a count of 0. Jitter makes a count continuous, so that pinball loss finds
    its quantiles (Machado and Santos Silva 2005)."""
    jittered = counts.clip(1) + random.uniform(-0.5, 0.5, counts.shape)
    return np.where(counts > 0, np.log(jittered), -np.inf).astype(np.float32)


@dataclass(frozen=True)
class Distribution:
    """The hurdle model, reweighted so that P(count >= threshold) is `probability`.

    The probability, the mean and the quantiles therefore never contradict each other.
    """

    probability: Floats
    positive: Floats
    """P(count > 0), before the reweighting."""
    knots: Floats
    """[..., score]: log Z at `ALL_SCORES`."""
    threshold: int

    @classmethod
    def of(cls, predicted: Floats, threshold: int) -> "Distribution":
        """From [..., 2 + score]: the logits of the outcome and of a count above 0, then log Z."""
        logits, knots = np.split(predicted.astype(np.float64), [2], axis=-1)
        reach = (ALL_SCORES[-1] - SCORES[-1]) / (SCORES[-1] - SCORES[-2])
        low, high = knots[..., :1], knots[..., -1:]
        bottom = low - reach * (knots[..., 1:2] - low)
        top = high + np.minimum(reach * (high - knots[..., -2:-1]), MAX_TAIL)
        knots = np.concatenate([bottom, knots, top], axis=-1) + 1e-9 * ALL_SCORES
        return cls(expit(logits[..., 0]), expit(logits[..., 1]), knots, threshold)

    @cached_property
    def unweighted(self) -> Floats:
        """P(count >= threshold), before the reweighting."""
        return np.clip(self._at_least(self.threshold), TINY, 1 - TINY)

    def mean(self) -> Floats:
        k, above, tail = self.threshold, self.unweighted, self._tail_sum(self.threshold)
        upper = np.maximum(k - 1 + tail / above, k)
        if k == 1:
            return self.probability * upper
        lower = np.clip((self._tail_sum(1) - (k - 1) * above - tail) / (1 - above), 0, k - 1)
        return np.asarray((1 - self.probability) * lower + self.probability * upper)

    def cdf(self, counts: Floats | Ints) -> Floats:
        """P(count <= counts)"""
        more, above = self._at_least(counts + 1), self.unweighted
        lower = np.where(counts < self.threshold - 1, np.minimum((1 - more) / (1 - above), 1), 1)
        upper = 1 - self.probability * np.minimum(more / above, 1)
        return np.where(counts < self.threshold, (1 - self.probability) * lower, upper)

    def quantiles(self, levels: Sequence[float] | Floats) -> Ints:
        """[..., level]"""
        k, beyond = self.threshold, 1 - np.asarray(levels)
        chance, above = self.probability[..., None], self.unweighted[..., None]
        is_above = chance > beyond
        tail = np.where(
            is_above,
            above * beyond / np.maximum(chance, beyond),
            1 - (1 - above) * (1 - beyond) / np.maximum(1 - chance, 1 - beyond),
        ) / np.maximum(self.positive[..., None], TINY)
        position = np.interp(-ndtri(tail.clip(TINY, 1 - TINY)), ALL_SCORES, range(len(ALL_SCORES)))
        piece = position.astype(int).clip(max=len(ALL_SCORES) - 2)
        low, high = (np.take_along_axis(self.knots, at, -1) for at in (piece, piece + 1))
        counts = np.round(np.exp(low + (position - piece) * (high - low))).clip(1, 2**53)
        below = np.where(tail < 1, np.minimum(counts, k - 1), 0)
        return np.where(is_above, np.maximum(counts, k), below).astype(np.int64)

    many_quantiles = quantiles

    def _score(self, z: Floats | float) -> Floats:
        """The normal score at which Z is z."""
        shares = (np.log(z)[..., None] - self.knots[..., :-1]) / np.diff(self.knots)
        return np.asarray(ALL_SCORES[0] + np.sum(shares.clip(0, 1) * np.diff(ALL_SCORES), axis=-1))

    def _at_least(self, counts: Floats | Ints | int) -> Floats:
        beyond = ndtr(-self._score(np.maximum(counts, 1) - 0.5)) - ndtr(ALL_SCORES[0])
        return np.where(counts < 1, 1, self.positive * np.where(counts == 1, 1, beyond))

    def _tail_sum(self, first: int) -> Floats:
        """The sum of P(count >= j) from j = `first`. Its later terms are E max(Z - last, 0), to
        which a piece log Z = a + b s adds exp(a + b^2 / 2) (Phi(end - b) - Phi(start - b))."""
        last = first + SUMMED_TERMS - 1
        slopes = np.minimum(np.diff(self.knots) / np.diff(ALL_SCORES), 20)
        edges = np.maximum(ALL_SCORES, self._score(last)[..., None])
        masses = ndtr(edges[..., 1:] - slopes) - ndtr(edges[..., :-1] - slopes)
        pieces = np.exp(self.knots[..., :-1] + slopes * (slopes / 2 - ALL_SCORES[:-1])) * masses
        excess = pieces.sum(axis=-1) - last * (ndtr(edges[..., -1]) - ndtr(edges[..., 0]))
        return np.asarray(sum(map(self._at_least, range(first, last + 1))) + self.positive * excess)
