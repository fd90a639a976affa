"""What the networks read. Row t of every array depends only on periods up to t."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import compress

import numpy as np

from causecast_models.arrays import Bools, Floats, Ints
from causecast_models.forecasting.data.covariates import gaps_are_usual
from causecast_models.forecasting.data.log import EventLog
from causecast_models.forecasting.features.calendar_factors import calendar_factors, fit_calendar
from causecast_models.forecasting.features.level import follow_level
from causecast_models.forecasting.features.task import Task
from causecast_models.forecasting.features.trend import Growth, fit_trend

Scales = dict[str, Floats]

MAX_TARGET_RATIO = 10  # A judgement: wide enough that a network can still learn a real spike.


@dataclass(frozen=True)
class Features:
    """Axes are [period, place, ...]."""

    observed: Bools
    """[period]: false in an outage."""
    reported: Bools
    """False in an outage, and where the place did not report."""
    outcome_counts: Floats
    """As recorded, or the expected count where none was reported."""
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
    growth: Growth
    scales: Scales
    """The means, standard deviations and regressions of the training periods. The model stores
    them."""

    def trend(self, origins: Ints) -> Floats:
        """[origin, place, lead]: the trend forecast's log mean, to one lead past the horizon."""
        return self.growth.trend(origins, self.scales["trend"])

    def target_counts(self, dates: Ints) -> Floats:
        """The counts that networks are fitted to. An odd one is kept near the level."""
        cleaned = self.growth.level.cleaned[dates]
        limits = cleaned / MAX_TARGET_RATIO, (cleaned + 1) * MAX_TARGET_RATIO
        return np.clip(self.outcome_counts[dates], *limits)


class _Scaler:
    """Measures each statistic on the training periods, unless a stored model already has."""

    def __init__(self, task: Task, reported: Bools, stored: Scales, limit: int) -> None:
        self.architecture, self.reported, self.limit = task.architecture, reported, limit
        self.training = np.flatnonzero(reported[:limit].any(axis=1))
        self.scales = dict(stored)

    def statistic(self, name: str, measure: Callable[[], Floats]) -> Floats:
        if name not in self.scales:
            self.scales[name] = np.asarray(measure(), np.float32)
        return self.scales[name]

    def smooth(
        self, name: str, values: Floats | Bools, half_lives: Sequence[int], known: Bools
    ) -> Floats:
        def mean() -> Floats:
            rows, seen = values[: self.limit], known[: self.limit]
            total = rows.sum(axis=(0, 1), dtype=np.float64, where=seen)
            return np.asarray((total + 0.5) / (seen.sum(axis=(0, 1)) + 1))

        prior = self.statistic(name, mean), self.architecture.prior_periods
        return moving_averages(values, known, half_lives, *prior)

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
    task: Task,
    log: EventLog,
    scales: Scales | None = None,
    counts: Floats | None = None,
    fitted_before: int | None = None,
) -> Features:
    """Features for every complete period. `counts` stands in for the log's, to add noise.

    What `scales` lacks is measured on the training periods, or those before `fitted_before`.
    """
    if counts is None:
        counts = log.select(task.places, task.types)
        recorded = log.exact(task.places, task.types[task.outcome]).astype(np.float64)
    else:
        recorded = counts[..., task.outcome].astype(np.float64)
    observed, known = ~log.outages[: len(counts)], _known_cells(task, log, len(counts))
    reported = known[..., task.outcome]
    scaler = _Scaler(task, reported, scales or {}, fitted_before or task.train_periods)
    architecture = task.architecture
    half_lives = architecture.rate_half_lives
    seasons, covariates = seasons_of(task, log, len(counts)), _covariates(task, log, scaler)

    time_of_year = seasons[:, -4:] if _is_annual(task, log) else seasons[:, :0]
    growth = _growth(task, recorded, covariates, time_of_year, log.calendar.cycle, scaler)
    outcome_counts = np.where(reported, recorded, growth.level.cleaned)
    outcomes = outcome_counts >= task.options.threshold
    # The networks read the cleaned counts, so that one odd period does not throw them.
    counts = counts.astype(np.float32)
    counts[..., task.outcome] = cleaned = growth.level.cleaned.astype(np.float32)

    averages = scaler.smooth("counts", counts, architecture.level_half_lives, known)
    counts = np.where(known, counts, averages[..., 1])
    counts[..., task.outcome] = cleaned
    trailing = _trailing_mean(counts, task.options.surge_window)
    levels = np.concatenate([averages, trailing[..., None]], axis=-1)
    del averages
    levels += 0.25 * scaler.scales["counts"][:, None] + 1e-3

    surge = architecture.surge_ratio * np.concatenate([counts[:1], trailing[:-1]])
    present = counts >= 1
    for treatment, index in zip(task.treatments, task.treatment_types, strict=True):
        present[..., index] = treatment.applied(counts[..., index], surge[..., index])
    applied = present[..., task.treatment_types]
    treatment_rates = scaler.smooth(
        "applied", applied, [architecture.treatment_half_life], known[..., task.treatment_types]
    )
    return Features(
        observed=observed,
        reported=reported,
        outcome_counts=outcome_counts,
        outcomes=outcomes,
        applied=applied,
        recent=scaler.standardise("recent", np.log1p(counts)),
        present=present,
        levels=scaler.standardise("levels", np.log(levels, out=levels)),
        rate_logits=_logit(scaler.smooth("outcomes", outcomes, half_lives, reported)),
        log_means=np.log(scaler.smooth("outcome_counts", cleaned, half_lives, reported)),
        treatment_logits=_logit(treatment_rates[..., 0]),
        covariates=covariates,
        seasons=seasons,
        growth=growth,
        scales=scaler.scales,
    )


def seasons_of(task: Task, log: EventLog, periods: int) -> Floats:
    """[period, feature] from the log's first period."""
    rows = log.first + np.arange(periods)
    return log.calendar.seasons(rows, annual=_is_annual(task, log)).astype(np.float32)


def _is_annual(task: Task, log: EventLog) -> bool:
    return bool(log.calendar.span(task.train_periods) >= task.architecture.years_for_seasons)


def _known_cells(task: Task, log: EventLog, periods: int) -> Bools:
    """[period, place, type]: false in an outage, and where the place did not report the type."""
    known = np.empty((periods, len(task.places), len(task.types)), bool)
    known[:] = ~log.outages[:periods, None, None]
    for name in compress(log.types, np.ravel(log.unreported.any(axis=(0, 1)))):
        if name in task.types:
            known[..., task.types.index(name)] = log.reported(task.places, name)[:periods]
    return known


def _growth(
    task: Task, counts: Floats, covariates: Floats, seasons: Floats, cycle: int, scaler: _Scaler
) -> Growth:
    """Follow the outcome's level, net of the calendar, and fit the trend forecast to it."""
    ahead = covariates[:, :, [task.covariates.index(name) for name in task.known_ahead]]
    ahead, training = ahead.reshape(*ahead.shape[:2], -1), slice(scaler.limit)
    seen = counts[training], scaler.reported[training]
    calendar = scaler.statistic("calendar", partial(fit_calendar, *seen, ahead[training], cycle))
    factors = calendar_factors(calendar, ahead)
    growth = Growth(follow_level(counts, scaler.reported, factors), factors, seasons)
    scaler.statistic("trend", partial(fit_trend, growth, *seen, task.horizon + 1))
    return growth


def moving_averages(
    values: Floats | Bools,
    reported: Bools,
    half_lives: Sequence[int],
    prior: Floats | float,
    prior_periods: float,
) -> Floats:
    """Exponentially weighted means on a new last axis, shrunk to `prior`. Each skips the periods
    that are false in `reported`, which has the shape of `values`."""
    decay = 0.5 ** (1 / np.array(half_lives))
    prior_total = prior_periods * np.asarray(prior)[..., None]
    total, weight = np.zeros((2, *values.shape[1:], len(decay)))
    averages = np.empty((*values.shape, len(decay)), np.float32)
    for period, seen in enumerate(reported[..., None]):
        kept = np.where(seen, decay, 1)
        total = total * kept + seen * values[period, ..., None]
        weight = weight * kept + seen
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
    periods = len(scaler.reported) + task.horizon + 1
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
