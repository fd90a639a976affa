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
from causecast_models.tables import Table

MOST_VARIABLES, MOST_COLUMNS = 150, 1_000
FEWEST_ROWS = 40
HELD_OUT = 5
"""One row in so many."""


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
        notes.append(
            Note(
                "ROWS_DROPPED", f"{gaps.sum():,} of {len(table):,} rows had gaps and were dropped."
            )
        )
        variables = [variable.take(~gaps) for variable in variables]
    if len(variables[0].values) < FEWEST_ROWS:
        raise Unanswerable("TOO_FEW_ROWS", f"A network needs {FEWEST_ROWS} whole rows.")
    for variable in variables:
        if np.ptp(variable.values) == 0:
            raise Unanswerable(
                "UNUSABLE_COLUMN", f"{quote(variable.name)} is constant in the whole rows."
            )
    variables = sorted(
        (replace(v, name=spelling.get(v.name, v.name)) for v in variables), key=lambda v: v.name
    )
    return variables, [v.name for v in variables].index(spelling.get(target, target)), notes


def check_size(layout: Layout) -> None:
    check_names(layout.names)
    if len(layout.names) > MOST_VARIABLES or len(layout.owners) > MOST_COLUMNS:
        raise TooLarge(
            "TOO_MANY_COLUMNS",
            f"A network takes {MOST_VARIABLES} variables, and {MOST_COLUMNS:,} columns with one "
            "for each category. Choose fewer.",
            field="columns",
        )


def split_rows(rows: Floats, target: Variable, seed: int) -> tuple[Floats, Floats]:
    """Evenly across the target's values, from an order that the table's own cannot change.

    Copies of a row stay together, or the held-out ones would reward learning by heart.
    """
    ranked: Ints = np.lexsort(rows.T)
    shuffle = np.random.default_rng(seed).permutation(len(rows))
    order, originals = ranked[shuffle], np.empty_like(ranked)
    originals[ranked] = ranked[_originals(rows[ranked])]
    keys = (
        target.values
        if target.states
        else np.searchsorted(np.quantile(target.values, [0.2, 0.4, 0.6, 0.8]), target.values)
    )
    is_held, drawn = np.zeros(len(rows), bool), order[originals[order] == order]
    is_held[drawn[np.argsort(keys[drawn], kind="stable")][HELD_OUT // 2 :: HELD_OUT]] = True
    is_held = is_held[originals[order]]
    return rows[order[~is_held]], rows[order[is_held]]


def _originals(ranked: Floats) -> Ints:
    """The position of each sorted row's first copy. Equal rows are no copies if they are common,
    or if no column is fine enough to tell rows apart."""
    positions, is_new = np.arange(len(ranked)), np.r_[True, np.diff(ranked, axis=0).any(axis=1)]
    if is_new.all() or max(len(np.unique(c)) for c in ranked.T) < max(
        is_new.sum() / 2, FEWEST_ROWS / 2
    ):
        return positions
    firsts = np.maximum.accumulate(positions * is_new)
    return np.where(np.bincount(firsts)[firsts] > len(ranked) / 20, positions, firsts)
