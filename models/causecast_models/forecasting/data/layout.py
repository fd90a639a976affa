"""What a feed's columns are for, settled from its training table. Limits here are judgements."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from causecast_models.errors import InvalidInput, listing, quote
from causecast_models.forecasting.data.events import (
    ONLY_TYPE,
    EventColumns,
    Events,
    date_columns,
    date_name,
    place_columns,
    type_columns,
)
from causecast_models.forecasting.data.grid import COORDINATES
from causecast_models.forecasting.data.ids import NO_ID, read_ids
from causecast_models.notes import Note
from causecast_models.tables import Table
from causecast_models.tables.cells import is_text, sample
from causecast_models.tables.date_column import date_parts, find_dates, with_clock
from causecast_models.tables.names import absent, extend, fold
from causecast_models.tables.numbers import decimal_mark

MIN_RISES = 40
MAX_FALLS = 0.05
"""Falls per rise. Counts fall about as often as they rise, but totals only if corrected."""
_ID = re.compile(r"(?i:(^|[\W_])(uu|gu|event|incident|record)?id($|[\W_])|eventid$)|[a-z]I[dD]$")


def settle_columns(
    table: Table, columns: EventColumns, types: Sequence[str], *, is_hourly: bool = False
) -> EventColumns:
    """`types` are those that the user named, the outcome first."""
    if columns.reported:
        table.resolve(columns.reported, field="reported_column")
    if not date_columns(table, columns):
        columns = replace(columns, date=_settle_date(table, columns.date, is_hourly=is_hourly))
    if columns.event_type == EventColumns.event_type and not table.has(columns.event_type):
        outcome, *others = extend(types[:1], types[1:]) or ("",)
        columns = replace(columns, types=(outcome,))
        if fold(outcome) == ONLY_TYPE:
            columns = replace(columns, event_type="", types=(ONLY_TYPE,))
        elif type_columns(table, columns):
            columns = replace(columns, types=(outcome, *filter(table.has, others)))
        elif not _is_of_one_type(table, columns):
            raise InvalidInput(
                "UNKNOWN_COLUMN",
                f"The events have no 'event_type' among {listing(table.names)}. Name it with "
                "event_type_column, make the outcome a column of counts or, if all are of one "
                f"type, make the outcome '{ONLY_TYPE}'.",
                field="events",
            )
    ids = [name for name in _unused(table, columns) if _ID.search(name) and not columns.id]
    likely_id = next((name for name in ids if _names_events(table, name, columns)), "")
    columns = replace(columns, likely_id=likely_id)
    if _is_one_series(table, columns):
        columns = replace(columns, location="")
    counts = [*filter(table.has, [columns.count or "count"]), *type_columns(table, columns)]
    texts = filter(is_text, map(table.values, counts))
    shown = next(filter(None, (decimal_mark(sample(text)) for text in texts)), "")
    return replace(columns, decimal=table.spelling.decimal or shown)


def count_notes(table: Table, columns: EventColumns) -> list[Note]:
    """Ask about a new column that may hold the counts, if each row was counted once."""
    if columns.count or table.has("count") or type_columns(table, columns):
        return []
    unknown = absent(_unused(table, columns), columns.ignored)
    likely = [name for name in unknown if _may_count(table, name)]
    message = (
        "The events have no 'count' column, so each row counts once. If one of "
        f"{listing(likely)} holds counts, name it with count_column."
    )
    return [Note("ROWS_COUNTED", message)] if likely else []


def refuse_running_totals(events: Events) -> None:
    """Totals that are read as counts give forecasts thousands of times too high. The rows for one
    place and date are summed first."""
    if events.counts.max() <= 1:
        return
    stated = events[~events.blank] if events.blank.any() else events
    kinds, places, times = stated.types.codes, stated.places.codes, stated.times
    order = np.lexsort((times, places, kinds))
    is_same = (np.diff(kinds[order]) == 0) & (np.diff(places[order]) == 0)
    firsts = np.flatnonzero(np.r_[True, ~is_same | (np.diff(times[order]) > np.timedelta64(0))])
    kinds, follows = kinds[order[firsts]], is_same[firsts[1:] - 1]
    steps = np.diff(np.add.reduceat(stated.counts[order], firsts))
    rises, falls = (
        np.bincount(kinds[1:][follows & moved], minlength=len(events.types.names))
        for moved in (steps > 0, steps < 0)
    )
    if (is_running := (rises >= MIN_RISES) & (falls <= MAX_FALLS * rises)).any():
        kind = is_running.argmax()
        raise InvalidInput(
            "RUNNING_TOTALS",
            f"The counts of {quote(events.types.names[kind])} look like running totals: they rise "
            f"{rises[kind]:,} times and fall {falls[kind]:,}. If so, pass cumulative=True. If each "
            "is its own period's count, pass cumulative=False.",
            field="cumulative",
        )


def _settle_date(table: Table, name: str, *, is_hourly: bool) -> str:
    """Complete the name of the dates: `week` may need the year, and `date` the hour."""
    found = find_dates(table)
    if table.has(name) and found.endswith(f",{table.resolve(name)}"):
        name = found
    elif name == EventColumns.date and not table.has(name):
        name = found or name
    return with_clock(table, name) if is_hourly and date_parts(table, name) else name


def _is_one_series(table: Table, columns: EventColumns) -> bool:
    """It has no `location`, and no other column that could be the places under another name."""
    if columns.location != EventColumns.location or table.has(columns.location) or columns.grid:
        return False
    dates = date_parts(table, columns.date)
    if not dates or place_columns(table, columns):
        return False
    keys = [*dates, *table.present(columns.event_type, columns.reported)]
    dates_repeat = table.data.select(keys).to_pandas().duplicated().any()
    has_counts = table.has(columns.count or "count") or type_columns(table, columns)
    varying = [name for name in _unused(table, columns) if len(table.data[name].unique()) > 1]
    return not varying or bool(has_counts and not dates_repeat)


def _unused(table: Table, columns: EventColumns) -> list[str]:
    if date_columns(table, columns) or place_columns(table, columns):
        return []
    named = date_parts(table, date_name(table, columns))
    named += [columns.reported, columns.location, columns.event_type, columns.count or "count"]
    named += [columns.id, columns.likely_id, *type_columns(table, columns), *COORDINATES]
    named += [columns.grid.lat_column, columns.grid.lon_column] if columns.grid else []
    used = set(table.present(*named))
    return [name for name in table.names if name not in used]


def _is_of_one_type(table: Table, columns: EventColumns) -> bool:
    """No column could be the types under another name, or the counts bear the outcome's."""
    (outcome,) = columns.types
    others = [name for name in _unused(table, columns) if not _ID.search(name)]
    return bool(outcome) and (not others or fold(columns.count) == fold(outcome))


def _names_events(table: Table, name: str, columns: EventColumns) -> bool:
    """An event's id seldom appears on two dates, as a place's or a type's does."""
    if not (dates := date_parts(table, columns.date)):
        return False
    ids = read_ids(table, name)
    dated = (ids ^ read_ids(table, dates[-1]) * 31)[ids != NO_ID]
    return bool(dated.size) and len(np.unique(ids[ids != NO_ID])) >= 0.9 * len(np.unique(dated))


def _may_count(table: Table, name: str) -> bool:
    """Whole numbers that, unlike serial numbers, often repeat."""
    if _ID.search(name):
        return False
    try:
        numbers = table.numbers(name, allow_missing=True)
    except InvalidInput:
        return False
    numbers = numbers[~np.isnan(numbers)]
    is_serial = len(numbers) > 20 and len(np.unique(numbers)) == len(numbers)
    return bool(numbers.size and not is_serial and not (numbers % 1).any())
