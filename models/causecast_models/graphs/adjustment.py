"""Choosing what to adjust for, by the generalised adjustment criterion, and saying why."""

from collections import deque
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import networkx as nx
import numpy as np

from causecast_models.errors import InvalidInput, Unanswerable, invalid_option, listing, quote
from causecast_models.graphs.graph import Dag, Graph, reachable
from causecast_models.graphs.identification import check_amenable, possible_arcs, representatives


@dataclass(frozen=True)
class Reason:
    variable: str
    why: str


@dataclass(frozen=True)
class Adjustment:
    covariates: tuple[Reason, ...]
    explanation: str


def choose_adjustment(
    graph: Graph,
    treatment: str,
    outcome: str,
    given: Iterable[str] = (),
    observed: Collection[str] | None = None,
) -> Adjustment:
    """A valid set that holds `given`: those alone if they suffice, and otherwise with the fewest
    more. With none given it is the set that gives the least variance, if that was observed."""
    paths = _Backdoors(graph, graph.find(treatment, "treatment"), graph.find(outcome, "outcome"))
    users = {graph.find(name, "covariates") for name in given} - {paths.x, paths.y}
    paths.reject_descendants(users)
    usable = {
        node
        for node, name in enumerate(graph.nodes)
        if name not in graph.hidden and (observed is None or name in observed)
    } - paths.forbidden
    if unseen := [graph.nodes[node] for node in users - usable]:
        raise invalid_option("covariates", f"names {listing(unseen)}, which the graph calls hidden")
    if users and paths.are_blocked(users):
        chosen = users
    elif not users and (best := paths.optimal_set()) <= usable and paths.are_blocked(best):
        chosen = best
    else:
        chosen = paths.extend(users, usable)
    reasons = [Reason(graph.nodes[n], paths.explain(n, chosen, n in users)) for n in sorted(chosen)]
    which = f"Adjusting for {listing(r.variable for r in reasons)}" if reasons else "No adjustment"
    does = "blocks every other path" if reasons else "is needed: no other path is open"
    explanation = (
        f"{which} {does} from {quote(paths.name(paths.x))} to {quote(paths.name(paths.y))}."
    )
    if not paths.is_causal:
        explanation += " The graph itself has no causal path between them."
    return Adjustment(tuple(reasons), explanation)


class _Backdoors:
    """The paths from x to y that are not causal, in every DAG that the graph stands for."""

    def __init__(self, graph: Graph, x: int, y: int) -> None:
        self._graph, self.x, self.y = graph, x, y
        if x == y:
            raise invalid_option("outcome", "cannot be the treatment")
        arcs = possible_arcs(graph)
        check_amenable(graph, [x], [y])
        after_x, after_y = reachable(arcs, [x]), reachable(arcs, [y])
        self.is_causal = bool(after_x[y])
        if after_y[x] and not self.is_causal:
            raise Unanswerable(
                "OUTCOME_COMES_FIRST",
                f"In the graph {quote(self.name(y))} is, or may be, a cause of "
                f"{quote(self.name(x))}. If that is wrong, state tiers.",
                field="graph",
            )
        self.forbidden = set(np.flatnonzero(after_x | after_y).tolist())
        arcs[:, x] = False
        self._causal = set(np.flatnonzero(after_x & reachable(arcs.T, [y])).tolist()) - {x} | {y}
        self._certain = reachable(graph.arcs & ~graph.tentative, [x, y])
        self._dags = representatives(graph, range(len(arcs)))
        self._dags.remove_arcs((x, child) for child in self._causal)

    def name(self, node: int) -> str:
        return self._graph.nodes[node] if node < len(self._graph.nodes) else "(hidden)"

    def are_blocked(self, by: set[int]) -> bool:
        return self._dags.separate(self.x, self.y, by)

    def optimal_set(self) -> set[int]:
        """The O-set: the other parents of nodes on causal paths (Henckel and others 2022)."""
        return self._dags.parents(self._causal) - self.forbidden

    def reject_descendants(self, users: set[int]) -> None:
        for node in sorted(users & self.forbidden):
            x, y, name = (quote(self.name(one)) for one in (self.x, self.y, node))
            verb = "is" if self._certain[node] else "may, through an undirected edge, be"
            if node in self._causal:
                reason, what = "MEDIATOR", f"a mediator: {x} acts on {y} through it"
            elif self.y in self._dags.ancestors([node]):
                reason, what = "COLLIDER", f"a collider, or another effect of {y}"
            else:
                reason, what = "POST_TREATMENT", f"an effect of {x}"
                if self._dags.parents([node]) - self.forbidden:
                    reason, what = "COLLIDER", f"a collider that {x} causes"
            message = f"{name} {verb} {what}. Adjusting for it can bias the estimate; leave it out."
            raise InvalidInput(reason, message, field="covariates")

    def extend(self, users: set[int], usable: set[int]) -> set[int]:
        """Start from the usable ancestors of x and y, which are valid if any set is. Drop those
        that are not needed, and add the user's."""
        chosen, optimal = self._dags.ancestors([self.x, self.y]) & usable, self.optimal_set()
        if not self.are_blocked(chosen):
            raise Unanswerable(
                "UNDIRECTED_EDGE" if self._is_open_in_only_some(chosen) else "NOT_IDENTIFIABLE",
                f"No adjustment identifies the effect: {self._open_path(chosen)} stays open"
                f"{' under some direction of the undirected edges' * (len(self._dags) > 1)}.",
                field="graph",
            )
        for node in sorted(chosen - users, key=lambda node: (node in optimal, node)):
            if self.are_blocked(chosen - {node}):
                chosen.remove(node)
        for node in sorted(users - chosen):
            if not self.are_blocked(chosen | {node}):
                self._reject_collider(node, chosen)
        for node in sorted(users - chosen):
            if not self.are_blocked(chosen := chosen | {node}):
                self._reject_collider(node, chosen)
        return chosen

    def explain(self, node: int, chosen: set[int], is_users: bool) -> str:
        if not self.are_blocked(chosen - {node}):
            return f"blocks {self._open_path(chosen - {node})}"
        return "was asked for, and does no harm" if is_users else "predicts the outcome"

    def _reject_collider(self, node: int, others: set[int]) -> None:
        raise InvalidInput(
            "COLLIDER",
            f"{quote(self.name(node))} is a collider, or follows from one: adjusting for it opens "
            f"{self._open_path(others | {node})}. Leave it out.",
            field="covariates",
        )

    def _is_open_in_only_some(self, by: set[int]) -> bool:
        return len(self._dags.connecting(self.x, self.y, by)) < len(self._dags)

    def _open_path(self, given: set[int]) -> str:
        dag = self._dags[self._dags.connecting(self.x, self.y, given)[0]]
        path = _connecting_path(dag, self.x, self.y, given)
        steps = (
            f" {'->' if dag.has_edge(a, b) else '<-'} {self.name(b)}" for a, b in pairwise(path)
        )
        return self.name(self.x) + "".join(steps)


def _connecting_path(dag: Dag, x: int, y: int, given: set[int]) -> Sequence[int]:
    """A shortest d-connecting path, by Bayes ball. A state is (node, reached by an arrowhead)."""
    opened = set[int]().union(*nx.bfs_layers(dag.reverse(copy=False), list(given)))
    paths, waiting = {(x, False): [x]}, deque([(x, False)])
    while (state := waiting.popleft())[0] != y:
        node, entered = state
        down = [(child, True) for child in dag.successors(node) if node not in given]
        may_turn = node in opened if entered else node not in given
        for onward in down + [(parent, False) for parent in dag.predecessors(node) if may_turn]:
            if onward not in paths and onward[0] != x:
                paths[onward] = [*paths[state], onward[0]]
                waiting.append(onward)
    return paths[state]
