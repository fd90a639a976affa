"""One run of an algorithm on one sample."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import networkx as nx
import numpy as np

from causecast_models.arrays import Bools, Floats, Ints
from causecast_models.errors import Unanswerable
from causecast_models.graphs.knowledge import Rules
from causecast_models.graphs.learning import imputation
from causecast_models.graphs.learning.curves import Curves
from causecast_models.graphs.learning.fci import fci
from causecast_models.graphs.learning.greedy import TABU_STEPS, climb, starting_graph
from causecast_models.graphs.learning.options import LearningOptions
from causecast_models.graphs.learning.orders import search_orders
from causecast_models.graphs.learning.pc import pc
from causecast_models.graphs.learning.rivals import Rivals
from causecast_models.graphs.learning.scores import (
    Counts,
    Covariances,
    Score,
    Statistics,
    column_masks,
)
from causecast_models.graphs.learning.skeleton import Tests, max_min_skeleton
from causecast_models.graphs.orientation import Pattern, equivalence_class, extension
from causecast_models.graphs.variables import Variable
from causecast_models.progress import Progress, portion

MAX_PENALTY_RATIO = 2  # Edges' penalties count as unequal beyond this. A judgement.


@dataclass(frozen=True)
class Structure:
    marks: Ints
    kind: str
    origins: dict[str, Bools]
    """Pairs that are adjacent for another reason than the data."""
    disputed: Bools
    """[a, b]: whether a nearly as good graph has b -> a."""


@dataclass(frozen=True)
class Search:
    options: LearningOptions
    rules: Rules
    connected: bool
    design_effect: float
    """The smallest design effect of any pair of variables."""
    excess: Floats
    """[a, b]: this pair's design effect over that one. It is large if both describe clusters."""
    weighs_directions: bool = True

    def run(
        self, variables: Sequence[Variable], random: np.random.Generator, progress: Progress
    ) -> Structure:
        statistics, straight = self._statistics(variables, random, portion(progress, 0, 0.1))
        rules, progress = self.rules, portion(progress, 0.1, 1)

        def test(x: int, y: int, given: Sequence[int]) -> float:
            return statistics.test(x, y, given, self.excess[x, y])

        tests, origins = Tests(test, self.options.alpha, progress), {}
        if self.options.algorithm == "fci":
            undisputed = np.zeros_like(rules.adjacent)
            return Structure(fci(tests, rules), "pag", {"knowledge": rules.adjacent}, undisputed)
        plain = replace(rules, discounts=np.ones(len(variables)))
        score, ties = self._score(statistics, plain), list[Bools]()
        rivals = Rivals(score, plain, None if straight is None else tests, self.excess, progress)
        if self.options.algorithm == "pc":
            pattern, is_class = pc(tests, rules)
            dag = extension(pattern.arcs, pattern.undirected)
        else:
            dag = self._by_score(score, tests, plain, progress)
            if straight is not None:
                # A spline's functional form can favour the wrong direction, so the linear
                # model's ordering is kept unless it needs more edges.
                found = [rivals.sparsest(one) for one in (rivals.reordered(dag, straight), dag)]
                dag, *ties = (one for one in found if one.sum() == min(map(np.sum, found)))
            pattern, is_class = equivalence_class(dag, rules.banned, rules.precedes), True
            if (rules.discounts > 1).any():
                favoured = self._by_score(self._score(statistics, rules), tests, rules, progress)
                pattern, origins["target"] = self._without_false_directions(favoured, pattern)
                is_class = False
        if self.connected:
            origins["connection"] = _connect(pattern, self._score(statistics, rules))
            is_class &= not origins["connection"].any()
        kind = "dag" if not pattern.undirected.any() else "cpdag" if is_class else "partial"
        disputed = rivals.disputed(dag, ties) if self.weighs_directions else np.zeros_like(dag)
        return Structure(pattern.marks, kind, origins | {"knowledge": rules.adjacent}, disputed)

    def _statistics(
        self, variables: Sequence[Variable], random: np.random.Generator, progress: Progress
    ) -> tuple[Statistics, Bools | None]:
        """The statistics and, if they are of curves, the DAG that straight lines gave."""
        dag = starting_graph(self.rules)

        def improve(statistics: Statistics) -> Bools:
            nonlocal dag
            score = self._score(statistics, self.rules)
            dag = search_orders(score, self.rules, dag, progress, rounds=1)
            return (dag := climb(score, self.rules, dag, progress))

        if all(variable.states for variable in variables):
            filled = imputation.of_states(variables, lambda f: improve(Counts(f)), random)
            prior_rows = self.options.prior_rows if self.options.score == "bdeu" else 0
            return Counts(filled, prior_rows, self.design_effect), None
        widths = [variable.width for variable in variables]
        columns = imputation.of_columns(
            variables, lambda c: improve(Covariances(c, widths)), random
        )
        lines = Covariances(columns, widths, self.design_effect)
        if self.options.linear:
            return lines, None
        start, straight = imputation.completed(variables, columns), improve(lines)
        if not (curves := Curves(start, self.design_effect)).bends(straight, self._edge_penalty):
            return lines, None
        if any(variable.missing.any() for variable in variables):
            filled = imputation.of_curves(variables, start, lambda f: improve(Curves(f)), random)
            curves = Curves(filled, self.design_effect)
        return curves, straight

    @property
    def _edge_penalty(self) -> float:
        penalty = self.options.edge_penalty
        return math.log(len(self.rules.banned)) if penalty is None else penalty

    def _score(self, statistics: Statistics, rules: Rules) -> Score:
        """An edge's penalty is multiplied by its pair's `excess`. That depends only on which
        pairs are adjacent, so equivalent DAGs still score alike."""
        per_parameter = np.log(np.maximum(statistics.rows / self.excess, math.e)) / 2
        price = self._edge_penalty + per_parameter * statistics.edge_parameters
        return Score(statistics, rules.discounts, self._edge_penalty + (self.excess - 1) * price)

    def _by_score(self, score: Score, tests: Tests, rules: Rules, progress: Progress) -> Bools:
        algorithm = self.options.algorithm
        # With unequal penalties, several false edges could replace one true edge.
        if algorithm == "mmhc" or self.excess.max() > MAX_PENALTY_RATIO:
            near = max_min_skeleton(tests, rules) | rules.initial | rules.initial.T
            rules = replace(rules, banned=rules.banned | ~near)
        dag = starting_graph(rules)
        if algorithm == "order":
            dag = climb(score, rules, dag, portion(progress, 0, 0.05))
            dag = search_orders(score, rules, dag, portion(progress, 0.05, 0.95))
            progress = portion(progress, 0.95, 1)
        climbed = climb(score, rules, dag, progress, 0 if algorithm == "hc" else TABU_STEPS)
        # Hill climbing assumes normal noise, so it may undo a better ordering.
        return max(climbed, dag, key=score.total) if algorithm == "order" else climbed

    def _without_false_directions(self, dag: Bools, plain: Pattern) -> tuple[Pattern, Bools]:
        """A lower penalty pulls arcs into a target. Only directions found without it are kept."""
        favoured = equivalence_class(dag, self.rules.banned, self.rules.precedes)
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
