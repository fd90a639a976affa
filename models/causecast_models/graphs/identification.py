"""Which causal questions a graph can answer, whatever its unknown directions are."""

from collections.abc import Collection, Iterable
from functools import cached_property

import networkx as nx
import numpy as np

from causecast_models.arrays import Bools, Ints
from causecast_models.errors import Unanswerable, listing, quote
from causecast_models.graphs.graph import ARROW, TAIL, Edge, Graph, marked, reachable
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
                message = f"The graph cannot rule out a hidden common cause behind {edge}."
                raise Unanswerable("NOT_IDENTIFIABLE", message, field="graph")


def check_one_class(graph: Graph, about: Iterable[int]) -> None:
    """In a partial graph, a direction matters if it decides a collider above these nodes."""
    if graph.kind != "partial":
        return
    nodes = range(len(graph.nodes))
    others = (colliders(nx.to_numpy_array(dag, nodes) > 0) for dag in representatives(graph, about))
    first, undirected = next(others), graph.undirected
    for other in others:
        if deciding := np.argwhere((first != other) & undirected).tolist():
            raise undirected_edge(_edge_between(graph, *deciding[0]))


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
    undirected = marked(marks, "--") | marked(marks, "o-o")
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
        for source, target in np.argwhere(marked(marks, "o->")):
            arcs[source, target] = not reachable(arcs, [target])[source]
        choices = iter([extension(arcs, undirected)])
    confounded = [e for e, edge in zip(graph.ends, graph.edges, strict=True) if edge.arrow == "<->"]
    dags = Dags(arcs, choices, len(confounded))
    dags.add_arcs((u, end) for u, ends in enumerate(confounded, len(arcs)) for end in ends)
    return dags


class BackdoorGraph:
    """The proper back-door graph (Perković and others 2018) of every DAG that a graph stands for:
    the DAG without the first arc of each causal path from x to y."""

    def __init__(self, graph: Graph, x: int, y: int, observed: Collection[str] | None) -> None:
        """`observed` are the nodes that a table holds, by default all that are not hidden."""
        check_amenable(graph, [x], [y])
        self.graph, self.x, self.y = graph, x, y
        self.treatment, self.outcome = quote(graph.nodes[x]), quote(graph.nodes[y])
        arcs = possible_arcs(graph)
        self.after_x, self.after_y = (_nodes(reachable(arcs, [end])) for end in (x, y))
        self.forbidden = self.after_x | self.after_y
        seen = set(graph.nodes if observed is None else observed) - set(graph.hidden)
        self.usable = _nodes(np.array([name in seen for name in graph.nodes])) - self.forbidden
        arcs[:, x] = False
        self.causal = self.after_x & _nodes(reachable(arcs.T, [y])) - {x} | {y}
        """The nodes after x on its causal paths."""

    @cached_property
    def dags(self) -> Dags:
        dags = representatives(self.graph, range(len(self.graph.nodes)))
        dags.remove_arcs((self.x, child) for child in self.causal)
        return dags

    def names(self, nodes: Iterable[int]) -> tuple[str, ...]:
        return tuple(self.graph.nodes[node] for node in sorted(nodes))


def _nodes(flags: Bools) -> set[int]:
    return set(np.flatnonzero(flags).tolist())


def _edge_between(graph: Graph, a: int, b: int) -> Edge:
    pairs = zip(graph.ends, graph.edges, strict=True)
    return next(edge for ends, edge in pairs if set(ends) == {a, b} and edge.arrow != "<->")


def _is_visible(marks: Ints, a: int, b: int) -> bool:
    """Whether a -> b is visible (Zhang 2008): a node not adjacent to b points into a, directly or
    along a path of colliders that are parents of b."""
    parents = (marks[:, b] == ARROW) & (marks[b] == TAIL)
    chain = reachable(marked(marks, "<->") & parents, [a])
    pointing = (marks[:, chain] == ARROW).any(axis=1) & (marks[b] == 0)
    pointing[b] = False
    return bool(pointing.any())
