"""The log as the effects read it: signals, and their moving averages here and next door."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from causecast_models.arrays import Bools, Floats, Ints
from causecast_models.forecasting.components.features import Features
from causecast_models.forecasting.data.graph import PlaceGraph
from causecast_models.forecasting.inputs.averages import decay
from causecast_models.forecasting.inputs.series import carried_forward
from causecast_models.forecasting.inputs.task import Task


@dataclass(frozen=True)
class Signals:
    """A signal is a counted type's log(1 + count), or a treatment's dose.

    Its `lags` before a period are [lag, own or neighbours', signal, ..., place]: the last value,
    then moving averages of the values before that.
    """

    task: Task
    counts: Floats
    """[counted type, period, place], with the outcome first."""
    applied: Bools
    """[treatment, period, place]. A treatment stays as it was while a place does not report."""
    doses: Floats
    """`applied` as 0 and 1, but for amounts."""
    known: Bools
    """Whether each dose was reported."""
    reported: Bools
    covariates: Floats
    """[period, place, covariate], which runs past the last period."""
    seasons: Floats
    """[period, feature], for as far as is to be simulated."""

    @classmethod
    def of(cls, task: Task, features: Features, seasons: Floats | None = None) -> "Signals":
        types, (mean, sd) = counted_types(task), features.preprocessor.scales["recent"]
        counts = np.expm1(features.recent[..., types] * sd[types] + mean[types]).clip(0)
        counts[..., 0] = features.outcome_counts
        latest = np.maximum.accumulate(features.reported * np.arange(len(counts))[:, None])
        applied = np.moveaxis(np.take_along_axis(features.applied, latest[..., None], 0), -1, 0)
        doses = applied.astype(np.float32)
        known = (
            np.moveaxis(features.seen.known[..., task.treatment_types], -1, 0) & features.reported
        )
        for index, treatment in enumerate(task.treatments):
            if treatment.is_amount:
                values = features.seen.counts[..., task.treatment_types[index]]
                known[index] &= treatment.is_given(values)
                given = carried_forward(np.where(known[index], treatment.dose(values), np.nan))
                first = float(np.nanmean(given[: task.train_periods]))
                doses[index] = np.nan_to_num(given, nan=first)
        return cls(
            task=task,
            counts=np.moveaxis(counts, -1, 0),
            applied=applied,
            doses=doses,
            known=known,
            reported=features.reported,
            covariates=features.covariates.sum(axis=-1),
            seasons=features.seasons if seasons is None else seasons,
        )

    @property
    def size(self) -> int:
        return len(self.counts) + len(self.doses)

    @cached_property
    def ages(self) -> Ints:
        """[treatment, period, place]: for how many periods in a row it has been applied."""
        periods = np.arange(1, self.applied.shape[1] + 1, dtype=np.int32)[:, None]
        return periods - np.maximum.accumulate(~self.applied * periods, axis=1)

    def lags(self, periods: Ints, usual: Floats) -> Floats:
        """Before each of these periods, which are in order. Counted signals are centred on their
        `usual` values, [counted type, place]."""
        sizes = self.task.architecture
        run = slice(max(periods[0] - sizes.lag_memory, 0), periods[-1])
        signals = np.r_[np.log1p(self.counts[:, run]) - usual[:, None], self.doses[:, run]]
        signals = with_neighbours(self.task.graph, signals.astype(np.float32))
        shape = 1 + len(sizes.lag_half_lives), *signals.shape[:2], signals.shape[-1]
        state = np.zeros(shape, np.float32)
        lags, period = np.empty((*state.shape[:3], len(periods), state.shape[-1]), np.float32), 0
        for row, wanted in enumerate(periods - run.start):
            for earlier in range(period, wanted):
                self.advance(state, signals[:, :, earlier])
            lags[..., row, :], period = state, wanted
        return lags

    def advance(self, lags: Floats, signals: Floats) -> None:
        """Move `lags` on by one period, in place. The averages start from 0, and need no weights.

        A plan's effect is a small difference of these single-precision sums, so another order of
        the operations would move stored models' answers.
        """
        for lag, rate in enumerate(self._rates, 1):
            lags[lag] += rate * (lags[0] - lags[lag])
        lags[0] = signals

    @cached_property
    def _rates(self) -> Floats:
        return (1 - decay(self.task.architecture.lag_half_lives)).astype(np.float32)

    def context(self, periods: Ints, origins: Ints) -> Floats:
        """[term, period, place]: a constant, each period's season and covariates known ahead,
        and last the covariates of the period before it.

        Of those not known ahead, nothing from `origins` on is used: their recent mean stands in.
        """
        task, shape = self.task, (len(periods), len(self.task.places))
        window = np.maximum(origins[:, None] - 1 - np.arange(task.architecture.covariate_window), 0)
        recent = self.covariates[window].mean(axis=1)
        is_ahead = np.isin(task.covariates, task.known_ahead)

        def covariates(at: Ints) -> Floats:
            is_known = at[:, None] < np.where(is_ahead, len(self.covariates), origins[:, None])
            given = self.covariates[np.minimum(at, len(self.covariates) - 1)]
            return np.moveaxis(np.where(is_known[:, None], given, recent), -1, 0)

        mediators = [name for one in task.treatment_names for name in task.mediators_of(one)]
        shared = np.c_[np.ones(len(periods)), self.seasons[periods]].T[..., None]
        parts = [
            np.broadcast_to(shared, (len(shared), *shape)),
            covariates(periods)[is_ahead],
            covariates(periods - 1)[~np.isin(task.covariates, mediators)],
        ]
        return np.concatenate(parts, dtype=np.float32)


def counted_types(task: Task) -> list[int]:
    """The outcome, then every other type but the treatments that are their own dose."""
    kinds = dict(zip(task.treatment_types, task.treatments, strict=True))
    others = (index for index in range(len(task.types)) if index != task.outcome)
    return [task.outcome, *(i for i in others if i not in kinds or kinds[i].kind == "surge")]


def nearby(graph: PlaceGraph, values: Floats) -> Floats:
    """The neighbours' mean, with places on the last axis."""
    return graph.average(values.reshape(-1, values.shape[-1])).reshape(values.shape)


def with_neighbours(graph: PlaceGraph, signals: Floats) -> Floats:
    return np.stack([signals, nearby(graph, signals)])
