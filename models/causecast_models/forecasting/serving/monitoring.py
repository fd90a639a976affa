"""Scoring forecasts as they were issued, against the events that have arrived since."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from causecast_models.arrays import Floats
from causecast_models.errors import listing
from causecast_models.forecasting.scores import Score, no_gain_notes, score_forecasts
from causecast_models.forecasting.serving.health import NOTHING_TO_SCORE
from causecast_models.forecasting.serving.hindcasts import compare
from causecast_models.forecasting.serving.live import LiveForecaster
from causecast_models.notes import Note
from causecast_models.tables.names import positions

# Judgements, not tuned.
MIN_DATES = 10
"""With fewer, a verdict on the model would be noise."""
MIN_COVERAGE = 0.75
OUTSIDE = ["date", "location", "lead", "count", "expected_count", "q5", "q95", "tail_probability"]


@dataclass(frozen=True)
class Issued:
    """One forecast of every place and lead, as it was first given."""

    origin: str
    question: tuple[str, ...]
    places: tuple[str, ...]
    predicted: Floats
    """[place, lead, ...], as `LiveForecaster.distribution` reads it, but never in units."""

    @classmethod
    def of(cls, live: LiveForecaster) -> "Issued":
        predicted = live.predicted(np.array([live.last]))[0]
        predicted = _rescaled(predicted, live.task.unit)
        return cls(
            live.log.calendar.label(live.log.last), question_of(live), live.locations, predicted
        )


@dataclass(frozen=True)
class Performance:
    scores: tuple[Score, ...]
    outside: pd.DataFrame
    """Counts outside the 90% range last issued for them: the latest first, then the least
    likely."""
    notes: list[Note]


def score_issued(live: LiveForecaster, issued: Iterable[Issued], since: int = 0) -> Performance:
    """Of forecasts in the order of their origins, for the log's rows from `since` on."""
    task, horizon, by_origin = live.task, live.task.options.horizon, {}
    for one in issued:
        live.progress("Scoring", 0)
        if one.question == question_of(live):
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
        compared = compared[compared.date >= since]
    if compared.empty:
        return Performance((), pd.DataFrame(columns=OUTSIDE), [NOTHING_TO_SCORE])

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
    if compared.date.nunique() >= MIN_DATES:
        notes += no_gain_notes(compared, scores, "scored")
        if (share := compared["count"].between(compared.q5, compared.q95).mean()) < MIN_COVERAGE:
            message = f"Only {share:.0%} of counts fell within their 90% range. Retrain the model."
            notes.append(Note("LOW_COVERAGE", message))
    return notes


def _rescaled(predicted: Floats, factor: float) -> Floats:
    """Of counts times the factor, as two versions of a model may have different units."""
    if factor == 1 or predicted.shape[-1] == 3:
        return predicted
    return np.concatenate([predicted[..., :2], predicted[..., 2:] + np.log(factor)], axis=-1)


def question_of(live: LiveForecaster) -> tuple[str, ...]:
    """What is forecast: the outcome, its threshold and the period's length."""
    task = live.task
    return task.types[task.outcome], str(task.options.threshold), str(live.log.calendar)
