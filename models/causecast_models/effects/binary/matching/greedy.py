"""Matching without replacement: each row in turn takes its nearest row that is still free."""

from collections.abc import Callable

import numpy as np

from causecast_models.arrays import Floats, Ints
from causecast_models.effects.binary.matching.runs import ROUNDING
from causecast_models.effects.binary.matching.sets import Matching, Pairs
from causecast_models.progress import Progress

Take = Callable[[int], int]
"""Claims a match for the row at this place in the queue, and returns it, or -1."""


def greedy_pairs(rows: Ints, take: Take, k: int, progress: Progress) -> Pairs:
    """Every row gets its first match before any gets a second, as in MatchIt."""
    found = np.empty((k, len(rows)), np.int64)
    for turn in range(k):
        for place in range(len(rows)):
            if place % 256 == 0:
                progress("Matching", (turn + place / len(rows)) / k)
            found[turn, place] = take(place)
    places, turns = np.nonzero(found.T >= 0)
    return Pairs(rows[places], found[turns, places], 1 / np.bincount(places)[places])


def share_equally(pairs: Pairs, groups: Ints) -> Matching:
    """Rows of one group are interchangeable, so which of them was taken must not matter."""

    def average(values: Floats) -> Floats:
        return np.asarray((np.bincount(groups, values) / np.bincount(groups))[groups])

    target = average(np.bincount(pairs.rows, pairs.shares, len(groups)).astype(float).round())
    uses = average(np.bincount(pairs.matches, pairs.shares, len(groups)).astype(float))
    return Matching(target, target + uses, lambda: pairs)


def nearest_free_by_score(positions: Floats, rows: Ints, pool: Ints, caliper: float) -> Take:
    """`pool` is in order. Union-find links skip taken rows, so a search is about constant time."""
    ordered = [-np.inf, *positions[pool].tolist(), np.inf]
    points, members = positions[rows].tolist(), pool.tolist()
    slots = (np.searchsorted(positions[pool], positions[rows]) + 1).tolist()
    downward, upward = list(range(len(ordered))), list(range(len(ordered)))

    def free(links: list[int], slot: int) -> int:
        while links[slot] != slot:
            links[slot] = links[links[slot]]
            slot = links[slot]
        return slot

    def take(place: int) -> int:
        below, above = free(downward, slots[place] - 1), free(upward, slots[place])
        gaps = points[place] - ordered[below], ordered[above] - points[place]
        if not min(gaps) <= caliper + ROUNDING:
            return -1
        slot = below if gaps[0] <= gaps[1] + ROUNDING else above
        downward[slot], upward[slot] = slot - 1, slot + 1
        return int(members[slot - 1])

    return take
