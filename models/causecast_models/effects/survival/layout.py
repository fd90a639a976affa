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

START_NAME = re.compile(r"(?i)start|entr(y|ance)|enter|begin|enrol|trunc|^(t_?0|from|left)$")
MOSTLY, MIN_SIGNS = 0.9, 7
"""A pattern counts if this share of the rows have it, and this many would lack it by chance. Seven
coins agree under once in a hundred."""


def check_layout(
    table: Table, options: SurvivalOptions, treated: Bools, ended: Bools
) -> list[Note]:
    """`ended` are the rows that end in an event."""
    if options.treatment_time or (options.entry and options.unit):
        return []
    times, end, notes = table.numbers(options.time), quote(options.time), []
    starts = dict(_earlier_times(table, options, times))
    if found := _find_histories(table, times, ended, starts):
        unit, start = found[0], found[1] or options.entry
        remedy = f"Say entry={quote(start)}, unit={quote(unit)}."
        if not start:
            remedy = (
                f"Add a column with each row's start, and name it as entry, with unit={unit!r}."
            )
        raise _refusal(f"One {quote(unit)} may have several rows, which end at {end}", remedy)
    for name, values in starts.items() if not options.entry else ():
        is_wait = not values[~treated].any() and np.mean(values[treated] > 0) > 0.5
        if is_wait and not options.randomized:
            remedy = (
                f"If it is when treatment began, say treatment_time={quote(name)} or, if the wait "
                f"has a row of its own, entry={quote(name)}. Otherwise leave it out of the table."
            )
            raise _refusal(f"Only the treated have a {quote(name)}, always before {end}", remedy)
        finding = f"{quote(name)} is never after {end}, so these rows may begin then"
        if START_NAME.search(name) and not is_wait:
            raise _refusal(finding, f"Unless you leave it out, say entry={quote(name)}.")
        message = f"{finding}. If so, their earlier time counts as survived. Say entry={name!r}."
        notes += [Note("IMMORTAL_TIME", message)] * (not is_wait)
    if options.unit:
        raise invalid_option("unit", "needs entry, the time at which each of its rows begins")
    return notes


def _refusal(finding: str, remedy: str) -> InvalidInput:
    harm = "Taken each from time 0, they would count time before a row began as survived in it."
    return InvalidInput("START_STOP_ROWS", f"{finding}. {harm} {remedy}", field="entry")


def _earlier_times(
    table: Table, options: SurvivalOptions, times: Floats
) -> Iterator[tuple[str, Floats]]:
    """The columns that lie from 0 to each row's own time, though they pass other rows' times.
    A gap counts as 0."""
    own, ordered = table.present(options.time, options.event, options.treatment), np.sort(times)
    for name in table.present(options.entry) or sorted(set(table.names) - set(own)):
        with suppress(InvalidInput):
            values = np.nan_to_num(table.numbers(name, allow_missing=True))
            if values.min() >= 0 and (values <= times).all() and np.mean(values < times) > 0.5:
                by_chance = ordered.searchsorted(values).sum() / len(times)
                yield from [(name, values)] * bool(by_chance >= MIN_SIGNS)


def _find_histories(
    table: Table, times: Floats, ended: Bools, starts: dict[str, Floats]
) -> tuple[str, str] | None:
    """A column of units with several rows, and any column of those rows' starts. Each row then
    begins as the one before it ends, or a day later, or else no row follows an event."""
    by_time, found = np.argsort(times), []
    for name in table.names:
        with suppress(InvalidInput):
            first = Table(table.data.select([name])[:1_000])
            if not first.is_categorical(name) and (first.numbers(name) % 1).any():
                continue
            codes = dense_codes(table, name)
            if codes.max() < MIN_SIGNS:
                continue
            order = by_time[np.argsort(codes[by_time], kind="stable")]
            earlier, later = np.array([order[:-1], order[1:]])[:, np.diff(codes[order]) == 0]
            for start, values in starts.items():
                links = np.isin(values[later] - times[earlier], (0, 1)).sum()
                found += [(start, links, name)] * bool(links >= max(MIN_SIGNS, MOSTLY * len(later)))
            if not ended[earlier].any() and ended[later].sum() >= 2 * MIN_SIGNS:
                found.append(("", len(later), name))
    best = max(found, key=lambda one: (bool(one[0]), one[1]), default=None)
    return best and (best[2], best[0])
