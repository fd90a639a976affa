"""What the networks read. Row t of every array depends only on periods up to t."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from causecast_models.arrays import Bools, Floats
from causecast_models.forecasting.data.covariates import gaps_are_usual
from causecast_models.forecasting.data.log import EventLog
from causecast_models.forecasting.features.task import Task

Scales = dict[str, Floats]


@dataclass(frozen=True)
class Features:
    """Axes are [period, place, ...]."""

    observed: Bools
    """[period]: false in an outage."""
    outcome_counts: Floats
    outcomes: Bools
    applied: Bools
    """[..., treatment]"""
    recent: Floats
    """[..., type]: this period's counts."""
    present: Bools
    """[..., type]: the type occurred or, for a treatment, was applied."""
    levels: Floats
    """[..., type, average]: moving averages of the counts."""
    rate_logits: Floats
    """[..., half-life]: moving averages of the outcome."""
    log_means: Floats
    """[..., half-life]: moving averages of the outcome's count."""
    treatment_logits: Floats
    """[..., treatment]: how often each has lately been applied."""
    covariates: Floats
    """[..., covariate, 2]: a value and a flag for its absence. It runs past the last period."""
    seasons: Floats
    """[period, feature]"""
    scales: Scales
    """The means and standard deviations of the training periods, which the model stores."""


class _Scaler:
    """Measures each statistic on the training periods, unless a stored model already has."""

    def __init__(self, task: Task, observed: Bools, stored: Scales) -> None:
        self.architecture, self.observed = task.architecture, observed
        self.training = np.flatnonzero(observed[: task.train_periods])
        self.scales = dict(stored)

    def statistic(self, name: str, measure: Callable[[], Floats]) -> Floats:
        if name not in self.scales:
            self.scales[name] = np.asarray(measure(), np.float32)
        return self.scales[name]

    def smooth(self, name: str, values: Floats | Bools, half_lives: Sequence[int]) -> Floats:
        def mean() -> Floats:
            total = values[self.training].sum(axis=(0, 1), dtype=np.float64)
            return np.asarray((total + 0.5) / (len(self.training) * values.shape[1] + 1))

        prior = self.statistic(name, mean), self.architecture.prior_periods
        return moving_averages(values, self.observed, half_lives, *prior)

    def standardise(self, name: str, values: Floats) -> Floats:
        """In place, and in double precision a period at a time: these arrays are the largest."""

        def moments() -> Floats:
            rows = (values[period].astype(np.float64) for period in self.training)
            mean, square = np.mean([(x.mean(0), (x * x).mean(0)) for x in rows], axis=0)
            return np.stack([mean, np.sqrt(np.maximum(square - mean**2, 0.04))])

        mean, sd = self.statistic(name, moments)
        values -= mean
        values /= sd
        return self.clip(values)

    def clip(self, z: Floats) -> Floats:
        return np.clip(z, -self.architecture.max_input_z, self.architecture.max_input_z, out=z)


def build_features(
    task: Task, log: EventLog, scales: Scales | None = None, counts: Floats | None = None
) -> Features:
    """Features for every complete period. `counts` stands in for the log's, to add noise."""
    counts = log.select(task.places, task.types) if counts is None else counts
    observed = ~log.outages[: len(counts)]
    scaler, architecture = _Scaler(task, observed, scales or {}), task.architecture
    half_lives = architecture.rate_half_lives

    averages = scaler.smooth("counts", counts, architecture.level_half_lives)
    counts = np.where(observed[:, None, None], counts, averages[..., 1])
    trailing = _trailing_mean(counts, task.options.surge_window)
    levels = np.concatenate([averages, trailing[..., None]], axis=-1)
    del averages
    levels += 0.25 * scaler.scales["counts"][:, None] + 1e-3

    surge = architecture.surge_ratio * np.concatenate([counts[:1], trailing[:-1]])
    present = counts >= 1
    for treatment, index in zip(task.treatments, task.treatment_types, strict=True):
        present[..., index] = treatment.applied(counts[..., index], surge[..., index])
    applied = present[..., task.treatment_types]
    treatment_rates = scaler.smooth("applied", applied, [architecture.treatment_half_life])
    outcome_counts = counts[..., task.outcome].copy()
    outcomes = outcome_counts >= task.options.threshold

    annual = log.calendar.span(task.train_periods) >= architecture.years_for_seasons
    seasons = log.calendar.seasons(log.first + np.arange(len(counts)), annual=annual)
    return Features(
        observed=observed,
        outcome_counts=outcome_counts,
        outcomes=outcomes,
        applied=applied,
        recent=scaler.standardise("recent", np.log1p(counts)),
        present=present,
        levels=scaler.standardise("levels", np.log(levels, out=levels)),
        rate_logits=_logit(scaler.smooth("outcomes", outcomes, half_lives)),
        log_means=np.log(scaler.smooth("outcome_counts", outcome_counts, half_lives)),
        treatment_logits=_logit(treatment_rates[..., 0]),
        covariates=_covariates(task, log, scaler),
        seasons=seasons.astype(np.float32),
        scales=scaler.scales,
    )


def moving_averages(
    values: Floats | Bools,
    observed: Bools,
    half_lives: Sequence[int],
    prior: Floats | float,
    prior_periods: float,
) -> Floats:
    """Exponentially weighted means on a new last axis, shrunk to `prior`. Outages are skipped."""
    decay = 0.5 ** (1 / np.array(half_lives))
    prior_total = prior_periods * np.asarray(prior)[..., None]
    total, weight = np.zeros((*values.shape[1:], len(decay))), np.zeros(len(decay))
    averages = np.empty((*values.shape, len(decay)), np.float32)
    for period, seen in enumerate(observed):
        if seen:
            total = total * decay + values[period, ..., None]
            weight = weight * decay + 1
        averages[period] = (total + prior_total) / (weight + prior_periods)
    return averages


def _trailing_mean(counts: Floats, window: int) -> Floats:
    sums = np.cumsum(counts, axis=0, dtype=np.float64)
    sums[window:] -= sums[:-window].copy()
    sums /= np.minimum(np.arange(1, len(counts) + 1), window)[:, None, None]
    return sums.astype(np.float32)


def _logit(shares: Floats) -> Floats:
    shares = np.clip(shares, 1e-6, 1 - 1e-6)
    return np.log(shares / (1 - shares))


def _covariates(task: Task, log: EventLog, scaler: _Scaler) -> Floats:
    periods = len(scaler.observed) + task.horizon + 1
    columns = np.zeros((periods, len(task.places), len(task.covariates), 2), np.float32)
    for index, name in enumerate(task.covariates):
        grid = task.covariate(log, name, periods)
        floor, mean, sd, is_sparse = scaler.statistic(
            f"covariate {name}", partial(_covariate_scale, grid[scaler.training])
        )
        scores = ((np.log(np.maximum(grid, floor)) if floor else grid) - mean) / (sd or np.inf)
        columns[..., index, 0] = scaler.clip(np.nan_to_num(scores))
        columns[..., index, 1] = 2 * is_sparse * ~np.isnan(grid)
    return columns


def _covariate_scale(grid: Floats) -> Floats:
    """The floor for a log transform (0 for none), the mean, the SD, and 1 if gaps are usual."""
    values = grid[~np.isnan(grid)].astype(np.float64)
    if not values.size:
        return np.zeros(4)
    floor = values.min() / 2 if 0 < 20 * values.min() < values.max() else 0
    values = np.log(values) if floor else values
    return np.array([floor, values.mean(), values.std(), gaps_are_usual(grid)])
