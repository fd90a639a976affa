"""Rows that belong to one unit, such as a patient's visits, and so are not independent.

With m rows to a unit, the variance of a slope grows by 1 + (m - 1) a b, where a and b are the
intraclass correlations of its two variables (Moulton 1986). Units are taken for clusters where
both are beyond chance and that factor counts.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial, reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from causecast_models.arrays import Ints
from causecast_models.errors import InvalidInput, quote
from causecast_models.notes import Note
from causecast_models.tables import Table, cells
from causecast_models.tables.audit.columns import Column
from causecast_models.tables.audit.duplicates import FINE_LEVELS, LARGEST_OVER_MEDIAN, find_copies
from causecast_models.tables.audit.groups import Likeness, cross
from causecast_models.tables.audit.view import View

# These are judgements. docs/benchmarks/effects.md has the error rates that they lead to.
LEAST_INFLATION = 1.25
Z = 4.0
Z_SCREEN = 3.0
FEWEST_UNITS = 10
MANY_UNITS = 50
"""A variable of a graph with more levels than this may be an id."""
NEARLY_CONSTANT = 0.9
MOSTLY_CONSTANT = 0.5
LARGE_SHARE = 0.25
"""Numbers that move a column smoothly are an id only if they hold this much of one's variance."""


@dataclass(frozen=True)
class Units:
    codes: Ints
    column: str
    """The column that names them, if one does."""
    finding: str

    @property
    def note(self) -> Note:
        message = (
            f"{self.finding}, so the {len(self.codes):,} rows were taken as "
            f"{self.codes.max() + 1:,} clusters. Name the right column with cluster, or say "
            "independent=True if each row is a unit of its own."
        )
        return Note("REPEATED_UNITS", message)


@dataclass(frozen=True)
class _Grouping:
    codes: Ints
    """-1 is a row of its own."""
    is_ordered: bool
    """Numbers may be an amount that has a smooth effect, and not an id."""
    is_id: bool
    """Otherwise rows only share covariates, as they may by chance."""


_Reader = Callable[[View], _Grouping | None]


def find_units(table: Table, view: View, used: set[str]) -> Units | None:
    """The grouping that inflates the variance most, or else any rows that are copies."""
    best: tuple[float, str, _Grouping] | None = None
    judge = _inflation_of_effect if view.treatment else _inflation_of_any_pair
    for name, read in _candidates(table, view, used):
        for part, z in ((view.screen, Z_SCREEN), (view, Z))[view.screen is view :]:
            grouping = read(part)
            if grouping is None or not _is_grouping(grouping.codes):
                break
            if (inflation := judge(part, name, grouping, z)) <= 1:
                break
        else:
            assert grouping
            # A column of ids is the better name for units that a covariate also shows.
            rank = inflation * (1 + grouping.is_id)
            if inflation > LEAST_INFLATION and (best is None or rank > best[0]):
                best = rank, name, grouping
    if best:
        _, name, grouping = best
        what = quote(name) if name else "every covariate"
        codes = _number(grouping.codes)
        return Units(codes, name * grouping.is_id, f"Rows that agree in {what} are not independent")
    if (copies := find_copies(view)) is not None:
        return Units(copies, "", "Far more rows are exact copies of others than chance would make")
    return None


def _number(codes: Ints) -> Ints:
    alone = codes.max() + np.cumsum(codes < 0)
    return np.unique(np.where(codes < 0, alone, codes), return_inverse=True)[1]


def _candidates(table: Table, view: View, used: set[str]) -> Iterator[tuple[str, _Reader]]:
    for name in sorted(set(table.names) - used):
        yield name, partial(_by_unused_column, table, name)
    for index, column in enumerate(view.covariates):
        if column.levels is None or not view.treatment:
            yield column.name, partial(_by_covariate, index)
    if view.treatment and len(view.covariates) > 1:
        yield "", _by_all_covariates


def _by_unused_column(table: Table, name: str, view: View) -> _Grouping | None:
    data = table.data.select([name])
    part = Table(data if view.rows is None else data.take(view.rows))
    with suppress(InvalidInput, pa.ArrowException):
        if part.is_temporal(name):
            return None
        if not part.is_categorical(name):
            with suppress(InvalidInput):
                column = Column.read(part, name)
                return _Grouping(column.distinct[0], True, True) if column.is_whole else None
        text = cells.decoded(part.data[name]).cast(pa.large_string())
        if pc.any(pc.match_substring_regex(text[:1], r"^\d{4}-\d\d-\d\d")).as_py():
            return None
        codes = np.asarray(cells.distinct_text(text)[1].fill_null(-1), np.int64)
        return _Grouping(np.where(part.missing(name), -1, codes), False, True)
    return None


def _by_covariate(index: int, view: View) -> _Grouping | None:
    if not (column := view.covariates[index]).has_repeats:
        return None
    codes, counts = column.distinct
    is_id = not view.treatment and column.is_whole and len(counts) > MANY_UNITS
    return _Grouping(codes, column.levels is None, is_id)


def _by_all_covariates(view: View) -> _Grouping | None:
    if not all(column.has_repeats for column in view.covariates):
        return None
    return _Grouping(reduce(cross, (one.distinct[0] for one in view.covariates)), False, False)


def _is_grouping(codes: Ints) -> bool:
    """One group with a third of the rows is a usual value, such as zero, and not a unit."""
    counts = np.bincount(codes + 1)[1:]
    return bool(np.sum(counts > 1) >= FEWEST_UNITS and counts.max() < len(codes) / 3)


def _rows_per_unit(codes: Ints) -> float:
    """The size of the average row's unit."""
    counts = np.bincount(codes + 1)[1:]
    return float(1 + counts @ (counts - 1) / len(codes))


def _inflation_of_effect(view: View, _name: str, grouping: _Grouping, z: float) -> float:
    (arms, outcome), codes, found = view.residuals, grouping.codes, 1.0
    for arm in arms:
        scores = arm * outcome
        likeness = Likeness.of(np.array([arm, outcome, scores]), codes)
        if grouping.is_ordered and not likeness.is_rough[1]:
            continue
        if not grouping.is_id and likeness.correlation[0] < MOSTLY_CONSTANT:
            continue
        # Where the treatment varies within units, their own effects can still tie their rows.
        has_own_effects = likeness.z[2] > z + 1 and len(np.unique(codes)) > MANY_UNITS
        if has_own_effects or likeness.z[:2].min() > z:
            shared = max(likeness.correlation[:2].prod(), likeness.correlation[2] * has_own_effects)
            totals = np.bincount(_number(codes), scores)
            if totals @ totals > LEAST_INFLATION * (scores @ scores) or view.rows is not None:
                found = max(found, 1 + (_rows_per_unit(codes) - 1) * shared)
    return found


def _inflation_of_any_pair(view: View, name: str, grouping: _Grouping, z: float) -> float:
    values, names = view.variables
    codes = _without_heaps(grouping.codes)
    likeness = Likeness.of(values, codes)
    counts = (likeness.z > z) & (likeness.is_rough | (not grouping.is_ordered))
    by_column = dict.fromkeys(names, 0.0)
    for other, correlation in zip(names, likeness.correlation * counts, strict=True):
        by_column[other] = max(by_column[other], correlation * (other != name))
    second, first = sorted([0.0, *by_column.values()])[-2:]
    is_smooth = (likeness.z > z) & ~counts & (np.array(names) != name)
    if is_smooth.any() and first < LARGE_SHARE:
        return 1.0  # It is an amount, such as a pulse, with a few odd values.
    if not grouping.is_id:
        # A measurement stands for its unit if most of its values repeat, and another's with them.
        sizes = np.bincount(grouping.codes + 1)[1:]
        has_partner = any(
            by_column.get(one.name, 0) > NEARLY_CONSTANT and len(one.distinct[1]) > FINE_LEVELS
            for one in view.columns
        )
        is_repeated = np.median(sizes) > 1 or view.rows is not None
        second = float(has_partner and is_repeated and len(sizes) > FINE_LEVELS)
    return 1 + (_rows_per_unit(codes) - 1) * first * second


def _without_heaps(codes: Ints) -> Ints:
    """A value far commoner than other repeated ones, such as a top code, is no sign of a unit."""
    sizes = np.bincount(codes + 1)
    is_heap = sizes > LARGEST_OVER_MEDIAN * np.median(sizes[1:][sizes[1:] > 1])
    return np.where(is_heap[codes + 1], -1, codes)
