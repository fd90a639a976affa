"""Scoring forecasts as they were issued, against the events that have arrived since."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from causecast_models.arrays import Floats
from causecast_models.errors import listing
from causecast_models.forecasting.components.counts import CountForecast
from causecast_models.forecasting.scores import Score, compare, no_gain_notes, score_forecasts
from causecast_models.forecasting.serving.live import MAX_ROWS, LiveForecaster
from causecast_models.notes import Note
from causecast_models.tables.names import positions

# Judgements, not tuned.
FEWEST_DATES = 10
"""With fewer, a verdict on the model would be noise."""
LEAST_COVERAGE = 0.75
OUTSIDE = ["date", "location", "lead", "count", "expected_count", "q5", "q95", "tail_probability"]


@dataclass(frozen=True)
class Issued:
    """One forecast of every place and lead, as it was first given."""

    origin: str
    question: tuple[str, ...]
    """The outcome, its threshold and the period's length."""
    places: tuple[str, ...]
    predicted: Floats
    """[place, lead, 3], as `CountForecast.of` reads it."""

    @classmethod
    def of(cls, live: LiveForecaster) -> "Issued":
        predicted = live.predicted(np.array([live.last]))[0]
        return cls(
            live.log.calendar.label(live.log.last), _question(live), live.task.places, predicted
        )


@dataclass(frozen=True)
class Performance:
    scores: tuple[Score, ...]
    outside: pd.DataFrame
    """Counts outside the 90% range last issued for them: the latest first, then the least
    likely."""
    notes: list[Note]


def origins_since(live: LiveForecaster, since: str) -> tuple[str, str]:
    """The first and last origins whose forecasts can be scored: the latest, up to `MAX_ROWS`."""
    task = live.task
    first = max(live.last - MAX_ROWS // (len(task.places) * task.horizon), 0)
    first = min(max(first, _first_date(live, since) - task.horizon), live.last)
    earliest, latest = live.labels(np.array([first, live.last - 1]))
    return earliest, latest


def score_issued(live: LiveForecaster, issued: Iterable[Issued], since: str = "") -> Performance:
    task, by_origin = live.task, {}
    for one in issued:
        live.progress("Scoring", 0)
        if one.question == _question(live):
            rows = positions(task.places, one.places)
            leads = min(task.horizon, one.predicted.shape[1])
            aligned = np.full((len(rows), task.horizon, 3), np.nan)
            aligned[rows >= 0, :leads] = one.predicted[rows[rows >= 0], :leads]
            by_origin[live.log.calendar.parse(one.origin, "since") - live.log.first] = aligned
    compared = pd.DataFrame()
    if by_origin:
        origins, predicted = np.array(list(by_origin)), np.stack(list(by_origin.values()))
        limit = min(task.train_periods, max(int(origins[0]) + 1, 2 * task.horizon))
        compared = compare(task, live.features, origins, np.nan_to_num(predicted), limit)
        row = np.searchsorted(origins, compared.date - compared.lead)
        forecasts = predicted[row, compared.location, compared.lead - 1]
        kept = ~np.isnan(forecasts[:, 0]) & (compared.date >= _first_date(live, since)).to_numpy()
        compared, forecasts = compared[kept], forecasts[kept]
    if compared.empty:
        message = (
            "No issued forecast has a date that has passed. A forecast is kept when it is first "
            "asked for, and scored once its period's events are appended."
        )
        return Performance((), pd.DataFrame(columns=OUTSIDE), [Note("NOTHING_TO_SCORE", message)])

    counts, forecast = (
        compared["count"].to_numpy(),
        CountForecast.of(forecasts, task.options.threshold),
    )
    tails = np.minimum(forecast.cdf(counts), 1 - forecast.cdf(counts - 1))
    latest = compared.assign(tail_probability=tails).sort_values("lead", kind="stable")
    latest = latest.drop_duplicates(["date", "location"])
    outside = latest[~latest["count"].between(latest.q5, latest.q95)][OUTSIDE]
    outside = outside.sort_values(["date", "tail_probability"], ascending=[False, True])
    outside["date"] = live.labels(outside.date.to_numpy())
    outside["location"] = np.array(task.places, object)[outside.location]
    scores = score_forecasts(compared)
    return Performance(scores, outside, _notes(live, compared, scores, outside))


def _notes(
    live: LiveForecaster, compared: pd.DataFrame, scores: tuple[Score, ...], outside: pd.DataFrame
) -> list[Note]:
    notes, date = [], live.log.calendar.label(live.log.last)
    if len(now := outside[outside.date == date]):
        message = (
            f"The count for {date} is outside its 90% range in {listing(now.location)}. Up to one "
            "place in ten will be, by chance."
        )
        notes.append(Note("OUTSIDE_RANGE", message))
    if compared.date.nunique() >= FEWEST_DATES:
        notes += no_gain_notes(compared, scores, "scored")
        if (share := compared["count"].between(compared.q5, compared.q95).mean()) < LEAST_COVERAGE:
            message = f"Only {share:.0%} of counts fell within their 90% range. Retrain the model."
            notes.append(Note("LOW_COVERAGE", message))
    return notes


def _question(live: LiveForecaster) -> tuple[str, ...]:
    task = live.task
    return task.types[task.outcome], str(task.options.threshold), str(live.log.calendar)


def _first_date(live: LiveForecaster, since: str) -> int:
    return live.log.calendar.parse(since, "since") - live.log.first if since else 0
