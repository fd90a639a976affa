"""One run of an algorithm on one sample."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import networkx as nx
import numpy as np

from causecast_models.arrays import Bools, Ints
from causecast_models.errors import Unanswerable
from causecast_models.graphs.knowledge import Rules
from causecast_models.graphs.learning.fci import fci
from causecast_models.graphs.learning.greedy import TABU_STEPS, climb, starting_graph
from causecast_models.graphs.learning.imputation import impute_columns, impute_states
from causecast_models.graphs.learning.options import LearningOptions
from causecast_models.graphs.learning.orders import search_orders
from causecast_models.graphs.learning.pc import pc
from causecast_models.graphs.learning.scores import (
    Counts,
    Covariances,
    Score,
    Statistics,
    column_masks,
)
from causecast_models.graphs.learning.skeleton import Tests, max_min_skeleton
from causecast_models.graphs.orientation import Pattern, equivalence_class
from causecast_models.graphs.variables import Variable
from causecast_models.progress import Progress, portion


@dataclass(frozen=True)
class Structure:
    marks: Ints
    kind: str
    origins: dict[str, Bools]
    """Pairs that are adjacent for another reason than the data."""


@dataclass(frozen=True)
class Search:
    options: LearningOptions
    rules: Rules
    connected: bool

    def run(
        self, variables: Sequence[Variable], random: np.random.Generator, progress: Progress
    ) -> Structure:
        statistics = self._statistics(variables, random, portion(progress, 0, 0.1))
        rules, progress = self.rules, portion(progress, 0.1, 1)
        tests, origins = Tests(statistics.test, self.options.alpha, progress), {}
        if self.options.algorithm == "fci":
            return Structure(fci(tests, rules), "pag", {"knowledge": rules.adjacent})
        if self.options.algorithm == "pc":
            pattern, is_class = pc(tests, rules)
        else:
            pattern, is_class = self._by_score(statistics, tests, rules, progress), True
            if (rules.discounts > 1).any():
                plain = replace(rules, discounts=np.ones(len(variables)))
                pattern, origins["target"] = self._without_false_directions(
                    pattern, self._by_score(statistics, tests, plain, progress)
                )
                is_class = False
        if self.connected:
            origins["connection"] = _connect(pattern, self._score(statistics, rules))
            is_class &= not origins["connection"].any()
        kind = "dag" if not pattern.undirected.any() else "cpdag" if is_class else "partial"
        return Structure(pattern.marks, kind, origins | {"knowledge": rules.adjacent})

    def _statistics(
        self, variables: Sequence[Variable], random: np.random.Generator, progress: Progress
    ) -> Statistics:
        dag = starting_graph(self.rules)

        def improve(statistics: Statistics) -> Bools:
            nonlocal dag
            score = self._score(statistics, self.rules)
            dag = search_orders(score, self.rules, dag, progress, rounds=1)
            return (dag := climb(score, self.rules, dag, progress))

        if all(variable.states for variable in variables):
            filled = impute_states(variables, lambda filled: improve(Counts(filled)), random)
            return Counts(filled, self.options.prior_rows if self.options.score == "bdeu" else 0)
        widths = [variable.width for variable in variables]
        columns = impute_columns(variables, lambda c: improve(Covariances(c, widths)), random)
        return Covariances(columns, widths)

    def _score(self, statistics: Statistics, rules: Rules) -> Score:
        penalty = self.options.edge_penalty
        penalty = math.log(len(rules.banned)) if penalty is None else penalty
        return Score(statistics, rules.discounts, penalty)

    def _by_score(
        self, statistics: Statistics, tests: Tests, rules: Rules, progress: Progress
    ) -> Pattern:
        algorithm, score, allowed = self.options.algorithm, self._score(statistics, rules), rules
        if algorithm == "mmhc":
            near = max_min_skeleton(tests, rules) | rules.initial | rules.initial.T
            allowed = replace(rules, banned=rules.banned | ~near)
        dag = starting_graph(rules)
        if algorithm == "order":
            dag = climb(score, rules, dag, portion(progress, 0, 0.05))
            dag = search_orders(score, rules, dag, portion(progress, 0.05, 0.95))
            progress = portion(progress, 0.95, 1)
        dag = climb(score, allowed, dag, progress, 0 if algorithm == "hc" else TABU_STEPS)
        return equivalence_class(dag, rules.banned, rules.precedes)

    def _without_false_directions(self, favoured: Pattern, plain: Pattern) -> tuple[Pattern, Bools]:
        """A lower penalty pulls arcs into a target. Only directions found without it are kept."""
        pattern = Pattern(favoured.adjacent, self.rules.banned, self.rules.precedes)
        pattern.orient_all(favoured.arcs & (plain.arcs | self.rules.banned.T))
        pattern.complete(by_colliders=False)
        return pattern, favoured.adjacent & ~plain.adjacent


def _connect(pattern: Pattern, score: Score) -> Bools:
    """Join the components by the best-scoring edges, as Kruskal's algorithm does. Only knowledge
    directs these edges."""
    parts = nx.utils.UnionFind(range(len(pattern.arcs)))
    for a, b in np.argwhere(pattern.adjacent).tolist():
        parts.union(a, b)
    gains = np.stack([score.gains(b, mask) for b, mask in enumerate(column_masks(pattern.arcs))])
    added = np.zeros_like(pattern.arcs)
    for pair in np.argsort(-gains, axis=None, kind="stable").tolist():
        b, a = divmod(pair, len(gains))
        if parts[a] != parts[b] and pattern.allows(a, b):
            parts.union(a, b)
            added[a, b] = added[b, a] = pattern.adjacent[a, b] = pattern.adjacent[b, a] = True
            pattern.complete(by_colliders=False)
    if len(list(parts.to_sets())) > 1:
        message = "Every edge that would connect this graph breaks a tier or a forbidden arc."
        raise Unanswerable("CANNOT_CONNECT", message, field="connected")
    return added
