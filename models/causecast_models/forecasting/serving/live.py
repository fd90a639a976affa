"""A trained forecaster reading the log as it stands now."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from causecast_models.arrays import Floats, Ints
from causecast_models.errors import InvalidInput, TooLarge, invalid_option, listing, quote
from causecast_models.forecasting.components.counts import CountForecast
from causecast_models.forecasting.components.ensemble import Served
from causecast_models.forecasting.components.features import Features
from causecast_models.forecasting.data.log import EventLog
from causecast_models.forecasting.model import Forecaster
from causecast_models.forecasting.nn.nuisances import Expected
from causecast_models.forecasting.serving.health import log_notes
from causecast_models.forecasting.serving.networks import Networks
from causecast_models.notes import Note
from causecast_models.progress import Progress, silent
from causecast_models.tables.names import locate

MAX_ROWS = 2_000_000
QUANTILES = (0.05, 0.5, 0.95)
# Judgements, not tuned.
ORIGINS_PER_BLOCK = 64
NOTED_RATIO = 1.5
"""A count is reported as unusual if the level filter moved it by more than this factor."""


class LiveForecaster:
    """Periods are rows of the log here, counted from its first."""

    features: Features
    networks: Networks

    def __init__(
        self, model: Forecaster, log: EventLog, earlier: "LiveForecaster | None" = None
    ) -> None:
        """Given the same model reading an `earlier` revision of the log, only what the new periods
        change is worked out."""
        self.model, self.log, self.task = model, log, model.task
        self.features = model.preprocessor.predict(
            self.task, log, earlier=earlier.features if earlier else None
        )
        self.last = log.last - log.first
        self.networks = Networks(model, self.features, earlier.networks if earlier else None)
        self.progress: Progress = silent
        self._blocks: dict[tuple[int, int], Served] = {}
        """The latest ones, which most questions need, by stage and number."""

    def watched_by(self, progress: Progress) -> "LiveForecaster":
        """The same forecaster, caches and all, whose long answers can be cancelled."""
        watched = copy.copy(self)
        watched.notes, watched.progress = self.notes, progress
        return watched

    @cached_property
    def notes(self) -> list[Note]:
        return log_notes(self.task, self.log)

    def forecast_notes(self) -> list[Note]:
        """What leads every forecast, before `notes`."""
        notes = [note for note in self.model.notes if note.reason == "NO_GAIN"]
        held_back = abs(self.features.growth.level.held_back[-1])
        odd = np.argsort(-held_back, kind="stable")[: np.sum(held_back > np.log(NOTED_RATIO))]
        if odd.size:
            counts = self.features.outcome_counts[-1]
            where = listing(self.task.places[place] for place in odd)
            message = (
                f"The count for {self.log.calendar.label(self.log.last)} is far from the usual "
                f"level in {where} ({counts[odd[0]]:,.0f} in the first), as a backlog or an error "
                "would make it. The forecast follows it only in part, with a wider range, until "
                "the next period confirms it."
            )
            notes.append(Note("UNUSUAL_COUNT", message))
        return notes

    def forecast(
        self,
        start: str = "",
        end: str = "",
        locations: Sequence[str] = (),
        quantiles: Sequence[float] = QUANTILES,
    ) -> pd.DataFrame:
        """One row for each date, lead and place."""
        check_quantiles(quantiles)
        places, (dates, leads) = self.places(locations), self.rows(start, end)
        origins = dates - leads
        predicted = self.predicted(np.arange(origins.min(), origins.max() + 1))
        rows = predicted[origins - origins.min(), :, leads - 1][:, places].reshape(-1, 3)
        counts = CountForecast.of(rows, self.task.options.threshold)
        return pd.DataFrame(
            {
                **self.keys(dates, leads, places),
                "probability": counts.probability,
                "expected_count": counts.mean(),
                **quantile_columns(quantiles, counts.quantiles(quantiles)),
                "in_sample": np.repeat(dates < self.task.train_periods, len(places)),
            }
        )

    def rows(self, start: str, end: str, first_lead: int = 1) -> tuple[Ints, Ints]:
        """The dates and leads that a forecast has: by default, those from the last period."""
        horizon = self.task.horizon
        leads = np.arange(first_lead, horizon + 1)
        if not (start or end):
            return self.last + leads, leads
        span = self.span(start, end, (self.last + 1, self.last + horizon), "Forecasts")
        dates, leads = np.repeat(span, len(leads)), np.tile(leads, len(span))
        known = (dates - leads >= 0) & (dates - leads <= self.last)
        if not known.any():
            raise invalid_option("end", "comes before the first whole window")
        return dates[known], leads[known]

    def history(self, periods: int, locations: Sequence[str] = ()) -> pd.DataFrame:
        """The outcome's latest counts at these places or, with none, the sum of all reported."""
        dates, task = np.arange(max(self.last + 1 - periods, 0), self.last + 1), self.task
        if periods < 1 or len(dates) * len(locations) > MAX_ROWS:
            raise invalid_option("periods", f"is 1 or more, for up to {MAX_ROWS:,} rows")
        places = self.places(locations)
        names = [task.places[place] for place in places]
        counts = self.features.outcome_counts[dates][:, places]
        reported = self.features.reported[dates][:, places]
        if not locations:
            counts, names = counts.sum(axis=1, keepdims=True, where=reported), [""]
            reported = np.asarray(reported.any(axis=1, keepdims=True))
        counts = np.where(reported, counts, np.nan)
        when = np.repeat(self.labels(dates), len(names))
        return pd.DataFrame({"date": when, "location": names * len(dates), "count": counts.ravel()})

    def predicted(self, origins: Ints) -> Floats:
        """[origin, place, lead, 3] for a run of origins, as `CountForecast.of` reads it."""
        return self.served(origins).predicted

    def served(self, origins: Ints) -> Served:
        return self._serve(2, origins)

    def expected(self, periods: Ints) -> Expected:
        """What history says about a run of treatment periods."""
        outcomes = self._serve(1, periods - 1).predicted[..., :2]
        return Expected(outcomes, self.networks.expected(periods, self.progress).propensity)

    def places(self, locations: Sequence[str]) -> Ints:
        if not locations:
            return np.arange(len(self.task.places))
        found = locate(locations, self.task.places, "location", field="locations")
        return np.array(list(dict.fromkeys(found)))

    def span(self, start: str, end: str, future: tuple[int, int], what: str) -> Ints:
        """The periods from `start` to `end`. Either left out reaches to the `future` periods."""
        calendar, first = self.log.calendar, self.log.first
        stop = calendar.parse_end(end, "end") - first if end else future[1]
        begin = calendar.parse(start, "start") - first if start else min(future[0], stop)
        if start and end and begin > stop:
            raise InvalidInput(
                "DATE_OUT_OF_RANGE", f"start, {quote(start)}, is after end.", field="start"
            )
        if begin > future[1] or stop < 1:
            earliest, latest = self.labels(np.array([1, future[1]]))
            raise InvalidInput(
                "DATE_OUT_OF_RANGE",
                f"{what} run from {earliest} to {latest}, as the log is complete up to "
                f"{calendar.label(self.log.last)}. To go further, append events or say that the "
                "periods since were observed and quiet.",
                field="start" if stop >= 1 else "end",
            )
        periods = np.arange(max(begin, 1), min(stop, future[1]) + 1)
        if (rows := len(periods) * len(self.task.places) * self.task.horizon) > MAX_ROWS:
            raise TooLarge(
                "ANSWER_TOO_LARGE",
                f"That is {rows:,} rows; the limit is {MAX_ROWS:,}. Ask for fewer dates.",
            )
        return periods

    def labels(self, periods: Ints) -> list[str]:
        return self.log.calendar.labels(self.log.first + periods)

    def keys(self, dates: Ints, leads: Ints, places: Ints) -> dict[str, np.ndarray]:
        """The columns that identify rows laid out as [date and lead, place]."""
        return {
            "date": np.repeat(np.array(self.labels(dates), object), len(places)),
            "location": np.tile(np.array(self.task.places, object)[places], len(dates)),
            "lead": np.repeat(leads, len(places)),
        }

    def _serve(self, stage: int, origins: Ints) -> Served:
        """Origins are served in fixed blocks, so that an answer does not depend, even in its last
        bit, on what else was asked for."""
        memory = self.model.ensemble.memory
        blocks, rows, parts = *np.divmod(origins, ORIGINS_PER_BLOCK), []
        for block in np.unique(blocks).tolist():
            served = self._blocks.get((stage, block)) or self._serve_block(stage, block)
            if block >= (self.last - memory - self.task.horizon) // ORIGINS_PER_BLOCK:
                self._blocks[stage, block] = served
            parts.append([values[rows[blocks == block]] for values in vars(served).values()])
        return Served(*map(np.concatenate, zip(*parts, strict=True)))

    def _serve_block(self, stage: int, block: int) -> Served:
        first = block * ORIGINS_PER_BLOCK
        stop = min(first + ORIGINS_PER_BLOCK, self.last + 1)
        ensemble = self.model.ensemble
        run = np.arange(max(first - ensemble.lookback(self.task.horizon + 1), 0), stop)
        if stage == 1:
            network = self.networks.expected(run + 1, self.progress).outcomes
            ensemble = replace(ensemble, held_out=None)
        else:
            network = self.networks.predicted(run, self.progress)
        served = ensemble.predict(self.task, self.features, run, network)
        return Served(*(values[first - stop :].copy() for values in vars(served).values()))


def check_quantiles(levels: Sequence[float]) -> None:
    if len(levels) > 99 or not all(0 < level < 1 for level in levels):
        raise invalid_option("quantiles", "are up to 99 levels between 0 and 1")


def quantile_columns(levels: Sequence[float], quantiles: Ints) -> dict[str, Ints]:
    """From [row, level]."""
    return {f"q{level * 100:g}": quantiles[:, at] for at, level in enumerate(levels)}
