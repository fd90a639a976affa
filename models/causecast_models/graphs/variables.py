"""A table's columns as a graph's variables: categories or numbers, with gaps."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from causecast_models.arrays import Bools, Floats, Ints
from causecast_models.errors import InvalidInput, TooLarge, Unanswerable, listing, quote
from causecast_models.notes import Note
from causecast_models.stats.encoding import indicators
from causecast_models.tables import Labels, Table
from causecast_models.tables.audit import TableOptions

# Judgements. States must fit a signed byte, and 7 codes allow for a seven-point rating scale.
MIN_ROWS, MAX_STATES, MAX_CODES = 20, 100, 7
MAX_COLUMNS, MAX_CELLS = 4_000, 500_000_000  # Bound memory.
DEFAULT_OPTIONS = TableOptions()


@dataclass(frozen=True)
class Variable:
    name: str
    values: NDArray[Any]
    """Positions in `states` with -1 for a gap or, without states, numbers with NaN for a gap."""
    states: tuple[str, ...] = ()
    design_effect: float = 1
    """The factor by which clusters raise the variance of its mechanism's coefficients."""
    clusters: Ints | None = None
    """[row]: each row's unit, if the rows of its mechanism are dependent."""

    @property
    def missing(self) -> Bools:
        return self.values < 0 if self.states else np.isnan(self.values)

    @property
    def width(self) -> int:
        return max(len(self.states) - 1, 1)

    def take(self, rows: Ints | Bools) -> "Variable":
        clusters = None if self.clusters is None else self.clusters[rows]
        return replace(self, values=self.values[rows], clusters=clusters)

    def embedded(self) -> Floats:
        """[column, row]: the number, or an indicator for each state but the first."""
        if not self.states:
            return self.values[None]
        columns = indicators(self.values, len(self.states), drop_first=True).T
        return np.where(self.missing, np.nan, columns)


def complete_rows(variables: Iterable[Variable]) -> Bools:
    return np.asarray(~np.any([variable.missing for variable in variables], axis=0))


@dataclass(frozen=True)
class Reading:
    variables: tuple[Variable, ...]
    set_aside: dict[str, str]
    """Columns that cannot be variables, each with the reason."""
    notes: tuple[Note, ...]
    clusters: Ints | None = None
    """[row]: each row's unit, if the audit found or was told that rows are dependent."""

    @property
    def by_name(self) -> dict[str, Variable]:
        return {variable.name: variable for variable in self.variables}

    def require(self, names: Sequence[str], field: str) -> None:
        if name := min(self.set_aside.keys() & set(names), default=""):
            message = f"{quote(name)} {self.set_aside[name]}, so it cannot be a variable."
            raise InvalidInput("UNUSABLE_COLUMN", message, field=field)


def read_variables(
    table: Table,
    columns: Sequence[str] = (),
    options: TableOptions = DEFAULT_OPTIONS,
    *,
    codes_are_states: bool = True,
    without_copies: Collection[str] | None = None,
) -> Reading:
    """By default, all columns but `cluster`. One of numbers that is named is never taken for an id.

    Given `without_copies`, only one of any duplicate columns is kept: one named there, if any.
    """
    names = list(dict.fromkeys(table.resolve(n, field="columns") for n in columns or table.names))
    if options.cluster and not columns:
        names.remove(table.resolve(options.cluster, field="cluster"))
    declared = {table.resolve(name, field="categorical") for name in options.categorical}
    amounts = {table.resolve(name, field="numeric") for name in options.numeric}
    if len(table) < MIN_ROWS:
        message = f"The table has {len(table)} rows, and this needs {MIN_ROWS}."
        raise Unanswerable("TOO_FEW_ROWS", message)
    variables, set_aside = [], {n: "holds dates" for n in names if table.is_temporal(n)}
    usable = [name for name in names if name not in set_aside]
    labels, notes = _read_labels(table, usable, declared)
    for name in usable:
        if name in labels:
            variable = Variable(name, labels[name].codes, labels[name].names)
        else:
            variable = Variable(name, table.numbers(name, allow_missing=True))
        if flaw := _flaw(variable, is_named=bool(columns) or name in amounts):
            set_aside[name] = flaw
        else:
            variables.append(variable)
    max_codes = MAX_CODES if codes_are_states and not amounts else 2
    variables = _with_codes_as_states(variables, table, notes, max_codes)
    _check_size(variables, len(table))
    if without_copies is not None:
        for name, original in _copies(variables, without_copies).items():
            set_aside[name] = f"says the same as {quote(original)}"
    variables = [variable for variable in variables if variable.name not in set_aside]
    if set_aside:
        reasons = [f"{quote(name)} {flaw}" for name, flaw in set_aside.items()]
        rest = f"; and {len(reasons) - 12} more" if len(reasons) > 12 else ""
        notes.append(Note("COLUMNS_SET_ASIDE", f"Left out: {'; '.join(reasons[:12])}{rest}."))
    small = [replace(v, values=v.values.astype(np.int8)) if v.states else v for v in variables]
    return Reading(tuple(small), set_aside, (*notes, *dict.fromkeys(table.notes)))


def _read_labels(
    table: Table, names: Sequence[str], declared: set[str]
) -> tuple[dict[str, Labels], list[Note]]:
    """`NA` may be North America. It is a gap where several columns have it, as in R's files."""
    text = {name for name in names if table.is_categorical(name)}
    holders = [name for name in names if table.spells_na(name)]
    kept = [n for n in holders if n in text and (len(holders) == 1 or n in declared)]
    labels = {}
    for name in (name for name in names if name in text | declared):
        is_exact, is_label = name in declared or table.is_declared_categorical(name), name in kept
        labels[name] = table.labels(
            name, allow_missing=True, na_is_label=is_label, as_spelled=is_exact
        )
    if guessed := listing(name for name in kept if name not in declared):
        message = f"In {guessed}, NA was read as a label. Empty those cells if it is a gap."
        return labels, [Note("NA_IS_A_LABEL", message)]
    if guessed := listing(name for name in holders if name in text and name not in kept):
        advice = "If it is a label, name the column in categorical."
        return labels, [Note("NA_IS_A_GAP", f"In {guessed}, NA was read as a gap. {advice}")]
    return labels, []


def _flaw(variable: Variable, *, is_named: bool) -> str:
    known = variable.values[~variable.missing]
    if len(known) < MIN_ROWS // 2:
        return "is empty, or nearly"
    if known.min() == known.max():
        return "is constant"
    if (states := len(variable.states)) > max(len(known) // 2, 10):
        return "looks like an id"
    if states > MAX_STATES:
        return f"has over {MAX_STATES} categories"
    if not (states or is_named) and (known == known.round()).all():
        is_serial = np.ptp(known) < 1.5 * len(known) and len(np.unique(known)) == len(known)
        is_called_so = re.search(r"(?i:(^|[\W_])id)$|[a-z]I[dD]$", variable.name)
        if is_serial or (is_called_so and len(np.unique(known)) > MAX_CODES):
            return "looks like an id"
    return "" if states or np.abs(known).max() < 1e100 else "holds numbers beyond 1e100"


def _with_codes_as_states(
    variables: list[Variable], table: Table, notes: list[Note], max_codes: int
) -> list[Variable]:
    """A column of two values is a category. So are all the numeric columns, if every one of them
    holds at most `max_codes` whole numbers."""
    levels = {v.name: np.unique(v.values[~v.missing]) for v in variables if not v.states}
    are_codes = all(len(v) <= max_codes and (v == v.round()).all() for v in levels.values())
    if are_codes and (several := [name for name, found in levels.items() if len(found) > 2]):
        message = f"The few whole numbers in {listing(several)} were read as categories."
        notes.append(Note("CODES_ARE_CATEGORIES", message))

    def as_category(variable: Variable) -> Variable:
        name, found = variable.name, levels[variable.name]
        states = table.labels(name, allow_missing=True).names
        if not table.is_boolean(name):
            states = tuple(np.format_float_positional(value, trim="-") for value in found)
        codes = np.where(variable.missing, -1, np.searchsorted(found, variable.values))
        return Variable(name, codes, states)

    coded = {name for name, found in levels.items() if are_codes or len(found) == 2}
    return [as_category(one) if one.name in coded else one for one in variables]


def _copies(variables: Sequence[Variable], preferred: Collection[str]) -> dict[str, str]:
    """In a test of independence, a copy would separate its original from everything else."""
    kept: dict[object, list[Variable]] = {}
    copies, by_name = {}, sorted(variables, key=lambda one: one.name)
    for variable in sorted(by_name, key=lambda one: (one.name not in preferred, one.missing.sum())):
        alike = kept.setdefault(len(variable.states), [])
        if original := next((one for one in alike if _is_copy(variable, one)), None):
            copies[variable.name] = original.name
        else:
            alike.append(variable)
    return copies


def _is_copy(a: Variable, b: Variable) -> bool:
    """The first 200 rows are tried first, as they rule out nearly every pair cheaply."""
    for rows in (slice(200), slice(None)):
        x, y = a.values[rows], b.values[rows]
        both = (x >= 0) & (y >= 0) if a.states else ~np.isnan(x + y)
        x, y = x[both].astype(float), y[both].astype(float)
        if a.states:
            if len(np.unique(x * MAX_STATES + y)) > len(a.states):
                return False
        elif len(x) and np.mean((x - x.mean()) * (y - y.mean())) ** 2 < 0.9999 * x.var() * y.var():
            return False
    # Two rare flags may agree by chance, because either is set in so few rows.
    rare = min(len(v) - np.unique(v, return_counts=True)[1].max(initial=0) for v in (x, y))
    return bool(rare >= MIN_ROWS // 2)


def _check_size(variables: Sequence[Variable], rows: int) -> None:
    width = sum(variable.width for variable in variables)
    if width * rows > MAX_CELLS or width > MAX_COLUMNS:
        raise TooLarge(
            "TOO_MANY_COLUMNS",
            f"With one for each category there are {width:,} columns of {rows:,} rows. The limits "
            f"are {MAX_COLUMNS:,} columns and {MAX_CELLS:,} cells; choose fewer, or merge "
            "categories.",
            field="columns",
        )
