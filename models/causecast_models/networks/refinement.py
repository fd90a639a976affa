"""From edge strengths to acyclic graphs, at a range of thresholds (Russo and Toni 2022)."""

from collections.abc import Sequence

import numpy as np

from causecast_models.arrays import Bools, Floats
from causecast_models.errors import Unanswerable, check_range, quote
from causecast_models.graphs.graph import Edge, Graph
from causecast_models.graphs.orientation import Pattern

POINTS = 8


def strongest_dag(strengths: Floats, threshold: float) -> Bools:
    """Arcs stronger than the threshold and than their reverse, strongest first, less any that
    would close a cycle. A higher threshold therefore gives a part of a lower one's graph."""
    candidates = (strengths > threshold) & (strengths > strengths.T)
    pattern = Pattern(candidates | candidates.T)
    pairs = np.argwhere(candidates)
    for source, target in pairs[np.argsort(-strengths[candidates], kind="stable")]:
        pattern.orient(source, target)
    return pattern.arcs


def for_refinement(strengths: Floats, target: int) -> Floats:
    """An arc into a well-predicted target is often weaker than its reverse, and so is dropped.
    If that loses half of the target's squared input strength, zero the arcs out of it instead."""
    squares = strengths[:, target] ** 2
    if squares[strongest_dag(strengths, 0)[:, target]].sum() > squares.sum() / 2:
        return strengths
    return np.asarray(strengths * (np.arange(len(strengths)) != target)[:, None])


def thresholds(strengths: Floats, target: int) -> list[float]:
    """Rising thresholds that leave the target a parent, spaced geometrically in edge count."""
    dag = strongest_dag(strengths, 0)
    if not dag[:, target].any():
        return []
    falling = np.r_[np.sort(strengths[dag])[::-1], 0]
    fewest = np.sum(falling >= strengths[dag[:, target], target].max())
    counts = np.unique(np.geomspace(fewest, dag.sum(), POINTS).round().astype(int))[::-1]
    return [_between(falling[n], falling[n - 1]) if n < dag.sum() else 0.0 for n in counts]


def _between(low: float, high: float) -> float:
    """A number between the two with as few decimals as possible, since users type it."""
    middles = (round(float(low + high) / 2, places) for places in range(1, 12))
    return next((middle for middle in middles if low <= middle < high), float(low))


def refined_graph(names: Sequence[str], strengths: Floats, target: int, threshold: float) -> Graph:
    check_range("threshold", threshold, 0)
    dag = strongest_dag(for_refinement(strengths, target), threshold)
    if not dag[:, target].any():
        message = f"At that threshold {quote(names[target])} has no parents, so it is a constant."
        raise Unanswerable("NO_PARENTS", message, field="threshold")
    return Graph.of([Edge(names[a], names[b], origin="data") for a, b in np.argwhere(dag)], names)
