"""Rows that belong to one unit, such as a patient's visits, and so are not independent.

Units are taken for clusters where the intraclass correlations of a slope's two variables are both
beyond chance, and their Moulton factor is large enough to matter.

A table does not say which of its columns came first, and a later one, such as next year's school,
must not define the clusters. So a column is used only with evidence that it names the units as they
were before treatment. Any other that seems to tie rows together is reported.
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
from causecast_models.stats.clusters import design_effect, moulton_factor
from causecast_models.tables import Table, cells
from causecast_models.tables.audit.columns import Column
from causecast_models.tables.audit.duplicates import FINE_LEVELS, MAX_OVER_MEDIAN, find_copies
from causecast_models.tables.audit.groups import Intraclass, cross
from causecast_models.tables.audit.view import View

# These are judgements. docs/benchmarks/effects.md has the error rates that they lead to.
MIN_INFLATION = 1.25
Z = 4.0
Z_SCREEN = 3.0
MIN_UNITS = 10
MANY_UNITS = 50
"""A variable of a graph with more levels than this may be an id."""
FIXED = 0.98
"""The intraclass correlation of a unit's fixed trait, with room for a few typing errors."""
MAX_UNKNOWN = 0.05
"""The share of rows that may lack a unit's id. A later column lacks those who dropped out."""
NEARLY_CONSTANT = 0.9
MOSTLY_CONSTANT = 0.5
LARGE_SHARE = 0.25
"""Numbers with a smooth effect are an id only if some intraclass correlation is this high."""


@dataclass(frozen=True)
class Units:
    codes: Ints
    column: str
    """The column that names them, if one does."""
    finding: str
    precede_treatment: bool = True

    @property
    def note(self) -> Note:
        if not self.precede_treatment:
            message = (
                f"{self.finding}, which the interval does not allow for, as that column may follow "
                f"from the treatment. If it was settled before, say cluster={quote(self.column)}, "
                "or adjust for it."
            )
            return Note("MAY_BE_CLUSTERED", message)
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
    best: tuple[tuple[bool, float], str, _Grouping] | None = None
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
            if inflation > MIN_INFLATION:
                is_earlier = _precedes_treatment(table, view, name, grouping)
                rank = is_earlier, inflation * (1 + grouping.is_id)
                if best is None or rank > best[0]:
                    best = rank, name, grouping
    if not (best and best[0][0]) and (copies := find_copies(view)) is not None:
        return Units(copies, "", "Far more rows are exact copies of others than chance would make")
    if best:
        (is_earlier, _), name, grouping = best
        what = quote(name) if name else "every covariate"
        finding = f"Rows that agree in {what} are not independent"
        return Units(_number(grouping.codes), name * grouping.is_id, finding, is_earlier)
    return None


def _precedes_treatment(table: Table, view: View, name: str, grouping: _Grouping) -> bool:
    """A unit's id is known in nearly every row. Its rows share the treatment or a covariate, or
    else are told apart by one other column, as a panel's are by their time."""
    codes = grouping.codes
    if not (view.treatment and grouping.is_id):
        return True
    if np.mean(codes < 0) > MAX_UNKNOWN:
        return False
    features, names = view.variables
    is_earlier = np.array(names) != (view.outcome and view.outcome.name)
    if Intraclass.of(features[is_earlier], codes).correlation.max() > FIXED:
        return True
    longest = np.bincount(codes + 1)[1:].max()
    for other in set(table.names) - {name}:
        with suppress(pa.ArrowException):
            if pc.count_distinct(cells.decoded(table.data[other])).as_py() <= 2 * longest:
                pairs = table.data.select([name, other]).group_by([name, other]).aggregate([])
                if len(pairs) > FIXED * len(table):
                    return True
    return False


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
    return bool(np.sum(counts > 1) >= MIN_UNITS and counts.max() < len(codes) / 3)


def _inflation_of_effect(view: View, _name: str, grouping: _Grouping, z: float) -> float:
    (arms, outcome), codes, found = view.residuals, grouping.codes, 1.0
    for arm in arms:
        scores = arm * outcome
        within = Intraclass.of(np.array([arm, outcome, scores]), codes)
        if grouping.is_ordered and not within.is_rough[1]:
            continue
        if not grouping.is_id and within.correlation[0] < MOSTLY_CONSTANT:
            continue
        # Where the treatment varies within units, their own effects can still tie their rows.
        has_own_effects = within.z[2] > z + 1 and len(np.unique(codes)) > MANY_UNITS
        if has_own_effects or within.z[:2].min() > z:
            shared = max(within.correlation[:2].prod(), within.correlation[2] * has_own_effects)
            if view.rows is not None or design_effect(scores, _number(codes)) > MIN_INFLATION:
                found = max(found, float(moulton_factor(codes, shared)))
    return found


def _inflation_of_any_pair(view: View, name: str, grouping: _Grouping, z: float) -> float:
    values, names = view.variables
    codes = _without_heaps(grouping.codes)
    within = Intraclass.of(values, codes)
    counts = (within.z > z) & (within.is_rough | (not grouping.is_ordered))
    by_column = dict.fromkeys(names, 0.0)
    for other, correlation in zip(names, within.correlation * counts, strict=True):
        by_column[other] = max(by_column[other], correlation * (other != name))
    second, first = sorted([0.0, *by_column.values()])[-2:]
    is_smooth = (within.z > z) & ~counts & (np.array(names) != name)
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
    return float(moulton_factor(codes, first * second))


def _without_heaps(codes: Ints) -> Ints:
    """A value far commoner than other repeated ones, such as a top code, is no sign of a unit."""
    sizes = np.bincount(codes + 1)
    is_heap = sizes > MAX_OVER_MEDIAN * np.median(sizes[1:][sizes[1:] > 1])
    return np.where(is_heap[codes + 1], -1, codes)
