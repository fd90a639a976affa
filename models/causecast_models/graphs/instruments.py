"""Finding instruments in a graph, or checking the user's, with what must be conditioned on.

Z is an instrument for the effect of x on y, given W, if neither follows from x or y, Z is connected
to x given W, and W separates Z from y once the causal paths from x are cut (Brito and Pearl 2002).
The separator nearest to y is taken, as it leaves Z connected to x if any does (van der Zander,
Textor and Liskiewicz 2015).
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

import networkx as nx
import numpy as np

from causecast_models.errors import InvalidInput, Unanswerable, listing, quote
from causecast_models.graphs.graph import Graph, reachable
from causecast_models.graphs.identification import check_amenable, possible_arcs, representatives


@dataclass(frozen=True)
class Instruments:
    instruments: tuple[str, ...]
    covariates: tuple[str, ...]
    """Those that were given, and any more that must be conditioned on."""
    explanation: str


def choose_instruments(
    graph: Graph,
    treatment: str,
    outcome: str,
    instruments: Iterable[str] = (),
    covariates: Iterable[str] = (),
    observed: Collection[str] | None = None,
) -> Instruments:
    """Checks `instruments` or, with none, takes all that are valid together and add something."""
    if graph.kind == "pag":
        message = "A graph that allows unnamed hidden causes cannot vouch for an instrument."
        raise Unanswerable("NOT_IDENTIFIABLE", f"{message} State a DAG.", field="graph")
    given = {graph.find(name, "covariates") for name in covariates}
    paths = _Paths(graph, graph.find(treatment, "treatment"), graph.find(outcome, "outcome"))
    paths.reject_descendants(given, "covariates")
    usable = {
        node
        for node, name in enumerate(graph.nodes)
        if name not in graph.hidden and (observed is None or name in observed)
    } - paths.descendants
    if chosen := {graph.find(name, "instruments") for name in instruments}:
        paths.reject_descendants(chosen, "instruments")
        conditions = paths.check(chosen, given, usable)
    else:
        chosen, conditions = paths.search(given, usable)
    names, adjusted = paths.names(chosen), paths.names(conditions)
    explanation = (
        f"In the graph, every open path from {listing(names)} to {quote(graph.nodes[paths.y])} "
        f"runs through {quote(graph.nodes[paths.x])}"
        f"{f', given {listing(adjusted)}' if adjusted else ''}."
    )
    return Instruments(names, adjusted, explanation)


class _Paths:
    """The paths among x, y and their instruments, in every DAG that the graph stands for."""

    def __init__(self, graph: Graph, x: int, y: int) -> None:
        self._graph, self.x, self.y = graph, x, y
        check_amenable(graph, [x], [y])
        arcs = possible_arcs(graph)
        self.descendants = set(np.flatnonzero(reachable(arcs, [x, y])).tolist())
        self._parents = set(np.flatnonzero(arcs[:, x]).tolist())
        arcs[:, x] = False
        first_steps = [(x, step) for step in np.flatnonzero(reachable(arcs.T, [y])).tolist()]
        self._dags = representatives(graph, range(len(arcs)))
        self._dags.remove_arcs(first_steps)

    def names(self, nodes: set[int]) -> tuple[str, ...]:
        return tuple(self._graph.nodes[node] for node in sorted(nodes))

    def reject_descendants(self, nodes: set[int], option: str) -> None:
        if late := self.names(nodes & self.descendants):
            x, y = (quote(self._graph.nodes[end]) for end in (self.x, self.y))
            message = f"In the graph {listing(late)} follows, or may follow, from {x} or {y}."
            raise InvalidInput("POST_TREATMENT", f"{message} Leave it out.", field=option)

    def check(self, chosen: set[int], given: set[int], usable: set[int]) -> set[int]:
        """What to condition on, or why these are no instruments."""
        x, y = (quote(self._graph.nodes[end]) for end in (self.x, self.y))
        if (conditions := self._separator(chosen, given, usable)) is None:
            alone = {one for one in chosen if self._separator({one}, given, usable) is None}
            is_opened = self._separator(chosen, set(), usable) is not None
            raise Unanswerable(
                "INVALID_INSTRUMENT",
                f"In the graph {listing(self.names(alone or chosen))} is tied to {y} by a path "
                f"that does not run through {x}, and that "
                + ("one of the covariates opens." if is_opened else "no column can block."),
                field="covariates" if is_opened else "instruments",
            )
        if idle := {one for one in chosen if not self._is_relevant(one, conditions)}:
            raise Unanswerable(
                "INVALID_INSTRUMENT",
                f"In the graph {listing(self.names(idle))} says nothing about {x}"
                f"{f', given {listing(self.names(conditions))}' if conditions else ''}.",
                field="instruments",
            )
        return conditions

    def search(self, given: set[int], usable: set[int]) -> tuple[set[int], set[int]]:
        """Direct causes of x are tried first, since they are the strongest."""
        chosen, conditions = set[int](), given
        for node in sorted(usable - given, key=lambda node: (node not in self._parents, node)):
            if not self._is_relevant(node, chosen | given):
                continue
            found = self._separator(trial := chosen | {node}, given, usable)
            if found is not None and all(self._is_relevant(z, found | trial - {z}) for z in trial):
                chosen, conditions = trial, found
        if not chosen:
            x, y = (quote(self._graph.nodes[end]) for end in (self.x, self.y))
            message = f"By the graph, no column of the table is tied to {y} only through {x}."
            raise Unanswerable("NO_INSTRUMENT", message, field="graph")
        return chosen, conditions

    def _separator(self, chosen: set[int], given: set[int], usable: set[int]) -> set[int] | None:
        found, allowed = set(given), (usable | given) - chosen
        for dag in self._dags:
            more = nx.find_minimal_d_separator(
                dag, self.y, chosen, included=given, restricted=allowed
            )
            if more is None:
                return None
            found |= more
        is_valid = all(self._dags.separate(self.y, one, found) for one in chosen)
        return found if is_valid else None

    def _is_relevant(self, node: int, given: set[int]) -> bool:
        return len(self._dags.connecting(node, self.x, given)) == len(self._dags)
