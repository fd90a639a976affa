"""FCI, which allows for hidden common causes, with Zhang's (2008) rules for no selection bias."""

from collections import deque
from collections.abc import Iterator
from itertools import combinations, islice

import numpy as np

from causecast_models.arrays import Bools, Ints
from causecast_models.graphs.graph import ARROW, CIRCLE, TAIL
from causecast_models.graphs.knowledge import Rules
from causecast_models.graphs.learning.skeleton import (
    Tests,
    neighbours,
    stable_skeleton,
    subsets,
    unshielded_colliders,
)
from causecast_models.graphs.orientation import Pattern

MAX_SET_SIZE, MAX_SETS_PER_PAIR = 4, 2_000
"""Judgements that bound the search of Possible-D-SEP, which is otherwise exponential."""


def fci(tests: Tests, rules: Rules) -> Ints:
    first = _Pag(stable_skeleton(tests, rules), tests, rules)
    adjacent = first.adjacent.copy()
    for x, near in enumerate(neighbours(first.adjacent)):
        far = first.possible_separators(x)
        for y in near:
            sets = subsets([node for node in far if node != y], MAX_SET_SIZE)
            few = islice(sets, MAX_SETS_PER_PAIR)
            if adjacent[x, y] and not rules.adjacent[x, y] and tests.separates(x, y, few):
                adjacent[x, y] = adjacent[y, x] = False
    pag = _Pag(adjacent, tests, rules)
    pag.complete()
    return pag.marks


class _Pag:
    def __init__(self, adjacent: Bools, tests: Tests, rules: Rules) -> None:
        self.adjacent, self._around, self._tests = adjacent, neighbours(adjacent), tests
        self._ancestry = Pattern(adjacent, precedes=rules.precedes)
        self.marks = np.where(adjacent, np.where(rules.precedes, ARROW, CIRCLE), 0).astype(np.int8)
        for a, b in np.argwhere(rules.required).tolist():
            self._direct(a, b)
        for a, b, c in unshielded_colliders(tests, adjacent):
            self._point(a, b)
            self._point(c, b)

    def possible_separators(self, x: int) -> list[int]:
        """Possible-D-SEP: nodes reached from x through colliders and triangles, nearest first."""
        seen = {(x, node): None for node in self._around[x]}
        waiting = deque(seen)
        while waiting:
            a, b = waiting.popleft()
            for c in self._around[b]:
                is_open = self.adjacent[a, c] or self.marks[a, b] == self.marks[c, b] == ARROW
                if is_open and c not in (a, x) and (b, c) not in seen:
                    seen[b, c] = None
                    waiting.append((b, c))
        return list(dict.fromkeys(node for _, node in seen))

    def complete(self) -> None:
        before = None
        while before is None or (before != self.marks).any():
            before = self.marks.copy()
            for a, b in np.argwhere(self.marks == CIRCLE).tolist():
                if self.marks[a, b] == CIRCLE:
                    self._apply_rules(a, b)

    def _apply_rules(self, a: int, b: int) -> None:
        """Try each rule on the circle at b of the edge from a."""
        marks, apart = self.marks, ~self.adjacent
        into_a, into_b = marks[:, a] == ARROW, marks[:, b] == ARROW
        from_a = marks[a] == ARROW
        if (into_b & apart[a] & (np.arange(len(marks)) != a)).any():  # R1
            self._direct(b, a)
        elif (from_a & into_b & ((marks[:, a] == TAIL) | (marks[b] == TAIL))).any() or any(
            apart[pair]
            for pair in combinations(np.flatnonzero(into_b & (marks[:, a] == CIRCLE)), 2)
        ):  # R2 and R3
            self._point(a, b)
        elif found := next(self._discriminating(b, a, into_a), None):  # R4
            start, last = found
            if b in self._tests.separator(start, a)[1]:
                self._direct(b, a)
            else:
                for pair in ((last, b), (a, b), (b, a)):
                    self._point(*pair)
        elif marks[b, a] == ARROW and self._is_ancestor(b, a):
            self._direct(b, a)

    def _discriminating(self, b: int, c: int, into_c: Bools) -> Iterator[tuple[int, int]]:
        """Paths to b through colliders that are parents of c: their start, and last such node."""
        marks, parents = self.marks, into_c & (self.marks[c] == TAIL)
        for last in np.flatnonzero(parents & (marks[b] == ARROW)).tolist():
            seen, waiting = {b, c, last}, deque([last])
            while waiting:
                node = waiting.popleft()
                for other in self._around[node]:
                    if other not in seen and marks[other, node] == ARROW:
                        if not self.adjacent[other, c]:
                            yield other, last
                        elif parents[other] and marks[node, other] == ARROW:
                            seen.add(other)
                            waiting.append(other)

    def _is_ancestor(self, a: int, c: int) -> bool:
        """R8 to R10, for a o-> c."""
        marks = self.marks
        parents = (marks[:, c] == ARROW) & (marks[c] == TAIL)
        if (parents & (marks[a] == ARROW) & (marks[:, a] == TAIL)).any():
            return True
        reach = {
            b: self._uncovered(a, b) for b in self._around[a] if b != c and self._may_lead(a, b)
        }
        if any(c in nodes and not self.adjacent[b, c] for b, nodes in reach.items()):
            return True
        ends = {b: {node for node in nodes if parents[node]} for b, nodes in reach.items()}
        return any(
            not self.adjacent[m, w] and ends[m] and ends[w] and len(ends[m] | ends[w]) > 1
            for m, w in combinations(ends, 2)
        )

    def _uncovered(self, a: int, first: int) -> set[int]:
        """The ends of uncovered, potentially directed paths that leave a by `first`."""
        seen, waiting = {(a, first)}, [(a, first)]
        while waiting:
            previous, node = waiting.pop()
            for other in self._around[node]:
                is_new = other not in (previous, a) and (node, other) not in seen
                if is_new and not self.adjacent[previous, other] and self._may_lead(node, other):
                    seen.add((node, other))
                    waiting.append((node, other))
        return {node for _, node in seen}

    def _may_lead(self, a: int, b: int) -> bool:
        return bool(self.marks[b, a] != ARROW and self.marks[a, b] != TAIL)

    def _point(self, a: int, b: int) -> None:
        if self.marks[a, b] == CIRCLE:
            self.marks[a, b] = ARROW

    def _direct(self, a: int, b: int) -> None:
        is_open = self.marks[b, a] == CIRCLE and self.marks[a, b] != TAIL
        if is_open and self._ancestry.orient(a, b):
            self.marks[b, a], self.marks[a, b] = TAIL, ARROW
