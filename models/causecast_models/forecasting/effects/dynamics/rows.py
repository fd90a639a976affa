"""The training rows that all of the dynamics' equations share, and the pieces of their fits."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.optimize import nnls

from causecast_models.arrays import Bools, Floats, Ints
from causecast_models.forecasting.effects.averages import WARM_UP
from causecast_models.forecasting.effects.dynamics.equations import (
    MODIFIER_LAG,
    Scaling,
    count_variance,
    signal_moments,
)
from causecast_models.forecasting.effects.dynamics.signals import Signals
from causecast_models.stats.families import NegativeBinomial
from causecast_models.stats.glm import fit_glm
from causecast_models.stats.mixed import Group

MAX_CELLS = 30_000_000
"""Of the lags. A larger log is fitted on its latest periods, which bounds time and memory."""
MIN_PERIODS = 100
# Priors' standard deviations, on the link scale: judgements, checked by `benchmarks.plan_accuracy`.
INTERCEPT_SD, CONTEXT_SD, OWN_SD, NEARBY_SD, TREATMENT_SD = 10.0, 0.3, 0.3, 0.1, 0.02
MAX_RATIO = 10
"""A count is winsorised at this many times its mean plus 1, which bounds a backlog's influence."""


@dataclass(frozen=True)
class Rows:
    """Axes are [..., period, place]."""

    history: Signals
    periods: Ints
    scaling: Scaling
    lags: Floats
    """With an axis for one path before the periods, as the model's functions take them."""
    columns: Floats

    @classmethod
    def of(cls, history: Signals) -> "Rows":
        last, signals = history.task.train_periods, len(history.counts) + len(history.applied)
        width = 2 * (1 + len(history.task.architecture.lag_half_lives)) * signals
        most = max(MAX_CELLS // (width * len(history.task.places)), MIN_PERIODS)
        periods = np.arange(max(WARM_UP, last - most), last)
        usual = np.log1p(history.counts[:, periods]).mean(axis=1)
        lags = history.lags(periods, usual)[..., None, :, :]
        spread = lags[MODIFIER_LAG, 0, : len(usual)].std(axis=(1, 2, 3))
        scaling = Scaling(usual, spread + np.float32(0.01))
        columns = scaling.columns(lags, history.context(periods, periods)[:, None])[:, 0]
        return cls(history, periods, scaling, lags, columns)

    @cached_property
    def counted(self) -> Bools:
        return self.history.reported[self.periods] & self.history.reported[self.periods - 1]

    @cached_property
    def lag_columns(self) -> Ints:
        """[lag, own or neighbours', signal]: where each is among `columns`."""
        return np.arange(np.prod(self.lags.shape[:3])).reshape(self.lags.shape[:3])

    @property
    def intercept(self) -> int:
        return self.lag_columns.size + len(self.lags)

    def groups(self, first: int = 0) -> Iterator[Group]:
        """Priors for all but the treatments' lags, where `columns` begin at column `first`."""
        for own, nearby in self.lag_columns.T[: len(self.scaling.usual)]:
            yield Group(first + own, OWN_SD)
            yield Group(first + nearby, NEARBY_SD)
        yield Group(first + np.arange(self.lag_columns.size, self.intercept), NEARBY_SD)
        yield Group([first + self.intercept], INTERCEPT_SD, is_learned=False)
        yield Group(first + np.arange(self.intercept + 1, len(self.columns)), CONTEXT_SD)

    def treatment_groups(self, own: int = -1) -> Iterator[Group]:
        """Priors for those, outside the outcome's equation. A treatment may follow its `own`."""
        for index, sides in enumerate(self.lag_columns.T[len(self.scaling.usual) :]):
            yield from (Group(side, OWN_SD if index == own else TREATMENT_SD) for side in sides)

    def start(self, size: int, intercept: int, means: Floats) -> tuple[Floats, Floats]:
        """Coefficients that give each place this linear predictor."""
        shared = np.zeros(size)
        shared[intercept] = means.mean()
        return shared, (means - means.mean())[:, None]

    def log_means(self, counts: Floats) -> Floats:
        totals = np.sum(counts * self.counted, axis=0, dtype=np.float64)
        return np.asarray(np.log((totals + 0.5) / (self.counted.sum(axis=0) + 1)))


def single(values: Floats | Bools) -> Floats:
    return np.asarray(values, np.float32)


class CountLikelihood:
    """A count's quasi-likelihood. Its variance is estimated anew at each step, by moments."""

    def __init__(self, counts: Floats, counted: Bools) -> None:
        self.counts, self.counted = counts, counted
        self.dispersion = np.array([1.0, 0.1])

    def derivatives(self, mean: Floats, saturation: float) -> tuple[Floats, Floats]:
        """Each row's score and information, with respect to its linear predictor."""
        errors = np.minimum(self.counts, MAX_RATIO * (mean + 1)) - mean
        slope = mean * np.maximum(1 - saturation * mean, 1e-3)
        weights = self.counted / (count_variance(mean, saturation, self.dispersion) + 0.1)
        terms = np.stack([slope * weights, mean**2 * weights], axis=-1).reshape(-1, 2)
        self.dispersion = nnls(terms, (errors**2 * weights).ravel())[0] + [0.01, 0]
        ratio = self.counted * slope / count_variance(mean, saturation, self.dispersion)
        return errors * ratio, slope * ratio

    def moments(self, mean: Floats, saturation: float) -> Floats:
        """`CountEquation.moments`, by Poisson regressions on the powers of the size."""
        mean, signal = mean[self.counted], np.log1p(self.counts[self.counted])
        variance = count_variance(mean, saturation, self.dispersion)
        *rough, size = signal_moments(mean.astype(np.float64), variance)
        design, family = np.vander(size, 3, increasing=True), NegativeBinomial()
        centre = fit_glm(design, signal, family, offset=np.log(rough[0]), ridge=1, tolerance=1e-6)
        squares = (signal - centre.mean) ** 2
        spread = fit_glm(design, squares, family, offset=np.log(rough[1]), ridge=1, tolerance=1e-6)
        return np.stack([centre.coefficients, spread.coefficients])
