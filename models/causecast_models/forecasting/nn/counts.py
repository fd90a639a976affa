"""The forecast distribution of a count."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit
from scipy.stats import nbinom

from causecast_models.arrays import Floats, Ints
from causecast_models.stats.families import LARGEST_LOG_MEAN

LOG_DISPERSIONS = (-6, 4)  # These limits only prevent overflow.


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
        log_shape = -np.clip(log_dispersion, *LOG_DISPERSIONS)
        success = expit(log_shape - np.clip(log_mean, -20, LARGEST_LOG_MEAN))
        return cls(expit(logit), np.exp(log_shape), success, threshold)

    def mean(self) -> Floats:
        # x P(x; r, p) = mean * P(x - 1; r + 1, p) gives both partial sums in closed form.
        k, r, p = self.threshold, self.shape, self.success
        mean = r * (1 - p) / p
        below = mean * nbinom.cdf(k - 2, r + 1, p) / np.maximum(nbinom.cdf(k - 1, r, p), 1e-300)
        above = mean * nbinom.sf(k - 2, r + 1, p) / np.maximum(nbinom.sf(k - 1, r, p), 1e-300)
        return np.asarray((1 - self.probability) * below + self.probability * np.maximum(above, k))

    def quantile(self, level: float) -> Ints:
        k, r, p = self.threshold, self.shape, self.success
        is_above = self.probability > 1 - level
        tail = np.where(
            is_above,
            nbinom.sf(k - 1, r, p) * (1 - level) / np.maximum(self.probability, 1 - level),
            1 - nbinom.cdf(k - 1, r, p) * level / np.maximum(1 - self.probability, level),
        )
        counts = nbinom.isf(np.clip(tail, 1e-12, 1 - 1e-12), r, p)
        return np.where(is_above, np.maximum(counts, k), np.clip(counts, 0, k - 1)).astype(np.int64)
