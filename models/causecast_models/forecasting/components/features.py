"""What the networks read. Row t of every array depends only on periods up to t."""

import copy
from dataclasses import dataclass, field, fields, replace
from typing import Any

import numpy as np

from causecast_models.arrays import Bools, Floats, Ints
from causecast_models.forecasting.components.calendar import CalendarFactors
from causecast_models.forecasting.components.level import Level, LevelFilter, LevelState
from causecast_models.forecasting.data.log import EventLog
from causecast_models.forecasting.inputs.averages import MovingAverages, TrailingMean
from causecast_models.forecasting.inputs.observations import (
    Observations,
    covariates_of,
    seasons_of,
    shared_periods,
)
from causecast_models.forecasting.inputs.scales import Scaler, Scales
from causecast_models.forecasting.inputs.task import Task

MAX_TARGET_RATIO = 10  # A judgement: wide enough that a network can still learn a real spike.
REVISED_PERIODS = 16
"""After an append, features are worked out anew from this far before the previous end, so that
late reports need no pass over the whole log. A judgement, which changes no answer."""

Arrays = dict[str, Any]
"""Fields of `Features` and of `Level`, for a run of periods."""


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
    level: Level
    factors: Floats
    """What the calendar multiplies the level by. It runs past the last period."""
    seen: Observations
    preprocessor: "Preprocessor"
    """The fitted one that made these."""
    unchanged: int = 0
    """How many leading periods, with the covariates over their horizon, are as they were in the
    features that these carry on from."""
    checkpoint: "_Filters | None" = None
    """As they stood `REVISED_PERIODS` before the end."""

    def target_counts(self, dates: Ints) -> Floats:
        """The counts that networks are fitted to. An outlier is kept near the level."""
        cleaned = self.level.cleaned[dates]
        limits = cleaned / MAX_TARGET_RATIO, (cleaned + 1) * MAX_TARGET_RATIO
        return np.clip(self.outcome_counts[dates], *limits)


@dataclass(frozen=True)
class Preprocessor:
    """From a log to `Features`: the calendar's factors, the level net of them, and
    standardised moving averages of every type."""

    scales: Scales = field(default_factory=dict)
    calendar: CalendarFactors = field(default_factory=CalendarFactors)
    level: LevelFilter = field(default_factory=LevelFilter)

    def fit(self, task: Task, log: EventLog, before: int | None = None) -> Features:
        """Fit on the training periods, or those `before` one. Returns the features of the training
        periods, which hold the fitted preprocessor. No later period is read."""
        seen = Observations.of(task, log).before(task.train_periods)
        return self._features(task, log, seen, before)

    def predict(
        self,
        task: Task,
        log: EventLog,
        seen: Observations | None = None,
        earlier: Features | None = None,
    ) -> Features:
        """For every complete period, or for `seen` in place of the log's. Given the features of
        an `earlier` revision of the log, only the latest periods are worked out, to the same bits.

        A model of format 1 has no calendar, so it is fitted here.
        """
        return self._features(task, log, seen or Observations.of(task, log), None, earlier)

    def _features(
        self,
        task: Task,
        log: EventLog,
        seen: Observations,
        before: int | None,
        earlier: Features | None = None,
    ) -> Features:
        periods, reported = len(seen.counts), seen.known[..., task.outcome]
        limit, max_z = before or task.train_periods, task.architecture.max_input_z
        scaler = Scaler(self.scales, reported, limit, max_z)
        covariates, seasons = (
            covariates_of(task, log, periods, scaler),
            seasons_of(task, log, periods),
        )
        ahead = covariates[:, :, task.known_ahead_columns].reshape(*covariates.shape[:2], -1)
        training = seen.outcome_counts[:limit], reported[:limit]

        calendar, checkpoint, unchanged = self.calendar, None, 0
        if calendar.coefficients is None:
            calendar = calendar.fit(*training, ahead[:limit], log.calendar.cycle)
            factors = calendar.predict(ahead)
            arrays = _Filters(task, self.level).advance(task, seen, factors, scaler, periods)
        else:
            factors = calendar.predict(ahead)
            unchanged = _unchanged(earlier, seen, covariates, seasons, task.horizon)
            filters, kept = _resume(earlier, unchanged) or (_Filters(task, self.level), {})
            settled = filters.advance(task, seen, factors, scaler, periods - REVISED_PERIODS)
            checkpoint = copy.deepcopy(filters)
            arrays = _join(kept, settled, filters.advance(task, seen, factors, scaler, periods))

        level = Level(**{one.name: arrays.pop(one.name) for one in fields(Level)})
        return Features(
            observed=~log.outages[:periods],
            reported=reported,
            covariates=covariates,
            seasons=seasons,
            level=level,
            factors=factors,
            seen=seen,
            preprocessor=replace(self, scales=scaler.scales, calendar=calendar),
            unchanged=unchanged,
            checkpoint=checkpoint,
            **arrays,
        )


class _Filters:
    """Everything that carries over from one period to the next."""

    def __init__(self, task: Task, level: LevelFilter) -> None:
        sizes, places = task.architecture, len(task.places)
        self.periods = 0
        self.level = LevelState(level, places)
        self.trailing = TrailingMean(task.options.surge_window, (places, len(task.types)))
        self.last_trailing: Floats | None = None
        self.banks = {
            "counts": MovingAverages(sizes.level_half_lives, (places, len(task.types))),
            "applied": MovingAverages([sizes.treatment_half_life], (places, len(task.treatments))),
            "outcomes": MovingAverages(sizes.rate_half_lives, (places,)),
            "outcome_counts": MovingAverages(sizes.rate_half_lives, (places,)),
        }

    def advance(
        self, task: Task, seen: Observations, factors: Floats, scaler: Scaler, stop: int
    ) -> Arrays:
        """Take in the periods that come before `stop` and are not yet taken."""
        if stop <= self.periods:
            return {}
        rows, self.periods = slice(self.periods, stop), stop
        known, recorded = seen.known[rows], seen.outcome_counts[rows]
        reported = known[..., task.outcome]

        def smooth(name: str, values: Floats | Bools, known: Bools) -> Floats:
            prior = scaler.mean(name, values, known), task.architecture.prior_periods
            return self.banks[name].follow(values, known, *prior)

        level = self.level.settings.predict(recorded, reported, factors[rows], self.level)
        outcome_counts = np.where(reported, recorded, level.cleaned)
        outcomes = outcome_counts >= task.threshold
        # The networks read the cleaned counts, so that one outlier does not throw them.
        counts = seen.counts[rows].astype(np.float32)
        counts[..., task.outcome] = cleaned = level.cleaned.astype(np.float32)

        averages = smooth("counts", counts, known)
        np.copyto(counts, averages[..., 1], where=~known)
        counts[..., task.outcome] = cleaned
        trailing = self.trailing.follow(counts)
        levels = np.concatenate([averages, trailing[..., None]], axis=-1)
        del averages
        levels += 0.25 * scaler.scales["counts"][:, None] + 1e-3

        present, first = (
            counts >= 1,
            counts[:1] if self.last_trailing is None else self.last_trailing,
        )
        self.last_trailing = trailing[-1:].copy()
        for treatment, index in zip(task.treatments, task.treatment_types, strict=True):
            usual = np.concatenate([first[..., index], trailing[:-1, :, index]])
            ratio = task.architecture.surge_ratio
            present[..., index] = treatment.applied(counts[..., index], usual, ratio)
        applied = present[..., task.treatment_types]
        return vars(level) | {
            "outcome_counts": outcome_counts,
            "outcomes": outcomes,
            "applied": applied,
            "recent": scaler.standardise("recent", np.log1p(counts, out=counts)),
            "present": present,
            "levels": scaler.standardise("levels", np.log(levels, out=levels)),
            "rate_logits": _logit(smooth("outcomes", outcomes, reported)),
            "log_means": np.log(smooth("outcome_counts", cleaned, reported)),
            "treatment_logits": _logit(
                smooth("applied", applied, known[..., task.treatment_types])[..., 0]
            ),
        }


def _unchanged(
    earlier: Features | None, seen: Observations, covariates: Floats, seasons: Floats, horizon: int
) -> int:
    if earlier is None or earlier.checkpoint is None:
        return 0
    counted = map(shared_periods, vars(seen).values(), vars(earlier.seen).values())
    ahead = shared_periods(covariates, earlier.covariates) - horizon - 1
    return max(min(*counted, shared_periods(seasons, earlier.seasons), ahead), 0)


def _resume(earlier: Features | None, unchanged: int) -> tuple[_Filters, Arrays] | None:
    """The filters at the checkpoint and the arrays up to it, if nothing before it has changed."""
    if not (earlier and earlier.checkpoint and 0 < earlier.checkpoint.periods <= unchanged):
        return None
    filters, arrays = earlier.checkpoint, vars(earlier) | vars(earlier.level)
    kept = {n: one[: filters.periods] for n, one in arrays.items() if isinstance(one, np.ndarray)}
    return copy.deepcopy(filters), kept


def _join(*parts: Arrays) -> Arrays:
    """One array at a time, freeing its parts. The last part names them."""
    full = [part for part in parts if part]
    return {name: np.concatenate([part.pop(name) for part in full]) for name in list(full[-1])}


def _logit(shares: Floats) -> Floats:
    shares = np.clip(shares, 1e-6, 1 - 1e-6)
    return np.log(shares / (1 - shares))
