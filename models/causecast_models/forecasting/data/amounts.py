"""Telling amounts, such as revenue and rates, from counts. The limits are judgements."""

from collections.abc import Sequence

import numpy as np

from causecast_models.arrays import Bools, Ints
from causecast_models.errors import InvalidInput, quote
from causecast_models.forecasting.data.events import Events
from causecast_models.forecasting.data.periods import Calendar
from causecast_models.tables.names import locate, positions

MAX_COUNT, MAX_TOTAL = 10**9, 10**13
"""In one row. Times the most periods that a log may have, a sum still fits in 64 bits."""
MAX_NEGATIVE_SHARE = 0.1
MIN_UNITS = 1_000
MIN_FILLED_TOTALS, MIN_FILLED_SALES = 0.8, 0.99
"""The share of a table's cells that have rows, above which an empty one is a missed report: if
each has about one row, and if they have several."""


def find_amounts(
    events: Events, calendar: Calendar, named: Sequence[str], *, cumulative: bool
) -> dict[str, float]:
    """The types that are `named` or have values that no count has, each with its unit.

    Outages and missing reports are judged by how many events were expected, so an amount needs a
    unit that is like one event. In a list of sales it is the median sale. In a table with rows
    for nearly every place and period, it is so small that any row makes its place busy, and that
    the noise of counting is negligible.
    """
    kinds = locate(named, events.types.names, "event type", field="amounts")
    units = {}
    for kind in np.union1d(
        kinds, events.types.codes[_cannot_be_counts(events, cumulative)]
    ).tolist():
        name, rows = events.types.names[kind], (events.types.codes == kind) & ~events.blank
        keys = np.column_stack([events.places.codes[rows], calendar.period_of(events.times[rows])])
        cells, cell = np.unique(keys, axis=0, return_inverse=True)
        if np.sum(np.bincount(cell, events.counts[rows]) < 0) > MAX_NEGATIVE_SHARE * len(cells):
            raise InvalidInput(
                "NEGATIVE_AMOUNTS",
                f"{quote(name)} is often below 0, and forecasts never are. Forecast its parts, "
                "such as income and costs, add a constant to it, or give it as a covariate.",
                field="events",
            )
        sizes = events.counts[rows & (events.counts > 0)]
        sizes = np.diff(np.unique(sizes), prepend=0) if cumulative else sizes
        is_filled = len(cells) / _spanned(cells) >= (
            MIN_FILLED_TOTALS if len(keys) < 1.25 * len(cells) else MIN_FILLED_SALES
        )
        if not sizes.size:
            units[name] = 1.0
        elif is_filled:
            units[name] = float(sizes.min() / MIN_UNITS)
        else:
            units[name] = float(np.median(sizes))
    return units


def find_levels(events: Events, calendar: Calendar, names: Sequence[str]) -> tuple[str, ...]:
    """Those of these types that have a row nearly wherever any type has one, as a price does. The
    others, such as doses, come now and then, and add up."""
    if not names:
        return ()
    cells = calendar.period_of(events.times) * len(events.places.names) + events.places.codes
    least = MIN_FILLED_TOTALS * len(np.unique(cells))
    rows = (events.types.codes == kind for kind in positions(names, events.types.names))
    return tuple(n for n, of in zip(names, rows, strict=True) if len(np.unique(cells[of])) >= least)


def refuse_new_amounts(events: Events, amounts: Sequence[str], *, cumulative: bool) -> None:
    """A fraction among counts is more often a misread number than an amount."""
    is_count = positions(events.types.names, amounts) < 0
    if (is_amount := is_count[events.types.codes] & _cannot_be_counts(events, cumulative)).any():
        name = quote(events.types.names[events.types.codes[row := is_amount.argmax()]])
        raise InvalidInput(
            "INVALID_COUNT",
            f"The log holds counts of {name}, and {events.counts[row]:,.12g} is not a whole number "
            f"up to {MAX_TOTAL if cumulative else MAX_COUNT:,}. Correct it, or train anew with "
            f"amounts=[{name}].",
            field="events",
        )


def _cannot_be_counts(events: Events, cumulative: bool) -> Bools:
    return (events.counts % 1 > 0) | (abs(events.counts) > (MAX_TOTAL if cumulative else MAX_COUNT))


def _spanned(cells: Ints) -> int:
    """How many periods lie between each place's first and last, in all. `cells` are sorted."""
    steps = np.diff(cells, axis=0)
    return 1 + int(np.where(steps[:, 0], 1, steps[:, 1]).sum())
