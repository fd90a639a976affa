"""Choosing what to adjust for, by the generalised adjustment criterion, and saying why."""

from collections import deque
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import networkx as nx

from causecast_models.errors import InvalidInput, Unanswerable, invalid_option, listing, quote
from causecast_models.graphs.graph import Dag, Graph, reachable
from causecast_models.graphs.identification import BackdoorGraph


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
    x, y = graph.find(treatment, "treatment"), graph.find(outcome, "outcome")
    if x == y:
        raise invalid_option("outcome", "cannot be the treatment")
    paths = _Backdoors(graph, x, y, observed)
    if x in paths.after_y and y not in paths.after_x:
        message = f"In the graph {paths.outcome} is, or may be, a cause of {paths.treatment}."
        advice = "If that is wrong, state tiers."
        raise Unanswerable("OUTCOME_COMES_FIRST", f"{message} {advice}", field="graph")
    users = {graph.find(name, "covariates") for name in given} - {x, y}
    paths.reject_descendants(users)
    if unseen := paths.names(users - paths.usable):
        raise invalid_option("covariates", f"names {listing(unseen)}, which the graph calls hidden")
    if users and paths.are_blocked(users):
        chosen = users
    elif not users and (best := paths.optimal_set()) <= paths.usable and paths.are_blocked(best):
        chosen = best
    else:
        chosen = paths.extend(users)
    reasons = [Reason(graph.nodes[n], paths.explain(n, chosen, n in users)) for n in sorted(chosen)]
    which = f"Adjusting for {listing(r.variable for r in reasons)}" if reasons else "No adjustment"
    does = "blocks every other path" if reasons else "is needed: no other path is open"
    explanation = f"{which} {does} from {paths.treatment} to {paths.outcome}."
    if y not in paths.after_x:
        explanation += " The graph itself has no causal path between them."
    return Adjustment(tuple(reasons), explanation)


class _Backdoors(BackdoorGraph):
    """The paths from x to y that are not causal, and what blocks them."""

    def name(self, node: int) -> str:
        return self.graph.nodes[node] if node < len(self.graph.nodes) else "(hidden)"

    def are_blocked(self, by: set[int]) -> bool:
        return self.dags.separate(self.x, self.y, by)

    def optimal_set(self) -> set[int]:
        """The O-set: the other parents of nodes on causal paths (Henckel and others 2022)."""
        return self.dags.parents(self.causal) - self.forbidden

    def reject_descendants(self, users: set[int]) -> None:
        if not (late := users & self.forbidden):
            return
        node, graph, x, y = min(late), self.graph, self.treatment, self.outcome
        is_certain = reachable(graph.arcs & ~graph.tentative, [self.x, self.y])[node]
        if node in self.causal:
            reason, what = "MEDIATOR", f"a mediator: {x} acts on {y} through it"
        elif self.y in self.dags.ancestors([node]):
            reason, what = "COLLIDER", f"a collider, or another effect of {y}"
        elif self.dags.parents([node]) - self.forbidden:
            reason, what = "COLLIDER", f"a collider that {x} causes"
        else:
            reason, what = "POST_TREATMENT", f"an effect of {x}"
        verb = "is" if is_certain else "may, through an undirected edge, be"
        advice = "Adjusting for it can bias the estimate; leave it out."
        message = f"{quote(self.name(node))} {verb} {what}. {advice}"
        raise InvalidInput(reason, message, field="covariates")

    def extend(self, users: set[int]) -> set[int]:
        """Start from the usable ancestors of x and y, which are valid if any set is. Drop those
        that are not needed, and add the user's."""
        chosen, optimal = self.dags.ancestors([self.x, self.y]) & self.usable, self.optimal_set()
        if not self.are_blocked(chosen):
            is_always_open = len(self.dags.connecting(self.x, self.y, chosen)) == len(self.dags)
            raise Unanswerable(
                "NOT_IDENTIFIABLE" if is_always_open else "UNDIRECTED_EDGE",
                f"No adjustment identifies the effect: {self._open_path(chosen)} stays open"
                f"{' under some direction of the undirected edges' * (len(self.dags) > 1)}.",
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

    def _open_path(self, given: set[int]) -> str:
        dag = self.dags[self.dags.connecting(self.x, self.y, given)[0]]
        path = _connecting_path(dag, self.x, self.y, given)
        steps = (f"{'->' if b in dag[a] else '<-'} {self.name(b)}" for a, b in pairwise(path))
        return " ".join([self.name(self.x), *steps])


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
