"""Fitting each variable's mechanism, on the rows that hold it and its parents."""

import math
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from scipy.special import chdtrc

from causecast_models.arrays import Bools, Floats
from causecast_models.errors import TooLarge, Unanswerable, listing, quote
from causecast_models.graphs.graph import Graph
from causecast_models.graphs.mechanisms import (
    SHAPES,
    Basis,
    Mechanism,
    ProbabilityTable,
    check_table_size,
)
from causecast_models.graphs.orientation import extension
from causecast_models.graphs.regressions import fit_numbers, fit_states
from causecast_models.graphs.variables import Variable
from causecast_models.notes import Note
from causecast_models.progress import Progress, silent

KNOT_QUANTILES = (0.01, 0.12, 0.35, 0.65, 0.88, 0.99)
MOST_CLUES = 3
MOST_COEFFICIENTS = 600
MOST_ROWS = 200_000
"""A regression on more rows takes evenly spaced ones."""


def fit_mechanisms(
    graph: Graph,
    variables: Mapping[str, Variable],
    progress: Progress = silent,
    dag: Bools | None = None,
) -> dict[str, Mechanism]:
    """Undirected edges take the directions of `dag` or, by default, any that fit alike. Questions
    that turn on them are refused."""
    if graph.has_hidden_causes:
        raise Unanswerable(
            "HIDDEN_CAUSES",
            "A graph with hidden causes has no parameters that a table could give. It can still "
            "be tested, and choose an adjustment.",
        )
    dag = extension(graph.arcs, graph.undirected) if dag is None else dag
    complete, mechanisms = [v for v in variables.values() if not v.missing.any()], {}
    for node, name in enumerate(graph.nodes):
        progress("Fitting parameters", node / len(dag))
        family = [variables[graph.nodes[n]] for n in (node, *np.flatnonzero(dag[:, node]))]
        child, *parents = _representative(family, complete)
        mechanisms[name] = fit_family(child, parents)[0]
    return mechanisms


def gap_notes(variables: Iterable[Variable]) -> list[Note]:
    if not (gaps := {v.name: share for v in variables if (share := float(v.missing.mean()))}):
        return []
    worst = max(sorted(gaps), key=gaps.__getitem__)
    message = (
        f"There are gaps in {listing(sorted(gaps), 4)}, up to {gaps[worst]:.0%} of {quote(worst)}. "
        "The results hold if whether a value is missing depends only on columns that have no gaps."
    )
    return [Note("MISSING_AT_RANDOM", message)]


def _representative(family: list[Variable], complete: Sequence[Variable]) -> list[Variable]:
    """The rows that hold the whole family. Where complete columns foretell the gaps, those rows are
    drawn again by the inverse of their chance, as many times as they are then worth."""
    whole = ~np.any([variable.missing for variable in family], axis=0)
    if whole.all() or not whole.any():
        return family
    p_values = [_association_p_value(whole, variable) for variable in complete]
    telling = [
        complete[n] for n in np.argsort(p_values)[:MOST_CLUES] if p_values[n] < 0.01 / len(complete)
    ]
    if not telling:
        return family
    seen = fit_family(Variable("", whole.astype(np.int8), ("no", "yes")), telling)[0]
    chances = seen.expect([one.values for one in telling], len(whole), seen.parameters())[whole, 1]
    weights = 1 / np.maximum(chances, 0.02)
    worth = int(weights.sum() ** 2 / (weights @ weights))
    order = np.argsort(family[0].values[whole], kind="stable")
    picks = np.searchsorted(
        weights[order].cumsum(), (np.arange(worth) + 0.5) * weights.sum() / worth
    )
    return [variable.take(np.flatnonzero(whole)[order[picks]]) for variable in family]


def _association_p_value(flags: Bools, variable: Variable) -> float:
    """Chi-squared, on the states or on a number's fifths."""
    groups = variable.values
    if not variable.states:
        groups = np.searchsorted(np.quantile(groups, [0.2, 0.4, 0.6, 0.8]), groups)
    sizes, share = np.bincount(groups), flags.mean()
    excess = (np.bincount(groups, flags) - share * sizes)[sizes > 0]
    statistic = np.sum(excess**2 / sizes[sizes > 0]) / (share * (1 - share))
    return float(chdtrc(max(len(excess) - 1, 1), statistic))


def basis_for(parents: Sequence[Variable], shape: str) -> Basis:
    return Basis(shape, tuple(len(p.states) for p in parents), tuple(map(_knots, parents)))


def _knots(variable: Variable) -> Floats:
    if variable.states:
        return np.zeros(0)
    knots = np.unique(np.quantile(variable.values, KNOT_QUANTILES, method="nearest"))
    return knots if len(knots) > 1 else knots[0] + np.array([0, np.ptp(variable.values) or 1])


def fit_family(child: Variable, parents: Sequence[Variable]) -> tuple[Mechanism, float]:
    """The mechanism, and its log likelihood for a row, up to a constant."""
    names, whole = (
        tuple(p.name for p in parents),
        ~np.any([v.missing for v in (child, *parents)], 0),
    )
    if child.states and all(parent.states for parent in parents):
        sizes = [len(variable.states) for variable in (*parents, child)]
        check_table_size(child.name, cells := math.prod(sizes))
        index = np.ravel_multi_index([v.values[whole] for v in (*parents, child)], sizes)
        counts = np.bincount(index, minlength=cells).reshape(sizes).astype(float)
        table = ProbabilityTable.of(counts)
        fit = np.sum(counts * np.log(table.probabilities)) / max(whole.sum(), 1)
        return Mechanism(names, child.states, table=table), float(fit)

    rows = np.flatnonzero(whole)
    rows = rows[:: max(1, math.ceil(len(rows) / MOST_ROWS))]
    if len(rows) < sum(parent.width for parent in parents) + 10:
        message = f"Only {len(rows):,} rows hold {quote(child.name)} and all its parents."
        raise Unanswerable("TOO_FEW_ROWS", message)
    child, parents = child.take(rows), [parent.take(rows) for parent in parents]
    outputs = len(child.states) or 1
    if (1 + sum(parent.width for parent in parents)) * outputs > MOST_COEFFICIENTS:
        message = f"{quote(child.name)} would need over {MOST_COEFFICIENTS} coefficients."
        raise TooLarge("TABLE_TOO_LARGE", message)
    candidates = {}
    for shape in SHAPES if parents else ["linear"]:
        basis = basis_for(parents, shape)
        if shape == "linear" or basis.width * outputs <= min(MOST_COEFFICIENTS, len(rows) / 5):
            columns = basis([parent.values for parent in parents], len(rows))
            if child.states:
                likelihood, regression = fit_states(basis, columns, child.values, outputs)
            else:
                likelihood, regression = fit_numbers(basis, columns, child.values)
            candidates[round(likelihood, 6)] = regression
    extent = () if child.states else (float(child.values.min()), float(child.values.max()))
    mechanism = Mechanism(names, child.states, None, candidates[best := max(candidates)], extent)
    return mechanism, best / len(rows)
