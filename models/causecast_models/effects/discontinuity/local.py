"""Kernel-weighted polynomials on one side of the cutoff, and the variances of their
coefficients."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.polynomial.polynomial import polyval

from causecast_models.arrays import Floats, Ints
from causecast_models.effects.discontinuity.options import DiscontinuityOptions
from causecast_models.stats.design import invert
from causecast_models.stats.encoding import sum_by

BLOCK = 16_384
"""The arrays of so many rows stay in the processor's cache."""
NEIGHBOURS = 3
"""For each row's variance, as in Calonico, Cattaneo and Titiunik (2014)."""
SAME_DISTANCE = 1.5e-8
"""Relative. The root of a float's precision, so that the column's units break no ties."""


@dataclass(frozen=True)
class Side:
    """One side's rows, nearest to the cutoff first, so that a window is their first few."""

    distances: Floats
    values: Floats
    """[column, row]: the outcome, the treatment if the design is fuzzy, and then the covariates."""
    weights: Floats
    clusters: Ints | None
    options: DiscontinuityOptions
    _blocks: dict[int, Floats] = field(default_factory=dict)

    @cached_property
    def edges(self) -> Ints:
        return _edges(self.distances)

    @cached_property
    def distinct(self) -> Floats:
        return self.distances[self.edges[:-1]]

    def window(self, bandwidth: float) -> int:
        """How many rows have weight."""
        is_closed = self.options.kernel == "uniform"
        return int(self.distances.searchsorted(bandwidth, "right" if is_closed else "left"))

    def widened(self, bandwidth: float, degree: int) -> float:
        """The bandwidth or, if it holds too few values for a polynomial, the next that does."""
        if bandwidth > self.distinct[degree] * (1 + SAME_DISTANCE):
            return bandwidth
        return float(self.distinct[: degree + 2][-1] * (1 + SAME_DISTANCE))

    def neighbour_residuals(self, mixture: Floats, rows: int) -> Floats:
        """Of a combination of the columns, among the first `rows`. Only the last few of those have
        other neighbours than they have on the whole side, so the rest are found once, in blocks."""
        end, parts = int(self.edges.searchsorted(rows)), []
        whole = max(end - NEIGHBOURS, 0) // BLOCK * BLOCK
        for start in range(0, whole, BLOCK):
            if start not in self._blocks:
                self._blocks[start] = self._residuals(start, start + BLOCK, end)
            parts.append(self._blocks[start])
        parts.append(self._residuals(whole, end, end))
        return np.concatenate([np.dot(mixture, one) for one in parts])

    def _residuals(self, start: int, stop: int, end: int) -> Floats:
        """For the distinct distances from `start` to `stop`, among the first `end` of them."""
        low, first, last = self.edges[[max(start - NEIGHBOURS, 0), start, stop]]
        near = slice(low, self.edges[min(stop + NEIGHBOURS, end)])
        residuals = neighbour_residuals(self.distances[near], self.values[:, near])
        return residuals[:, first - low : last - low]

    def weigh(self, rows: slice, bandwidth: float) -> tuple[Floats, Floats]:
        """These rows' distances over the bandwidth, and their weights."""
        scaled = self.distances[rows] / bandwidth
        power = {"triangular": 1, "epanechnikov": 2}.get(self.options.kernel)
        kernel = np.maximum(1 - scaled**power, 0) if power else scaled <= 1
        return scaled, self.weights[rows] * kernel

    def fit(self, degree: int, bandwidth: float, rows: int = 0) -> "LocalFit":
        """On at least the first `rows`, of which any beyond the bandwidth have no weight."""
        inside = self.window(bandwidth)
        moments, products = np.zeros(2 * degree + 2), np.zeros((degree + 1, len(self.values)))
        for start in range(0, inside, BLOCK):
            scaled, terms = self.weigh(block := slice(start, start + BLOCK), bandwidth)
            for power in range(len(moments)):
                moments[power] += terms.sum()
                if power <= degree:
                    products[power] += self.values[:, block] @ terms
                terms *= scaled
        gram = sliding_window_view(moments, degree + 1)
        inverse = np.linalg.pinv(gram[:-1], hermitian=True)
        found = inverse, inverse @ products, inverse @ gram[-1]
        return LocalFit(self, bandwidth, max(rows, inside), *found)


@dataclass(frozen=True)
class LocalFit:
    """A polynomial in the distance over the bandwidth, for each of the side's columns."""

    side: Side
    bandwidth: float
    rows: int
    inverse: Floats
    coefficients: Floats
    """[coefficient, column]"""
    bias_factors: Floats
    """What the first power that the polynomial lacks would add to each coefficient."""

    @cached_property
    def weighed(self) -> tuple[Floats, Floats]:
        return self.side.weigh(slice(self.rows), self.bandwidth)

    def levers(self, coefficient: int) -> Floats:
        """[row]: the coefficient is this weighted sum of a column's values."""
        scaled, weights = self.weighed
        return np.asarray(weights * polyval(scaled, self.inverse[coefficient]))

    @cached_property
    def residuals(self) -> Floats:
        """[column, row]"""
        fitted = polyval(self.weighed[0], self.coefficients)
        return np.asarray(self.side.values[:, : self.rows] - fitted)

    def variance(self, levers: Floats, mixture: Floats) -> float:
        """Of a weighted sum of a combination of the columns. It comes from nearest neighbours, or
        from this fit's residuals (HC1 or CR1)."""
        rows, clusters = len(levers), self.side.clusters
        if clusters is None and self.side.options.variance == "nn":
            errors = levers * self.side.neighbour_residuals(mixture, rows)
            return float(errors @ errors)
        errors, units = levers * (mixture @ self.residuals), rows
        if clusters is not None:
            errors = sum_by(clusters[:rows], errors[None])[0]
            units = len(np.unique(clusters[:rows]))
        factor = (rows - 1) / max(rows - len(self.inverse), 1) * units / max(units - 1, 1)
        return float(errors @ errors * factor)


def covariate_adjustment(fits: list[LocalFit], leading: int) -> Floats:
    """[leading column, column]: the combinations that take the covariates out of the outcome and
    the treatment, with one slope for all the `fits` (Calonico, Cattaneo, Farrell and Titiunik
    2019).
    """
    if len(fits[0].side.values) == leading:
        return np.eye(leading)
    residuals = [fit.residuals * np.sqrt(fit.weighed[1]) for fit in fits]
    gram = np.sum([one @ one.T for one in residuals], axis=0)
    # The covariates are standardised, so the ridge only silences those that are constant here.
    ridge = 1e-14 * sum(fit.weighed[1].sum() for fit in fits) * np.eye(len(gram) - leading)
    slopes = invert(gram[leading:, leading:] + ridge) @ gram[leading:, :leading]
    return np.hstack([np.eye(leading), -slopes.T])


def neighbour_residuals(distances: Floats, values: Floats) -> Floats:
    """Each value less the mean of its nearest neighbours', scaled to have its own variance (Abadie
    and Imbens 2006). Rows that tie are all taken or none. `values` are [column, row]."""
    edges = _edges(distances)
    points = np.r_[-np.inf, distances[edges[:-1]], np.inf]
    # Each distinct distance's neighbours are those from `first` up to, but not with, `last`.
    first = np.arange(len(edges) - 1)
    last, own = first + 1, points[1:-1]
    for _ in range(NEIGHBOURS):
        is_short = edges[last] - edges[first] <= min(NEIGHBOURS, len(distances) - 1)
        before, after = own - points[first], points[last + 1] - own
        first -= is_short & (before <= after * (1 + SAME_DISTANCE))
        last += is_short & (after <= before * (1 + SAME_DISTANCE))
    values = values - values.mean(axis=1, keepdims=True)  # It keeps the totals precise.
    starts, ends = (np.repeat(edges[one], np.diff(edges)) for one in (first, last))
    totals, counts = np.c_[np.zeros(len(values)), np.cumsum(values, axis=1)], ends - starts
    means = (totals.take(ends, axis=1) - totals.take(starts, axis=1)) / counts
    return np.asarray((values - means) * np.sqrt(counts / np.maximum(counts - 1, 1)))


def _edges(distances: Floats) -> Ints:
    """The first row at each distinct distance, and then the number of rows."""
    return np.flatnonzero(np.r_[True, distances[1:] != distances[:-1], True][: len(distances) + 1])
