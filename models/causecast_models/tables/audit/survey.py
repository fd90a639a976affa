"""What the audit would find in a table, before anyone has said which column plays which part."""

from contextlib import suppress
from itertools import combinations

import numpy as np

from causecast_models.errors import InvalidInput, quote
from causecast_models.notes import Note
from causecast_models.progress import Progress, silent
from causecast_models.tables.audit.audit import MIN_ROWS
from causecast_models.tables.audit.categories import judge_categories
from causecast_models.tables.audit.columns import Column
from causecast_models.tables.audit.leakage import describe_copy
from causecast_models.tables.audit.missing_codes import describe_codes, find_codes, uncorroborated
from causecast_models.tables.audit.units import find_units
from causecast_models.tables.audit.view import View
from causecast_models.tables.table import Table

# These bound the time, the memory and the answer's length. They are judgements.
MAX_COMPARED = 100
MAX_CELLS = 20_000_000
MAX_COPIES = 10
SCREEN_CORRELATION = 0.7


def survey(table: Table, progress: Progress = silent) -> list[Note]:
    """Every column is searched for codes. The first hundred are also compared with each other."""
    if len(table) < MIN_ROWS:
        return []
    suspects, found, compared = dict[str, list[float]](), dict[str, Note](), list[Column]()
    for position, name in enumerate(table.names):
        progress("Looking for codes", position / len(table.names) / 2)
        with suppress(InvalidInput):
            column = Column.read(table, name)
            table.remembered.clear()
            if codes := find_codes(column, column, None):
                suspects[name], found[name] = codes, _codes_note(column, codes)
            has_room = len(compared) < min(MAX_COMPARED, max(MAX_CELLS // len(table), 3))
            if has_room and len(column.known) and not table.is_temporal(name):
                compared.append(column)
    if len(compared) < 2:
        return list(found.values())
    progress("Comparing the columns", 0.5)
    view = View(tuple(compared), None, None)
    suspects = uncorroborated(view, suspects)
    view = view.replacing(*(one.without(suspects.get(one.name, ())) for one in compared))
    return [*(found[name] for name in suspects), *_compare(table, view)]


def _codes_note(column: Column, codes: list[float]) -> Note:
    spelled = ", ".join(f"{code:.12g}" for code in codes)
    advice = f"na_values={{{quote(column.name)}: [{spelled}]}}, or [] if the values are real"
    finding = describe_codes(column, codes)
    return Note("MISSING_CODES", f"{finding} Where that matters, a fit needs {advice}.")


def _compare(table: Table, view: View) -> list[Note]:
    notes = []
    if units := find_units(table, view, set(table.names)):
        advice = "A fit takes such rows as clusters where that matters"
        remedy = "unless you give cluster or independent=True"
        notes.append(Note("REPEATED_UNITS", f"{units.finding}. {advice}, {remedy}."))
    ids, clusters = ({units.column}, units.codes) if units else (set(), None)
    for _, finding in judge_categories(view, ids, clusters):
        advice = "A fit reads it as a category where that matters, unless you name it in numeric."
        notes.append(Note("READ_AS_CATEGORY", f"{finding} {advice}"))
    screen, copies = view.screen, list[Note]()
    correlations = np.abs(screen.matrix @ screen.matrix.T) / len(screen)
    for (i, one), (j, other) in combinations(enumerate(screen.amounts), 2):
        is_suspect = correlations[i, j] > SCREEN_CORRELATION and len(copies) < MAX_COPIES
        if is_suspect and (evidence := describe_copy(other, one, None)):
            finding = f"{quote(other.name)} {evidence} {quote(one.name)}."
            advice = "If either is the outcome, the other cannot be a covariate."
            copies.append(Note("SAME_COLUMN", f"{finding} {advice}"))
    return [*notes, *copies]
