"""A network's variables and rows, read from the user's table, checked and split."""

from dataclasses import replace
from itertools import islice

import numpy as np

from causecast_models.arrays import Floats, Ints
from causecast_models.errors import TooLarge, Unanswerable, quote
from causecast_models.graphs.auditing import read_audited
from causecast_models.graphs.graph import check_names
from causecast_models.graphs.stored import StoredGraph
from causecast_models.graphs.variables import Reading, Variable, read_variables
from causecast_models.networks.layout import Column, Layout
from causecast_models.networks.options import NetworkOptions
from causecast_models.stats.folds import make_folds
from causecast_models.tables import Table
from causecast_models.tables.audit import Audit, TableOptions

MAX_VARIABLES, MAX_COLUMNS = 150, 1_000
MIN_ROWS, IMPUTATIONS = 40, 5  # Judgements.
FOLDS = 5
"""One fold is held out."""


def read_training_table(
    table: Table, options: NetworkOptions, stored: StoredGraph | None
) -> tuple[Reading, int, int]:
    """Variables in order of name, spelled as the graph spells them; the target's position; and
    the number of rows. With gaps to impute, each row is there once for each imputation."""
    target = table.resolve(options.target, field="target")
    spelling = stored.columns(table, allow_absent=False) if stored else {}
    columns = [table.resolve(name, field="columns") for name in options.columns]
    if stored and not options.partial:
        stored.graph.find(options.target, "target")
        columns = columns or list(spelling)

    def read(rows: Table, how: TableOptions) -> Reading:
        reading = read_variables(rows, columns and [target, *columns], how, codes_are_states=False)
        reading.require([target, *columns], "target")
        return reading

    coded = stored.coded(table, options.numeric) if stored else ()
    options = replace(options, categorical=(*options.categorical, *coded))
    reading, audit = read_audited(table, options, read, target)
    if any(variable.missing.any() for variable in reading.variables):
        reading = _stacked(reading, audit)
    variables = list(reading.variables)
    if len(audit.rows) < MIN_ROWS:
        raise Unanswerable("TOO_FEW_ROWS", f"A network needs {MIN_ROWS} whole rows.")
    for variable in variables:
        if np.ptp(variable.values) == 0:
            message = f"{quote(variable.name)} is constant in the whole rows."
            raise Unanswerable("UNUSABLE_COLUMN", message)
    variables = [replace(v, name=spelling.get(v.name, v.name)) for v in variables]
    variables.sort(key=lambda v: v.name)
    position = [v.name for v in variables].index(spelling.get(target, target))
    return replace(reading, variables=tuple(variables)), position, len(audit.rows)


def _stacked(reading: Reading, audit: Audit) -> Reading:
    """The first few imputations, one below another."""
    tables = list(islice(audit.completed(), IMPUTATIONS))
    variables = []
    for one in reading.variables:
        values = np.concatenate([Column(one.name, one.states).read(table) for table in tables])
        variables.append(replace(one, values=values))
    units = np.arange(len(audit.rows)) if audit.clusters is None else audit.clusters
    return replace(reading, variables=tuple(variables), clusters=np.tile(units, len(tables)))


def check_size(layout: Layout) -> None:
    check_names(layout.names)
    if len(layout.names) > MAX_VARIABLES or layout.width > MAX_COLUMNS:
        limits = f"{MAX_VARIABLES} variables, and {MAX_COLUMNS:,} columns"
        message = f"A network takes {limits} with one for each category. Choose fewer."
        raise TooLarge("TOO_MANY_COLUMNS", message, field="columns")


def split_rows(
    rows: Floats, target: Variable, seed: int, clusters: Ints | None = None
) -> tuple[Ints, Ints]:
    """The positions of training and held-out rows, stratified by the target and independent of
    the rows' order. A cluster stays together, or the held-out loss would reward memorising.
    """
    ranked: Ints = np.lexsort(rows.T)
    shuffle = np.random.default_rng(seed).permutation(len(rows))
    order, originals = ranked[shuffle], np.empty_like(ranked)
    units = ranked if clusters is None else clusters[ranked]
    _, firsts, unit = np.unique(units, return_index=True, return_inverse=True)
    originals[ranked] = ranked[firsts[unit]]
    strata = target.values
    if not target.states:
        strata = np.searchsorted(np.quantile(strata, [0.2, 0.4, 0.6, 0.8]), strata)
    firsts = order[originals[order] == order]
    held = firsts[make_folds(len(firsts), FOLDS, strata=strata[firsts]) == FOLDS // 2]
    is_held = np.isin(originals[order], held)
    return order[~is_held], order[is_held]
