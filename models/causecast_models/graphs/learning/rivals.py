"""DAGs that explain the table's independences nearly as well as the best one, or with fewer edges.

Reversing a -> b loses nothing if both first take each other's parents (Shachter 1986). Parents
that are not needed are then dropped. The evidence for a direction is what the reversed graph
loses by that. A score with curves also prefers one of the two complete families to the other,
only because its form suits them better. That part is no evidence of a cause, and is taken off.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import chain

import networkx as nx
import numpy as np

from causecast_models.arrays import Bools, Floats
from causecast_models.graphs.graph import as_dag
from causecast_models.graphs.knowledge import Rules
from causecast_models.graphs.learning.greedy import MIN_GAIN, Parents, climb, is_ancestor, to_arcs
from causecast_models.graphs.learning.scores import Score, column_masks, members
from causecast_models.graphs.learning.skeleton import Tests
from causecast_models.graphs.orientation import colliders, equivalence_class
from causecast_models.progress import Progress

MARGIN = math.log(20)
"""A Bayes factor of 20 is where strong evidence begins (Kass and Raftery 1995)."""
ALPHA = 1e-3
"""About the level at which the score itself adds an edge, with 20 variables and 1,000 rows."""
MAX_DEPTH, MAX_DAGS_PER_ARC = 4, 30
"""Reversals in a row, and DAGs reached from one arc. They bound time."""


class Rivals:
    def __init__(
        self, score: Score, rules: Rules, tests: Tests | None, excess: Floats, progress: Progress
    ) -> None:
        """`tests` are for a score with curves. An additive model can miss a dependence that runs
        against the causal direction, so a parent is then dropped only if a test agrees.
        `excess` is [a, b]: that pair's design effect, relative to the smallest."""
        self._score, self._rules, self._tests, self._progress = score, rules, tests, progress
        self._banned, self._joined = column_masks(rules.banned), column_masks(rules.adjacent)
        self._earlier, self._excess = column_masks(rules.precedes), excess
        self._reversed, self._pruned = cache(self._reverse), cache(self._prune)

    def sparsest(self, dag: Bools) -> Bools:
        """Move to a better rival with fewer edges while there is one, as in the greedy sparsest
        permutation search of Solus, Wang and Uhler (2021)."""
        best: Parents | None = tuple(column_masks(dag))
        while best:
            current = best
            better = (one for gain, one in self._around(current) if gain > MIN_GAIN)
            best = next((one for one in better if _edges(one) < _edges(current)), None)
        return to_arcs(current)

    def reordered(self, dag: Bools, like: Bools) -> Bools:
        """The edges of both DAGs in the order of `like`, with any more that are then needed, and
        without those that are not."""
        order = nx.topological_sort(as_dag(like | self._rules.precedes))
        places = np.argsort(list(order))
        banned = self._rules.banned | (places[:, None] >= places)
        ordered, joined = replace(self._rules, banned=banned), (like | dag | dag.T) & ~banned
        grown = joined | climb(self._score, ordered, joined, self._progress)
        return to_arcs([self._pruned(*family) for family in enumerate(column_masks(grown))])

    def disputed(self, dag: Bools, others: Sequence[Bools] = ()) -> Bools:
        """[a, b]: whether the equivalence class of a rival, or one of `others`, allows b -> a."""
        found, classes = np.zeros_like(dag), set[bytes]()
        near = (to_arcs(parents) for _, parents in self._around(tuple(column_masks(dag))))
        for rival in chain(others, near):
            if (key := np.packbits([rival | rival.T, colliders(rival)]).tobytes()) not in classes:
                classes.add(key)
                pattern = equivalence_class(rival, self._rules.banned, self._rules.precedes)
                found |= pattern.adjacent & ~pattern.arcs
        return found

    def _around(self, start: Parents) -> Iterator[tuple[float, Parents]]:
        """Each rival with its gain: from every arc, a breadth-first walk over adjoining arcs."""
        seen = {start}
        for first in [(a, b) for b, mask in enumerate(start) for a in members(mask)]:
            self._progress("Weighing directions", 1)
            waiting = [(0.0, start, [first], 1)]
            for total, parents, arcs, depth in waiting:
                for a, b in arcs:
                    if len(waiting) > MAX_DAGS_PER_ARC or not self._may_reverse(parents, a, b):
                        continue
                    gain, of_a, of_b = self._reversed(a, b, parents[a], parents[b])
                    changed = list(parents)
                    changed[a], changed[b] = of_a, of_b
                    if total + gain > -MARGIN and (rival := tuple(changed)) not in seen:
                        seen.add(rival)
                        yield total + gain, rival
                        onward = _touching(rival, 1 << a | 1 << b) if depth < MAX_DEPTH else []
                        waiting.append((total + gain, rival, onward, depth + 1))

    def _may_reverse(self, parents: Parents, a: int, b: int) -> bool:
        without = list(parents)
        without[b] ^= 1 << a
        return not (self._banned[a] >> b & 1 or is_ancestor(a, b, without, self._earlier))

    def _reverse(self, a: int, b: int, of_a: int, of_b: int) -> tuple[float, int, int]:
        """The gain, and the two new sets of parents."""

        def pair(for_a: int, for_b: int) -> float:
            return self._score.family(a, for_a) + self._score.family(b, for_b)

        both = (of_a | of_b) & ~(1 << a)
        all_a, all_b = both & ~self._banned[a], both & ~self._banned[b]
        new = self._pruned(a, all_a | 1 << b), self._pruned(b, all_b)
        form = pair(all_a | 1 << b, all_b) - pair(all_a, all_b | 1 << a) if self._tests else 0
        return (pair(*new) - pair(of_a, of_b) - form) / self._excess[a, b], *new

    def _prune(self, child: int, parents: int) -> int:
        family, tests = self._score.family, self._tests
        spare = members(parents & ~self._joined[child])
        for one in sorted(spare, key=lambda one: -round(family(child, parents ^ 1 << one), 5)):
            fewer = parents ^ 1 << one
            if family(child, fewer) < family(child, parents):
                break
            if not tests or tests.p_value(child, one, members(fewer)) > ALPHA:
                return self._pruned(child, fewer)
        return parents


def _edges(parents: Parents) -> int:
    return sum(mask.bit_count() for mask in parents)


def _touching(parents: Parents, nodes: int) -> list[tuple[int, int]]:
    masks = (mask if nodes >> child & 1 else mask & nodes for child, mask in enumerate(parents))
    return [(parent, child) for child, mask in enumerate(masks) if mask for parent in members(mask)]
