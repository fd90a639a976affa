"""How far stage 1 corrects the pretrained forecast past the horizon, where only what-if looks."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from causecast_models.arrays import Floats
from causecast_models.forecasting.components.distribution import Distribution, log_sd
from causecast_models.forecasting.components.trust import trust

SHARE_SD = 0.25
"""Of each share's prior. A judgement."""


@dataclass(frozen=True)
class Blend:
    """Each pair is for the logit and the log mean. The defaults were chosen on
    `benchmarks.plans --design`."""

    shares: tuple[float, float] = (1, 0.8)
    radii: tuple[float, float] = (3, 1.5)
    """Of `trust`, in logits and in standard deviations of the forecast."""
    memory: float = 0.96
    """The share of a correction that lasts to each further lead."""

    def fit(self, predicted: Floats, links: Floats, counts: Floats, threshold: int) -> "Blend":
        """With the shares that these counts bear out, [period, place], from out-of-fold `links`.
        Stage 1 knows little of seasons and trends, and on such logs should count for little."""
        known = ~np.isnan(counts)[..., None]
        whole = known * replace(self, shares=(1, 1)).predict(predicted, links, threshold)
        chance = expit(predicted[..., 0])
        errors, weights = (counts >= threshold) - chance, chance * (1 - chance)
        of_logit = _slope(whole[..., 0], errors, weights, self.shares[0])

        moved = predicted + replace(self, shares=(of_logit, 0)).predict(predicted, links, threshold)
        means = Distribution.of(moved, threshold).mean()
        damping = 1 / (1 + means * log_sd(predicted) ** 2)
        errors, weights = damping * np.nan_to_num(counts - means), damping * means
        of_mean = _slope(whole[..., -1], errors, weights, self.shares[1])
        return replace(self, shares=(of_logit, of_mean))

    def predict(self, predicted: Floats, links: Floats, threshold: int) -> Floats:
        """What to add to forecasts, [..., 2 + score], given stage 1's logit and log mean."""
        change, gap = np.zeros_like(predicted), links[..., 0] - predicted[..., 0]
        change[..., 0] = self.shares[0] * trust(gap, self.radii[0]) * gap
        gap = links[..., 1] - np.log(Distribution.of(predicted + change, threshold).mean() + 1e-9)
        shift = self.shares[1] * trust(gap / log_sd(predicted), self.radii[1]) * gap
        change[..., 2:] = shift[..., None]
        return change


def _slope(change: Floats, scores: Floats, weights: Floats, prior: float) -> float:
    """One step of Fisher scoring, shrunk to the prior. Its error is clustered by period."""
    information = np.sum(weights * change**2) + 1e-9
    slope = np.sum(change * scores) / information
    by_period = np.sum(change * (scores - slope * weights * change), axis=1)
    variance = max(by_period @ by_period, information) / information**2
    return float(np.clip(prior + (slope - prior) / (1 + variance / SHARE_SD**2), 0, 1))
