"""Which pairs are adjacent, by tests of independence: PC-Stable's search, and MMPC."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, combinations

import numpy as np

from causecast_models.arrays import Bools
from causecast_models.errors import TooLarge
from causecast_models.graphs.knowledge import Rules
from causecast_models.progress import Progress

MAX_TESTS = 2_000_000  # Bounds time and memory.

Given = tuple[int, ...]


class Tests:
    """Remembers each p-value, and for each pair the set under which it was highest."""

    def __init__(
        self, test: Callable[[int, int, Sequence[int]], float], alpha: float, progress: Progress
    ) -> None:
        self._test, self.alpha, self._progress = test, alpha, progress
        self._known: dict[tuple[int, int, Given], float] = {}
        self._best: dict[tuple[int, int], tuple[float, Given]] = {}

    def p_value(self, x: int, y: int, given: Iterable[int]) -> float:
        key = (*(pair := (min(x, y), max(x, y))), tuple(sorted(given)))
        if key not in self._known:
            if (done := len(self._known)) >= MAX_TESTS:
                raise TooLarge(
                    "GRAPH_TOO_DENSE",
                    f"The search has passed {MAX_TESTS:,} tests. Lower alpha, choose fewer "
                    "columns, or use the default algorithm.",
                )
            self._progress("Testing independences", done / (done + 20_000))
            self._known[key] = p_value = round(self._test(*key), 12)
            if pair not in self._best or p_value > self._best[pair][0]:
                self._best[pair] = p_value, key[2]
        return self._known[key]

    def separates(self, x: int, y: int, sets: Iterable[Given]) -> bool:
        return any(self.p_value(x, y, given) > self.alpha for given in sets)

    def separator(self, x: int, y: int) -> tuple[float, Given]:
        return self._best.get((min(x, y), max(x, y)), (0.0, ()))


def subsets(nodes: Sequence[int], most: int) -> Iterator[Given]:
    return chain.from_iterable(combinations(nodes, n) for n in range(min(most, len(nodes)) + 1))


def neighbours(adjacent: Bools) -> list[list[int]]:
    return [np.flatnonzero(row).tolist() for row in adjacent]


def stable_skeleton(tests: Tests, rules: Rules) -> Bools:
    """Neighbours are frozen for each size of set, so their order does not matter (Colombo and
    Maathuis 2014). Only what knowledge forbids outright is left out at the start."""
    adjacent = ~(rules.banned & rules.banned.T)
    for size in range(len(adjacent)):
        around = neighbours(adjacent)
        if max(map(len, around)) <= size:
            break
        for x, y in np.argwhere(adjacent & ~rules.adjacent).tolist():
            others = [node for node in around[x] if node != y]
            if adjacent[x, y] and tests.separates(x, y, combinations(others, size)):
                adjacent[x, y] = adjacent[y, x] = False
    return adjacent


def unshielded_colliders(tests: Tests, adjacent: Bools) -> list[tuple[int, int, int]]:
    """Each a -> b <- c, surest first, judged by the set that best separates a and c (PC-Max)."""
    around, found = neighbours(adjacent), []
    shared = adjacent.astype(np.float32) @ adjacent.astype(np.float32) > 0
    for a, c in np.argwhere(np.triu(shared & ~adjacent, 1)).tolist():
        most = max(len(tests.separator(a, c)[1]) + 1, 3)
        for given in chain(subsets(around[a], most), subsets(around[c], most)):
            tests.p_value(a, c, given)
        p_value, given = tests.separator(a, c)
        found += [(-p_value, a, b, c) for b in around[a] if adjacent[b, c] and b not in given]
    return [(a, b, c) for _, a, b, c in sorted(found)]


def max_min_skeleton(tests: Tests, rules: Rules) -> Bools:
    """MMPC: pairs in which each is the other's parent or child (Tsamardinos and others 2006)."""
    chosen = np.zeros_like(rules.banned)
    for x, candidates in enumerate(neighbours(~(rules.banned & rules.banned.T))):
        kept: list[int] = []
        weakest = {y: tests.p_value(x, y, ()) for y in candidates}
        while weakest := {y: p_value for y, p_value in weakest.items() if p_value <= tests.alpha}:
            del weakest[new := min(weakest, key=weakest.__getitem__)]
            for y in weakest:
                for given in subsets(kept, 2):
                    if weakest[y] <= tests.alpha:
                        weakest[y] = max(weakest[y], tests.p_value(x, y, (*given, new)))
            kept.append(new)
        for y in kept.copy():
            if tests.separates(x, y, subsets([node for node in kept if node != y], 4)):
                kept.remove(y)
        chosen[x, kept] = True
    return np.asarray((chosen & chosen.T) | rules.adjacent)
