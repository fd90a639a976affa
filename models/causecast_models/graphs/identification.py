"""Which causal questions a graph can answer, whatever its unknown directions are."""

from collections.abc import Iterable

import networkx as nx
import numpy as np

from causecast_models.arrays import Bools, Ints
from causecast_models.errors import Unanswerable, listing
from causecast_models.graphs.graph import ARROW, CIRCLE, TAIL, Edge, Graph, reachable
from causecast_models.graphs.orientation import colliders, extension, orientations
from causecast_models.graphs.separation import Dags

MAX_UNDIRECTED = 9  # Bounds time: all 2^9 orientations are tried.


def possible_arcs(graph: Graph) -> Bools:
    marks = graph.marks
    return np.asarray((marks > 0) & (marks.T != ARROW) | graph.tentative.T)


def check_amenable(graph: Graph, causes: Iterable[int], effects: Iterable[int]) -> None:
    """Every possibly causal path must start with a visible arc (Perković and others 2018)."""
    causes, arcs, marks = list(causes), possible_arcs(graph), graph.marks
    onward = arcs.copy()
    onward[:, causes] = False
    leads_there = reachable(onward.T, effects)
    for cause in causes:
        for step in np.flatnonzero(onward[cause] & leads_there).tolist():
            edge = _edge_between(graph, cause, step)
            if edge.is_open:
                raise undirected_edge(edge)
            if graph.kind == "pag" and not (edge.arrow == "->" and _is_visible(marks, cause, step)):
                raise Unanswerable(
                    "NOT_IDENTIFIABLE",
                    f"The graph cannot rule out a hidden common cause behind {edge}.",
                    field="graph",
                )


def check_one_class(graph: Graph, about: Iterable[int]) -> None:
    """In a partial graph, a direction matters if it decides a collider above these nodes."""
    if graph.kind != "partial":
        return
    nodes = range(len(graph.nodes))
    others = (colliders(nx.to_numpy_array(dag, nodes) > 0) for dag in representatives(graph, about))
    first, undirected = next(others), graph.undirected
    for other in others:
        for a, b in np.argwhere((first != other) & undirected).tolist():
            raise undirected_edge(_edge_between(graph, a, b))


def undirected_edge(edge: Edge) -> Unanswerable:
    why = "the data barely favours" if edge.tentative else "is not known"
    return Unanswerable(
        "UNDIRECTED_EDGE",
        f"The answer depends on the direction of {edge}, which {why}. If you know it, state it "
        "as required, or give tiers.",
        field="graph",
    )


def representatives(graph: Graph, about: Iterable[int]) -> Dags:
    """DAGs in all of which a d-separation among these nodes must hold, for the graph to imply it.

    One is enough for an equivalence class. Each `<->` becomes a latent node, numbered last.
    """
    marks, arcs = graph.marks, graph.arcs
    undirected = (marks == marks.T) & np.isin(marks, (TAIL, CIRCLE))
    if graph.kind == "partial":
        matters = reachable(possible_arcs(graph).T, about)
        undirected &= np.outer(matters, matters)
        if undirected.sum() > 2 * MAX_UNDIRECTED:
            names = [graph.nodes[node] for node in np.flatnonzero(undirected.any(axis=0))]
            raise Unanswerable(
                "UNDIRECTED_EDGE",
                f"Over {MAX_UNDIRECTED} edges among {listing(names)} have no direction. State "
                "some of them.",
                field="graph",
            )
        choices = orientations(arcs, undirected)
    else:
        for source, target in np.argwhere((marks == ARROW) & (marks.T == CIRCLE)):
            arcs[source, target] = not reachable(arcs, [target])[source]
        choices = iter([extension(arcs, undirected)])
    confounded = [e for e, edge in zip(graph.ends, graph.edges, strict=True) if edge.arrow == "<->"]
    dags = Dags(arcs, choices, len(confounded))
    dags.add_arcs((u, end) for u, ends in enumerate(confounded, len(arcs)) for end in ends)
    return dags


def _edge_between(graph: Graph, a: int, b: int) -> Edge:
    pairs = zip(graph.ends, graph.edges, strict=True)
    return next(edge for ends, edge in pairs if set(ends) == {a, b} and edge.arrow != "<->")


def _is_visible(marks: Ints, a: int, b: int) -> bool:
    """Whether a -> b is visible (Zhang 2008): a node not adjacent to b points into a, directly or
    along a path of colliders that are parents of b."""
    parents = (marks[:, b] == ARROW) & (marks[b] == TAIL)
    chain = reachable((marks == ARROW) & (marks.T == ARROW) & parents, [a])
    pointing = (marks[:, chain] == ARROW).any(axis=1) & (marks[b] == 0)
    pointing[b] = False
    return bool(pointing.any())
