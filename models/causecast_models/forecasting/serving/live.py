"""A trained forecaster reading the log as it stands now."""

import copy
from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache

import numpy as np
import pandas as pd
import torch

from causecast_models.arrays import Floats, Ints
from causecast_models.errors import InvalidInput, TooLarge, invalid_option, quote
from causecast_models.forecasting.data.log import EventLog
from causecast_models.forecasting.features.inputs import build_features
from causecast_models.forecasting.model import Forecaster
from causecast_models.forecasting.nn.batches import Batcher
from causecast_models.forecasting.nn.counts import LOG_DISPERSIONS, CountForecast
from causecast_models.forecasting.nn.crossfit import ensemble, read_expected, read_guidance
from causecast_models.forecasting.nn.nuisances import Expected
from causecast_models.forecasting.nn.potential_outcomes import PotentialOutcomeNetwork
from causecast_models.forecasting.nn.predictor import Predictor
from causecast_models.forecasting.serving.health import log_notes
from causecast_models.forecasting.serving.tracking import Tracker, history_needed
from causecast_models.notes import Note
from causecast_models.progress import Progress, silent
from causecast_models.tables.names import locate
from causecast_models.training import restore

MAX_ROWS = 2_000_000
QUANTILES = (0.05, 0.5, 0.95)
ROWS_PER_TILE = 2_048
CACHED_TILES = 128


class LiveForecaster:
    """Periods are rows of the log here, counted from its first.

    The networks always run on the same fixed tiles of periods, so an answer does not depend,
    even in its last bit, on what else was asked for.
    """

    def __init__(self, model: Forecaster, log: EventLog) -> None:
        self.model, self.log, self.task = model, log, model.task
        self.features = build_features(self.task, log, model.scales)
        self.last = log.last - log.first
        self._batcher = Batcher(self.task, self.features, torch.device("cpu"))
        self._tile = int(np.clip(ROWS_PER_TILE // len(self.task.places), 1, 32))

        one = np.array([0])
        self._outcome_networks = [
            restore(PotentialOutcomeNetwork(self.task, self._batcher.before(one)), weights)
            for weights in model.outcome_networks
        ]
        self._predictors = [
            restore(Predictor(self.task, self._batcher.through(one)), weights)
            for weights in model.predictors
        ]
        self._progress: Progress = silent
        self._predicted_tile = lru_cache(CACHED_TILES)(self._predict_tile)
        self._expected_tile = lru_cache(CACHED_TILES)(self._expect_tile)

    def watched_by(self, progress: Progress) -> "LiveForecaster":
        """The same forecaster, caches and all, whose long answers can be cancelled."""
        watched = copy.copy(self)
        watched.notes, watched._progress = self.notes, progress
        return watched

    @cached_property
    def notes(self) -> list[Note]:
        return log_notes(self.task, self.log)

    def forecast(
        self,
        start: str = "",
        end: str = "",
        locations: Sequence[str] = (),
        quantiles: Sequence[float] = QUANTILES,
    ) -> pd.DataFrame:
        """One row for each date, lead and place; `quantiles` holds a list in each."""
        if len(quantiles) > 99 or not all(0 < level < 1 for level in quantiles):
            raise invalid_option("quantiles", "are up to 99 levels between 0 and 1")
        places, horizon = self.places(locations), self.task.horizon
        leads = np.arange(1, horizon + 1)
        dates = self.last + leads
        if start or end:
            span = self.span(start, end, (self.last + 1, self.last + horizon), "Forecasts")
            dates, leads = np.repeat(span, horizon), np.tile(leads, len(span))
            known = (dates - leads >= 0) & (dates - leads <= self.last)
            dates, leads = dates[known], leads[known]
        origins = dates - leads
        predicted = self.predicted(np.arange(origins.min(), origins.max() + 1))
        counts = CountForecast.of(
            predicted[origins - origins.min(), :, leads - 1][:, places], self.task.options.threshold
        )
        return pd.DataFrame(
            {
                **self.keys(dates, leads, places),
                "probability": counts.probability.ravel(),
                "expected_count": counts.mean().ravel(),
                **{f"q{level * 100:g}": counts.quantile(level).ravel() for level in quantiles},
                "in_sample": np.repeat(dates < self.task.train_periods, len(places)),
            }
        )

    def history(self, periods: int, locations: Sequence[str] = ()) -> pd.DataFrame:
        """The outcome's latest counts at these places or, with none, summed over all."""
        dates, task = np.arange(max(self.last + 1 - periods, 0), self.last + 1), self.task
        if periods < 1 or len(dates) * len(locations) > MAX_ROWS:
            raise invalid_option("periods", f"is 1 or more, for up to {MAX_ROWS:,} rows")
        places = self.places(locations)
        names = [task.places[place] for place in places]
        counts = self.log.select(names, [task.types[task.outcome]])[dates, :, 0].astype(float)
        counts[self.log.outages[dates]] = np.nan
        if not locations:
            counts, names = counts.sum(axis=1, keepdims=True), [""]
        when = np.repeat(self.labels(dates), len(names))
        return pd.DataFrame({"date": when, "location": names * len(dates), "count": counts.ravel()})

    def predicted(self, origins: Ints) -> Floats:
        """[origin, place, lead, 3] for a run of origins."""
        return self._tracked(origins, lambda run: self._from_tiles(run, self._predicted_tile))

    def expected(self, periods: Ints) -> Expected:
        """What history says about a run of treatment periods."""

        def outcomes(origins: Ints) -> Floats:
            return self._from_tiles(origins + 1, lambda tile: self._expected_tile(tile).outcomes)

        return Expected(
            self._tracked(periods - 1, outcomes),
            self._from_tiles(periods, lambda tile: self._expected_tile(tile).propensity),
        )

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

    def _tracked(self, origins: Ints, read: Callable[[Ints], Floats]) -> Floats:
        # On a noisy feed the recorded outcomes are noisy too, and would mislead the correction.
        if self.task.options.noise_augmentation:
            return read(origins)
        task, threshold = self.task, self.task.options.threshold
        needed = history_needed(task.horizon, threshold, task.architecture.error_half_life)
        run = np.arange(max(origins[0] - needed, 0), origins[-1] + 1)
        outputs = read(run)
        logits, log_means, *own = np.moveaxis(outputs, -1, 0)
        # Stage 1 has one dispersion for all rows.
        spread = own[0] if own else np.full_like(logits, self._outcome_networks[0].dispersion())
        dispersions = np.exp(np.clip(spread, *LOG_DISPERSIONS))
        tracker = Tracker(run, len(origins), self.features, task.train_periods, task.architecture)
        answer = outputs[-len(origins) :]
        answer[..., 0], answer[..., 1] = tracker.correct(logits, log_means, dispersions, threshold)
        return answer

    def _from_tiles(self, periods: Ints, read: Callable[[int], Floats]) -> Floats:
        first, last = periods[0] // self._tile, periods[-1] // self._tile
        tiles = []
        for tile in range(int(first), int(last) + 1):
            self._progress("Forecasting", (tile - first) / (last + 1 - first))
            tiles.append(read(tile))
        whole = np.concatenate(tiles)
        return np.asarray(whole[periods - first * self._tile])

    def _periods_of(self, tile: int, last: int) -> Ints:
        return np.minimum(tile * self._tile + np.arange(self._tile), last)

    def _expect_tile(self, tile: int) -> Expected:
        periods = self._periods_of(tile, self.last + 1)
        return ensemble([read_expected(n, self._batcher, periods) for n in self._outcome_networks])

    def _predict_tile(self, tile: int) -> Floats:
        origins, effects = self._periods_of(tile, self.last), None
        if self._predictors[0].gate is not None:
            guidance = [read_guidance(n, self._batcher, origins) for n in self._outcome_networks]
            effects = self._batcher.tensor(ensemble(guidance).effects)
        history = self._batcher.through(origins)
        return torch.stack([n(history, effects) for n in self._predictors]).mean(dim=0).numpy()
