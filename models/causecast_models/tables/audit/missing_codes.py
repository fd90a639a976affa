"""Numbers such as 999 and -99 that stand for a missing value."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from causecast_models.arrays import Floats, Ints
from causecast_models.errors import InvalidInput, quote
from causecast_models.tables.audit.columns import Column
from causecast_models.tables.audit.groups import cross
from causecast_models.tables.audit.view import View
from causecast_models.tables.names import fold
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
MOST_CODES = 6
ZERO_DEVIATIONS = 3.5
"""Zero is this many standard deviations below a weight or a blood pressure, but not an income."""
ZERO_SHIFT = 1.0
"""In standard errors: the least change in an estimate for which a zero is questioned."""


def find_codes(column: Column, screened: Column, clusters: Ints | None) -> list[float]:
    """The values that look like codes. `screened` is a sample of the column's rows."""
    if column.levels is not None or not len(known := column.known):
        return []
    low, high = known.min() if column.has_gaps else column.lowest, known.max()
    if not (screened.has_repeats or _is_code(low) or _is_code(high)):
        return []
    values, counts = np.unique(screened.known, return_counts=True)
    if not (_is_code(low) or _is_code(high) or _find(values, counts)):
        return []
    if clusters is not None:  # One unit's value counts once, however many rows it has.
        firsts = np.unique(cross(column.distinct[0], clusters), return_index=True)[1]
        known = column.take(firsts).known
    return _find(*np.unique(known, return_counts=True))


def refuse_coded_zeros(view: View, settled: set[str]) -> None:
    """Zero often stands for a measurement that was not taken, and as often is real. So it is
    questioned only if it is far below the rest, and an indicator for it would move the estimate."""
    for column, screened in zip(view.covariates, view.screen.covariates, strict=True):
        if column.name in settled or not _has_remote_zero(screened):
            continue
        if view.shift_by((column.values == 0) * 1.0) > ZERO_SHIFT:
            name, term = quote(column.name), quote(f"{column.name}==0")
            raise InvalidInput(
                "MISSING_CODES",
                f"{describe_codes(column, [0])} A line through those zeros misleads. If they are "
                f"missing values, say na_values={{{name}: [0]}}; if they are real, add the "
                f"covariate {term}, or keep the line with na_values={{{name}: []}}.",
                field="na_values",
            )


def _has_remote_zero(column: Column) -> bool:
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


def _is_code(value: float) -> bool:
    return bool(_CODE.fullmatch(f"{value:.7g}" if abs(value) < 1e4 else f"{value:.15g}"))


def _count_negative(values: Floats, counts: Ints) -> int:
    """Codes that are the only negative values, however near they are to the rest. A scale may
    run down to -1 or -2, so those must also be commoner than the smallest positive values."""
    count = int(np.searchsorted(values, 0))
    if not 0 < count <= min(MOST_CODES, len(values) - 2) or not all(map(_is_code, values[:count])):
        return 0
    if values[count - 1] <= -7:
        return count * int(counts[:count].sum() > 1)
    is_heaped = counts[:count].max() > 2 * counts[values > 0][:2].sum() + 2
    return count * int(is_heaped and len(values) > MANY_VALUES)


def _count_outlying(values: Floats, counts: Ints, sign: int) -> int:
    """How many of the first of these falling values are codes that stand apart from the rest."""
    for count in range(min(MOST_CODES, len(values) - 2), 0, -1):
        codes, rest, rows = sign * values[:count], values[count:], int(counts[:count].sum())
        # One digit is a code only above a scale. Below one, it is where a numbering starts.
        if all(_is_code(code) and (sign > 0 or not 0 < code < 10) for code in codes):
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
    is_long = _is_code(values[first]) and not -90 < values[first] < 900
    is_heaped = counts[first] >= SPIKE * (counts[second] + 1) and len(values) > MANY_VALUES
    return [int(first)] * int(is_long and is_heaped)


def blank_codes(table: Table, name: str, codes: Sequence[str]) -> pa.ChunkedArray:
    """The column with gaps in place of `codes`, which match as text or as numbers."""
    values = table.data[name]
    if pa.types.is_dictionary(values.type):
        text = values.cast(values.type.value_type).cast(pa.large_string())
    else:
        text = values.cast(pa.large_string())
    wanted = {fold(str(code).strip()) for code in codes}
    spelled = [
        one for one in pc.unique(text).drop_null().to_pylist() if fold(one.strip()) in wanted
    ]
    is_code = np.array(pc.is_in(text, pa.array(spelled, text.type)))
    try:
        rest = table.without(is_code).numbers(name, allow_missing=True)
        is_code[~is_code] = np.isin(rest, [_number(code) for code in codes])
    except InvalidInput:
        pass  # A column of words has no other spelling of a code.
    return pc.if_else(is_code, pa.scalar(None, values.type), values)


def _number(code: str) -> float:
    try:
        return float(code)
    except ValueError:
        return np.nan
