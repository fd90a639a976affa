"""A forecaster's own copy of the pretrained network, and the series that it is shown."""

from dataclasses import dataclass, field

import numpy as np

from causecast_models.arrays import Floats, Weights
from causecast_models.forecasting.components.blend import Blend
from causecast_models.forecasting.components.features import Preprocessor
from causecast_models.forecasting.components.lift import Lift
from causecast_models.forecasting.data.log import EventLog
from causecast_models.forecasting.data.periods import Calendar
from causecast_models.forecasting.inputs.context import Windows
from causecast_models.forecasting.inputs.observations import Observations, covariates_of
from causecast_models.forecasting.inputs.scales import Scaler
from causecast_models.forecasting.inputs.series import Series, carried_forward, log_count
from causecast_models.forecasting.inputs.task import Task

# Judgements, for periods that are numbered and so have no calendar.
MAX_FOUND_SEASON = 60
MIN_AUTOCORRELATION = 0.2


@dataclass(frozen=True)
class Pretrained:
    """`nn.backbone` fits it and predicts with it, since that needs torch."""

    weights: Weights
    seasons: tuple[int, int]
    tuned_head: Weights = field(default_factory=dict)
    """The last layer as fine-tuned to the log, if it was."""
    lift: Lift | None = None
    windows: Windows = field(default_factory=Windows)
    trust_radius: float = 0.5
    """In standard deviations of the forecast. Chosen on `count_accuracy --validation`."""
    blend: Blend = field(default_factory=Blend)

    def series(
        self, task: Task, log: EventLog, seen: Observations, preprocessor: Preprocessor
    ) -> Series:
        reported = seen.known[..., task.outcome]
        is_other = [
            name != task.types[task.outcome] and not log.is_amount(name) for name in task.types
        ]
        others = None
        if any(is_other):
            others = np.where(
                seen.known.all(axis=-1), seen.counts @ np.array(is_other, np.float32), np.nan
            )
        periods = len(reported) + task.options.horizon + 1
        log_exposure: Floats = np.zeros((periods, len(task.places)))
        if task.known_ahead:
            ahead = covariates_ahead(task, log, preprocessor, periods)[
                :, :, task.known_ahead_columns
            ]
            slopes = preprocessor.calendar.split(2 * len(task.known_ahead))[0][:, 0]
            limit = preprocessor.calendar.max_log_factor
            log_exposure = np.clip(ahead.reshape(*ahead.shape[:2], -1) @ slopes, -limit, limit)
        lifts = self.lift.predict(task, seen) if self.lift else None
        return Series(
            np.where(reported, seen.outcome_counts, np.nan)
            / (1 if lifts is None else np.exp(lifts)),
            np.exp(log_exposure, dtype=np.float64),
            others,
            self.seasons,
            np.stack(task.graph.links),
            lifts,
        )


def covariates_ahead(task: Task, log: EventLog, preprocessor: Preprocessor, periods: int) -> Floats:
    """[period, place, covariate, 2], which may reach further than those of the features."""
    scaler = Scaler(preprocessor.scales, np.zeros((0, 0), bool), 0, task.architecture.max_input_z)
    return covariates_of(task, log, periods - task.horizon - 1, scaler)


def seasons_in(calendar: Calendar, counts: Floats) -> tuple[int, int]:
    """The lengths of a short and a long season, or 0 for none. The network judges from the log how
    much each matters."""
    if calendar.is_numbered and calendar.unit == "d":
        found = _strongest_season(counts)
        return (0, found) if found > 30 else (found, 364 if found == 7 else 0)
    year = round(1 / calendar.span(1))
    if calendar.unit == "h" and calendar.cycle % 7 == 0 and calendar.cycle > 7:
        return calendar.cycle // 7, calendar.cycle
    if calendar.cycle > 1:
        return calendar.cycle, 52 * calendar.cycle
    return (0, year) if year > 13 else (year * (year > 1), 0)


def _strongest_season(counts: Floats) -> int:
    """The shortest lag at which changes repeat about as well as at any, or 0 if they hardly do."""
    changes = np.nan_to_num(np.diff(log_count(carried_forward(counts)), axis=0))
    lags = np.arange(2, min(MAX_FOUND_SEASON, len(changes) // 2) + 1)
    products = np.array([np.mean(changes[lag:] * changes[:-lag]) for lag in lags])
    correlations = products / (np.mean(changes**2) + 1e-12)
    if correlations.max(initial=0) < MIN_AUTOCORRELATION:
        return 0
    return int(lags[np.argmax(correlations > 0.8 * correlations.max())])
