"""Scores and tests for curved relations, from additive models with splines."""

import math
from collections.abc import Sequence
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, log_softmax

from causecast_models.arrays import Bools, Floats, Ints
from causecast_models.graphs.learning.scores import RIDGE, column_masks, mask_of, members
from causecast_models.graphs.learning.terms import (
    LEVELS,
    Response,
    orthonormal,
    responses,
    screen,
    select_terms,
    terms,
)
from causecast_models.graphs.mechanisms.basis import row_products
from causecast_models.graphs.variables import Variable

# All of these are judgements. The first three bound time and memory.
MAX_CELLS, MAX_COLUMNS, MAX_DENSITY_ROWS = 4 * 10**7, 3_000, 5_000
ROWS_PER_COLUMN = 10
BIN_WIDTH = 0.25
"""Of the residuals' histogram, in mean absolute residuals."""
CURVED_SHARE = 0.2
"""The share of a test's significance level that Bonferroni's rule gives the nonlinear tests."""


class Fit(NamedTuple):
    penalised: float
    """The Gaussian log likelihood, less BIC's penalty."""
    scale: int
    """Which of the child's responses."""
    columns: Ints
    log_determinant: float


class Curves:
    """Families g(child) = f_1(parent_1) + ... + f_k(parent_k) + noise, as in the causal additive
    model of Bühlmann, Peters and Ernest (2014). BIC chooses whether g is the log, and how flexible
    each f is. Parents are chosen from the cross products of all terms, without reading any row.
    """

    def __init__(self, variables: Sequence[Variable], design_effect: float = 1) -> None:
        """`variables` have no gaps. Rows past a limit are thinned evenly."""
        numbers = sum(not variable.states for variable in variables)
        levels = LEVELS - (15 * numbers > MAX_COLUMNS)
        width = sum(v.width if v.states else 4 * levels for v in variables)
        count = len(variables[0].values)
        step = math.ceil(count * width / MAX_CELLS)
        self._variables = [variable.take(np.arange(0, count, step)) for variable in variables]
        self.rows = min(count / design_effect, len(self._variables[0].values))
        self._cost = math.log(self.rows) / self.rows
        widths = [variable.width for variable in variables]
        self.edge_parameters: Ints = np.outer(widths, widths)

        blocks, self._responses = list[Floats](), list[list[Response]]()
        for variable in self._variables:
            if variable.states:
                own = [orthonormal(variable.embedded())]
                self._responses.append([Response(own[0])])
            else:
                own = terms(variable.values, levels)
                self._responses.append(responses(variable.values))
            blocks += [*own, *[own[0][:0]] * (LEVELS - len(own))]
        blocks += [one.columns for scales in self._responses for one in scales]
        ends = np.cumsum([0, *map(len, blocks)])
        self._bounds = ends[LEVELS * np.arange(len(variables))[:, None] + np.arange(LEVELS + 1)]
        output_ends = ends[LEVELS * len(variables) :]
        spans = map(np.arange, output_ends, output_ends[1:])
        self._outputs = [[next(spans) for _ in scales] for scales in self._responses]
        self._columns = np.concatenate(blocks)
        self._gram = self._columns @ self._columns.T / self._columns.shape[1]
        self._gram += RIDGE * np.eye(len(self._gram))
        self._fits = lru_cache(None)(self._fit_each_scale)
        self._features = lru_cache(MAX_CELLS // 8 // count + 2)(self._residual_features)

    def bends(self, dag: Bools, edge_penalty: float) -> bool:
        """Whether a curve or a log improves on a family of this DAG, as it is or with one more
        parent. It must gain an edge's penalty, since as many are tested as edges."""
        lines = self._bounds[:, 1] - self._bounds[:, 0]
        for child, parents in enumerate(column_masks(dag)):
            output, given = self._outputs[child][0], members(parents)
            straight = self._fit(child, 0, np.ascontiguousarray(self._bounds[given, :2]))
            if parents and self._best(child, parents).penalised > straight.penalised + edge_penalty:
                return True
            falls, widths = screen(self._gram, output, straight.columns, self._bounds, self._cost)
            gains = self.rows / 2 * (falls - self._cost * widths * len(output))
            gains[[child, *given]] = 0
            if ((widths > lines) & (gains > edge_penalty)).any():
                return True
        return False

    def fit(self, child: int, parents: int) -> tuple[float, float]:
        best = self._best(child, parents)
        parameters = len(best.columns) * len(self._outputs[child][0])
        return best.penalised + parameters * math.log(self.rows) / 2, parameters

    def fit_with_each(self, child: int, parents: int) -> tuple[Floats, Floats]:
        """Each node is screened beside the present terms. If it gains, all are chosen afresh."""
        fit, parameters = self.fit(child, parents)
        fits, counts = np.full(len(self._bounds), -np.inf), np.full(len(self._bounds), parameters)
        if 2 * len(self._best(child, parents).columns) >= self.rows - 4:
            return fits, counts
        gains, least = fits.copy(), self._best(child, parents).penalised
        for one, output in zip(self._fits(child, parents), self._outputs[child], strict=True):
            falls, widths = screen(self._gram, output, one.columns, self._bounds, self._cost)
            rises = self.rows / 2 * (falls - self._cost * widths * len(output))
            gains = np.maximum(gains, one.penalised - least + rises)
        gains[members(parents | 1 << child)] = -np.inf
        fits = fit + gains
        for node in np.flatnonzero(gains > 0).tolist():
            fits[node], counts[node] = self.fit(child, parents | 1 << node)
        return fits, counts

    def noise_gain(self, child: int, parents: int) -> float:
        """What the log likelihood gains if the noise need not be normal. Without it, a curve in
        the wrong direction would win wherever the noise is skewed or the child is a category."""
        fits, variable = self._fits(child, parents), self._variables[child]
        rows = slice(None, None, math.ceil(len(variable.values) / MAX_DENSITY_ROWS))
        totals = []
        for fit, response in zip(fits, self._responses[child], strict=True):
            residuals = self._residuals(child, fit, rows)
            if variable.states:
                fitted = response.columns[:, rows] - residuals
                gain = _discriminant_likelihood(fitted, variable.values[rows])
                gain += fit.log_determinant / 2
            else:
                gain = _negentropy(residuals[0], response.resolution)
            totals.append(fit.penalised + self.rows * gain)
        return max(totals) - self._best(child, parents).penalised

    def test(self, x: int, y: int, given: Sequence[int], excess: float = 1) -> float:
        """The generalised covariance measure (Shah and Peters 2020), between each one's residuals
        and the other's, and between each one's residuals and curves of the other's. Bonferroni's
        rule joins the three p-values."""
        (a, a_curves), (b, b_curves) = (self._features(end, mask_of(given)) for end in (x, y))
        p_value = partial(self._p_value, self.rows / excess)
        curved = min(p_value(a, b_curves), p_value(a_curves, b)) * 2
        return min(p_value(a, b) / (1 - CURVED_SHARE), curved / CURVED_SHARE, 1)

    def _p_value(self, rows: float, a: Floats, b: Floats) -> float:
        if not (len(a) and len(b)):
            return 1
        products = row_products(a.T, b.T)
        means = products.mean(axis=0)
        moments = products.T @ products / len(products) + RIDGE * np.eye(len(means))
        return float(chdtrc(len(means), rows * means @ np.linalg.solve(moments, means)))

    def _residual_features(self, node: int, given: int) -> tuple[Floats, Floats]:
        """The scaled residuals z and, for a number, centred nonlinear functions of z."""
        z = self._residuals(node, self._best(node, given), slice(None))
        z /= z.std(axis=1, keepdims=True) + 1e-6
        if self._variables[node].states:
            return z, z[:0]
        curves = np.concatenate([np.minimum(z**2, 9), np.sin(2 * z), np.cos(2 * z)])
        return z, curves - curves.mean(axis=1, keepdims=True)

    def _residuals(self, child: int, fit: Fit, rows: slice) -> Floats:
        output, columns = self._outputs[child][fit.scale], fit.columns
        slopes = np.linalg.solve(
            self._gram[columns[:, None], columns], self._gram[columns[:, None], output]
        )
        return np.asarray(self._columns[output, rows] - slopes.T @ self._columns[columns, rows])

    def _best(self, child: int, parents: int) -> Fit:
        return max(self._fits(child, parents), key=lambda fit: fit.penalised)

    def _fit_each_scale(self, child: int, parents: int) -> list[Fit]:
        bounds = self._bounds[members(parents)]
        return [self._fit(child, scale, bounds) for scale in range(len(self._outputs[child]))]

    def _fit(self, child: int, scale: int, bounds: Ints) -> Fit:
        output, most = self._outputs[child][scale], int(self.rows / ROWS_PER_COLUMN)
        left, columns = select_terms(self._gram, output, bounds, self._cost, most)
        per_row = self._responses[child][scale].log_jacobian - left / 2
        per_row -= self._cost / 2 * len(columns) * len(output)
        return Fit(self.rows * per_row, scale, columns, left)


def _negentropy(residuals: Floats, resolution: float) -> float:
    """The mean log likelihood under a histogram, less 1 for each bin in use and less that under a
    normal distribution; or 0. Bins hold whole steps of a rounded number."""
    rows, width = len(residuals), BIN_WIDTH * float(np.abs(residuals).mean()) + 1e-9
    width = resolution * math.ceil(width / resolution) if resolution else width
    bins = np.rint(residuals / width).astype(np.int64)
    counts = np.bincount(bins - bins.min())
    counts = counts[counts > 0]
    histogram = (counts @ np.log(counts / (rows * width)) - len(counts)) / rows
    return max(float(histogram + math.log(2 * math.pi * math.e * (residuals.var() + 1e-18)) / 2), 0)


def _discriminant_likelihood(fitted: Floats, codes: Ints) -> float:
    """The mean log probability of each row's state, by linear discriminant analysis of the fitted
    values [column, row] (flexible discriminant analysis; Hastie, Tibshirani and Buja 1994)."""
    codes = np.unique(codes, return_inverse=True)[1]
    sizes = np.bincount(codes)
    means = np.array([np.bincount(codes, row) for row in fitted]).reshape(-1, len(sizes)) / sizes
    within = fitted - means[:, codes]
    weights = np.linalg.solve(within @ within.T / len(codes) + 1e-6 * np.eye(len(fitted)), means)
    odds = weights.T @ fitted + (np.log(sizes) - np.sum(weights * means, axis=0) / 2)[:, None]
    return float(log_softmax(odds, axis=0)[codes, np.arange(len(codes))].mean())
