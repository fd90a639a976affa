"""Finding instruments in a graph, or checking the user's, with what must be conditioned on.

Z is an instrument for the effect of x on y, given W, if neither follows from x or y, Z is connected
to x given W, and W separates Z from y once the causal paths from x are cut (Brito and Pearl 2002).
The separator nearest to y is taken, as it leaves Z connected to x if any does (van der Zander,
Textor and Liskiewicz 2015).
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

import networkx as nx

from causecast_models.errors import InvalidInput, Unanswerable, listing
from causecast_models.graphs.graph import Graph
from causecast_models.graphs.identification import BackdoorGraph, possible_arcs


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
    x, y = graph.find(treatment, "treatment"), graph.find(outcome, "outcome")
    paths = _Paths(graph, x, y, observed)
    paths.reject_descendants(given, "covariates")
    if chosen := {graph.find(name, "instruments") for name in instruments}:
        paths.reject_descendants(chosen, "instruments")
        conditions = paths.check(chosen, given)
    else:
        chosen, conditions = paths.search(given)
    names, adjusted = paths.names(chosen), paths.names(conditions)
    explanation = (
        f"In the graph, every open path from {listing(names)} to {paths.outcome} runs through "
        f"{paths.treatment}{f', given {listing(adjusted)}' if adjusted else ''}."
    )
    return Instruments(names, adjusted, explanation)


class _Paths(BackdoorGraph):
    """The paths among x, y and their instruments."""

    def reject_descendants(self, nodes: set[int], option: str) -> None:
        if late := self.names(nodes & self.forbidden):
            x, y = self.treatment, self.outcome
            message = f"In the graph {listing(late)} follows, or may follow, from {x} or {y}."
            raise InvalidInput("POST_TREATMENT", f"{message} Leave it out.", field=option)

    def check(self, chosen: set[int], given: set[int]) -> set[int]:
        """What to condition on, or why these are no instruments."""
        x, y = self.treatment, self.outcome
        if (conditions := self._separator(chosen, given)) is None:
            alone = {one for one in chosen if self._separator({one}, given) is None}
            is_opened = self._separator(chosen, set()) is not None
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

    def search(self, given: set[int]) -> tuple[set[int], set[int]]:
        """Direct causes of x are tried first, since they are the strongest."""
        chosen, conditions, is_parent = set[int](), given, possible_arcs(self.graph)[:, self.x]
        for node in sorted(self.usable - given, key=lambda node: (not is_parent[node], node)):
            if not self._is_relevant(node, chosen | given):
                continue
            found = self._separator(trial := chosen | {node}, given)
            if found is not None and all(self._is_relevant(z, found | trial - {z}) for z in trial):
                chosen, conditions = trial, found
        if not chosen:
            x, y = self.treatment, self.outcome
            message = f"By the graph, no column of the table is tied to {y} only through {x}."
            raise Unanswerable("NO_INSTRUMENT", message, field="graph")
        return chosen, conditions

    def _separator(self, chosen: set[int], given: set[int]) -> set[int] | None:
        found, allowed = set(given), (self.usable | given) - chosen
        for dag in self.dags:
            more = nx.find_minimal_d_separator(
                dag, self.y, chosen, included=given, restricted=allowed
            )
            if more is None:
                return None
            found |= more
        is_valid = all(self.dags.separate(self.y, one, found) for one in chosen)
        return found if is_valid else None

    def _is_relevant(self, node: int, given: set[int]) -> bool:
        return len(self.dags.connecting(node, self.x, given)) == len(self.dags)
