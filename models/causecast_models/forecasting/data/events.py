"""A user's table of events, long or wide, read and checked."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from causecast_models.arrays import Bools, Floats, Ints, Times
from causecast_models.errors import listing
from causecast_models.forecasting.data.grid import Grid, has_coordinates
from causecast_models.forecasting.data.ids import NO_ID, read_ids
from causecast_models.forecasting.data.periods import Calendar
from causecast_models.notes import Note
from causecast_models.tables import Labels, Table
from causecast_models.tables.date_column import DateColumn, date_parts
from causecast_models.tables.names import absent, fold
from causecast_models.tables.periods import period_unit

ONLY_TYPE, ONLY_PLACE = "event", "all"
MAX_VALUE = 10**15
"""Below 2^53, so that a float holds any whole number up to it."""
_DAY = re.compile(r"\d{1,4}([-/. ])\w{1,9}\1\d{1,4}([ T].*)?")
_SUMS = ("total", "grand total", "sum", "all")


@dataclass(frozen=True)
class EventColumns:
    """The names of the columns. With `count` empty, a column called `count` is used if present.

    `date` may name several columns, as in `year,week`. A single series has an empty `location`.
    With a `grid`, coordinates give the place. The fields after it are settled at training.
    """

    date: str = "date"
    location: str = "location"
    event_type: str = "event_type"
    count: str = ""
    id: str = ""
    reported: str = ""
    grid: Grid | None = None
    types: tuple[str, ...] = ()
    """If there is no column of types: those that have a column of counts each, or the only one."""
    likely_id: str = ""
    """Without `id`, a column that looks like one. Its repeats are reported, and still count."""
    ignored: tuple[str, ...] = ()
    """The other columns of the training table."""
    decimal: str = ""
    """The training table's decimal mark, if it was stated or shown."""
    amounts: dict[str, float] = field(default_factory=dict)
    """The types that are amounts and not counts, each with how much of it is like one event."""
    levels: tuple[str, ...] = ()
    """The amounts that stand at a value, as a price does, and so are averaged within a period."""


@dataclass(frozen=True)
class Events:
    times: Times
    places: Labels
    types: Labels
    counts: Floats
    """Negative for a correction, and 0 where `blank`."""
    blank: Bools
    ids: Ints
    reported: Times
    """NaT where it is not given."""

    def __getitem__(self, rows: Ints | Bools) -> "Events":
        places, types = (Labels(one.codes[rows], one.names) for one in (self.places, self.types))
        others = (self.counts[rows], self.blank[rows], self.ids[rows], self.reported[rows])
        return Events(self.times[rows], places, types, *others)


def read_events(
    table: Table | None, columns: EventColumns, calendar: Calendar, *, cumulative: bool = False
) -> Events:
    if table is None or len(table) == 0:
        nothing = np.zeros(0, np.int64)
        labels = Labels(nothing, ())
        never = nothing.astype("M8[s]")
        return Events(never, labels, labels, nothing * 1.0, nothing > 0, nothing, never)

    # Each of these is [row, column of counts], or can be broadcast to that.
    of_dates, of_places = date_columns(table, columns), place_columns(table, columns)
    of_types = [] if of_dates or of_places else type_columns(table, columns)
    if of_dates:
        times = calendar.read(_headers(table, of_dates), "header")[None]
    else:
        times = calendar.read(table, date_name(table, columns))[:, None]
    if of_places:
        places = _across(_headers(table, of_places).labels("header", any_text=True))
    elif columns.grid:
        places = _down(columns.grid.places(table))
    elif not columns.location:
        places = _across(Labels(np.zeros(1, np.int64), (ONLY_PLACE,)))
    else:
        places = _down(table.labels(columns.location, any_text=True))
    if not columns.types or table.present(columns.event_type):
        types = _down(table.labels(columns.event_type, any_text=True))
    else:
        types = _across(Labels(np.arange(len(of_types) or 1), tuple(of_types or columns.types[:1])))
    counts = _counts(table, of_dates or of_places or of_types, columns, cumulative=cumulative)
    has_ids = columns.id or table.present(columns.likely_id)
    ids = _ids(table, columns.id or columns.likely_id, counts.shape[1]) if has_ids else NO_ID

    def flat(values: Ints | Times | np.datetime64 | int) -> np.ndarray:
        return np.broadcast_to(values, counts.shape).reshape(-1)

    places, types = (Labels(flat(one.codes), one.names) for one in (places, types))
    values, blank = np.nan_to_num(counts).ravel(), np.isnan(counts).ravel()
    reported = _reported(table, columns.reported, calendar, times)
    events = Events(flat(times), places, types, values, blank, flat(ids), flat(reported))
    if not (wide := of_dates or of_places):
        return events
    if not columns.ignored:
        what = "date" if of_dates else "place"
        message = f"Each of {listing(wide, 3)} was read as one {what}'s counts."
        table.notes.append(Note("WIDE_TABLE", message))
    # A pivot table has no zeros: it leaves a blank where the long table had no row.
    return events if (counts == 0).any() else events[~blank]


def date_name(table: Table, columns: EventColumns) -> str:
    """A log whose dates come in parts also takes tables with a plain `date`."""
    return "date" if table.has("date") and not date_parts(table, columns.date) else columns.date


def dates_of(table: Table, columns: EventColumns, date_format: str = "") -> DateColumn:
    """The events' dates, whether they are a column or the headers of a wide table."""
    if names := date_columns(table, columns):
        return DateColumn(_headers(table, names), "header", date_format)
    return DateColumn(table, date_name(table, columns), date_format)


def date_columns(table: Table, columns: EventColumns) -> list[str]:
    """The columns of a table that has a row for each place, and a column for each date."""
    if date_parts(table, date_name(table, columns)):
        return []
    return [name for name in table.names if _DAY.fullmatch(name) or period_unit(name)]


def place_columns(table: Table, columns: EventColumns) -> list[str]:
    """The columns of a table that has a row for each date, and a column for each place."""
    long = (columns.location, columns.count or "count", *columns.types)
    is_long = not columns.location or any(map(table.has, long))
    keys = date_parts(table, date_name(table, columns))
    if is_long or not keys or columns.grid or has_coordinates(table):
        return []
    keys += table.present(columns.event_type)
    names = [name for name in table.names if name not in keys and fold(name) not in _SUMS]
    names = list(absent(names, [columns.reported]))
    is_one_row_each = table.data.select(keys).to_pandas().duplicated().mean() < 0.5
    is_numeric = all(not table.is_categorical(n) or table.missing(n).all() for n in names)
    return names if len(names) > 1 and is_one_row_each and is_numeric else []


def type_columns(table: Table, columns: EventColumns) -> list[str]:
    """The types that have a column of counts each."""
    if columns.count or table.present(columns.event_type):
        return []
    return [name for name in columns.types if table.has(name) and fold(name) != ONLY_TYPE]


def _headers(table: Table, names: Sequence[str]) -> Table:
    return Table(pa.table({"header": names}, metadata=table.data.schema.metadata), table.role)


def _across(labels: Labels) -> Labels:
    return Labels(labels.codes[None], labels.names)


def _down(labels: Labels) -> Labels:
    return Labels(labels.codes[:, None], labels.names)


def _ids(table: Table, name: str, width: int) -> Ints:
    """[row, column of counts]: a row's columns are separate events."""
    ids = read_ids(table, name)[:, None]
    return np.where(ids == NO_ID, NO_ID, ids ^ np.arange(width))


def _reported(table: Table, name: str, calendar: Calendar, times: Times) -> Times | np.datetime64:
    """[row, 1]. A batch may leave the column out, and a row its cell."""
    if not table.present(name) or (is_blank := table.missing(name)).all():
        return np.datetime64("NaT", "s")
    reported = np.full((len(table), 1), "NaT", "M8[s]")
    reported[~is_blank, 0] = calendar.read(table.without(is_blank), name)
    is_early = calendar.period_of(reported) < calendar.period_of(times)
    complaint = "is before the period that it reports on."
    table.refuse_rows(name, is_early.all(axis=1) & ~is_blank, "INVALID_DATE", complaint)
    return reported


def _counts(table: Table, names: list[str], columns: EventColumns, *, cumulative: bool) -> Floats:
    """[row, column], NaN where blank."""
    if not (names or columns.count or table.has("count") or cumulative or len(columns.types) > 1):
        return np.ones((len(table), 1))
    least = 0 if cumulative else -MAX_VALUE
    found = []
    for name in names or [columns.count or "count"]:
        found.append(counts := table.numbers(name, allow_missing=True, decimal=columns.decimal))
        complaint = f"is not from {least:.0g} to {MAX_VALUE:.0g}."
        table.refuse_rows(name, (counts < least) | (counts > MAX_VALUE), "INVALID_COUNT", complaint)
    return np.column_stack(found)
