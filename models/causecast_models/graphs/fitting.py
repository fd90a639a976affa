"""Fitting each variable's mechanism, on the rows that hold it and its parents."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from scipy.special import log_softmax

from causecast_models.arrays import Floats, Ints
from causecast_models.errors import TooLarge, Unanswerable, quote
from causecast_models.graphs.graph import TAIL, Graph
from causecast_models.graphs.mechanisms import (
    SHAPES,
    Basis,
    Mechanism,
    ProbabilityTable,
    Regression,
    check_table_size,
)
from causecast_models.graphs.orientation import extension
from causecast_models.graphs.variables import Variable
from causecast_models.progress import Progress, silent

KNOT_QUANTILES = (0.01, 0.12, 0.35, 0.65, 0.88, 0.99)
NOISE_POINTS = 1_000
MOST_COEFFICIENTS = 600
MOST_ROWS = 200_000
"""A regression on more rows takes evenly spaced ones."""


def fit_mechanisms(
    graph: Graph, variables: Mapping[str, Variable], progress: Progress = silent
) -> dict[str, Mechanism]:
    """Undirected edges take directions that fit alike. Questions that turn on them are refused."""
    if graph.has_hidden_causes:
        raise Unanswerable(
            "HIDDEN_CAUSES",
            "A graph with hidden causes has no parameters that a table could give. It can still "
            "be tested, and choose an adjustment.",
        )
    marks = graph.marks
    dag, mechanisms = extension(graph.arcs, (marks == TAIL) & (marks.T == TAIL)), {}
    for node, name in enumerate(graph.nodes):
        progress("Fitting parameters", node / len(dag))
        parents = [variables[graph.nodes[parent]] for parent in np.flatnonzero(dag[:, node])]
        mechanisms[name] = fit_family(variables[name], parents)[0]
    return mechanisms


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
        # Half a row in each cell (Jeffreys), so that a case never seen is wide open.
        counts = np.bincount(index, minlength=cells).reshape(sizes) + 0.5
        table = ProbabilityTable(counts / counts.sum(axis=-1, keepdims=True), counts)
        fit = np.sum((counts - 0.5) * np.log(table.probabilities)) / max(whole.sum(), 1)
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
            fit = _fit_states if child.states else _fit_numbers
            likelihood, regression = fit(basis, columns, child.values, outputs)
            # A light charge, near Akaike's: a shape that is too stiff gives confident wrong
            # answers, and one that is too loose only wider intervals.
            candidates[round(likelihood - 1.5 * basis.width * child.width, 6)] = regression
    extent = () if child.states else (float(child.values.min()), float(child.values.max()))
    mechanism = Mechanism(names, child.states, None, candidates[best := max(candidates)], extent)
    return mechanism, best / len(rows)


def _fit_numbers(basis: Basis, columns: Floats, values: Floats, _: int) -> tuple[float, Regression]:
    rows, width = columns.shape
    inverse = np.linalg.inv(columns.T @ columns + 1e-8 * np.eye(width))
    coefficients = inverse @ columns.T @ (values - values.mean())
    coefficients[0] += values.mean()
    residuals = values - columns @ coefficients
    leverage = np.minimum(np.sum(columns @ inverse * columns, axis=1), 0.99)
    influence = columns @ inverse * (residuals / (1 - leverage))[:, None]
    # A combination that no row shows must come out as unknown, not as zero.
    unseen = 1e-16 * inverse @ inverse * values.var()
    spread = _root(influence.T @ influence + unseen)
    shares = np.array_split(np.sort(residuals), min(rows, NOISE_POINTS))
    noise = np.array([share.mean() for share in shares])
    variance = residuals.var() + 1e-12 * values.var() + 1e-300
    regression = Regression(basis, coefficients[:, None], spread, noise - noise.mean())
    return -rows / 2 * math.log(variance), regression


def _fit_states(
    basis: Basis, columns: Floats, codes: Ints, states: int
) -> tuple[float, Regression]:
    """Multinomial logistic regression by Newton's method, under a loose normal prior."""
    ridge, truth = 0.01, codes[:, None] == np.arange(states)
    coefficients = np.zeros((columns.shape[1], states))

    def likelihood(values: Floats) -> float:
        return float(
            log_softmax(columns @ values, axis=1)[truth].sum() - ridge / 2 * np.sum(values**2)
        )

    for _ in range(50):
        chances = np.exp(log_softmax(columns @ coefficients, axis=1))
        joint = (columns[:, :, None] * chances[:, None, :]).reshape(len(columns), -1)
        information = ridge * np.eye(coefficients.size) - joint.T @ joint
        for state in range(states):
            information[state::states, state::states] += columns.T @ joint[:, state::states]
        gradient = columns.T @ (truth - chances) - ridge * coefficients
        step = np.linalg.solve(information, gradient.ravel()).reshape(coefficients.shape)
        before = likelihood(coefficients)
        while (after := likelihood(coefficients + step)) < before - 1e-7:
            step /= 2
        coefficients += step
        if after - before < 1e-6:
            break
    return after, Regression(basis, coefficients, _root(np.linalg.inv(information)), np.zeros(0))


def _root(covariance: Floats) -> Floats:
    values, vectors = np.linalg.eigh(covariance)
    return np.asarray(vectors * np.sqrt(np.maximum(values, 0)))
