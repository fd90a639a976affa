"""A user's table of events, read and checked."""

from dataclasses import dataclass

import numpy as np

from causecast_models.arrays import Ints, Times
from causecast_models.errors import listing
from causecast_models.forecasting.data.grid import LATITUDES, LONGITUDES, Grid
from causecast_models.notes import Note
from causecast_models.tables import Labels, Table

ONLY_TYPE = "event"
MAX_COUNT = 10**9


@dataclass(frozen=True)
class EventColumns:
    """The names of the columns. With `count` empty, a column called `count` is used if present.

    With `event_type` empty all events are of one type. With a `grid`, coordinates give the place.
    """

    date: str = "date"
    location: str = "location"
    event_type: str = "event_type"
    count: str = ""
    grid: Grid | None = None


@dataclass(frozen=True)
class Events:
    times: Times
    places: Labels
    types: Labels
    counts: Ints


def read_events(table: Table | None, columns: EventColumns, timezone: str) -> Events:
    if table is None or len(table) == 0:
        nothing = np.zeros(0, np.int64)
        labels = Labels(nothing, ())
        return Events(nothing.astype("datetime64[s]"), labels, labels, nothing)
    return Events(
        table.dates(columns.date, timezone=timezone),
        columns.grid.places(table)
        if columns.grid
        else table.labels(columns.location, any_text=True),
        table.labels(columns.event_type, any_text=True)
        if columns.event_type
        else Labels(np.zeros(len(table), np.int64), (ONLY_TYPE,)),
        _counts(table, columns),
    )


def _counts(table: Table, columns: EventColumns) -> Ints:
    if not columns.count and not table.has("count"):
        named = [columns.date, columns.location, columns.event_type, *LATITUDES, *LONGITUDES]
        named += [columns.grid.lat_column, columns.grid.lon_column] if columns.grid else []
        used = {table.resolve(name) for name in named if table.has(name)}
        if others := [name for name in table.names if name not in used]:
            message = (
                "The events have no 'count' column, so each row counts once. If one of "
                f"{listing(others)} holds counts, name it with count_column."
            )
            table.notes.append(Note("ROWS_COUNTED", message))
        return np.ones(len(table), np.int64)
    name = columns.count or "count"
    counts = table.numbers(name)
    table.refuse_rows(
        name,
        (counts < 0) | (counts > MAX_COUNT) | (counts != np.round(counts)),
        "INVALID_COUNT",
        f"is not a whole number from 0 to {MAX_COUNT:,}.",
    )
    return counts.astype(np.int64)
