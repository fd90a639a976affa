"""Tables whose follow-up starts late, where the call does not say so.

Read as plain rows, they credit the treatment with the time that a unit had to survive to get it
(immortal time bias; Suissa 2008).
"""

import re
from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from causecast_models.arrays import Bools, Floats
from causecast_models.effects.frequencies import dense_codes
from causecast_models.effects.survival.options import SurvivalOptions
from causecast_models.errors import InvalidInput, invalid_option, quote
from causecast_models.notes import Note
from causecast_models.tables import Table

START_NAME = re.compile(r"(t|time|age)?[\W_]?(at_)?(start|entry|enter|begin)([\W_]?(time|age))?|t0")
MOSTLY, MIN_LINKS = 0.9, 5
"""Rows are chained if this share of them, and this many, begin as another ends. Judgements."""


def check_layout(table: Table, options: SurvivalOptions, treated: Bools) -> list[Note]:
    if options.treatment_time or (options.entry and options.unit):
        return []
    times, notes = table.numbers(options.time), []
    for name, starts in _earlier_times(table, options, times):
        if (is_known := np.isfinite(starts)).all():
            if np.mean(starts < times) > MOSTLY:
                _refuse_start(table, options, name, starts, times)
        elif (is_known == treated).all():
            message = (
                f"{quote(name)} is known only for the treated, and lies within their follow-up. If "
                "it is when treatment began, the wait is counted as the treatment's, which "
                f"flatters it. Then say treatment_time={quote(name)}."
            )
            notes.append(Note("IMMORTAL_TIME", message))
    if options.unit:
        raise invalid_option("unit", "needs entry, the time at which each of its rows begins")
    return notes


def _earlier_times(
    table: Table, options: SurvivalOptions, times: Floats
) -> Iterator[tuple[str, Floats]]:
    """The columns that lie from 0 to each row's time."""
    own = table.present(options.time, options.event, options.treatment)
    for name in table.present(options.entry) or sorted(set(table.names) - set(own)):
        with suppress(InvalidInput):
            values = table.numbers(name, allow_missing=True)
            if not ((values < 0) | (values > times)).any() and (values > 0).any():
                yield name, values


def _refuse_start(
    table: Table, options: SurvivalOptions, name: str, starts: Floats, times: Floats
) -> None:
    is_chained = np.isin(starts[starts > starts.min()], times).sum() >= MIN_LINKS
    unit = _chaining_unit(table, starts, times) if is_chained else ""
    # With no id, times so fine that they could not agree by chance still show a chain.
    is_fine = is_chained and len(np.unique(times[times < times.max()])) > MOSTLY * np.sum(
        times < times.max()
    )
    is_start = START_NAME.fullmatch(name.casefold()) or (
        is_fine and np.isin(starts[starts > 0], times).mean() > MOSTLY
    )
    if unit or (is_start and not options.entry):
        whose = f", and one {quote(unit)} may have several" * bool(unit)
        raise InvalidInput(
            "START_STOP_ROWS",
            f"These rows run from {quote(name)} to {quote(options.time)}{whose}. Taken each from "
            "time 0, they would count time before a row began as survived in it. Say "
            f"entry={quote(name)}{f', unit={quote(unit)}' * bool(unit)}.",
            field="unit" if options.entry else "entry",
        )


def _chaining_unit(table: Table, starts: Floats, times: Floats) -> str:
    """A column within whose levels each row begins where the one before it ended."""
    longest, found = len(np.unique(starts)), []
    for name in table.names:
        with suppress(InvalidInput):
            if not table.is_categorical(name) and (table.numbers(name) % 1).any():
                continue
            codes = dense_codes(table, name)
            if 1 < np.bincount(codes).max() <= longest:
                order = np.lexsort((times, codes))
                links = (starts[order][1:] == times[order][:-1])[np.diff(codes[order]) == 0]
                if links.sum() >= max(MIN_LINKS, MOSTLY * len(links)):
                    found.append((links.mean(), links.sum(), name))
    return max(found)[2] if found else ""
