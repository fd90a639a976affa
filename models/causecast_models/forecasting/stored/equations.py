"""The equations that a model stored in format 2 simulates.

Rows are [path, row, place], where each path has its own draw of the coefficients. A leading axis of
draws starts with the estimate.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.special import betainc, expit, logit

from causecast_models.arrays import Floats, Ints
from causecast_models.forecasting.data.graph import PlaceGraph
from causecast_models.forecasting.effects.signals import nearby

# Judgements, not tuned.
FADING_LAGS = slice(1, 4)
MODIFIER_LAG = 2
_LOG_MEANS = np.linspace(-12, 20, 1601)  # Where the threshold's logit is tabulated.
_MIN_CHANCE = 1e-6


@dataclass(frozen=True)
class Equation:
    """A linear predictor."""

    coefficients: Floats
    """[draw, column]"""
    by_place: Floats
    """[draw, place]"""

    def linear(self, draws: Ints, columns: Floats) -> Floats:
        return combine(self.coefficients[draws], columns) + self.by_place[draws, None]


@dataclass(frozen=True)
class CountEquation:
    """The mean is 1 / (exp(-linear) + saturation): a log link that may level off."""

    predictor: Equation
    same_period: Floats
    """[draw, treatment]: for a mediator, and for the count behind a surge."""
    saturation: float
    ceiling: float
    """The largest linear predictor in training. It keeps a simulation from exploding."""
    dispersion: Floats
    """See `count_variance`."""
    moments: Floats
    """[2, term]: coefficients that correct `signal_moments`."""

    def mean(self, linear: Floats) -> Floats:
        return saturating(np.minimum(linear, self.ceiling), self.saturation)

    def signal(self, mean: Floats, noise: Floats) -> Floats:
        """A normal draw with the mean and variance that log(1 + count) has at this mean."""
        *rough, size = signal_moments(mean, count_variance(mean, self.saturation, self.dispersion))
        centre, variance = (
            moment * np.exp(a + size * (b + size * c))
            for moment, (a, b, c) in zip(rough, self.moments.tolist(), strict=True)
        )
        return np.asarray(centre + np.sqrt(variance) * noise)


@dataclass(frozen=True)
class TreatmentEquation:
    """The log odds of being applied."""

    start: Equation
    """For a treatment that stays on, where it is off. For any other, everywhere."""
    stay: Equation | None
    stay_by_age: Floats
    """Added to `stay` at each age of the spell. The last serves all later ones."""

    def chance(self, draws: Ints, columns: Floats, ages: Ints) -> Floats:
        odds = self.start.linear(draws, columns)
        if self.stay is not None:
            by_age = self.stay_by_age[np.minimum(ages, len(self.stay_by_age) - 1)]
            odds = np.where(ages > 0, self.stay.linear(draws, columns) + by_age, odds)
        return np.asarray(expit(odds))


@dataclass(frozen=True)
class Kernels:
    """How treatments enter the outcome's linear predictor. Axes are [draw, treatment, ...].

    A treatment's dose is a weighted sum of its `kernel_terms`. It acts at its own place times
    (1 + by_place + modifiers . z), and next door times `spillover`.
    """

    weights: Floats
    spillover: Floats
    modifiers: Floats
    by_place: Floats

    def effects(self, draws: Ints, treatments: Floats, modifiers: Floats) -> tuple[Floats, Floats]:
        """[treatment, ...]: each dose, and what multiplies it at its own place; see `total`."""
        doses, factors = [], []
        for index, lags in enumerate(treatments):
            doses.append(combine(self.weights[draws, index], kernel_terms(lags)))
            own = combine(self.modifiers[draws, index], modifiers)
            factors.append(1 + own + self.by_place[draws, index, None])
        return np.stack(doses), np.stack(factors)

    def total(self, draws: Ints, graph: PlaceGraph, doses: Floats, factors: Floats) -> Floats:
        spilled = nearby(graph, combine(self.spillover[draws], doses))
        return np.asarray(np.sum(doses * factors, axis=0) + spilled)


@dataclass(frozen=True)
class Scaling:
    """What the regressors are measured against, from the training periods."""

    usual: Floats
    """[counted type, place]: the mean signal."""
    modifier_sds: Floats
    """[counted type]"""

    @property
    def busyness(self) -> Floats:
        """[place]: from -1, where the outcome is far rarer than elsewhere, to 1."""
        size = np.log(self.usual[0] + 0.02)
        return np.asarray(np.tanh(size - size.mean()))

    def columns(self, lags: Floats, context: Floats) -> Floats:
        """[column, ...]: the lags, the outcome's own times `busyness`, and the context."""
        rows = lags.shape[3:]
        context = np.broadcast_to(context, (len(context), *rows))
        return np.concatenate([lags.reshape(-1, *rows), lags[:, 0, 0] * self.busyness, context])

    def treatments(self, lags: Floats) -> Floats:
        """[treatment, lag, ...]: each treatment's own lags."""
        return lags[:, 0, len(self.usual) :].swapaxes(0, 1)

    def modifiers(self, lags: Floats) -> Floats:
        """[term, ...]: each counted type's recent level, and `busyness`."""
        levels = lags[MODIFIER_LAG, 0, : len(self.usual)]
        scores = np.tanh(levels / (2 * self.modifier_sds[:, None, None, None])) * 2
        return np.concatenate([scores, np.broadcast_to(2 * self.busyness, scores[:1].shape)])


@dataclass(frozen=True)
class Equations:
    scaling: Scaling
    counts: tuple[CountEquation, ...]
    """Of the counted types, with the outcome first."""
    treatments: tuple[TreatmentEquation, ...]
    kernels: Kernels
    occurrence: Equation
    """The outcome's logit, less the first of its `occurrence_columns`."""
    level_window: int = 42
    level_half_life: float = 7
    level_z: float = 3.0
    """A simulation corrects its starting level by the weighted errors of that window, where they
    are beyond this many standard deviations. All three are judgements."""

    def outcome(
        self, draws: Ints, graph: PlaceGraph, lags: Floats, columns: Floats
    ) -> tuple[Floats, Floats]:
        """The outcome's linear predictor, and the treatments' doses."""
        terms = self.scaling.treatments(lags), self.scaling.modifiers(lags)
        doses, factors = self.kernels.effects(draws, *terms)
        effects = self.kernels.total(draws, graph, doses, factors)
        return self.counts[0].predictor.linear(draws, columns) + effects, doses


def combine(coefficients: Floats, columns: Floats) -> Floats:
    """[path, column] and [column, path, row, place] give [path, row, place]."""
    by_path = columns.reshape(*columns.shape[:2], -1).swapaxes(0, 1)
    return np.asarray((coefficients[:, None] @ by_path).reshape(-1, *columns.shape[2:]))


def kernel_terms(lags: Floats) -> Floats:
    """A treatment's lags, by which an effect builds or lingers, and its last value times its
    averages, by which an effect fades while it goes on."""
    return np.concatenate([lags, lags[0] * lags[FADING_LAGS]])


def saturating(linear: Floats, saturation: float) -> Floats:
    return np.asarray(1 / (np.exp(-np.maximum(linear, -30)) + saturation))


def count_variance(mean: Floats, saturation: float, dispersion: Floats) -> Floats:
    """It covers the quasi-Poisson, the negative binomial and the binomial."""
    linear, quadratic = dispersion.tolist()
    return np.asarray(mean * (linear * np.maximum(1 - saturation * mean, 1e-3) + quadratic * mean))


def signal_moments(mean: Floats, variance: Floats) -> tuple[Floats, Floats, Floats]:
    """The delta method's mean and variance of log(1 + count), and the size, from 0 to 1, by whose
    powers they are corrected."""
    shifted = 1 + mean
    return np.log1p(mean), variance / shifted**2, mean / shifted


def occurrence_columns(
    count: CountEquation, threshold: int, linear: Floats, doses: Floats
) -> Floats:
    """[column, ...]: the logit that a negative binomial count would give, a constant, the count's
    linear predictor, and the doses."""
    table = _threshold_logits(threshold, *count.dispersion.tolist())
    implied = np.interp(np.log(count.mean(linear)), _LOG_MEANS, table).astype(np.float32)
    linear = np.minimum(linear, count.ceiling) - np.float32(np.log(threshold))
    return np.concatenate([np.stack([implied, np.ones_like(implied), linear]), doses])


@lru_cache(64)
def _threshold_logits(threshold: int, linear: float, quadratic: float) -> Floats:
    means = np.exp(_LOG_MEANS)
    shape = 1 / (quadratic + max(linear - 1, 0) / means + 1e-8)
    chances = betainc(threshold, shape, means / (means + shape))
    return np.asarray(logit(np.clip(chances, _MIN_CHANCE, 1 - _MIN_CHANCE)))
