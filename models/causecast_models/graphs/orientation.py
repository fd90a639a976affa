"""Orienting edges from colliders and from knowledge: Meek's rules, CPDAGs and extensions."""

from collections.abc import Iterator

import numpy as np

from causecast_models.arrays import Bools, Ints
from causecast_models.graphs.graph import ARROW, TAIL, closure, marked
from causecast_models.progress import checkpoint


class Pattern:
    """A partially directed graph. It never takes an arc that closes a cycle or breaks a rule."""

    def __init__(
        self, adjacent: Bools, banned: Bools | None = None, precedes: Bools | None = None
    ) -> None:
        self.adjacent = adjacent.copy()
        self.arcs = np.zeros_like(adjacent)
        self._banned = np.zeros_like(adjacent) if banned is None else banned
        self._precedes = np.zeros_like(adjacent) if precedes is None else precedes.copy()

    @property
    def undirected(self) -> Bools:
        return np.asarray(self.adjacent & ~self.arcs & ~self.arcs.T)

    @property
    def marks(self) -> Ints:
        return np.where(self.arcs, ARROW, self.adjacent * TAIL).astype(np.int8)

    def allows(self, source: int, target: int) -> bool:
        return not (self._banned[source, target] or self._precedes[target, source])

    def orient(self, source: int, target: int) -> bool:
        checkpoint()
        if not self.allows(source, target):
            return False
        self.arcs[source, target] = True
        before, after = self._precedes[:, source].copy(), self._precedes[target].copy()
        before[source] = after[target] = True
        self._precedes[before] |= after
        return True

    def orient_all(self, arcs: Bools) -> None:
        for source, target in np.argwhere(arcs):
            self.orient(source, target)

    def complete(self, *, by_colliders: bool = True) -> None:
        """Apply Meek's rules (1995) until nothing changes. Without `by_colliders`, only rule 2."""
        changed = True
        while changed:
            changed = False
            for a, b in np.argwhere(self.undirected):
                checkpoint()
                if self.arcs[b, a]:
                    continue
                if not self.allows(b, a) or (by_colliders and self._is_implied(a, b)):
                    changed |= self.orient(a, b)

    def _is_implied(self, a: int, b: int) -> bool:
        """Rules 1, 3 and 4: whether b -> a would force a new collider. Rule 2 is in `allows`."""
        adjacent, arcs = self.adjacent, self.arcs
        if (arcs[:, a] & ~adjacent[b]).any():
            return True
        undirected = adjacent[a] & ~arcs[a] & ~arcs[:, a]
        undirected[b] = False
        middles = np.flatnonzero(undirected & arcs[:, b])
        if np.triu(~adjacent[np.ix_(middles, middles)], 1).any():
            return True
        return bool(arcs[np.ix_(undirected & ~adjacent[b], adjacent[a] & arcs[:, b])].any())


def colliders(dag: Bools) -> Bools:
    """The arcs of a -> c <- b, where a and b are not adjacent."""
    apart = ~(dag | dag.T | np.eye(len(dag), dtype=bool))
    return np.asarray(dag & (apart.astype(np.float32) @ dag.astype(np.float32) > 0))


def equivalence_class(
    dag: Bools, banned: Bools | None = None, precedes: Bools | None = None
) -> Pattern:
    """The CPDAG, with any further directions that the rules imply (the maximally oriented PDAG)."""
    pattern = Pattern(dag | dag.T, banned, precedes)
    pattern.orient_all(colliders(dag))
    pattern.complete()
    return pattern


def extension(arcs: Bools, undirected: Bools) -> Bools:
    """A consistent extension: a DAG with no new collider, if one exists (Dor and Tarsi 1992)."""
    dag, adjacent = arcs.copy(), arcs | arcs.T | undirected | np.eye(len(arcs), dtype=bool)
    left, children = np.ones(len(arcs), bool), arcs.sum(axis=1)
    while left.any():
        checkpoint()
        sinks = np.flatnonzero(left & (children == 0))
        near = ((s, np.ix_(undirected[s] & left, adjacent[s] & left)) for s in sinks)
        sink = next((s for s, pairs in near if adjacent[pairs].all()), sinks[0])
        dag[:, sink] |= undirected[sink] & left
        left[sink] = False
        children -= arcs[:, sink]
    return dag


def constrained_extension(marks: Ints, banned: Bools, precedes: Bools) -> Bools:
    """A DAG extension that obeys the rules, with edges leading away from the earliest nodes."""
    pattern = Pattern(marks > 0, banned, precedes)
    pattern.orient_all(marked(marks, "->"))
    if not precedes.any():
        return extension(pattern.arcs, pattern.undirected)
    for a in np.argsort(-precedes.sum(axis=1), kind="stable").tolist():
        for b in np.flatnonzero(pattern.undirected[a]).tolist():
            if pattern.undirected[a, b] and (pattern.orient(a, b) or pattern.orient(b, a)):
                pattern.complete()
    return pattern.arcs


def orientations(arcs: Bools, undirected: Bools) -> Iterator[Bools]:
    """Every acyclic way to direct the undirected edges."""
    pairs = np.argwhere(np.triu(undirected))

    def onward(dag: Bools, leads: Bools, done: int) -> Iterator[Bools]:
        if done == len(pairs):
            yield dag
            return
        for source, target in (pairs[done], pairs[done][::-1]):
            if not leads[target, source]:
                grown = dag.copy()
                grown[source, target] = True
                further = leads | np.outer(leads[:, source], leads[target])
                yield from onward(grown, further, done + 1)

    return onward(arcs, closure(arcs) | np.eye(len(arcs), dtype=bool), 0)
