"""Forecasting the past as if it were the future."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from causecast_models.arrays import Ints
from causecast_models.errors import InvalidInput, TooLarge, invalid_option
from causecast_models.forecasting.data.graph import PlaceGraph
from causecast_models.forecasting.data.log import EventLog
from causecast_models.forecasting.options import ForecasterOptions
from causecast_models.forecasting.scores import (
    MODELS,
    Score,
    calibration,
    columns_of,
    no_gain_notes,
    score_forecasts,
)
from causecast_models.forecasting.serving.hindcasts import hindcast
from causecast_models.forecasting.serving.live import MAX_ROWS, LiveForecaster
from causecast_models.forecasting.train import train_forecaster
from causecast_models.notes import Note
from causecast_models.progress import Progress, Spread, in_turn, portion, silent

MAX_FOLDS = 50


@dataclass(frozen=True)
class Backtest:
    scores: tuple[Score, ...]
    calibration: pd.DataFrame
    predictions: pd.DataFrame
    cuts: tuple[str, ...]
    """The first period that each fitted model did not see."""
    notes: tuple[Note, ...]


def backtest(
    log: EventLog,
    graph: PlaceGraph,
    options: ForecasterOptions,
    test_from: str,
    refit_every: int = 0,
    progress: Progress = silent,
    spread: Spread = in_turn,
) -> Backtest:
    """Train before `test_from` and forecast the rest, refitting every so many periods if asked.

    A forecast is scored only if it could have been made: its model saw no period after the one
    it was made in. Counts that were not reported are not scored.
    """
    cuts = _cuts(log, options, test_from, refit_every)
    tasks = []
    for fold, (cut, stop) in enumerate(zip(cuts, [*cuts[1:], log.last + 1], strict=True)):
        share = portion(progress, fold / len(cuts), (fold + 1) / len(cuts))
        tasks.append(partial(_fold, log, graph, options, cut, stop, share))
    folds = spread(tasks)
    predictions = pd.concat([part for part, _ in folds], ignore_index=True)
    if predictions.empty:
        message = "Every period from test_from on is in an outage. Choose an earlier date."
        raise InvalidInput("DATE_OUT_OF_RANGE", message, field="test_from")
    scores = score_forecasts(predictions)
    predictions = predictions.drop(columns=[c for m in MODELS[1:] for c in columns_of(m)[2:]])
    return Backtest(
        scores=scores,
        calibration=calibration(predictions.probability.to_numpy(), predictions.outcome.to_numpy()),
        predictions=predictions.sort_values(["date", "lead"], kind="stable", ignore_index=True),
        cuts=tuple(log.calendar.labels(cuts)),
        notes=(*no_gain_notes(predictions, scores, "test"), *folds[-1][1]),
    )


def _fold(
    log: EventLog,
    graph: PlaceGraph,
    options: ForecasterOptions,
    cut: int,
    stop: int,
    progress: Progress,
) -> tuple[pd.DataFrame, list[Note]]:
    until = replace(options, train_until=log.calendar.label(cut - 1))
    live = LiveForecaster(train_forecaster(log, graph, until, progress), log)
    origins = np.arange(cut - 1, stop - 1) - log.first
    part = hindcast(live, origins, cut - log.first).drop(columns="tail_probability")
    keys = {"date": live.labels(np.arange(live.last + 1)), "location": live.locations}
    return part.assign(**{k: np.array(v, object)[part[k]] for k, v in keys.items()}), live.notes


def _cuts(log: EventLog, options: ForecasterOptions, test_from: str, refit_every: int) -> Ints:
    if options.train_until:
        message = "A backtest trains until test_from, so leave out train_until."
        raise InvalidInput("INVALID_OPTION", message, field="train_until")
    if refit_every < 0:
        raise invalid_option("refit_every", "is a number of periods, 0 or more")
    first = log.calendar.parse(test_from, "test_from")
    if not log.first < first <= log.last:
        given, start, end = map(log.calendar.label, (first, log.first, log.last))
        message = f"test_from is {given}, and the log runs from {start} to {end}."
        raise InvalidInput("DATE_OUT_OF_RANGE", message, field="test_from")
    periods = log.last + 1 - first
    cuts = np.arange(first, log.last + 1, refit_every or periods)
    rows = periods * len(log.places) * options.horizon
    if len(cuts) > MAX_FOLDS or rows > MAX_ROWS:
        raise TooLarge(
            "ANSWER_TOO_LARGE",
            f"That is {len(cuts):,} fits and {rows:,} forecasts; the limits are {MAX_FOLDS} and "
            f"{MAX_ROWS:,}. Choose a later test_from, or refit less often.",
        )
    return cuts
