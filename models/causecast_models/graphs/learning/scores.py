"""Scores of a node's parents, and tests of independence. Sets of nodes are bit masks."""

import math
from collections.abc import Iterable, Sequence
from functools import cache, cached_property
from typing import Protocol

import numpy as np
from scipy.special import chdtrc

from causecast_models.arrays import Bools, Floats, Ints
from causecast_models.graphs.learning import counting
from causecast_models.graphs.variables import Variable

MAX_CELLS = 2**14
"""A family with more combinations of states gains no further parent. It bounds time."""
RIDGE = 1e-9  # Keeps the correlations of collinear columns invertible.


def members(mask: int) -> list[int]:
    found = []
    while mask:
        found.append((lowest := mask & -mask).bit_length() - 1)
        mask ^= lowest
    return found


def mask_of(nodes: Iterable[int]) -> int:
    return sum(1 << int(node) for node in nodes)


def column_masks(matrix: Bools) -> list[int]:
    return [mask_of(np.flatnonzero(column)) for column in matrix.T]


class Statistics(Protocol):
    rows: float
    """The effective number: the rows, divided by any design effect of clusters."""
    edge_parameters: Ints
    """[a, b]: the parameters of that edge, if it were the only one."""

    def fit(self, child: int, parents: int) -> tuple[float, float]:
        """The family's log likelihood, and the number of parameters that BIC penalises."""

    def fit_with_each(self, child: int, parents: int) -> tuple[Floats, Floats]:
        """The same, with each node in turn as one more parent."""

    def test(self, x: int, y: int, given: Sequence[int], excess: float = 1) -> float:
        """The p-value of their independence, if their design effect is `excess` times as large."""

    def noise_gain(self, child: int, parents: int) -> float:
        """The gain in `fit` from a nonparametric noise density. It is too slow for choosing
        parents, and serves only to compare orderings."""
        return 0


class Counts(Statistics):
    """For categories: multinomial families, and the G-squared test."""

    def __init__(
        self, variables: Sequence[Variable], prior_rows: float = 0, design_effect: float = 1
    ) -> None:
        """With `prior_rows` the likelihood is BDeu's, which needs no further penalty. It takes no
        design effect."""
        self.rows, self._prior_rows = len(variables[0].values) / design_effect, prior_rows
        self._design_effect = design_effect
        self._codes = np.stack([variable.values for variable in variables]).view(np.uint8)
        self._sizes = np.array([len(variable.states) for variable in variables])
        self._starts = np.r_[0, np.cumsum(self._sizes - 1)]
        self.edge_parameters = np.outer(self._sizes - 1, self._sizes - 1)

    @cached_property
    def _distinct(self) -> tuple[Ints, Ints]:
        return counting.distinct_rows(self._codes)

    @cached_property
    def _packed(self) -> tuple[Ints, Ints, Ints]:
        codes, repeats = self._distinct
        packed = counting.pack(codes, self._starts)
        return repeats, packed, np.einsum("r,rb->b", repeats, packed.view(np.uint8), dtype=np.int32)

    def fit(self, child: int, parents: int) -> tuple[float, float]:
        family, prior, parameters = self._family(child, parents)
        counts = self._count(family)[1]
        fit = counting.fit(counts.reshape(-1, self._sizes[child]), prior)
        return fit / self._design_effect, parameters

    def fit_with_each(self, child: int, parents: int) -> tuple[Floats, Floats]:
        family, prior, parameters = self._family(child, parents)
        if self._sizes[family].prod(dtype=float) > MAX_CELLS:
            return np.full(len(self._sizes), -np.inf), np.zeros(len(self._sizes))
        cells, sizes = self._count(family)
        counts = counting.count_all(cells, sizes, *self._packed)
        fits = counting.fit_all(counts, sizes, self._sizes[child], self._starts, prior)
        return fits / self._design_effect, parameters * self._sizes

    def test(self, x: int, y: int, given: Sequence[int], excess: float = 1) -> float:
        nodes = np.array(given, np.int64)
        statistic, freedom = counting.g_squared(self._codes, self._sizes, x, y, nodes)
        statistic = max(statistic, 0) / self._design_effect / excess
        return float(chdtrc(freedom, statistic)) if freedom else 1.0

    def _count(self, family: Ints) -> tuple[Ints, Ints]:
        """Each distinct row's cell, and the rows in each cell."""
        codes, repeats = self._distinct
        cells, bound = counting.cells_of(codes, self._sizes, family)
        return cells, counting.tally(cells, bound, repeats)

    def _family(self, child: int, parents: int) -> tuple[Ints, float, float]:
        family = np.array([*members(parents), child])
        cells = min(math.prod(self._sizes[family].tolist()), 1e100)
        parameters = 0 if self._prior_rows else cells - cells / self._sizes[child]
        return family, self._prior_rows / cells, parameters


class Covariances(Statistics):
    """For numbers, alone or with categories: linear Gaussian families, and Wilks's test.

    A category enters as its indicators: the degenerate Gaussian score of Andrews, Ramsey and
    Cooper (2019), under which equivalent graphs still score alike.
    """

    def __init__(self, columns: Floats, widths: Sequence[int], design_effect: float = 1) -> None:
        self.rows, self._widths = columns.shape[1] / design_effect, np.array(widths)
        self.edge_parameters = np.outer(widths, widths)
        centred = columns - columns.mean(axis=1, keepdims=True)
        norms = np.linalg.norm(centred, axis=1, keepdims=True)
        centred /= np.where(norms > 0, norms, 1)
        self._matrix = centred @ centred.T + RIDGE * np.eye(len(centred))
        self._blocks = np.split(np.arange(len(centred)), np.cumsum(widths)[:-1])
        self._by_width = [
            (nodes, np.array([self._blocks[node] for node in nodes]))
            for nodes in (np.flatnonzero(self._widths == width) for width in set(widths))
        ]

    def fit(self, child: int, parents: int) -> tuple[float, float]:
        given = self._columns(members(parents))
        left = self._log_determinant(np.r_[given, self._blocks[child]])
        left -= self._log_determinant(given)
        return -self.rows / 2 * left, self._widths[child] * len(given)

    def fit_with_each(self, child: int, parents: int) -> tuple[Floats, Floats]:
        fit, parameters = self.fit(child, parents)
        given = self._columns(members(parents))
        fits = np.full(len(self._widths), -np.inf)
        if 2 * len(given) < self.rows - 4:
            with_child = np.r_[given, self._blocks[child]]
            fits = fit + self.rows / 2 * (
                self._residual_log_determinants(given) - self._residual_log_determinants(with_child)
            )
        return fits, parameters + self._widths[child] * self._widths

    def test(self, x: int, y: int, given: Sequence[int], excess: float = 1) -> float:
        both, with_x, with_y, neither = (
            self._log_determinant(self._columns([*given, *ends]))
            for ends in ((x, y), (x,), (y,), ())
        )
        a, b = self._widths[x], self._widths[y]
        rows = self.rows / excess - 1 - self._widths[list(given)].sum() - (a + b + 1) / 2
        return float(chdtrc(a * b, max(rows, 0) * max(with_x + with_y - both - neither, 0)))

    def _columns(self, nodes: Sequence[int]) -> Ints:
        return np.concatenate([np.zeros(0, np.int64), *(self._blocks[node] for node in nodes)])

    def _log_determinant(self, columns: Ints) -> float:
        return float(np.linalg.slogdet(self._matrix[columns[:, None], columns])[1])

    def _residual_log_determinants(self, given: Ints) -> Floats:
        """The log determinant of each node's covariance, given these columns."""
        factor = np.linalg.cholesky(self._matrix[given[:, None], given])
        explained = np.linalg.solve(factor, self._matrix[given]).T
        logs = np.empty(len(self._widths))
        for nodes, blocks in self._by_width:
            left = self._matrix[blocks[:, :, None], blocks[:, None, :]]
            left = left - explained[blocks] @ explained[blocks].transpose(0, 2, 1)
            logs[nodes] = np.linalg.slogdet(left + RIDGE / 100 * np.eye(blocks.shape[1]))[1]
        return logs


class Score:
    """Each family's fit - (parameters log(rows) / 2 + its edges' penalties) / discount, cached.
    Gains are rounded, so that floating-point error does not break ties."""

    def __init__(
        self, statistics: Statistics, discounts: Floats, edge_penalty: Floats | float
    ) -> None:
        """`edge_penalty` is one for all, or [child, parent]."""
        self._statistics = statistics
        self._per_edge = edge_penalty / np.outer(discounts, np.ones_like(discounts))
        self._per_parameter = math.log(statistics.rows) / 2 / discounts
        self._families: list[dict[int, float]] = [{} for _ in discounts]
        self._noise_gain = cache(statistics.noise_gain)

    def family(self, child: int, parents: int) -> float:
        known = self._families[child]
        if parents not in known:
            fit, parameters = self._statistics.fit(child, parents)
            known[parents] = float(fit - self._penalty(child, parameters, parents))
        return known[parents]

    def refined(self, child: int, parents: int) -> float:
        """The family's score, with the noise's own distribution."""
        return self.family(child, parents) + self._noise_gain(child, parents)

    def total(self, dag: Bools) -> float:
        return round(sum(self.refined(*family) for family in enumerate(column_masks(dag))), 4)

    def gains(self, child: int, parents: int) -> Floats:
        """What each node would add as one more parent."""
        fits, parameters = self._statistics.fit_with_each(child, parents)
        gains = fits - self._penalty(child, parameters, parents) - self._per_edge[child]
        gains -= self.family(child, parents)
        gains[members(parents | 1 << child)] = -np.inf
        return np.asarray(gains.round(5))

    def _penalty(self, child: int, parameters: Floats | float, parents: int) -> Floats:
        edges = sum(self._per_edge[child, parent] for parent in members(parents))
        return np.asarray(self._per_parameter[child] * parameters + edges)
