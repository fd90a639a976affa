"""Numbers such as 999 and -99 that stand for a missing value.

A value is a suspect by its spelling and its distance from the rest. The other columns may then
corroborate it, as large engines do a count of eight cylinders. Any other is refused if reading
it as missing would move the answer, and is otherwise only reported.
"""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from causecast_models.arrays import Floats, Ints
from causecast_models.errors import InvalidInput, quote
from causecast_models.stats.design import invert
from causecast_models.tables.audit.columns import Column
from causecast_models.tables.audit.groups import cross
from causecast_models.tables.audit.view import View
from causecast_models.tables.cells import decoded
from causecast_models.tables.names import fold, number_or_nan
from causecast_models.tables.table import Table

_CODE = re.compile(
    r"[7-9]|-?9+[5-9]|-?(7{2,}|8{2,}|6{3,}|9{3,}0)|-?9{2,}\.9*[7-9]|-[1-9]|-999\.25|-32768|32767|65535"
)
"""Runs of one digit, survey codes such as 7 to 9, 97 to 99 and -1 to -9, and integers' limits."""

# These are judgements. docs/benchmarks/effects.md has the error rates that they lead to.
GAP = 12
"""A real tail leaves a gap this many times the expected one about once in 20,000 columns."""
TAIL_ROWS = 30
REMOTE = 5
"""Any repeated number this many ranges beyond the rest is suspect, however it is spelled."""
SPIKE = 5
MANY_VALUES = 20
MAX_CODES = 6
ZERO_DEVIATIONS = 3.5
"""Zero is this many standard deviations below a weight or a blood pressure, but not an income."""
MAX_SHIFT = 1.0
"""In standard errors: how far an estimate may move before the reading matters."""
MAX_SPREAD = 1.5
"""The factor by which suspects may widen a standard error before the reading matters."""
MIN_EXPLAINED = 0.1
"""The share of a column's variance that the others must explain, to corroborate a value."""
MIN_REACH = 0.1
"""Of the way from a column's mean to a suspect, the share that other columns must predict."""


def find_codes(column: Column, screened: Column, clusters: Ints | None) -> list[float]:
    """The values that look like codes. `screened` is a sample of the column's rows."""
    if column.levels is not None or not len(known := column.known):
        return []
    low, high = known.min() if column.has_gaps else column.lowest, known.max()
    if not (screened.has_repeats or is_spelled_as_code(low) or is_spelled_as_code(high)):
        return []
    values, counts = np.unique(screened.known, return_counts=True)
    if not (is_spelled_as_code(low) or is_spelled_as_code(high) or _find(values, counts)):
        return []
    if clusters is not None:  # One unit's value counts once, however many rows it has.
        firsts = np.unique(cross(column.distinct[0], clusters), return_index=True)[1]
        known = column.take(firsts).known
    return _find(*np.unique(known, return_counts=True))


def uncorroborated(view: View, suspects: Mapping[str, list[float]]) -> dict[str, list[float]]:
    """The suspects, by column, less those whose rows look as extreme in the other columns as the
    value says. All are hidden from the evidence, since one row often has codes in many columns."""
    screen = view.screen
    shown = {one.name: one for one in screen.columns if one.name in suspects}
    if not shown:
        return dict(suspects)
    features, names = screen.replacing(*(shown[n].without(suspects[n]) for n in shown)).variables
    return {
        name: codes
        for name, codes in suspects.items()
        if name not in shown
        or not _is_corroborated(shown[name], codes, features[np.array(names) != name])
    }


def _is_corroborated(column: Column, codes: list[float], features: Floats) -> bool:
    """By inverse regression (calibration): the other columns' best linear index is regressed on
    this one in the ordinary rows, and the suspects' mean index then implies their value."""
    is_suspect = np.isin(column.values, codes)
    is_ordinary = ~(is_suspect | column.gaps)
    values = column.values[is_ordinary]
    if not (len(features) and is_suspect.any() and values.std()):
        return False
    centred = values - values.mean()
    features = features - features[:, is_ordinary].mean(axis=1, keepdims=True)
    known = features[:, is_ordinary]
    index = centred @ known.T @ invert(known @ known.T) @ features
    slope = index[is_ordinary] @ centred / (centred @ centred)  # It equals the index's R squared.
    if slope - len(features) / len(values) < MIN_EXPLAINED:
        return False
    stated = column.values[is_suspect].mean() - values.mean()
    side = np.sign(stated)
    error = np.std(index[is_ordinary] - slope * centred) / np.sqrt(is_suspect.sum())
    implied = (side * index[is_suspect].mean() - 2 * error) / slope
    return bool(implied > max(np.quantile(side * centred, 0.9), MIN_REACH * abs(stated)))


def matters(view: View, column: Column, codes: list[float]) -> bool:
    """Whether reading the codes as missing would move the answer. That is a study's estimate if
    the column is a covariate or its outcome, and otherwise the column's own mean."""
    blanked = column.without(codes)
    is_adjusted = any(one is column for one in (*view.covariates, view.outcome))
    if view.treatment and view.outcome and is_adjusted:
        read_rightly = view.replacing(blanked, Column("", blanked.gaps * 1.0))
        if column is not view.outcome and any(map(_is_long_code, codes)):
            # Such a value is hardly ever real, so it is refused wherever its column confounds.
            view = view.replacing(replace(column, values=blanked.gaps * 1.0))
        (before, wide), (after, error) = view.effects, read_rightly.effects
        shift = np.max(np.abs(before - after) / (error + 1e-300))
        if column is view.outcome:
            return bool(shift > MAX_SHIFT or np.any(wide > MAX_SPREAD * error))
        # An indicator leaves the coded rows confounded, so it shows only a part of their bias.
        return bool(shift > MAX_SHIFT / 2)
    known, rest = column.known, blanked.known
    shift = abs(known.mean() - rest.mean()) * np.sqrt(len(rest))
    return bool(shift > MAX_SHIFT * rest.std() or known.std() > MAX_SPREAD * rest.std())


def has_remote_zero(column: Column) -> bool:
    """Zero often stands for a measurement that was not taken, such as a weight."""
    if column.levels is not None or column.known.min(initial=1) != 0:
        return False
    values, counts = np.unique(column.known, return_counts=True)
    rest = column.known[column.known > 0]
    if len(values) <= MANY_VALUES or rest.mean() < ZERO_DEVIATIONS * rest.std():
        return False
    return _gap(0, counts[0], -values[1:], counts[1:]) > GAP


def describe_codes(column: Column, codes: list[float]) -> str:
    is_code = np.isin(column.known, codes)
    rest = column.known[~is_code]
    return (
        f"{quote(column.name)} is {' or '.join(f'{code:.12g}' for code in codes)} in "
        f"{is_code.sum():,} of {len(column.values):,} rows, and otherwise runs from "
        f"{rest.min():.6g} to {rest.max():.6g}."
    )


def _find(values: Floats, counts: Ints) -> list[float]:
    """From the distinct values, in rising order, and their counts."""
    is_code = np.zeros(len(values), bool)
    if len(values) > 2:
        is_code[: _count_negative(values, counts)] = True
        for sign in (1, -1, 1):  # A code at one end can hide one at the other.
            rest = np.flatnonzero(~is_code)[::-sign]
            is_code[rest[: _count_outlying(sign * values[rest], counts[rest], sign)]] = True
        is_code[_spikes(values, counts * ~is_code)] = True
    return list(values[is_code].tolist())


def is_spelled_as_code(value: float) -> bool:
    return bool(_CODE.fullmatch(f"{value:.7g}" if abs(value) < 1e4 else f"{value:.15g}"))


def _is_long_code(value: float) -> bool:
    """Such as -99 or 999, and not 8, 99 or -1."""
    return is_spelled_as_code(value) and not -90 < value < 900


def _count_negative(values: Floats, counts: Ints) -> int:
    """Codes that are the only negative values, however near they are to the rest. A scale may
    run down to -1 or -2, so those must also be commoner than the smallest positive values."""
    count = int(np.searchsorted(values, 0))
    if not 0 < count <= min(MAX_CODES, len(values) - 2) or not all(
        map(is_spelled_as_code, values[:count])
    ):
        return 0
    if values[count - 1] <= -7:
        return count if counts[:count].sum() > 1 else 0
    is_heaped = counts[:count].max() > 2 * counts[values > 0][:2].sum() + 2
    return count if is_heaped and len(values) > MANY_VALUES else 0


def _count_outlying(values: Floats, counts: Ints, sign: int) -> int:
    """How many of the first of these falling values are codes that stand apart from the rest."""
    for count in range(min(MAX_CODES, len(values) - 2), 0, -1):
        codes, rest, rows = sign * values[:count], values[count:], int(counts[:count].sum())
        # One digit is a code only above a scale. Below one, it is where a numbering starts.
        if all(is_spelled_as_code(code) and (sign > 0 or not 0 < code < 10) for code in codes):
            is_repeated = rows > 1 or abs(codes[0]) > 900
            if is_repeated and _gap(values[count - 1], rows, rest, counts[count:]) > GAP:
                return count
        elif count == 1 and rows > 2 and codes[0] and len(rest) > MANY_VALUES:
            return int(values[0] - rest[0] > REMOTE * (rest[0] - rest[-1]))
    return 0


def _gap(code: float, rows: int, rest: Floats, counts: Ints) -> float:
    """The gap below `code`, over that expected if its rows were a top-coded tail of the `rest`.

    In a Pareto tail, each spacing of the logarithms times the number of rows beyond it has one
    exponential distribution (Renyi 1953). Lighter tails only make the ratio smaller.
    """
    beyond = np.cumsum(counts)
    median = rest[min(np.searchsorted(beyond, beyond[-1] / 2), len(rest) - 1)]
    end = int(np.clip(np.searchsorted(beyond, counts[0] + TAIL_ROWS), 1, len(rest) - 1))
    origin = min(median, rest[end]) - np.average(np.abs(rest - median), weights=counts)
    logs = np.log(rest[: end + 1] - origin)
    scale = (rows + beyond[:end]) @ -np.diff(logs) / counts[1 : end + 1].sum()
    # Rounded or heaped values leave a gap of one step anyway.
    step = np.median(-np.diff(rest[: end + 1]))
    return float(rows * (np.log(max(code - step, rest[0]) - origin) - logs[0]) / scale)


def _spikes(values: Floats, counts: Ints) -> list[int]:
    """A long code inside the range, such as 9999 among incomes, where no other value is heaped."""
    counts = counts * (values != 0)
    counts[[0, -1]] = 0
    second, first = np.argsort(counts)[-2:]
    is_heaped = counts[first] >= SPIKE * (counts[second] + 1) and len(values) > MANY_VALUES
    return [int(first)] if _is_long_code(values[first]) and is_heaped else []


def without_codes(table: Table, codes: Mapping[str, Sequence[str]]) -> Table:
    """With gaps in place of each column's codes, which match as text or as numbers."""
    return table.with_columns({name: _blanked(table, name, codes[name]) for name in codes})


def _blanked(table: Table, name: str, codes: Sequence[str]) -> pa.ChunkedArray:
    values, wanted = table.data[name], {fold(str(code)) for code in codes}
    text = decoded(values).cast(pa.large_string())
    spelled = [one for one in pc.unique(text).drop_null().to_pylist() if fold(one) in wanted]
    is_listed = np.array(pc.is_in(text, pa.array(spelled, text.type)))
    with suppress(InvalidInput):  # A column of words has no other spelling of a code.
        rest = table.without(is_listed).numbers(name, allow_missing=True)
        is_listed[~is_listed] = np.isin(rest, [number_or_nan(code) for code in codes])
    return pc.if_else(is_listed, pa.scalar(None, values.type), values)
