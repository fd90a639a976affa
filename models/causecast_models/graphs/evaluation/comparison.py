"""How far a graph is from the true one."""

from dataclasses import dataclass
from itertools import combinations

import networkx as nx
import numpy as np

from causecast_models.arrays import Ints
from causecast_models.errors import InvalidInput
from causecast_models.graphs.graph import ARROW, CIRCLE, TAIL, Dag, Graph, closure, marked
from causecast_models.graphs.identification import representatives
from causecast_models.graphs.orientation import equivalence_class, extension
from causecast_models.progress import checkpoint


@dataclass(frozen=True)
class Comparison:
    shd: int
    """The structural Hamming distance: pairs that differ between the two equivalence classes."""
    weighted_shd: float
    """This and the rest are Bayesys's: a true arc that is reversed or undirected counts half."""
    precision: float | None
    recall: float | None
    f1: float | None
    bsf: float | None
    missing: int
    extra: int
    misdirected: int


def compare_graphs(graph: Graph, truth: Graph) -> Comparison:
    """Nodes of the truth that the graph lacks are taken to be hidden."""
    nodes = [truth.find(name, "truth") for name in graph.nodes]
    true_marks = _among(truth, nodes)
    marks, upper = graph.marks, np.triu(np.ones((len(nodes),) * 2, bool), 1)
    if graph.kind == "pag":
        # Beside a graph with no circles, o-> is an arc and o-o has no direction.
        marks = np.where(marks == CIRCLE, TAIL, marks)
        true_marks = np.where(true_marks == CIRCLE, TAIL, true_marks)
    found, real = upper & (marks > 0), upper & (true_marks > 0)
    same = (marks == true_marks) & (marks == true_marks).T
    half, extra = int(np.sum(found & real & ~same)), int(np.sum(found & ~real))
    hits, edges, gaps = np.sum(found & same) + half / 2, real.sum(), np.sum(upper & ~real)
    differs = _as_class(marks) != _as_class(true_marks)

    def share(part: float, whole: float) -> float | None:
        return float(part / whole) if whole else None

    return Comparison(
        shd=int(np.sum(upper & (differs | differs.T))),
        weighted_shd=float(extra + edges - hits),
        precision=share(hits, found.sum()),
        recall=share(hits, edges),
        f1=share(2 * hits, edges + found.sum()),
        bsf=float(hits / edges - extra / gaps) if edges and gaps else None,
        missing=int(np.sum(real & ~found)),
        extra=extra,
        misdirected=half,
    )


def _as_class(marks: Ints) -> Ints:
    """The marks of the graph's CPDAG. A graph with no consistent extension is left as it is."""
    arcs, undirected = marked(marks, "->"), marked(marks, "--")
    if marked(marks, "<->").any() or closure(arcs).diagonal().any():
        return marks
    pattern = equivalence_class(extension(arcs, undirected))
    return marks if (pattern.arcs & ~arcs).any() and undirected.any() else pattern.marks


def _among(truth: Graph, nodes: list[int]) -> Ints:
    """The marks among these nodes; with others hidden, those of the maximal ancestral graph."""
    if len(set(nodes)) < len(nodes):
        message = "Two nodes match the same node of the truth."
        raise InvalidInput("UNKNOWN_NODE", message, field="truth")
    if len(nodes) == len(truth.nodes):
        return np.asarray(truth.marks[np.ix_(nodes, nodes)])
    dag, kept, above = representatives(truth, nodes)[0], set(nodes), {}
    for node in nodes:
        checkpoint()
        above[node] = nx.ancestors(dag, node)
    # Only pairs in one district, with their parents, can be joined through hidden nodes.
    hidden = Dag((a, b) for a, b in dag.edges if a not in kept)
    near = {node: {node, *dag.predecessors(node)} for node in nodes}
    for district in nx.weakly_connected_components(hidden):
        near |= dict.fromkeys(district & kept, district.union(*map(dag.predecessors, district)))
    marks = np.zeros((len(nodes),) * 2, np.int8)
    for (i, a), (j, b) in combinations(enumerate(nodes), 2):
        checkpoint()
        is_near = a in near[b] or b in near[a] or near[a] & near[b] - kept
        if is_near and not nx.is_d_separator(dag, a, b, (above[a] | above[b]) & kept - {a, b}):
            marks[j, i] = TAIL if a in above[b] else ARROW
            marks[i, j] = TAIL if b in above[a] else ARROW
    return marks
