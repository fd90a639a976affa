"""Correcting forecasts from the errors of earlier ones, since rates drift after training."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from causecast_models.arrays import Bools, Floats, Ints
from causecast_models.forecasting.features.architecture import Architecture
from causecast_models.forecasting.features.inputs import Features
from causecast_models.forecasting.serving.breaks import Past, follow_breaks
from causecast_models.stats.families import NegativeBinomial

# Judgements, not tuned.
MEMORY = 4  # In half-lives.
PRIOR_SD = 0.25
PLACE_PRIOR_SD = 0.1
MAX_DEVIATIONS = 3
LOGIT_PER_SD = 0.8
"""Half of the 1.6 logits that a normal count's chance moves for each standard deviation."""
ROWS_PER_BLOCK = 1_024


def history_needed(horizon: int, threshold: int, half_life: int) -> int:
    """The earlier origins that an origin's correction reads, directly or through theirs."""
    return (MEMORY * half_life + horizon + 1) * (1 if threshold == 1 else 2)


@dataclass(frozen=True)
class Tracker:
    """An error counts once its outcome is known at the origin. If training saw that outcome, the
    error is too small to show a drift, and counts only toward a break."""

    origins: Ints
    """Consecutive."""
    wanted: int
    """How many of the last origins to answer for. The rest are their history."""
    features: Features
    first_unseen: int
    architecture: Architecture

    def correct(
        self, logits: Floats, log_means: Floats, dispersions: Floats, threshold: int
    ) -> tuple[Floats, Floats]:
        """All are [origin, place, lead]. The higher the threshold, the more that a change in the
        counts carries over to the chance of reaching it."""
        logits, log_means = logits.astype(np.float64), log_means.astype(np.float64)
        dispersions, untracked = dispersions.astype(np.float64), log_means.copy()
        first, step = len(logits) - self.wanted, max(ROWS_PER_BLOCK // logits.shape[1], 1)
        slopes = LOGIT_PER_SD * (1 - 1 / threshold) / np.sqrt(1 / threshold + dispersions)
        for at in range(logits.shape[-1]):
            shift = self._count_shift(log_means[..., at], dispersions[..., at], at + 1)
            log_means[..., at] += shift
            logits[..., at] += slopes[..., at] * shift
            logits[..., at] += self._logit_shift(logits[..., at], at + 1)
            for rows in np.split(np.arange(first, len(logits)), range(step, self.wanted, step)):
                past, here = self._past(untracked[..., at], rows, at + 1), np.s_[rows, :, at]
                logits[here], log_means[here] = follow_breaks(
                    logits[here], log_means[here], dispersions[here], past, threshold
                )
        return logits[first:], log_means[first:]

    def _past(self, log_mean: Floats, rows: Ints, lead: int) -> Past:
        earlier = rows[:, None] - lead - np.arange(MEMORY * self.architecture.error_half_life)
        known = np.maximum(earlier, 0)
        dates = np.minimum(self.origins[known] + lead, self.origins[rows, None])
        counts, log_means = (
            np.ascontiguousarray(values.swapaxes(1, 2), np.float64)
            for values in (self.features.outcome_counts[dates], log_mean[known])
        )
        counted = (earlier >= 0) & self.features.observed[dates]
        relative = np.exp(log_means - log_mean[rows, :, None])
        return Past(counts, counted[:, None], relative, lead, self.architecture.break_half_life)

    def _count_shift(self, log_mean: Floats, dispersion: Floats, lead: int) -> Floats:
        """The log ratio of the latest counts to their forecasts, over all places and then at each.
        Under a gamma prior on a ratio, this is its posterior mean."""
        (dates, counted), mean = (
            self._outcome_dates(lead),
            NegativeBinomial().mean(log_mean),
        )
        inflation = 1 + dispersion * mean
        # Winsorise, so that one burst does not move the level.
        most = MAX_DEVIATIONS * (1 + mean + 2 * np.sqrt(mean * inflation))
        observed_total = self._discounted(
            counted / inflation * np.minimum(self.features.outcome_counts[dates], most), lead
        )
        expected = self._discounted(counted / inflation * mean, lead)
        # Winsorise across places, so that one place does not move the shared ratio.
        typical = expected * np.median((observed_total + 1) / (expected + 1), axis=1, keepdims=True)
        reach = MAX_DEVIATIONS * (1 + np.sqrt(typical))
        winsorised = np.clip(observed_total, typical - reach, typical + reach)
        shared = (winsorised.sum(axis=1) + PRIOR_SD**-2) / (expected.sum(axis=1) + PRIOR_SD**-2)
        own = (observed_total + PLACE_PRIOR_SD**-2) / (
            shared[:, None] * expected + PLACE_PRIOR_SD**-2
        )
        return np.asarray(np.log(shared[:, None] * own))

    def _logit_shift(self, logit: Floats, lead: int) -> Floats:
        """One Newton step of a ridge regression on a constant and the gap to a moving average."""
        gap = (
            self.features.rate_logits[self.origins, :, len(self.architecture.rate_half_lives) // 2]
            - logit
        )
        terms = np.stack([np.ones_like(gap), gap], axis=-1)
        (dates, counted), probability = self._outcome_dates(lead), expit(logit)
        errors = counted * (self.features.outcomes[dates] - probability)
        weighted = (counted * probability * (1 - probability))[..., None] * terms
        gradient = self._discounted(np.sum(errors[..., None] * terms, axis=1), lead)
        hessian = self._discounted(np.sum(weighted[..., None] * terms[..., None, :], axis=1), lead)
        step = np.linalg.solve(hessian + np.eye(2) / PRIOR_SD**2, gradient[..., None])
        return np.asarray(np.clip(step[:, 0], -2, 2) + np.clip(step[:, 1], -1, 1) * gap)

    def _outcome_dates(self, lead: int) -> tuple[Ints, Bools]:
        dates, observed = self.origins + lead, self.features.observed
        inside = np.minimum(dates, len(observed) - 1)
        return inside, (observed[inside] & (dates >= self.first_unseen))[:, None]

    def _discounted(self, values: Floats, lead: int) -> Floats:
        """For each origin, the discounted sum over the origins whose outcomes it knows."""
        total, half_life = np.zeros_like(values), self.architecture.error_half_life
        for age, weight in enumerate(0.5 ** (np.arange(MEMORY * half_life) / half_life), lead):
            total[age:] += weight * values[:-age]
        return total
