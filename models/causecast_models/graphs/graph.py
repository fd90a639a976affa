"""A causal graph: named nodes, and edges with a mark at each end."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import networkx as nx
import numpy as np

from causecast_models.arrays import Bools, Ints
from causecast_models.errors import InvalidInput, TooLarge, check_choice, quote
from causecast_models.progress import checkpoint
from causecast_models.tables.names import find, loosen

if TYPE_CHECKING:
    Dag = nx.DiGraph[int]
else:
    Dag = nx.DiGraph

MAX_NODES, MAX_EDGES, MAX_NAME_BYTES = 1_000, 10_000, 150  # Bound the size of a reply.

TAIL, ARROW, CIRCLE = 1, 2, 3
ARROWS = {
    "->": (TAIL, ARROW),
    "--": (TAIL, TAIL),
    "<->": (ARROW, ARROW),
    "o->": (CIRCLE, ARROW),
    "o-o": (CIRCLE, CIRCLE),
}
"""The marks at an edge's source and target. `--` is a direction that is not known, `<->` a hidden
common cause, and a circle could be a tail or an arrow."""
ARROW_BY_MARKS = {marks: arrow for arrow, marks in ARROWS.items()}


@dataclass(frozen=True)
class Edge:
    source: str
    target: str
    arrow: str = "->"
    origin: str = ""
    """In a learned graph: data, knowledge, target or connection."""
    confidence: float | None = None
    """The share of resamples in which the two are adjacent."""
    direction_confidence: float | None = None
    """The share in which they are joined by this very arrow."""
    tentative: bool = False
    """The data barely favours this arc's direction, so questions treat it as unknown."""

    @property
    def is_open(self) -> bool:
        """Whether it could point either way."""
        return self.arrow == "--" or self.tentative

    @property
    def arcs(self) -> list[tuple[str, str, float]]:
        """Each direction that it may have, with the confidence in it, for use as a prior."""
        present = 1.0 if self.confidence is None else self.confidence
        if self.arrow in ("->", "o->") and not self.tentative:
            sure = present if self.direction_confidence is None else self.direction_confidence
            shares = (present + sure) / 2, (present - sure) / 2
        else:
            shares = present / 2, present / 2
        both = (self.source, self.target, shares[0]), (self.target, self.source, shares[1])
        return [arc for arc in both if arc[2] > 0]

    def __str__(self) -> str:
        return f"{quote(self.source)} {self.arrow} {quote(self.target)}"


@dataclass(frozen=True)
class Graph:
    nodes: tuple[str, ...]
    edges: tuple[Edge, ...]
    kind: str
    """`dag`; `cpdag`, whose undirected edges make no new collider; `partial`, whose undirected
    edges may point anywhere; or `pag`, which allows for hidden causes that it does not name."""
    hidden: tuple[str, ...] = ()
    """Nodes that no table holds."""

    @classmethod
    def of(
        cls,
        edges: Iterable[Edge],
        nodes: Iterable[str] = (),
        hidden: Iterable[str] = (),
        kind: str = "",
    ) -> "Graph":
        """A graph as a user states it, checked."""
        edges, hidden = list(edges), tuple(sorted(set(hidden)))
        names = sorted({*nodes, *hidden, *(end for e in edges for end in (e.source, e.target))})
        _check_size(names, edges)
        for edge in edges:
            check_choice("arrow", edge.arrow, ARROWS)
        graph = cls(tuple(names), _distinct(edges), _kind(edges, kind), hidden)
        try:
            cycle = [names[source] for source, *_ in nx.find_cycle(as_dag(graph.arcs))]
        except nx.NetworkXNoCycle:
            return graph
        path = " -> ".join(map(quote, [*cycle, cycle[0]]))
        raise InvalidInput("CYCLIC_GRAPH", f"The graph has a cycle: {path}.", field="graph")

    @classmethod
    def from_marks(cls, names: Sequence[str], marks: Ints, kind: str) -> "Graph":
        edges = [
            Edge(names[i], names[j], arrow)
            for i, j in zip(*np.nonzero(marks), strict=True)
            if (arrow := ARROW_BY_MARKS.get((marks[j, i], marks[i, j])))
            and (marks[j, i] != marks[i, j] or names[i] < names[j])
        ]
        return cls(tuple(sorted(names)), _distinct(edges), kind)

    @property
    def marks(self) -> Ints:
        """[i, j] is the mark at j of the edge between i and j, or 0.

        A DAG may join two nodes by both an arc and a hidden cause; this shows the arc.
        """
        marks = np.zeros((len(self.nodes),) * 2, np.int8)
        edges = sorted(zip(self.ends, self.edges, strict=True), key=lambda e: e[1].arrow != "<->")
        for (i, j), edge in edges:
            marks[j, i], marks[i, j] = ARROWS[edge.arrow]
        return marks

    @property
    def arcs(self) -> Bools:
        return marked(self.marks, "->")

    @property
    def undirected(self) -> Bools:
        return marked(self.marks, "--")

    @property
    def tentative(self) -> Bools:
        found = np.zeros((len(self.nodes),) * 2, bool)
        for ends, edge in zip(self.ends, self.edges, strict=True):
            found[ends] |= edge.tentative and edge.arrow == "->"
        return found

    @property
    def ends(self) -> list[tuple[int, int]]:
        checkpoint()
        index = {name: position for position, name in enumerate(self.nodes)}
        return [(index[edge.source], index[edge.target]) for edge in self.edges]

    @property
    def has_hidden_causes(self) -> bool:
        return self.kind == "pag" or bool(self.hidden) or any(e.arrow == "<->" for e in self.edges)

    def has(self, name: str) -> bool:
        checkpoint()
        return loosen(name) in map(loosen, self.nodes)

    def find(self, name: str, field: str = "graph") -> int:
        checkpoint()
        return find(name, self.nodes, "node", field=field)

    def resolve(self, name: str, field: str = "graph") -> str:
        """The node's own spelling of `name`."""
        return self.nodes[self.find(name, field)]


def marked(marks: Ints, arrow: str) -> Bools:
    """[source, target]: the pairs that this kind of edge joins."""
    at_source, at_target = ARROWS[arrow]
    return np.asarray((marks == at_target) & (marks == at_source).T)


def as_dag(arcs: Bools) -> Dag:
    dag = Dag()
    dag.add_nodes_from(range(len(arcs)))
    dag.add_edges_from((source, target) for source, target in np.argwhere(arcs).tolist())
    return dag


def reachable(arcs: Bools, starts: Iterable[int]) -> Bools:
    """The starts, and every node that arcs lead to from them."""
    found = np.zeros(len(arcs), bool)
    found[list(starts)] = True
    frontier = found.copy()
    while frontier.any():
        checkpoint()
        frontier = arcs[frontier].any(axis=0) & ~found
        found |= frontier
    return found


def closure(arcs: Bools) -> Bools:
    """[i, j] says that arcs lead from i to j."""
    leads = arcs.copy()
    for middle in range(len(arcs)):
        checkpoint()
        leads[leads[:, middle]] |= leads[middle]
    return leads


def _check_size(names: Sequence[str], edges: Sequence[Edge]) -> None:
    if len(names) > MAX_NODES or len(edges) > MAX_EDGES:
        message = f"A graph has at most {MAX_NODES:,} nodes and {MAX_EDGES:,} edges."
        raise TooLarge("GRAPH_TOO_LARGE", message, field="graph")
    if not names:
        raise InvalidInput("EMPTY_GRAPH", "The graph has no nodes.", field="graph")
    check_names(names)


def check_names(names: Iterable[str]) -> None:
    for name in names:
        if not 0 < len(name.encode()) <= MAX_NAME_BYTES:
            message = f"A node's name is 1 to {MAX_NAME_BYTES} bytes long, unlike {quote(name)}."
            raise InvalidInput("INVALID_NAME", message, field="graph")


def _distinct(edges: Iterable[Edge]) -> tuple[Edge, ...]:
    """In order of names. An edge stated twice counts once."""
    found: dict[tuple[frozenset[str], bool], Edge] = {}
    for edge in edges:
        if edge.source == edge.target:
            raise InvalidInput("CYCLIC_GRAPH", f"{edge} joins a node to itself.", field="graph")
        first = found.setdefault((frozenset((edge.source, edge.target)), edge.arrow == "<->"), edge)
        is_symmetric = len(set(ARROWS[edge.arrow])) == 1
        if first.arrow != edge.arrow or (first.source != edge.source and not is_symmetric):
            raise InvalidInput(
                "CYCLIC_GRAPH" if first.arrow == edge.arrow else "CONFLICTING_EDGES",
                f"The graph has both {first} and {edge}. Keep one, or write -- if the direction "
                "is not known.",
                field="graph",
            )
    return tuple(sorted(found.values(), key=lambda edge: (edge.source, edge.target, edge.arrow)))


def _kind(edges: Iterable[Edge], stated: str) -> str:
    arrows = {edge.arrow for edge in edges}
    if stated == "pag" or arrows & {"o->", "o-o"}:
        if "--" in arrows:
            message = "A graph with circles writes an unknown direction as o-o, not as --."
            raise InvalidInput("CONFLICTING_EDGES", message, field="graph")
        return "pag"
    if "--" not in arrows:
        return "dag"
    return "cpdag" if stated == "cpdag" and "<->" not in arrows else "partial"
