"""Which variable may be an input to which, from a full graph, a partial one or none."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from causecast_models.arrays import Bools
from causecast_models.errors import Unanswerable, invalid_option, listing, quote
from causecast_models.graphs.graph import Edge
from causecast_models.graphs.identification import possible_arcs
from causecast_models.graphs.knowledge import Knowledge, Rules
from causecast_models.graphs.stored import StoredGraph
from causecast_models.networks.options import NetworkOptions
from causecast_models.notes import Note


@dataclass(frozen=True)
class Permissions:
    matrix: Bools
    """[input, variable]"""
    guidance: str
    """`none`, `partial`, `learned`, or `full`: a user's own DAG with nothing hidden."""
    notes: tuple[Note, ...] = ()


def permissions(
    names: Sequence[str], target: int, stored: StoredGraph | None, options: NetworkOptions
) -> Permissions:
    """`names` are spelled as the graph's nodes are."""
    if options.partial and stored is None:
        raise invalid_option("partial", "needs a graph")
    graph, is_learned = (stored.graph, stored.is_learned) if stored else (None, False)
    arcs = [e for e in graph.edges if e.arrow == "->" and not e.tentative] if graph else []
    known = tuple(Edge(e.source, e.target) for e in arcs if {e.source, e.target} <= set(names))
    matrix = ~Rules.of(Knowledge(known, options.forbidden, options.tiers), names).banned
    guidance, notes = "partial" if graph or options.forbidden or options.tiers else "none", []
    if graph and not options.partial:
        nodes = [graph.find(name, "columns") for name in names]
        matrix &= possible_arcs(graph)[np.ix_(nodes, nodes)]
        is_whole = graph.kind == "dag" and not graph.has_hidden_causes
        is_whole &= len(nodes) == len(graph.nodes)
        guidance = "learned" if is_learned else "full" if is_whole else "partial"
        if undirected := np.compress(matrix[target] & matrix[:, target], names).tolist():
            pair = f"the target and {listing(undirected)}"
            message = f"The graph leaves open the direction between {pair}"
            notes.append(Note("UNDIRECTED_INPUTS", f"{message}, so an input may be its effect."))
    if not matrix[:, target].any():
        message = f"Nothing is permitted to influence {quote(names[target])}, so it is a constant."
        raise Unanswerable("NO_PARENTS", message, field="graph")
    return Permissions(matrix, guidance, tuple(notes))
