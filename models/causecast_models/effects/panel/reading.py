"""From a table with one row for each unit and period to a `Panel`."""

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
from causecast_models.tables.date_column import DateColumn, date_parts

UNEVEN_STEP = 1.5
"""Months differ in length by a tenth, and one skipped period doubles a step."""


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
        design = Design.of(*Encoding.of(table, terms, audit.categorical).encode(table))
        columns = design.matrix
        fixed = np.empty((len(columns), len(units)))
        fixed[:, unit] = columns
        is_fixed = np.array_equal(fixed[:, unit], columns)
        covariates = fixed[None] if is_fixed else np.stack(list(map(spread, columns)), axis=1)
        panel = replace(panel, covariates=covariates, covariate_names=design.names)
    return panel


def select_panel(table: Table, options: ImpactOptions) -> Selection:
    terms = [parse_term(text, table) for text in options.covariates]
    times = date_parts(table, options.time) or [options.time]
    roles: dict[str, str] = {}
    for role in ("unit", "time", "treatment", "outcome"):
        name = table.resolve(times[0] if role == "time" else getattr(options, role), field=role)
        if roles.setdefault(name, role) != role:
            raise invalid_option(role, f"names {quote(name)}, which is already the {roles[name]}")
    unit, _, treatment, outcome = roles
    covariates = tuple(dict.fromkeys(factor.column for term in terms for factor in term))
    for name in (treatment, outcome):
        if name in covariates:
            raise invalid_option("covariates", f"include {quote(name)}, which is the {roles[name]}")
    # Rows repeat a unit by design, and covariates are read only before treatment.
    settled = replace(options, cluster="", independent=True, baseline=covariates)
    ids = [unit, *times, *(table.resolve(one, field="cluster") for one in [options.cluster] if one)]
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
    """Each row's period, and the periods' labels in time order."""
    codes, labels, moments = DateColumn(table, name).periods()
    steps = np.diff(moments)
    if steps.size and steps.max() > UNEVEN_STEP * steps.min():
        longest = int(steps.argmax())
        message = (
            f"The periods are unevenly spaced: nothing lies between {labels[longest]} and "
            f"{labels[longest + 1]}. Each period in the table counts as one step."
        )
        notes.append(Note("UNEVEN_PERIODS", message))
    return codes, labels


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
