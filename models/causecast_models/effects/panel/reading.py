"""From a table with one row for each unit and period to a `Panel`."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from causecast_models.arrays import Ints
from causecast_models.effects.encoding import Encoding
from causecast_models.effects.panel.data import Panel, carry_forward, check_size
from causecast_models.effects.panel.options import ImpactOptions
from causecast_models.effects.sample import Selection
from causecast_models.effects.terms import parse_term
from causecast_models.errors import InvalidInput, invalid_option, quote
from causecast_models.notes import Note
from causecast_models.stats.design import Design
from causecast_models.tables import Table
from causecast_models.tables.audit import audit_table
from causecast_models.tables.periods import period_unit

UNEVEN_STEP = 1.5
"""Months differ in length by a tenth, and one skipped period doubles a step."""
_NUMBERED_PERIOD = re.compile(r"(?P<year>\d{4})[- ]?[QWMH](?P<part>\d\d?)", re.IGNORECASE)
_COUNTED_PERIOD = re.compile(r"(?P<word>[^\W\d]+[- .]*)(?P<number>\d+)")
_TWO_YEARS = re.compile(r"\D*(?P<first>\d{4})[-/\u2013](?P<second>\d\d|\d{4})")
_NUMBER = re.compile(r"-?\d+([.,]\d+)?")


def read_panel(selection: Selection, options: ImpactOptions, notes: list[Note]) -> Panel:
    table, terms, audit = selection.table, selection.terms, selection.audit
    if not len(table):
        raise InvalidInput("EMPTY_TABLE", "The table has no rows.")
    unit, units = _codes(table, options.unit)
    period, times = _periods(table, options.time, notes)
    check_size(len(times), len(units))
    cells, shape = period * len(units) + unit, (len(times), len(units))

    def spread(values: NDArray[Any]) -> NDArray[Any]:
        grid = np.zeros(len(times) * len(units), values.dtype)
        grid[cells] = values
        return grid.reshape(shape)

    outcome = table.numbers(options.outcome, allow_missing=True)
    is_known = ~np.isnan(outcome)
    treated = table.binary(
        options.treatment, "Give a column that is 1 in the periods in which a unit was treated."
    )
    listed = spread(np.ones(len(table), bool))
    panel = Panel(
        units, times, spread(np.where(is_known, outcome, 0)), spread(treated), spread(is_known)
    )
    if repeats := len(table) - int(listed.sum()):
        _refuse_conflicts(table, panel, cells)
        message = f"{repeats:,} rows repeat another row exactly, and were counted once."
        notes.append(Note("REPEATED_ROWS", message))
    if not listed.all():
        panel = replace(panel, treated=carry_forward(panel.treated, listed))
    if options.cluster:
        panel = _with_clusters(panel, table, options.cluster, unit)
    if options.covariates:
        columns = Design.of(*Encoding.of(table, terms, audit.categorical).encode(table)).matrix
        fixed = np.empty((len(columns), len(units)))
        fixed[:, unit] = columns
        is_fixed = np.array_equal(fixed[:, unit], columns)
        covariates = fixed[None] if is_fixed else np.stack(list(map(spread, columns)), axis=1)
        panel = replace(panel, covariates=covariates)
    return panel


def select_panel(table: Table, options: ImpactOptions) -> Selection:
    terms = [parse_term(text, table) for text in options.covariates]
    roles: dict[str, str] = {}
    for role in ("unit", "time", "treatment", "outcome"):
        name = table.resolve(getattr(options, role), field=role)
        if roles.setdefault(name, role) != role:
            raise invalid_option(role, f"names {quote(name)}, which is already the {roles[name]}")
    unit, time, treatment, outcome = roles
    covariates = tuple(dict.fromkeys(factor.column for term in terms for factor in term))
    for name in (treatment, outcome):
        if name in covariates:
            raise invalid_option("covariates", f"include {quote(name)}, which is the {roles[name]}")
    # Rows repeat a unit by design, and covariates are read only before treatment.
    settled = replace(options, cluster="", independent=True, baseline=covariates)
    ids = [unit, time, *(table.resolve(one, field="cluster") for one in [options.cluster] if one)]
    # A unit may be numbered 99, and a measurement of each unit has about as many values as units.
    settled = replace(settled, na_values={**dict.fromkeys(ids, ()), **options.na_values})
    sizes = {name: len(table.data[name].unique()) for name in (unit, *covariates) if covariates}
    audit = audit_table(
        table,
        settled,
        covariates,
        treatment=treatment,
        outcome=outcome,
        others=ids,
        amounts=[name for name in covariates if 4 * sizes[name] > sizes[unit]],
        keep_outcome_gaps=True,
    )
    return Selection(audit.table, terms, audit)


def _codes(table: Table, name: str) -> tuple[Ints, NDArray[Any]]:
    """Each row's position among the column's distinct values, and those values in order."""
    values = table.data[table.resolve(name)]
    if not pa.types.is_integer(values.type) or values.null_count:
        labels = table.labels(name, any_text=True)
        return labels.codes, np.array(labels.names, object)
    # Whole numbers have no spellings to reconcile, which would take longer than the whole study.
    encoded = values.combine_chunks().dictionary_encode()
    distinct, ranks = np.unique(np.asarray(encoded.dictionary), return_inverse=True)
    return ranks[np.asarray(encoded.indices)], distinct


def _periods(table: Table, name: str, notes: list[Note]) -> tuple[Ints, tuple[str, ...]]:
    """Each row's period, and the periods' labels: numbers, dates, or numbered labels."""
    codes, distinct = _codes(table, name)
    texts = list(map(str, distinct))
    if (moments := _numbered(texts)) is None:
        moments = np.empty(len(texts), "datetime64[s]")
        moments[codes] = table.dates(name)
        has_clock = (moments != moments.astype("datetime64[D]")).any()
        texts = np.datetime_as_string(moments, "s" if has_clock else "D").tolist()
    moments, firsts, ranks = np.unique(moments, return_index=True, return_inverse=True)
    labels = tuple(texts[first] for first in firsts)

    steps = np.diff(moments).astype(float)
    if steps.size and steps.max() > UNEVEN_STEP * steps.min() and not _is_packed_date(labels):
        longest = int(steps.argmax())
        message = (
            f"The periods are unevenly spaced: nothing lies between {labels[longest]} and "
            f"{labels[longest + 1]}. Each period in the table counts as one step."
        )
        notes.append(Note("UNEVEN_PERIODS", message))
    return ranks[codes], labels


def _numbered(texts: list[str]) -> NDArray[Any] | None:
    """The positions in time of labels like 7, 2024Q1, Week 7 or 2023/24. None for any others."""

    def parts(pattern: re.Pattern[str]) -> NDArray[Any]:
        matches = [pattern.fullmatch(text) for text in texts]
        return np.array([one.groups() for one in matches if one] if all(matches) else []).T

    if all(map(_NUMBER.fullmatch, texts)):
        return np.array([float(text.replace(",", ".")) for text in texts])
    if (found := parts(_NUMBERED_PERIOD).astype(int)).size:
        return np.asarray(found[0] * found[1].max() + found[1])
    if (found := parts(_TWO_YEARS).astype(int)).size and not any((found[0] + 1 - found[1]) % 100):
        return np.asarray(found[0])
    if (found := parts(_COUNTED_PERIOD)).size and len(set(found[0])) == 1:
        return None if period_unit(texts[0]) else found[1].astype(float)  # Jan-99 is a date.
    return None


def _is_packed_date(labels: tuple[str, ...]) -> bool:
    """Numbers such as 202412 and 20241231 leap at a year's end, though time does not."""
    return all(re.fullmatch(r"(19|20)\d\d[01]\d(\d\d)?", label) for label in labels)


def _refuse_conflicts(table: Table, panel: Panel, cells: Ints) -> None:
    """Rows for one unit and period must be copies, in every column, of one another."""
    rows = np.flatnonzero(np.bincount(cells)[cells] > 1)
    kept = rows[~table.data.take(rows).to_pandas().astype(str).duplicated().to_numpy()]
    if (clashes := kept[np.bincount(cells[kept])[cells[kept]] > 1]).size:
        cell = cells[clashes].min()
        first, second = clashes[cells[clashes] == cell][:2] + 1
        period, unit = divmod(int(cell), len(panel.units))
        raise InvalidInput(
            "DUPLICATE_PERIOD",
            f"Rows {first:,} and {second:,} differ, and both are for {quote(panel.units[unit])} in "
            f"{panel.times[period]}. Keep one row for each unit and period, or total them. If the "
            "rows are parts of a larger unit, name the parts as unit and the whole as cluster.",
            field="unit",
        )


def _with_clusters(panel: Panel, table: Table, name: str, unit: Ints) -> Panel:
    codes, names = _codes(table, table.resolve(name, field="cluster"))
    clusters = np.empty(len(panel.units), np.int64)
    clusters[unit] = codes
    complaint = "differs from that unit's other rows. A unit must stay in one cluster."
    table.refuse_rows(name, clusters[unit] != codes, "CLUSTER_CHANGES", complaint)
    return replace(panel, clusters=clusters, cluster_names=tuple(map(str, names)))
