"""Frequency weights: rows that each stand for several identical units.

Each row is repeated once for each unit, so every design and method gives the answer that it would
give on the long table.
"""

from dataclasses import replace
from typing import TypeVar

import numpy as np
import pyarrow as pa

from causecast_models.arrays import Floats, Ints
from causecast_models.effects.designs import RowOptions
from causecast_models.errors import InvalidInput, TooLarge, quote
from causecast_models.notes import Note
from causecast_models.tables import Table
from causecast_models.tables.cells import decoded

MAX_UNITS = 2_000_000
"""A small table should not ask for more than about 1 GB. A trial may count more units: each of its
repeated rows then stands for several, which its variance allows for."""
MIN_COPIES = 100
"""A rare row of such a trial keeps this many, so that no one copy weighs much within its cell."""
MIN_FILLED = 0.6
"""A sample would hardly fill so many of a cross-tabulation's cells with no row repeated."""

Options = TypeVar("Options", bound=RowOptions)


def repeat_rows(table: Table, options: Options) -> tuple[Table, Options, list[Note]]:
    """In the new table, the column of counts holds the units that each copy stands for."""
    options, notes = _recognise_counts(table, options)
    if not options.frequency_weights:
        return table, options, notes
    name = table.resolve(options.frequency_weights, field="frequency_weights")
    counts = table.numbers(name)
    is_count = (counts >= 0) & (counts == np.rint(counts)) & (counts < 1e15) & counts.any()
    complaint = "is not a number of units. Give sampling weights as weights."
    table.refuse_rows(name, ~is_count, "INVALID_WEIGHT", complaint)
    _refuse_means(table, options.outcome, name, counts)
    copies = counts
    if (total := counts.sum()) > MAX_UNITS:
        if not options.takes_any_count:
            raise TooLarge(
                "TOO_MANY_UNITS",
                f"{quote(name)} counts {total:,.0f} units, and the limit is {MAX_UNITS:,} except "
                "in a randomised trial with its default method. Study a random sample of them.",
                field="frequency_weights",
            )
        fewest = min(MIN_COPIES, MAX_UNITS // len(table))
        copies = np.minimum(counts, np.ceil(counts * MAX_UNITS / total / 2).clip(min=fewest))
    rows = np.repeat(np.arange(len(table)), copies.astype(np.int64))
    long = table.take(rows).with_columns({name: pa.array(counts[rows] / copies[rows])})
    return long, replace(options, independent=not options.cluster), notes


def _refuse_means(table: Table, outcome: str, name: str, counts: Floats) -> None:
    """Taken for each unit's own outcome, a row's mean would hide all the variance within it."""
    is_number = table.present(outcome) and not table.is_categorical(outcome)
    if not is_number or np.median(counts) < MIN_COPIES:
        return
    values = table.numbers(outcome, allow_missing=True)
    if len(np.unique(values[values % 1 > 0])) > len(values) / 2:
        message = (
            f"Each row has its own fraction for {quote(outcome)}, so that is a mean of its units, "
            "and hides how they vary. Give the row's total as the outcome, with "
            f"denominator={quote(name)}, or give a row for each value that a unit can have."
        )
        raise InvalidInput("INVALID_WEIGHT", message, field="frequency_weights")


def _recognise_counts(table: Table, options: Options) -> tuple[Options, list[Note]]:
    """Whole `weights` in a cross-tabulation can only be counts. In a sparser table with no
    two rows alike, or in a trial, they often are."""
    if options.frequency_weights or not options.weights:
        return options, []
    name = table.resolve(options.weights, field="weights")
    weights = table.numbers(name, allow_missing=True)
    if not ((weights == np.rint(weights)).all() and weights.max() > 1):
        return options, []
    if (filled := _filled_share(table, name, table.present(options.outcome))) >= MIN_FILLED:
        message = (
            f"The table has one row for each combination of its other columns, so {quote(name)} "
            f"was read as a count of units, {weights.sum():,.0f} in all. To say so, give it as "
            "frequency_weights."
        )
        options = replace(options, weights="", frequency_weights=name)
        return options, [Note("WEIGHTS_ARE_COUNTS", message)]
    message = (
        f"{quote(name)} was read as sampling weights, so each row is one unit. If a row stands for "
        "that many identical units, give it as frequency_weights, and the interval will narrow."
    )
    is_likely = bool(filled or vars(options).get("randomized"))
    return options, [Note("WEIGHTS_MAY_BE_COUNTS", message)] * is_likely


def dense_codes(table: Table, name: str) -> Ints:
    """A code for each distinct cell, or gap. It is far quicker than reading the column's labels."""
    cells = decoded(table.data[name]).combine_chunks()
    return np.asarray(cells.dictionary_encode("encode").indices, np.int64)


def _filled_share(table: Table, counts: str, outcome: list[str]) -> float:
    """Of the cells that the other columns make, or 0 if rows repeat or a column is a measurement.
    A column that follows from the others, as a weekday does from the day, makes no more cells."""
    names = [name for name in table.names if not pa.types.is_nested(table.data[name].type)]
    columns = {name: dense_codes(table, name) for name in names if name != counts}
    if any(codes.max() >= len(table) / 2 for codes in columns.values()):
        return 0
    combined, cells = np.zeros(len(table), np.int64), 1.0
    for name, codes in sorted(columns.items(), key=lambda one: -one[1].max()):
        finer = np.unique(combined * (codes.max() + 1) + codes, return_inverse=True)[1]
        cells *= codes.max() + 1 if finer.max() > combined.max() or name in outcome else 1
        combined = finer
    return len(table) / cells if combined.max() + 1 == len(table) else 0
