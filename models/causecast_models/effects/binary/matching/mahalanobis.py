"""Matching on all covariates at once. Identical rows are compared once."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from causecast_models.arrays import Floats, Ints
from causecast_models.effects.binary.matching.greedy import Take
from causecast_models.effects.binary.matching.sets import MAX_PAIRS, Pairs, expand
from causecast_models.effects.binary.sample import BinarySample
from causecast_models.errors import TooLarge
from causecast_models.progress import Progress

# The first bounds time and the second memory. They are judgements, not tuned.
MAX_COMPARISONS = 5 * 10**9
COMPARISONS_PER_BLOCK = 2**18
ROUNDING = 1e-11


@dataclass(frozen=True)
class Whitened:
    """Groups of identical rows, whitened so that Mahalanobis distance is plain distance."""

    groups: Ints
    """[row]"""
    points: Floats
    """[group, axis]"""
    positions: Floats
    """[group]: the standardised score, to which the caliper and the strata apply."""
    caliper: float
    limited: Floats
    """[covariate, group]: those with a caliper of their own, in units of it."""

    @classmethod
    def of(
        cls, sample: BinarySample, positions: Floats, caliper: float, widths: dict[int, float]
    ) -> "Whitened":
        """By the covariance within arms, pooled, as in MatchIt."""
        columns = sample.design.matrix[1:]
        keys = np.vstack([sample.strata, sample.treated, columns]).T
        _, firsts, groups = np.unique(keys, axis=0, return_index=True, return_inverse=True)
        scatter = sum(
            (arm.sum() - 1) * np.atleast_2d(np.cov(columns[:, arm])) for arm in sample.arms
        )
        values, vectors = np.linalg.eigh(scatter / (len(groups) - 2))
        kept = values > 1e-11 * values[-1]
        points = columns[:, firsts].T @ (vectors[:, kept] / np.sqrt(values[kept]))
        limited = columns[[*widths]][:, firsts] / np.array([*widths.values()])[:, None]
        return cls(groups, points, positions[firsts], caliper, limited)

    def on_score(self) -> "Whitened":
        """With the score's own distance. A covariate's caliper rules out a sorted search."""
        return replace(self, points=self.positions[:, None])

    def members(self, rows: Ints) -> Ints:
        """The groups of these rows, in order of position."""
        groups = np.unique(self.groups[rows])
        return groups[np.argsort(self.positions[groups], kind="stable")]

    def check_size(self, rows: int, pool: int) -> None:
        if rows * pool > MAX_COMPARISONS:
            raise TooLarge(
                "TOO_MANY_ROWS",
                f"This matching would compare {rows:,} rows with {pool:,}; the limit is "
                f"{MAX_COMPARISONS:,} pairs. Match on the score, with no calipers on covariates.",
                field="distance",
            )

    def distances(self, groups: Ints, pool: "_Pool") -> Floats:
        """Squared, [group, pool group], and infinite beyond the caliper."""
        own = self.points[groups]
        squares: Floats = np.sum(own * own, axis=1)[:, None] + pool.norms - 2 * own @ pool.points.T
        if own.shape[1] == 1:  # Scores lie too close together for that sum's rounding.
            squares = np.where(np.isinf(squares), np.inf, (own - pool.points.T) ** 2)
        squares[np.abs(self.positions[groups, None] - pool.positions) > self.caliper] = np.inf
        for values in self.limited:
            squares[np.abs(values[groups, None] - values[pool.groups]) > 1 + 1e-9] = np.inf
        return squares


class _Pool:
    def __init__(self, whitened: Whitened, rows: Ints) -> None:
        self.groups = whitened.members(rows)
        self.points, self.positions = whitened.points[self.groups], whitened.positions[self.groups]
        self.norms = np.sum(self.points**2, axis=1)
        self.sizes = np.bincount(whitened.groups)[self.groups]


def nearest_groups(
    whitened: Whitened, rows: Ints, pool: Ints, k: int, tie: float, progress: Progress
) -> Pairs:
    """Pairs of groups. A share is that of one row of the first in one row of the second."""
    own, others = whitened.members(rows), _Pool(whitened, pool)
    whitened.check_size(len(own), len(others.groups))
    return Pairs.join(_nearest_blocks(whitened, own, others, k, max(tie, ROUNDING), progress))


def _nearest_blocks(
    whitened: Whitened, own: Ints, others: _Pool, k: int, tie: float, progress: Progress
) -> Iterator[Pairs]:
    step, nearest = max(1, COMPARISONS_PER_BLOCK // len(others.groups)), min(k, len(others.groups))
    for start in range(0, len(own), step):
        progress("Matching", start / len(own))
        groups = own[start : start + step]
        squares = whitened.distances(groups, others)
        closest = np.argpartition(squares, range(nearest), axis=1)[:, :nearest]
        last = np.minimum(np.sum(others.sizes[closest].cumsum(axis=1) < k, axis=1), nearest - 1)
        reach = np.take_along_axis(squares, np.take_along_axis(closest, last[:, None], 1), 1)
        row, column = np.nonzero((squares <= reach + tie) & np.isfinite(squares))
        shares = 1 / np.bincount(row, others.sizes[column])[row]
        yield Pairs(groups[row], others.groups[column], shares)


def row_pairs(whitened: Whitened, pairs: Pairs) -> Pairs | None:
    """From pairs of groups to pairs of their rows."""
    sizes = np.bincount(whitened.groups)
    counts = sizes[pairs.rows] * sizes[pairs.matches]
    if counts.sum() > MAX_PAIRS:
        return None
    members, starts = np.argsort(whitened.groups, kind="stable"), np.cumsum(sizes) - sizes
    own, other = np.repeat(pairs.rows, counts), np.repeat(pairs.matches, counts)
    shares = np.repeat(pairs.shares, counts)
    first, second = np.divmod(expand(np.zeros_like(counts), counts), sizes[other])
    return Pairs(members[starts[own] + first], members[starts[other] + second], shares)


def nearest_free_by_distance(whitened: Whitened, rows: Ints, pool: Ints) -> Take:
    """Of equally near groups, the one with the lowest score is taken."""
    others = _Pool(whitened, pool)
    whitened.check_size(len(rows), len(others.groups))
    waiting: dict[int, list[int]] = {}
    for row in pool.tolist():
        waiting.setdefault(whitened.groups[row], []).append(row)

    def take(place: int) -> int:
        (squares,) = whitened.distances(whitened.groups[rows[place : place + 1]], others)
        if not np.isfinite(least := squares.min()):
            return -1
        best = int(np.argmax(squares <= least + ROUNDING))
        if len(queue := waiting[others.groups[best]]) == 1:
            others.norms[best] = np.inf
        return queue.pop()

    return take
