"""The served forecast: the network, the trend and the flat level, weighed by their recent errors.

Three things are settled in turn, each by the same rule (`Evidence.loss`): the weights of the three
log means, the dispersion around the result, and the weights of three logits of the outcome. An
error counts only once its outcome is known at the origin.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np
from scipy.ndimage import correlate1d
from scipy.special import betainc, betaln, expit, softmax, xlogy

from causecast_models.arrays import Bools, Floats, Ints
from causecast_models.forecasting.components.dispersion import half_deviance, robust
from causecast_models.forecasting.components.features import Features
from causecast_models.forecasting.inputs.averages import decay
from causecast_models.forecasting.inputs.task import Task
from causecast_models.stats.families import MAX_LOG_MEAN

MIXTURES = np.array([w for w in product(range(5), repeat=3) if sum(w) == 4]) / 4
"""[candidate, member]: every way to share the weight in quarters."""
LOG_DISPERSIONS = np.arange(-15.0, 5)


@dataclass(frozen=True)
class Served:
    """Axes are [origin, place, lead, ...]."""

    predicted: Floats
    """[..., 3]: a logit, and the count's log mean and log dispersion."""
    weights: Floats
    """[..., 3]: the shares of the network, the trend and the flat level in the log mean."""


@dataclass(frozen=True)
class Ensemble:
    """The defaults were chosen on `count_accuracy --validation` and `forecast_accuracy
    --validation`, but for the last three, which are judgements."""

    held_out: Floats | None = None
    """[origin, place, lead, 3] for the last origins of training: the network's logit and log mean,
    and the trend's log mean, from fits that had not seen what followed."""
    half_life: float = 11
    memory: int = 52
    intraclass_correlation: float = 0.2
    """Of errors across busy places."""
    half_busy: float = 5
    """The rate at which a count's own noise is taken to equal the movement of its level."""
    class_rates: tuple[float, ...] = (0.1, 3, 100)
    class_width: float = 1.7
    """Places pool their errors around `class_rates`, this far on the log scale."""
    mean_prior: tuple[float, ...] = (-2, 0, -5)
    logit_prior: tuple[float, ...] = (8, 0, 0)
    """The log prior odds of giving all the weight to each member."""
    shift_sd: float = 0.25
    log_dispersion_prior: tuple[float, float] = (-2, 3)
    """A normal's mean and standard deviation."""
    tail: float = 4.0
    inflation: float = 1.35
    """The heavy-tailed loss discounts large errors, and so understates the dispersion."""
    drift_margin: float = 0.6
    """Added to what the dispersion gains after lead 1. That part is the level's movement, of which
    the latest errors hold few independent examples."""
    outlier_variance: float = 0.1
    max_outlier_variance: float = 0.4
    """The dispersion gains that share of a held-back count's squared log ratio, up to this."""
    max_logit: float = 12.0

    def lookback(self, horizon: int) -> int:
        """The earlier origins that an answer depends on: those of its errors, and of theirs."""
        return 2 * (self.memory + horizon)

    def predict(
        self, task: Task, features: Features, origins: Ints, network: Floats, simple: Floats
    ) -> Served:
        """From the network's [origin, place, lead, 2 or 3] for consecutive origins, and the
        trend's and flat level's log means, [..., 2]. The first `lookback` answers lack evidence,
        unless the origins start at 0."""
        if task.options.noise_augmentation:
            # On a noisy feed the recorded outcomes are noisy too, and would mislead the weights.
            return Served(network, np.broadcast_to([1.0, 0, 0], (*network.shape[:-1], 3)))
        both = np.stack([np.concatenate([network[..., :2], simple], -1, dtype=np.float64)] * 2)
        if self.held_out is not None:
            rows = origins - (task.train_periods - 1 - len(self.held_out))
            stored = (rows >= 0) & (rows < len(self.held_out))
            both[1, stored, ..., :3] = self.held_out[rows[stored]]
        predicted, weights = np.empty((2, *network.shape[:-1], 3))
        for at in range(network.shape[2]):
            evidence, candidates = Evidence(self, features, origins, at + 1), both[:, :, :, at]
            weights[:, :, at] = _mean_weights(evidence, candidates[1, ..., 1:])
            log_means = np.sum(weights[:, :, at] * candidates[..., 1:], axis=-1)
            dispersion = _dispersion(evidence, log_means[1])
            if not at:
                noise = dispersion
            dispersion = dispersion + self.drift_margin * np.maximum(dispersion - noise, 0)
            means = np.stack([candidates[..., 2], log_means], axis=-1)
            implied = _implied_logit(means, dispersion, task.options.threshold)
            implied = np.clip(implied, -self.max_logit, self.max_logit)
            logit = _logit(evidence, np.concatenate([candidates[..., :1], implied], axis=-1))
            predicted[:, :, at] = np.stack([logit, *_widen(evidence, log_means[0], dispersion)], -1)
        return Served(predicted, weights)


@dataclass(frozen=True)
class Evidence:
    """What followed each of these consecutive origins at one lead. Axes are [origin, place]."""

    settings: Ensemble
    features: Features
    origins: Ints
    lead: int

    def following(self, values: Floats | Bools) -> Floats:
        """[origin, place, 1]: the values at the dates forecast. Unknown ones are never counted."""
        dates = np.minimum(self.origins + self.lead, len(values) - 1)
        return values[dates, :, None].astype(np.float64)

    def loss(self, losses: Floats) -> Floats:
        """[origin, place, candidate]: each candidate's negative log likelihood so far, from its
        losses on the forecasts of earlier origins.

        It fades with age, and adds the place's own to that of places about as busy. Forecasts
        several periods ahead share the level's movements, so theirs counts for less, unless the
        counts are so small that their own noise dominates.
        """
        losses = losses * self.following(self.features.reported)
        classes, shares = self._classes
        pooled = classes @ self._recent(shares.swapaxes(1, 2) @ losses)
        return np.asarray((pooled + self._recent(losses)) / self.lead ** (self._busyness / 2))

    @cached_property
    def _rates(self) -> Floats:
        return self.features.level.rate[self.origins, :, None].astype(np.float64)

    @cached_property
    def _busyness(self) -> Floats:
        return self._rates / (self._rates + self.settings.half_busy)

    @cached_property
    def _classes(self) -> tuple[Floats, Floats]:
        """[origin, place, class]: how far a place belongs to each, and its errors' weight there."""
        centres = np.log(self.settings.class_rates)
        distances = np.clip(np.log(self._rates), centres[0], centres[-1]) - centres
        classes = softmax(-((distances / self.settings.class_width) ** 2) / 2, axis=-1)
        busy_places = np.sum(classes * self._busyness, axis=1, keepdims=True)
        return classes, classes / (1 + self.settings.intraclass_correlation * busy_places)

    def _recent(self, values: Floats) -> Floats:
        """For each origin, the fading sum over the earlier ones whose outcomes it knows."""
        fading = decay(self.settings.half_life, np.arange(self.settings.memory)[::-1] * 1.0)
        known = np.zeros_like(values)
        known[self.lead :] = values[: -self.lead]
        return correlate1d(known, fading, axis=0, mode="constant", origin=(len(fading) - 1) // 2)


def _mean_weights(evidence: Evidence, log_means: Floats) -> Floats:
    """The posterior mean over `MIXTURES`, under heavy-tailed noise."""
    features, settings = evidence.features, evidence.settings
    noise = features.level.dispersion[evidence.origins, :, None] * np.sqrt(evidence.lead)
    means = np.exp(np.minimum(log_means @ MIXTURES.T, MAX_LOG_MEAN))
    deviances = half_deviance(evidence.following(features.outcome_counts), means, noise)
    losses = robust(deviances, settings.tail)
    posterior = softmax(MIXTURES @ settings.mean_prior - evidence.loss(losses), axis=-1)
    return np.asarray(posterior @ MIXTURES)


def _dispersion(evidence: Evidence, log_means: Floats) -> Floats:
    """The posterior mode: the vertex of a parabola through the best of a grid and its two
    neighbours."""
    counts, shapes = evidence.following(evidence.features.outcome_counts), np.exp(-LOG_DISPERSIONS)
    means = np.exp(np.minimum(log_means[..., None], MAX_LOG_MEAN))
    # -log P(count) if the mean were the count itself, up to a term that is free of the shape.
    values, index = np.unique(counts[..., 0], return_inverse=True)
    y = values[:, None]
    at_best = betaln(shapes, y + 1) + np.log(y + shapes) + shapes * np.log1p(y / shapes)
    at_best += xlogy(y, 1 + shapes / np.maximum(y, 1e-9))
    deviances = half_deviance(counts, means, 1 / shapes)
    losses = at_best[index] + robust(deviances, evidence.settings.tail)
    prior_mean, prior_sd = evidence.settings.log_dispersion_prior
    total = evidence.loss(losses) + ((LOG_DISPERSIONS - prior_mean) / prior_sd) ** 2 / 2
    best = np.clip(total.argmin(axis=-1), 1, len(shapes) - 2)
    around_best = np.take_along_axis(total, best[..., None] + [-1, 0, 1], -1)
    below, at, above = np.moveaxis(around_best, -1, 0)
    vertex = (below - above) / (2 * np.maximum(below - 2 * at + above, 1e-9))
    mode = np.exp(LOG_DISPERSIONS[best] + np.clip(vertex, -1, 1))
    return np.asarray(evidence.settings.inflation * mode)


def _implied_logit(log_means: Floats, dispersion: Floats, threshold: int) -> Floats:
    """Of a negative binomial's reaching the threshold. `log_means` has one more axis, last."""
    means, shapes = np.exp(np.minimum(log_means, MAX_LOG_MEAN)), 1 / dispersion[..., None]
    if threshold == 1:
        chance = -np.expm1(-shapes * np.log1p(means / shapes))
    else:
        chance = betainc(threshold, shapes, means / (means + shapes))
    return np.asarray(np.log((chance + 1e-9) / (1 - chance + 1e-9)))


def _logit(evidence: Evidence, logits: Floats) -> Floats:
    """From [served or held out, origin, place, member]: a mixture, plus a shift for drift."""
    outcomes = evidence.following(evidence.features.outcomes)
    candidates = logits[1] @ MIXTURES.T
    losses = np.logaddexp(0, candidates) - outcomes * candidates
    prior = MIXTURES @ evidence.settings.logit_prior
    weights = softmax(prior - evidence.loss(losses), axis=-1) @ MIXTURES
    served, held_out = np.sum(weights * logits, axis=-1)
    chance = expit(held_out)[..., None]
    sums = evidence.loss(np.concatenate([outcomes - chance, chance * (1 - chance)], axis=-1))
    return np.asarray(served + sums[..., 0] / (sums[..., 1] + evidence.settings.shift_sd**-2))


def _widen(evidence: Evidence, log_mean: Floats, dispersion: Floats) -> tuple[Floats, Floats]:
    """A held-back count may yet be confirmed, so it widens the range. A gamma's median is about
    its mean times 1 - dispersion / 3, so raising the mean as much keeps the median in place.
    Returns the log mean and the log dispersion."""
    held_back = evidence.features.level.held_back[evidence.origins]
    limit = evidence.settings.max_outlier_variance
    variance = evidence.settings.outlier_variance * held_back.astype(np.float64) ** 2
    relative = np.minimum(variance, limit)
    added = np.minimum(variance, limit + np.exp(-log_mean))
    return log_mean - np.log1p(-relative / 3), np.log(dispersion + added)
