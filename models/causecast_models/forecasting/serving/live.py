"""A trained forecaster reading the log as it stands now."""

import copy
from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pandas as pd

from causecast_models.arrays import Floats, Ints
from causecast_models.errors import InvalidInput, TooLarge, invalid_option, listing, quote
from causecast_models.forecasting.components.distribution import Distribution
from causecast_models.forecasting.components.features import Features
from causecast_models.forecasting.data.log import EventLog
from causecast_models.forecasting.model import Forecaster
from causecast_models.forecasting.nn.backbone import Backbone
from causecast_models.forecasting.nn.networks import Networks
from causecast_models.forecasting.serving.health import log_notes
from causecast_models.forecasting.serving.predictions import NEVER, Predictions
from causecast_models.forecasting.stored.counts import CountForecast
from causecast_models.forecasting.stored.predictions import RulePredictions
from causecast_models.forecasting.stored.rules import Rules
from causecast_models.notes import Note
from causecast_models.progress import Progress, silent
from causecast_models.tables.names import locate

MAX_ROWS = 2_000_000
QUANTILES = (0.05, 0.5, 0.95)
NOTED_RATIO = 1.5
"""A count is reported as unusual if it is out by more than this factor. A judgement."""


class LiveForecaster:
    """Periods are rows of the log here, counted from its first."""

    features: Features
    networks: Networks
    predictions: Predictions | RulePredictions

    def __init__(
        self,
        model: Forecaster,
        log: EventLog,
        earlier: "LiveForecaster | None" = None,
        features: Features | None = None,
    ) -> None:
        """Given the same model reading an `earlier` revision of the log, only what the new periods
        change is worked out. Training gives the `features` that it already has."""
        self.model, self.log, self.task = model, log, model.task
        self.features = features or model.preprocessor.predict(
            self.task, log, earlier=earlier.features if earlier else None
        )
        self.last = len(self.features.observed) - 1
        weights = model.outcome_networks, model.predictors
        self.networks = Networks(
            self.task, self.features, weights, earlier.networks if earlier else None
        )
        if isinstance(model.base, Rules):
            self.predictions = RulePredictions(model.base, log, self.networks)
        elif earlier and isinstance(earlier.predictions, Predictions):
            self.predictions = earlier.predictions.carried_on(log, self.networks)
        else:
            self.predictions = Predictions(Backbone.restore(model.base), log, self.networks)
        self.locations = self.predictions.locations
        """The trained places, and then any new ones, which have forecasts but no what-if."""
        self.progress: Progress = silent

    def watched_by(self, progress: Progress) -> "LiveForecaster":
        """The same forecaster, caches and all, whose long answers can be cancelled."""
        watched = copy.copy(self)
        watched.notes, watched.progress = self.notes, progress
        return watched

    @cached_property
    def notes(self) -> list[Note]:
        return log_notes(self.task, self.log)

    @cached_property
    def recorded(self) -> Floats:
        """[period, location]: the outcome, with NaN where it was not reported."""
        cells = self.locations, self.task.types[self.task.outcome]
        return np.where(self.log.reported(*cells), self.log.exact(*cells), np.nan)[: self.last + 1]

    def forecast_notes(self) -> list[Note]:
        """What leads every forecast, before `notes`."""
        notes = [note for note in self.model.notes if note.reason == "NO_GAIN"]
        surprises = self.predictions.surprises
        odd = np.argsort(-surprises, kind="stable")[: np.sum(surprises > np.log(NOTED_RATIO))]
        if odd.size:
            counts = self.task.unit * self.features.outcome_counts[-1]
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
        """One row for each date, lead and place. A new place has none from before it was listed."""
        check_quantiles(quantiles)
        places, (dates, leads) = self.located(locations), self.rows(start, end)
        origins, row = np.unique(dates - leads, return_inverse=True)
        rows = self.predicted(origins)[row, :, leads - 1][:, places]
        rows = rows.reshape(-1, rows.shape[-1])
        counts, task = self.distribution(rows), self.task
        frame = pd.DataFrame(
            {
                **self.keys(dates, leads, places),
                "probability": counts.probability,
                "expected_count": task.unit * counts.mean(),
                **quantile_columns(quantiles, task.measured(counts.quantiles(quantiles))),
                "in_sample": np.repeat(dates < task.train_periods, len(places)),
            }
        )
        is_listed = rows[:, 0] != NEVER
        return frame if is_listed.all() else frame[is_listed].reset_index(drop=True)

    def rows(self, start: str, end: str, first_lead: int = 1) -> tuple[Ints, Ints]:
        """The dates and leads that a forecast has: by default, those from the last period."""
        horizon = self.task.options.horizon
        leads = np.arange(first_lead, horizon + 1)
        if not (start or end):
            return self.last + leads, leads
        span = self.span(start, end, (self.last + 1, self.last + horizon), "Forecasts", horizon)
        dates, leads = np.repeat(span, len(leads)), np.tile(leads, len(span))
        known = (dates - leads >= 0) & (dates - leads <= self.last)
        if not known.any():
            raise invalid_option("end", "comes before the first whole window")
        return dates[known], leads[known]

    def history(self, periods: int, locations: Sequence[str] = ()) -> pd.DataFrame:
        """The outcome's latest counts at these places or, with none, the sum of all reported."""
        dates = np.arange(max(self.last + 1 - periods, 0), self.last + 1)
        if periods < 1 or len(dates) * len(locations) > MAX_ROWS:
            raise invalid_option("periods", f"is 1 or more, for up to {MAX_ROWS:,} rows")
        places = self.located(locations)
        names, counts = [self.locations[place] for place in places], self.recorded[dates][:, places]
        if not locations:
            counts, names = pd.DataFrame(counts).sum(axis=1, min_count=1).to_numpy(), [""]
        when = np.repeat(self.labels(dates), len(names))
        return pd.DataFrame({"date": when, "location": names * len(dates), "count": counts.ravel()})

    def predicted(self, origins: Ints) -> Floats:
        """[origin, location, lead, ...] for increasing origins, as `distribution` reads it. Where
        reports come late, each origin sees the log as it was known then."""
        if not self.log.has_late_reports or origins[0] == self.last:
            return self.predictions.predicted(origins, self.progress)
        forecasts, then = [], self
        for origin in origins.tolist():
            then = LiveForecaster(self.model, self.log.as_known(origin), then)
            forecast = then.predictions.predicted(np.array([origin]), self.progress)[0]
            unlisted = len(self.locations) - len(forecast)
            forecasts.append(
                np.pad(forecast, [(0, unlisted), (0, 0), (0, 0)], constant_values=NEVER)
            )
        return np.stack(forecasts)

    def distribution(self, predicted: Floats) -> Distribution | CountForecast:
        """Of counts, or of an amount in the task's units."""
        kind = CountForecast if predicted.shape[-1] == 3 else Distribution
        return kind.of(predicted, self.task.threshold)

    def located(self, locations: Sequence[str]) -> Ints:
        return _positions(locations, self.locations)

    def places(self, locations: Sequence[str]) -> Ints:
        """As `located`, among the trained places alone."""
        return _positions(locations, self.task.places)

    def span(
        self, start: str, end: str, future: tuple[int, int], what: str, leads: int = 0
    ) -> Ints:
        """The periods from `start` to `end`. Either left out reaches to the `future` periods."""
        calendar, first, leads = self.log.calendar, self.log.first, leads or self.task.horizon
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
        if (rows := len(periods) * len(self.locations) * leads) > MAX_ROWS:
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
            "location": np.tile(np.array(self.locations, object)[places], len(dates)),
            "lead": np.repeat(leads, len(places)),
        }


def _positions(names: Sequence[str], among: Sequence[str]) -> Ints:
    if not names:
        return np.arange(len(among))
    return np.array(list(dict.fromkeys(locate(names, among, "location", field="locations"))))


def check_quantiles(levels: Sequence[float]) -> None:
    if len(levels) > 99 or not all(0 < level < 1 for level in levels):
        raise invalid_option("quantiles", "are up to 99 levels between 0 and 1")


def quantile_columns(levels: Sequence[float], quantiles: Floats | Ints) -> dict[str, Floats | Ints]:
    """From [row, level]."""
    return {f"q{level * 100:g}": quantiles[:, at] for at, level in enumerate(levels)}
