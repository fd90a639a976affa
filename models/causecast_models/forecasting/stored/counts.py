"""The negative binomial that stored models, and the forecasts that they issued, give a count."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit, ndtri
from scipy.stats import nbinom

from causecast_models.arrays import Bools, Floats, Ints
from causecast_models.stats.families import MAX_LOG_MEAN

SERVED_LOG_DISPERSIONS = (-16, 5)  # These limits only prevent overflow.
KNOTS = 64  # A judgement: interpolated quantiles are then within 1% of the exact ones.


@dataclass(frozen=True)
class CountForecast:
    """A negative binomial, reweighted so that P(count >= threshold) is the forecast probability.

    The probability, the expected count and the quantiles therefore never contradict each other.
    """

    probability: Floats
    shape: Floats
    success: Floats
    threshold: int

    @classmethod
    def of(cls, predicted: Floats, threshold: int) -> "CountForecast":
        """From the predictor's logit, log-mean and log-dispersion on the last axis."""
        logit, log_mean, log_dispersion = np.moveaxis(predicted.astype(np.float64), -1, 0)
        log_shape = -np.clip(log_dispersion, *SERVED_LOG_DISPERSIONS)
        success = expit(log_shape - np.clip(log_mean, -20, MAX_LOG_MEAN))
        return cls(expit(logit), np.exp(log_shape), success, threshold)

    def mean(self) -> Floats:
        # x P(x; r, p) = mean * P(x - 1; r + 1, p) gives both partial sums in closed form.
        k, r, p = self.threshold, self.shape, self.success
        mean = r * (1 - p) / p
        below = _ratio(mean * nbinom.cdf(k - 2, r + 1, p), self._below, k - 1)
        above = _ratio(mean * nbinom.sf(k - 2, r + 1, p), self._above, k)
        return np.asarray((1 - self.probability) * below + self.probability * np.maximum(above, k))

    def cdf(self, counts: Floats | Ints) -> Floats:
        """P(count <= counts). Where the negative binomial leaves one side of the threshold no mass
        at all, that side's probability lies next to the threshold."""
        k, r, p, chance = self.threshold, self.shape, self.success, self.probability
        lower = _ratio(nbinom.cdf(counts, r, p), self._below, counts >= k - 1)
        upper = _ratio(nbinom.sf(counts, r, p), self._above, 0)
        return np.where(counts < k, (1 - chance) * lower, 1 - chance * upper)

    def quantile(self, level: float) -> Ints:
        k, chance = self.threshold, self.probability
        is_above = chance > 1 - level
        tail = np.where(
            is_above,
            self._above * (1 - level) / np.maximum(chance, 1 - level),
            1 - self._below * level / np.maximum(1 - chance, level),
        )
        counts = np.zeros(is_above.shape)
        rows = is_above | (k > 1)  # The rest are 0, and the search is slow.
        beyond = np.clip(tail[rows], 1e-12, 1 - 1e-12)
        counts[rows] = nbinom.isf(beyond, self.shape[rows], self.success[rows])
        return np.where(is_above, np.maximum(counts, k), np.clip(counts, 0, k - 1)).astype(np.int64)

    def quantiles(self, levels: Sequence[float]) -> Ints:
        """[..., level]"""
        found = np.array([self.quantile(level) for level in levels], np.int64)
        return np.moveaxis(found.reshape(len(levels), *self.shape.shape), 0, -1)

    def many_quantiles(self, levels: Floats) -> Ints:
        """[..., level], from the distribution at `KNOTS` counts. Small counts are all knots, and so
        exact. Between larger ones the cube root is interpolated against the normal score, in which
        a gamma's is nearly straight (Wilson and Hilferty 1931)."""
        low, high = (self.quantile(level) for level in (1e-6, 1 - 1e-6))
        steps = np.arange(KNOTS).reshape(-1, *[1] * low.ndim)
        knots = low + np.maximum(steps, np.floor((high - low + 1.0) ** (steps / (KNOTS - 1))) - 1)
        beside = np.broadcast_to(self.threshold - steps[:2], (2, *low.shape))
        knots = np.sort(np.concatenate([knots, beside]), axis=0)
        scores = ndtri(np.clip(self.cdf(knots), 1e-15, 1 - 1e-15)).reshape(len(knots), -1).T
        roots, wanted = np.cbrt(knots).reshape(len(knots), -1).T, ndtri(levels)
        found = np.array(
            [np.interp(wanted, z, root) for z, root in zip(scores, roots, strict=True)]
        )
        counts = np.ceil(found * found * found * (1 - 1e-12))
        return np.asarray(counts.reshape(*low.shape, -1), np.int64)

    @cached_property
    def _below(self) -> Floats:
        """The negative binomial's own mass below the threshold."""
        return np.asarray(nbinom.cdf(self.threshold - 1, self.shape, self.success))

    @cached_property
    def _above(self) -> Floats:
        return np.asarray(nbinom.sf(self.threshold - 1, self.shape, self.success))


def _ratio(part: Floats | float, whole: Floats, if_none: Bools | int) -> Floats:
    return np.where(whole > 1e-280, part / np.where(whole > 1e-280, whole, 1), if_none)
