"""The log as arrays, in the order of a task's places, types and covariates."""

from dataclasses import dataclass
from itertools import compress

import numpy as np

from causecast_models.arrays import Bools, Floats
from causecast_models.forecasting.data.log import EventLog
from causecast_models.forecasting.data.nowcast import nowcast
from causecast_models.forecasting.inputs.scales import Scaler
from causecast_models.forecasting.inputs.task import Task


@dataclass(frozen=True)
class Observations:
    """Axes are [period, place, ...]."""

    counts: Floats
    """[..., type]"""
    known: Bools
    """[..., type]: false in an outage, and where the place did not report the type."""
    outcome_counts: Floats
    """In double precision."""

    @classmethod
    def of(cls, task: Task, log: EventLog) -> "Observations":
        """Of every complete period. Outcomes that still await reports are completed by the
        nowcast, and an amount is given in the task's units."""
        counts, outcome = log.select(task.places, task.types), task.types[task.outcome]
        known = np.empty(counts.shape, bool)
        known[:] = ~log.outages[:, None, None]
        for name in compress(log.types, np.ravel(log.unreported.any(axis=(0, 1)))):
            if name in task.types:
                known[..., task.types.index(name)] = log.reported(task.places, name)
        outcomes = task.in_units(nowcast(log, task.places, outcome).completed)
        counts[..., task.outcome] = outcomes
        return cls(counts, known, outcomes)

    def before(self, period: int) -> "Observations":
        return Observations(*(values[:period] for values in vars(self).values()))


def covariates_of(task: Task, log: EventLog, periods: int, scaler: Scaler) -> Floats:
    """[period, place, covariate, 2], standardised, to one period past the last one's horizon."""
    periods += task.horizon + 1
    columns = np.zeros((periods, len(task.places), len(task.covariates), 2), np.float32)
    for index, name in enumerate(task.covariates):
        columns[:, :, index] = scaler.covariate(name, task.covariate(log, name, periods))
    return columns


def seasons_of(task: Task, log: EventLog, periods: int) -> Floats:
    """[period, feature] from the log's first period."""
    rows = log.first + np.arange(periods)
    return log.calendar.seasons(rows, annual=is_annual(task, log)).astype(np.float32)


def is_annual(task: Task, log: EventLog) -> bool:
    """Whether training has enough years to learn the time of year: the last four of the seasons."""
    return bool(log.calendar.span(task.train_periods) >= task.architecture.years_for_seasons)


def shared_periods(one: np.ndarray, other: np.ndarray) -> int:
    """How many leading periods of two arrays are equal."""
    periods = min(len(one), len(other))
    differs = np.any(one[:periods] != other[:periods], axis=tuple(range(1, one.ndim)))
    return int(np.argmax(np.r_[differs, True]))
