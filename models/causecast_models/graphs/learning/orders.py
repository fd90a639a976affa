"""Search over orderings, in which each node takes its best parents from those before it.

Moving one node to its best place is BOSS (Andrews and others, 2023). Around that runs an iterated
local search: a node and its neighbours move to random places, the order is optimised again, and
the result is kept if its score is no worse.
Knowledge costs nothing here, as tiers and required arcs only bound where a node may go.
"""

from collections.abc import Iterable
from typing import NamedTuple

import networkx as nx
import numpy as np

from causecast_models.arrays import Bools
from causecast_models.graphs.graph import as_dag
from causecast_models.graphs.knowledge import Rules
from causecast_models.graphs.learning.greedy import MIN_GAIN, to_arcs
from causecast_models.graphs.learning.scores import Score, column_masks, mask_of, members
from causecast_models.progress import Progress

PERTURBATIONS_PER_NODE = 6  # A judgement.


class Family(NamedTuple):
    score: float
    parents: int
    consulted: int
    """The family can change only if one of these nodes moves past the child."""


class _Families:
    """Each node's best parents among some predecessors, by grow-shrink with cached steps."""

    def __init__(self, score: Score, rules: Rules) -> None:
        self._score, self._banned = score, rules.banned
        self._joined = column_masks(rules.adjacent)
        self._branches: list[dict[int, list[int]]] = [{} for _ in self._joined]
        self._shrunk: list[dict[tuple[int, int], tuple[float, int]]] = [{} for _ in self._joined]

    def best(self, child: int, before: int) -> Family:
        branches, consulted = self._branches[child], self._joined[child]
        forced = parents = consulted & before
        while True:
            if parents not in branches:
                branches[parents] = self._rank(child, parents)
            for candidate in branches[parents]:
                consulted |= candidate
                if candidate & before:
                    parents |= candidate
                    break
            else:
                break
        shrunk = self._shrunk[child]
        if (parents, forced) not in shrunk:
            shrunk[parents, forced] = self._shrink(child, parents, forced)
        return Family(*shrunk[parents, forced], consulted)

    def _rank(self, child: int, parents: int) -> list[int]:
        gains = self._score.gains(child, parents)
        useful = np.flatnonzero((gains > MIN_GAIN) & ~self._banned[:, child])
        return [1 << node for node in useful[np.argsort(-gains[useful], kind="stable")].tolist()]

    def _shrink(self, child: int, parents: int, forced: int) -> tuple[float, int]:
        family = self._score.family
        while spare := members(parents & ~forced):
            without_one = (parents ^ 1 << one for one in spare)
            fewer = max(without_one, key=lambda mask: round(family(child, mask), 5))
            if family(child, fewer) < family(child, parents) - MIN_GAIN:
                break
            parents = fewer
        return self._score.refined(child, parents), parents


class _Ordering:
    def __init__(self, score: Score, rules: Rules, order: list[int]) -> None:
        self._best = _Families(score, rules).best
        self._bound = column_masks(rules.precedes | rules.precedes.T)
        self.order, self.before = order, [0] * len(order)
        for place in range(1, len(order)):
            self.before[order[place]] = self.before[order[place - 1]] | 1 << order[place - 1]
        self.families = [self._best(node, before) for node, before in enumerate(self.before)]

    @property
    def score(self) -> float:
        return sum(family.score for family in self.families)

    def neighbours(self, node: int) -> int:
        children = (n for n, family in enumerate(self.families) if family.parents >> node & 1)
        return self.families[node].parents | mask_of(children)

    def span(self, node: int) -> tuple[int, int]:
        """The first and last positions in the order that the rules allow this node."""
        low = high = self.order.index(node)
        if not (bound := self._bound[node]):
            return 0, len(self.order) - 1
        while low > 0 and not bound >> self.order[low - 1] & 1:
            low -= 1
        while high < len(self.order) - 1 and not bound >> self.order[high + 1] & 1:
            high += 1
        return low, high

    def best_place(self, node: int) -> int | None:
        """The position with the highest score, if that beats its present one."""
        here, (low, high) = self.order.index(node), self.span(node)
        bit, best_gain, best_place = 1 << node, MIN_GAIN, None
        for places in (range(here - 1, low - 1, -1), range(here + 1, high + 1)):
            own, before, gain = self.families[node], self.before[node], 0.0
            for place in places:
                other = self.order[place]
                before ^= 1 << other
                if own.consulted >> other & 1:
                    gain -= own.score
                    own = self._best(node, before)
                    gain += own.score
                if (theirs := self.families[other]).consulted & bit:
                    gain += self._best(other, self.before[other] ^ bit).score - theirs.score
                if gain > best_gain:
                    best_gain, best_place = gain + MIN_GAIN, place
        return best_place

    def move(self, node: int, place: int) -> int:
        """Returns the nodes that gained or lost an arc."""
        here, touched = self.order.index(node), 0
        passed = self.order[place:here] if place < here else self.order[here + 1 : place + 1]
        self.order.insert(place, self.order.pop(here))
        for other, change in [*((one, 1 << node) for one in passed), (node, mask_of(passed))]:
            self.before[other] ^= change
            if (old := self.families[other]).consulted & change:
                self.families[other] = new = self._best(other, self.before[other])
                if new.parents != old.parents:
                    touched |= new.parents | old.parents | 1 << other
        return touched

    def optimise(self, nodes: Iterable[int], progress: Progress, share: float) -> None:
        """Move these nodes to their best positions, and then any whose arcs changed."""
        waiting = dict.fromkeys(nodes)
        while waiting:
            progress("Searching", share)
            del waiting[node := next(iter(waiting))]
            if (place := self.best_place(node)) is not None:
                waiting |= dict.fromkeys(members(self.move(node, place) & ~(1 << node)))


def search_orders(
    score: Score,
    rules: Rules,
    start: Bools,
    progress: Progress,
    rounds: int = PERTURBATIONS_PER_NODE,
) -> Bools:
    count, random = len(start), np.random.default_rng(0)
    order = list(nx.topological_sort(as_dag(start | rules.precedes)))
    ordering = _Ordering(score, rules, order)
    ordering.optimise(range(count), progress, 0)
    centres = [node for _ in range(rounds) for node in random.permutation(count).tolist()]
    for done, centre in enumerate(centres):
        kept = ordering.order.copy(), ordering.before.copy(), ordering.families.copy()
        previous, touched = ordering.score, 0
        for node in random.permutation(members(ordering.neighbours(centre) | 1 << centre)).tolist():
            low, high = ordering.span(node)
            touched |= ordering.move(node, int(random.integers(low, high + 1)))
        moved = random.permutation(members(touched)).tolist()
        ordering.optimise(moved, progress, done / len(centres))
        if ordering.score < previous - MIN_GAIN:
            ordering.order, ordering.before, ordering.families = kept
    ordering.optimise(range(count), progress, 1)
    return to_arcs([family.parents for family in ordering.families])
