"""Scoring forecasts as they were issued, against the events that have arrived since."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from causecast_models.arrays import Floats
from causecast_models.errors import listing
from causecast_models.forecasting.scores import Score, no_gain_notes, score_forecasts
from causecast_models.forecasting.serving.hindcasts import compare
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
    """[place, lead, ...], as `LiveForecaster.distribution` reads it, but never in units."""

    @classmethod
    def of(cls, live: LiveForecaster) -> "Issued":
        predicted = live.predicted(np.array([live.last]))[0]
        predicted = _rescaled(predicted, live.task.unit)
        return cls(
            live.log.calendar.label(live.log.last), _question(live), live.locations, predicted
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
    horizon = live.task.options.horizon
    first = max(live.last - MAX_ROWS // (len(live.locations) * horizon), 0)
    first = min(max(first, _first_date(live, since) - horizon), live.last)
    earliest, latest = live.labels(np.array([first, live.last - 1]))
    return earliest, latest


def score_issued(live: LiveForecaster, issued: Iterable[Issued], since: str = "") -> Performance:
    task, horizon, by_origin = live.task, live.task.options.horizon, {}
    for one in issued:
        live.progress("Scoring", 0)
        if one.question == _question(live):
            rows, leads = (
                positions(live.locations, one.places),
                min(horizon, one.predicted.shape[1]),
            )
            aligned = np.full((len(rows), horizon, one.predicted.shape[2]), np.nan)
            aligned[rows >= 0, :leads] = one.predicted[rows[rows >= 0], :leads]
            origin = live.log.calendar.parse(one.origin, "since") - live.log.first
            by_origin[origin] = _rescaled(aligned, 1 / task.unit)
    compared = pd.DataFrame()
    if by_origin:
        origins = np.array(list(by_origin))
        limit = min(task.train_periods, max(int(origins[0]) + 1, 2 * horizon))
        compared = compare(live, origins, list(by_origin.values()), limit)
        compared = compared[compared.date >= _first_date(live, since)]
    if compared.empty:
        message = (
            "No issued forecast has a date that has passed. A forecast is kept when it is first "
            "asked for, and scored once its period's events are appended."
        )
        return Performance((), pd.DataFrame(columns=OUTSIDE), [Note("NOTHING_TO_SCORE", message)])

    latest = compared.sort_values("lead", kind="stable")
    latest = latest.drop_duplicates(["date", "location"])
    outside = latest[~latest["count"].between(latest.q5, latest.q95)][OUTSIDE]
    outside = outside.sort_values(["date", "tail_probability"], ascending=[False, True])
    outside["date"] = live.labels(outside.date.to_numpy())
    outside["location"] = np.array(live.locations, object)[outside.location]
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


def _rescaled(predicted: Floats, factor: float) -> Floats:
    """Of counts times the factor, as two versions of a model may have different units."""
    if factor == 1 or predicted.shape[-1] == 3:
        return predicted
    return np.concatenate([predicted[..., :2], predicted[..., 2:] + np.log(factor)], axis=-1)


def _question(live: LiveForecaster) -> tuple[str, ...]:
    task = live.task
    return task.types[task.outcome], str(task.options.threshold), str(live.log.calendar)


def _first_date(live: LiveForecaster, since: str) -> int:
    return live.log.calendar.parse(since, "since") - live.log.first if since else 0
