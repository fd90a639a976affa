"""Hill climbing and TABU search: one arc added, dropped or reversed at a time."""

from collections import deque
from collections.abc import Iterator

import numpy as np

from causecast_models.arrays import Bools
from causecast_models.graphs.graph import closure
from causecast_models.graphs.knowledge import Rules
from causecast_models.graphs.learning.scores import Score, column_masks, members
from causecast_models.graphs.orientation import extension
from causecast_models.progress import Progress

MIN_GAIN = 1e-4  # Above the rounding in `Score.gains`.
TABU_STEPS = 60
"""How many graphs are remembered, and how many steps may pass without a new best. A judgement."""

Parents = tuple[int, ...]


def to_arcs(parents: Parents | list[int]) -> Bools:
    arcs = np.zeros((len(parents),) * 2, bool)
    for child, mask in enumerate(parents):
        arcs[members(mask), child] = True
    return arcs


def starting_graph(rules: Rules) -> Bools:
    arcs = rules.required | rules.initial
    before = closure(arcs | rules.precedes)
    loose = rules.adjacent & ~before & ~before.T
    return np.asarray(arcs | (rules.adjacent & extension(before, loose)))


def climb(score: Score, rules: Rules, start: Bools, progress: Progress, patience: int = 0) -> Bools:
    """With `patience` it is TABU search: it passes local maxima, avoiding recent graphs."""
    walk = _Neighbourhood(score, rules, start)
    best, best_total, total, stalled = walk.parents, 0.0, 0.0, 0
    recent = deque([best], maxlen=TABU_STEPS)
    for step in range(100 * len(start) + 1_000):
        progress("Searching", step / (step + len(start)))
        gain, parents = next((m for m in walk.moves() if m[1] not in recent), (-np.inf, best))
        is_record = total + gain > best_total + MIN_GAIN
        if gain == -np.inf or (not is_record and stalled >= patience):
            break
        walk.go(parents)
        recent.append(parents)
        total, stalled = total + gain, 0 if is_record else stalled + 1
        if is_record:
            best, best_total = parents, total
    return to_arcs(best)


class _Neighbourhood:
    def __init__(self, score: Score, rules: Rules, start: Bools) -> None:
        self._score, self._rules = score, rules
        self._earlier = column_masks(rules.precedes)
        self._arcs = np.zeros_like(start)
        self._toggles = np.zeros(start.shape)
        """[source, target]: the gain from adding that arc or, if it is there, dropping it."""
        self.parents: Parents = (-1,) * len(start)
        self.go(tuple(column_masks(start)))

    def go(self, parents: Parents) -> None:
        for child, (mask, old) in enumerate(zip(parents, self.parents, strict=True)):
            if mask != old:
                gains, now = self._score.gains(child, mask), self._score.family(child, mask)
                gains[self._rules.banned[:, child]] = -np.inf
                for parent in members(mask):
                    gains[parent] = round(self._score.family(child, mask ^ 1 << parent) - now, 5)
                self._toggles[:, child], self._arcs[:, child] = gains, False
                self._arcs[members(mask), child] = True
        self.parents = parents

    def moves(self) -> Iterator[tuple[float, Parents]]:
        """The legal ones, best first. Where b -> a stands, [a, b] is its reversal."""
        gains = self._toggles.copy()
        sources, targets = np.nonzero(self._arcs)
        gains[targets, sources] = (gains[targets, sources] + gains[sources, targets]).round(4)
        gains[self._arcs & self._rules.adjacent] = -np.inf
        while (gain := gains.flat[best := int(gains.argmax())]) > -np.inf:
            gains.flat[best] = -np.inf
            source, target = divmod(best, len(gains))
            parents = list(self.parents)
            parents[target] ^= 1 << source
            parents[source] &= ~(1 << target)
            is_dropped = self._arcs[source, target]
            if is_dropped or not is_ancestor(target, source, parents, self._earlier):
                yield gain, tuple(parents)


def is_ancestor(node: int, of: int, parents: list[int], earlier: list[int]) -> bool:
    """Counting an earlier tier as an ancestor, which makes a broken tier a cycle."""
    seen = frontier = 1 << of
    while frontier and not seen >> node & 1:
        above = 0
        for one in members(frontier):
            above |= parents[one] | earlier[one]
        frontier = above & ~seen
        seen |= above
    return bool(seen >> node & 1)
