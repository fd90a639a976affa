"""From a table to a `Panel`: a row for each unit and period, or many for each group and period."""

from dataclasses import replace
from functools import partial
from itertools import compress
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from causecast_models.arrays import Bools, Floats, Ints
from causecast_models.effects.encoding import Encoding
from causecast_models.effects.panel.cross_sections import cell_means
from causecast_models.effects.panel.data import Panel, carry_forward, check_size, divide
from causecast_models.effects.panel.options import ImpactOptions
from causecast_models.effects.sample import Selection, read_outcome
from causecast_models.effects.terms import columns_of, parse_term
from causecast_models.errors import InvalidInput, TooLarge, invalid_option, quote
from causecast_models.notes import Note
from causecast_models.stats.design import Design
from causecast_models.tables import Table
from causecast_models.tables.audit import audit_table
from causecast_models.tables.date_column import DateColumn, date_parts

UNEVEN_STEP = 1.5
"""Months differ in length by a tenth, and one skipped period doubles a step."""
MAX_COVARIATE_CELLS = 20_000_000
"""Cells times columns. They are held a few times over, within the memory of `MAX_CELLS`."""


class _Cells:
    """Where each row of the table stands in the panel."""

    def __init__(self, units: Ints, periods: Ints, shape: tuple[int, int]) -> None:
        self.units, self.positions, self._shape = units, periods * shape[1] + units, shape
        self.listed = self.spread(np.ones(len(units), bool))

    def spread(self, values: NDArray[Any]) -> NDArray[Any]:
        """[row] to [period, unit], with 0 where there is no row."""
        grid = np.zeros(self._shape, values.dtype)
        grid.ravel()[self.positions] = values
        return grid

    def first(self, values: NDArray[Any]) -> NDArray[Any]:
        """[row] to [unit]: each one's value in its first period."""
        return np.take_along_axis(self.spread(values), self.listed.argmax(axis=0)[None], 0).ravel()


def select_panel(table: Table, options: ImpactOptions) -> Selection:
    terms = [parse_term(text, table) for text in options.covariates]
    times = date_parts(table, options.time) or [options.time]
    names, roles = {}, dict[str, str]()
    for role in ("unit", "group", "time", "treatment", "outcome", "weights"):
        if given := times[0] if role == "time" else getattr(options, role):
            names[role] = name = table.resolve(given, field=role)
            if roles.setdefault(name, role) != role:
                message = f"names {quote(name)}, which is already the {roles[name]}"
                raise invalid_option(role, message)
    covariates = tuple(columns_of(terms))
    for name in (treatment := names.get("treatment", ""), names["outcome"]):
        if name in covariates:
            raise invalid_option("covariates", f"include {quote(name)}, which is the {roles[name]}")
    ids = [names[role] for role in ("unit", "group") if role in names] + times
    ids += [table.resolve(options.cluster, field="cluster")] if options.cluster else []
    # Rows repeat a unit by design, and covariates are read only before treatment.
    settled = replace(options, cluster="", independent=True, baseline=covariates)
    # A unit may be numbered 99, and a measurement of each unit has about as many values as units.
    settled = replace(settled, na_values={**dict.fromkeys(ids, ()), **options.na_values})
    sizes = {name: len(table.data[name].unique()) for name in (ids[0], *covariates) if covariates}
    amounts = [name for name in covariates if options.is_series or 4 * sizes[name] > sizes[ids[0]]]
    audit = audit_table(
        table,
        settled,
        covariates,
        treatment=treatment,
        outcome=names["outcome"],
        others=[*ids, *filter(None, [names.get("weights")])],
        amounts=amounts,
        keep_outcome_gaps=not options.group,
    )
    return Selection(audit.table, terms, audit)


def read_panel(selection: Selection, options: ImpactOptions, notes: list[Note]) -> Panel:
    if not len(table := selection.table):
        raise InvalidInput("EMPTY_TABLE", "The table has no rows.")
    unit, units = np.zeros(len(table), int), np.array([options.outcome], object)
    if not options.is_series:
        unit, units = _codes(table, options.unit or options.group)
    period, times, moments = DateColumn(table, options.time).periods()
    check_size(len(times), len(units))
    cells = _Cells(unit, period, (len(times), len(units)))
    treatment, weights = _treatment(table, options.treatment), _weights(table, options.weights)
    names, columns = _covariates(selection, len(times) * len(units))
    read = read_outcome if options.group else partial(Table.numbers, allow_missing=True)
    outcome = read(table, options.outcome)
    losses = -np.fmin(outcome, 0).sum()
    treated, amounts = _exposure(cells, treatment)
    values = cells.spread(np.where(is_known := ~np.isnan(outcome), outcome, 0))
    panel = Panel(
        units,
        times,
        values,
        treated,
        cells.spread(is_known),
        amounts=amounts,
        moments=tuple(moments.tolist()),
        negative_share=float(divide(losses, np.sum(outcome, where=is_known) + 2 * losses)),
    )
    if options.group:
        is_mixed = cells.spread(treatment).flat[cells.positions] != treatment
        complaint = "differs from other rows of that group and period. All must be treated alike."
        table.refuse_rows(options.treatment, is_mixed, "MIXED_CELL", complaint)
        panel, is_kept = cell_means(panel, cells.positions, outcome, weights, columns)
        names, columns = tuple(compress(names, is_kept[1:])), columns[is_kept]
    elif repeats := len(table) - int(cells.listed.sum()):
        _refuse_conflicts(table, panel, cells.positions, options)
        message = f"{repeats:,} rows repeat another row exactly, and were counted once."
        notes.append(Note("REPEATED_ROWS", message))
    if options.weights and options.unit:
        panel = replace(panel, given_weights=(firsts := cells.first(weights)))
        if (firsts[unit] != weights).any():
            message = "The weights change over time, so each unit keeps that of its first period."
            notes.append(Note("WEIGHTS_CHANGE", message))
    if options.cluster:
        panel = _with_clusters(panel, table, options.cluster, unit)
    if names:
        columns = columns if options.is_series else Design.of(names, columns).matrix
        fixed = np.array(list(map(cells.first, columns)))
        is_fixed = np.array_equal(fixed[:, unit], columns)
        covariates = fixed[None] if is_fixed else np.stack(list(map(cells.spread, columns)), axis=1)
        panel = replace(panel, covariates=covariates, covariate_names=names)
    steps = np.diff(moments)
    if steps.size and steps.max() > UNEVEN_STEP * steps.min() and not options.is_series:
        message = (
            f"The periods are unevenly spaced: nothing lies between {times[steps.argmax()]} and "
            f"{times[steps.argmax() + 1]}. Each period in the table counts as one step."
        )
        notes.append(Note("UNEVEN_PERIODS", message))
    return panel


def _exposure(cells: _Cells, treatment: NDArray[Any]) -> tuple[Bools, Floats | None]:
    """[period, unit]: whether it is treated, and any amount. Unless the least amount is 0, a unit
    is untreated while it keeps the amount that it began with."""
    if (is_amount := treatment.dtype != bool) and treatment.min() != 0:
        treatment = treatment - cells.first(treatment)[cells.units]
    given = cells.spread(treatment)
    given = given if cells.listed.all() else carry_forward(given, cells.listed)
    return given != 0, given if is_amount else None


def _treatment(table: Table, name: str) -> NDArray[Any]:
    """Yes or no, or else an amount. 1 and 2 are more likely codes than amounts."""
    if not name:
        return np.zeros(len(table), bool)
    if not table.is_categorical(name):
        amounts = table.numbers(name)
        if not any(np.all((amounts == low) | (amounts == low + 1)) for low in (0, 1)):
            return amounts
    return table.binary(name, "Give a column that is 1 when a unit is treated, or an amount.")


def _weights(table: Table, name: str) -> Floats:
    if not name:
        return np.ones(len(table))
    weights = table.numbers(name)
    table.refuse_rows(name, weights <= 0, "INVALID_WEIGHT", "is not a positive weight.")
    return weights


def _covariates(selection: Selection, cells: int) -> tuple[tuple[str, ...], Floats]:
    """The columns' names, and [1 + column, row] with ones first."""
    encoding = Encoding.of(selection.table, selection.terms, selection.audit.categorical)
    if (width := len(encoding.sources)) * cells > MAX_COVARIATE_CELLS:
        raise TooLarge(
            "PANEL_TOO_LARGE",
            f"The covariates make {width:,} columns for each of {cells:,} cells, which is past the "
            f"limit of {MAX_COVARIATE_CELLS:,} in all. Give fewer, or use longer periods.",
            field="covariates",
        )
    return encoding.encode(selection.table)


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


def _refuse_conflicts(table: Table, panel: Panel, cells: Ints, options: ImpactOptions) -> None:
    """Rows for one unit and period must be copies, in every column, of one another."""
    rows = np.flatnonzero(np.bincount(cells)[cells] > 1)
    kept = rows[~table.data.take(rows).to_pandas().astype(str).duplicated().to_numpy()]
    if (clashes := kept[np.bincount(cells[kept])[cells[kept]] > 1]).size:
        cell = cells[clashes].min()
        first, second = clashes[cells[clashes] == cell][:2] + 1
        period, unit = divmod(int(cell), len(panel.units))
        whose = "" if options.is_series else f"{quote(panel.units[unit])} in "
        raise InvalidInput(
            "DUPLICATE_PERIOD",
            f"Rows {first:,} and {second:,} differ, and both are for {whose}{panel.times[period]}. "
            "If the same units are followed over time, name them as unit, and any larger whole as "
            "cluster. If each period has new people, name their groups as group. Otherwise keep "
            "one row for each period, or total them.",
            field="unit",
        )


def _with_clusters(panel: Panel, table: Table, name: str, unit: Ints) -> Panel:
    codes, names = _codes(table, table.resolve(name, field="cluster"))
    clusters = np.empty(len(panel.units), np.int64)
    clusters[unit] = codes
    complaint = "differs from that unit's other rows. A unit must stay in one cluster."
    table.refuse_rows(name, clusters[unit] != codes, "CLUSTER_CHANGES", complaint)
    return replace(panel, clusters=clusters, cluster_names=tuple(map(str, names)))
