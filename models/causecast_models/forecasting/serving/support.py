"""Covariates that are known ahead and far outside their training range, which get no answer."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from causecast_models.arrays import Bools, Floats
from causecast_models.errors import listing, quote
from causecast_models.forecasting.data.log import EventLog
from causecast_models.forecasting.inputs.task import Task
from causecast_models.notes import Note
from causecast_models.tables.names import extend

MAX_EXCESS, MIN_MARGIN = 0.5, 0.05
"""How far a value may lie outside the training periods' range: that share of its width, and at
least this share of its size. Judgements: a record summer and a year's inflation pass, and a price
in cents for one in dollars does not."""


def out_of_range(task: Task, log: EventLog) -> Bools:
    """[period, place], up to the last period that is forecast."""
    found = np.zeros((log.last - log.first + 1 + task.options.horizon, len(task.places)), bool)
    for _, _, _, is_far in _ranges(task, log):
        found |= is_far
    return found


def range_notes(task: Task, log: EventLog) -> Iterator[Note]:
    """About the periods after the last complete one."""
    task = _with_new_places(task, log)
    for name, grid, (low, high), is_far in _ranges(task, log):
        leads, places = np.nonzero(is_far[-task.options.horizon :])
        if leads.size:
            where = listing(task.places[place] for place in np.unique(places))
            yield Note(
                "COVARIATE_UNSUPPORTED",
                f"{quote(name)} is {grid[leads[0] - task.options.horizon, places[0]]:g} for "
                f"{log.calendar.label(log.last + 1 + int(leads[0]))}, and training saw only "
                f"{low:g} to {high:g}, so answers for {where} are unsupported. Check its units, or "
                "retrain once such periods have been observed.",
            )


def with_support(
    task: Task,
    log: EventLog,
    frame: pd.DataFrame,
    groups: Mapping[str, Sequence[str]] | None = None,
    window: int = 1,
    *,
    extrapolate: bool = False,
) -> pd.DataFrame:
    """Add `supported` to rows of forecasts or totals, and blank the figures where it is false."""
    task = _with_new_places(task, log)
    if not (is_far := out_of_range(task, log)).any():
        return frame.assign(supported=True)
    dates = log.calendar.labels(log.first + np.arange(len(is_far)))
    cells = pd.DataFrame(is_far, dates, task.places).rolling(window, min_periods=1).max()
    if groups is not None:
        cells = pd.DataFrame({name: cells[list(one)].max(axis=1) for name, one in groups.items()})
    rows = cells.index.get_indexer(pd.Index(frame.date))
    columns = cells.columns.get_indexer(pd.Index(frame.location))
    supported = cells.to_numpy()[rows, columns] == 0
    if extrapolate or supported.all():
        return frame.assign(supported=supported)
    figures = frame.columns.difference(["date", "location", "lead", "in_sample"])
    return frame.assign(
        **{name: frame[name].where(supported) for name in figures}, supported=supported
    )


def _with_new_places(task: Task, log: EventLog) -> Task:
    if not task.known_ahead:
        return task
    return replace(task, graph=task.graph.over(extend(task.places, log.places)))


def _ranges(task: Task, log: EventLog) -> Iterator[tuple[str, Floats, tuple[float, float], Bools]]:
    """Each covariate's name, its values, their range in training, and which are far outside it."""
    for name in task.known_ahead:
        grid = task.covariate(log, name, log.last - log.first + 1 + task.options.horizon)
        if not np.isnan(training := grid[: task.train_periods]).all():
            low, high = float(np.nanmin(training)), float(np.nanmax(training))
            margin = max(MAX_EXCESS * (high - low), MIN_MARGIN * max(abs(low), abs(high)))
            yield name, grid, (low, high), (grid < low - margin) | (grid > high + margin)
