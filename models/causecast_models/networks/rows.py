"""A network's variables and rows, read from the user's table, checked and split."""

from dataclasses import replace

import numpy as np

from causecast_models.arrays import Floats, Ints
from causecast_models.errors import TooLarge, Unanswerable, quote
from causecast_models.graphs.graph import check_names
from causecast_models.graphs.stored import StoredGraph
from causecast_models.graphs.variables import Variable, read_variables
from causecast_models.networks.layout import Layout
from causecast_models.networks.options import NetworkOptions
from causecast_models.notes import Note
from causecast_models.stats.folds import make_folds
from causecast_models.tables import Table

MOST_VARIABLES, MOST_COLUMNS = 150, 1_000
FEWEST_ROWS = 40
FOLDS = 5
"""One fold is held out."""


def read_training_table(
    table: Table, options: NetworkOptions, stored: StoredGraph | None
) -> tuple[list[Variable], int, list[Note]]:
    """Variables in order of name, spelled as the graph spells them."""
    target = table.resolve(options.target, field="target")
    spelling = stored.columns(table, allow_absent=False) if stored else {}
    columns = [table.resolve(name, field="columns") for name in options.columns]
    if stored and not options.partial:
        stored.graph.find(options.target, "target")
        columns = columns or list(spelling)
    categorical = [*options.categorical, *(stored.coded(table) if stored else ())]
    reading = read_variables(
        table, columns and [target, *columns], categorical, codes_are_states=False
    )
    reading.require([target, *columns], "target")
    variables, notes = list(reading.variables), list(reading.notes)
    if (gaps := np.any([variable.missing for variable in variables], axis=0)).any():
        for variable in () if options.drop_missing else variables:
            table.refuse_missing(variable.name, variable.missing)
        message = f"{gaps.sum():,} of {len(table):,} rows had gaps and were dropped."
        notes.append(Note("ROWS_DROPPED", message))
        variables = [variable.take(~gaps) for variable in variables]
    if len(variables[0].values) < FEWEST_ROWS:
        raise Unanswerable("TOO_FEW_ROWS", f"A network needs {FEWEST_ROWS} whole rows.")
    for variable in variables:
        if np.ptp(variable.values) == 0:
            message = f"{quote(variable.name)} is constant in the whole rows."
            raise Unanswerable("UNUSABLE_COLUMN", message)
    variables = [replace(v, name=spelling.get(v.name, v.name)) for v in variables]
    variables.sort(key=lambda v: v.name)
    return variables, [v.name for v in variables].index(spelling.get(target, target)), notes


def check_size(layout: Layout) -> None:
    check_names(layout.names)
    if len(layout.names) > MOST_VARIABLES or layout.width > MOST_COLUMNS:
        raise TooLarge(
            "TOO_MANY_COLUMNS",
            f"A network takes {MOST_VARIABLES} variables, and {MOST_COLUMNS:,} columns with one "
            "for each category. Choose fewer.",
            field="columns",
        )


def split_rows(rows: Floats, target: Variable, seed: int) -> tuple[Floats, Floats]:
    """Training and held-out rows, stratified by the target and independent of the rows' order.

    Duplicates of a row stay together, or the held-out loss would reward memorising.
    """
    ranked: Ints = np.lexsort(rows.T)
    shuffle = np.random.default_rng(seed).permutation(len(rows))
    order, originals = ranked[shuffle], np.empty_like(ranked)
    originals[ranked] = ranked[_originals(rows[ranked])]
    strata = target.values
    if not target.states:
        strata = np.searchsorted(np.quantile(strata, [0.2, 0.4, 0.6, 0.8]), strata)
    firsts = order[originals[order] == order]
    held = firsts[make_folds(len(firsts), FOLDS, strata=strata[firsts]) == FOLDS // 2]
    is_held = np.isin(originals[order], held)
    return rows[order[~is_held]], rows[order[is_held]]


def _originals(ranked: Floats) -> Ints:
    """The position of each sorted row's first duplicate. Equal rows count as coincidences, not
    duplicates, if they are over 5% of the table or if every column has few distinct values."""
    positions, is_new = np.arange(len(ranked)), np.r_[True, np.diff(ranked, axis=0).any(axis=1)]
    most_distinct = max(len(np.unique(column)) for column in ranked.T)
    if most_distinct < max(is_new.sum(), FEWEST_ROWS) / 2:
        return positions
    firsts = np.maximum.accumulate(positions * is_new)
    return np.where(np.bincount(firsts)[firsts] > len(ranked) / 20, positions, firsts)
