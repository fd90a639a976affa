"""The training periods as the effects read them, with what all treatments share."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit

from causecast_models.arrays import Floats, Ints
from causecast_models.forecasting.components.features import Features
from causecast_models.forecasting.components.pretrained import seasons_in
from causecast_models.forecasting.data.log import EventLog
from causecast_models.forecasting.effects.averages import WARM_UP
from causecast_models.forecasting.effects.controls import (
    Projection,
    history_columns,
    shape_columns,
)
from causecast_models.forecasting.effects.hurdle import Hurdle
from causecast_models.forecasting.effects.signals import Signals, counted_types
from causecast_models.forecasting.effects.terms import modifiers_of, risk_of
from causecast_models.forecasting.inputs.task import Task
from causecast_models.forecasting.nn.nuisances import Expected, Nuisances

# Judgements, not tuned.
MAX_CELLS, MIN_PERIODS = 20_000_000, 100
"""Of the lags. A larger log is fitted on its latest periods, which bounds time and memory."""
MAX_RATIO = 20
"""A count is winsorised at this many times its mean plus 1, which bounds a backlog's influence."""
MAX_INPUTS = 16
"""Of `shape_columns`."""
FEEDBACK_SDS = 0.3, 0.1
"""The priors of its coefficients, here and next door."""
FEEDBACK_LAGS = 3
"""Slower averages than these show a drifting level, and not events that feed on events."""


@dataclass(frozen=True)
class Panel:
    """The training periods, with stage 1's out-of-fold outputs. Axes are [period, place, ...]."""

    history: Signals
    counts: Floats
    modifiers: Floats
    """[term, period, place]"""
    levels: Floats
    """The same: the counted types' fastest averages."""
    expected: Expected
    nuisances: Nuisances
    cycles: tuple[int, ...]
    """The lengths of the calendar's seasons."""

    @classmethod
    def of(
        cls, task: Task, log: EventLog, features: Features, expected: Expected, nuisances: Nuisances
    ) -> "Panel":
        """It keeps no `Features`, which are far larger and can be freed."""
        periods, counts = np.arange(len(features.observed)), features.outcome_counts
        cycles = tuple(length for length in seasons_in(log.calendar, counts) if length)
        given = features.target_counts(periods), modifiers_of(task, features, periods)
        levels = features.levels[..., counted_types(task), :2][periods - 1].transpose(3, 2, 0, 1)
        levels = levels.reshape(-1, *counts.shape)
        return cls(Signals.of(task, features), *given, levels, expected, nuisances, cycles)

    @cached_property
    def periods(self) -> Ints:
        """Those that the regressions use."""
        task, last = self.history.task, self.history.task.train_periods - 1
        width = 3 * (1 + len(task.architecture.lag_half_lives)) * len(task.types)
        most = max(MAX_CELLS // (width * len(task.places)), MIN_PERIODS)
        return np.arange(max(WARM_UP, last - most), last)

    @cached_property
    def seasons(self) -> tuple[int, ...]:
        """The cycles that have been seen often enough to be forecast."""
        task = self.history.task
        longest = task.train_periods / task.architecture.years_for_seasons
        return tuple(length for length in self.cycles if length <= longest)

    @cached_property
    def columns(self) -> Floats:
        expected = Expected(*(one[self.periods] for one in vars(self.expected).values()))
        return history_columns(self.history, self.periods, expected, self.seasons)

    @cached_property
    def hurdle(self) -> Hurdle:
        rough = Hurdle(self.history.task.threshold, 0.1)
        positions = self.positions(self.expected.outcomes[WARM_UP:, :, 0], rough)
        return rough.dispersed_as(positions, (self.counts * self.history.reported)[WARM_UP:])

    @cached_property
    def weights(self) -> Floats:
        """Each row's information about its log mean."""
        means = np.exp(self.expected.outcomes[self.periods, :, 0, 1])
        return np.asarray(
            self.history.reported[self.periods] * means / (1 + self.hurdle.dispersion * means)
        )

    @cached_property
    def projection(self) -> Projection:
        return Projection(self.columns, self.weights)

    @cached_property
    def shapes(self) -> Floats:
        """The controls that no line can stand in for."""
        log_means = self.expected.outcomes[self.periods, :, 0, 1]
        targets = np.r_[
            self.history.doses[:, self.periods], [self.working(self.periods, log_means)]
        ]
        inputs = np.r_[[log_means], self.levels[:MAX_INPUTS, self.periods]]
        return shape_columns(self.projection, inputs, targets)

    @cached_property
    def level_spread(self) -> float:
        """The standard deviation of stage 1's log mean within places, net of the calendar and of
        the latest doses."""
        log_means = self.expected.outcomes[self.periods, :, 0, 1][None]
        kept = np.r_[self._lags[:2, 0, len(self.history.counts) :].ravel(), self._context]
        return float(self.projection.residuals(log_means, kept).std())

    @cached_property
    def _lags(self) -> Ints:
        """[here, next door or everywhere, lag, signal]: where each is among `columns`."""
        lags = 1 + len(self.history.task.architecture.lag_half_lives)
        return np.arange(3 * lags * self.history.size).reshape(3, lags, -1)

    @property
    def _context(self) -> Ints:
        """The same for the seasons and covariates, which come before stage 1's outputs."""
        return np.arange(self._lags.size, len(self.columns) - 2 * (4 + len(self.history.doses)))

    @cached_property
    def noise_share(self) -> float:
        """The share of a count's error that is Poisson noise, which says nothing of the level."""
        return float(np.average(1 - self.hurdle.dispersion * self.weights, weights=self.weights))

    def feedback(self, treatment: int) -> Floats:
        """[lag, here or next door]: the elasticity of the outcome's mean in its earlier means. The
        other treatments are not held fixed, so it includes how they answer the outcome."""
        counted = len(self.history.counts)
        lags = self._lags[:, :, np.r_[:counted, counted + treatment]]
        sds = np.where(np.isin(np.r_[lags.ravel(), self._context], lags[1]), *FEEDBACK_SDS[::-1])
        log_means = self.expected.outcomes[self.periods, :, 0, 1]
        working = log_means + self.working(self.periods, log_means)
        return self._slopes_on_outcome(working, lags, sds**-2)[:FEEDBACK_LAGS]

    def reaction(self, treatment: int) -> Floats:
        """The same for a treatment's dose: how it answers the outcome's earlier log means."""
        return self._slopes_on_outcome(self.history.doses[treatment, self.periods], self._lags)

    def _slopes_on_outcome(
        self, target: Floats, lags: Ints, precisions: Floats | int = 0
    ) -> Floats:
        kept = np.r_[lags.ravel(), self._context]
        slopes = self.projection.coefficients(target[None], kept, precisions)[0]
        slopes = slopes[: lags.size].reshape(lags.shape)[:2, :, 0].T
        # For a Poisson count, the slope of E log(1 + count) in the log mean is near P(count > 0).
        means = np.exp(self.expected.outcomes[self.periods, :, 0, 1])
        return np.asarray(slopes * np.average(-np.expm1(-means), weights=self.weights))

    def ahead(self, leads: int) -> Ints:
        """[lead, period]: the `periods` and those after each, as far as training goes."""
        later = self.periods + np.arange(leads)[:, None]
        return np.asarray(np.minimum(later, self.history.task.train_periods - 1))

    def working(self, dates: Ints, log_means: Floats) -> Floats:
        """The residual on the log scale, or 0 where nothing was reported."""
        means = np.exp(log_means)
        errors = np.minimum(self.counts[dates], MAX_RATIO * (means + 1)) / means - 1
        return np.asarray(errors * self.history.reported[dates])

    def risk(self, lead: int) -> Floats:
        links = self.expected.outcomes[self.periods, :, lead]
        return risk_of(expit(links[..., 0]), np.exp(links[..., 1]))

    def baseline(self, treatment: int, lead: int, periods: Ints) -> Floats:
        """[..., 2]: stage 1's logit and log mean, given all that the treatment may answer."""
        if not self.history.task.treatments[treatment].first_lead:
            return self.expected.outcomes[periods, :, lead]
        off, on = np.moveaxis(self.nuisances.arms[:, :, treatment, :, lead - 1][periods], 2, 0)
        return np.asarray(
            off + expit(self.nuisances.propensity[periods, :, treatment, None]) * (on - off)
        )

    def positions(self, links: Floats, hurdle: Hurdle) -> Floats:
        """From stage 1's logit and log mean, which need not agree with each other."""
        chance, mean = expit(links[..., 0]), np.exp(links[..., 1])
        positive = chance
        if hurdle.threshold > 1:
            positive = -np.expm1(-mean)
            positive *= min(np.mean(self.counts[self.history.reported] > 0) / positive.mean(), 1)
        mean = np.maximum(mean, positive * (1 + positive / 4))
        return hurdle.positions(chance, positive, mean).astype(np.float32)
