"""Kernel-weighted polynomials on one side of the cutoff, and the variances of their
coefficients."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from causecast_models.arrays import Floats, Ints
from causecast_models.effects.discontinuity.options import DiscontinuityOptions
from causecast_models.stats.design import invert
from causecast_models.stats.encoding import sum_by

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
        other neighbours than they have on the whole side."""
        residuals, end = mixture @ self._residuals[:, :rows], self.edges.searchsorted(rows)
        start, changed = self.edges[np.maximum([end - 2 * NEIGHBOURS, end - NEIGHBOURS], 0)]
        last = neighbour_residuals(self.distances[start:rows], self.values[:, start:rows])
        residuals[changed:] = mixture @ last[:, changed - start :]
        return residuals

    @cached_property
    def _residuals(self) -> Floats:
        return neighbour_residuals(self.distances, self.values)

    def fit(self, degree: int, bandwidth: float, rows: int = 0) -> "LocalFit":
        """On at least the first `rows`, of which any beyond the bandwidth have no weight."""
        inside = self.window(bandwidth)
        scaled = self.distances[: max(rows, inside)] / bandwidth
        kernel = {"triangular": 1, "epanechnikov": 2}.get(self.options.kernel)
        weights = self.weights[: len(scaled)] * (1 - scaled**kernel if kernel else 1)
        weights[inside:] = 0
        powers = np.ones((degree + 1, len(scaled)))
        for power in range(degree):
            powers[power + 1] = powers[power] * scaled
        weighted = powers * weights
        inverse = np.linalg.pinv(weighted @ powers.T, hermitian=True)
        return LocalFit(self, scaled, powers, weights, inverse @ weighted)


@dataclass(frozen=True)
class LocalFit:
    """A polynomial in the distance over the bandwidth, for any of the side's columns."""

    side: Side
    scaled: Floats
    powers: Floats
    weights: Floats
    levers: Floats
    """[coefficient, row]: each coefficient is this weighted sum of a column's values."""

    @property
    def values(self) -> Floats:
        return self.side.values[:, : len(self.scaled)]

    def bias_factor(self, coefficient: int) -> float:
        """What the first power that the polynomial lacks would add to this coefficient."""
        return float(self.levers[coefficient] @ (self.powers[-1] * self.scaled))

    def residuals(self, values: Floats) -> Floats:
        return values - (values @ self.levers.T) @ self.powers

    def variance(self, levers: Floats, mixture: Floats) -> float:
        """Of a weighted sum of a combination of the columns. It comes from nearest neighbours, or
        from this fit's residuals (HC1 or CR1)."""
        rows, clusters = len(levers), self.side.clusters
        if clusters is None and self.side.options.variance == "nn":
            errors = levers * self.side.neighbour_residuals(mixture, rows)
            return float(errors @ errors)
        errors, units = levers * self.residuals(mixture @ self.values), rows
        if clusters is not None:
            errors = sum_by(clusters[:rows], errors[None])[0]
            units = len(np.unique(clusters[:rows]))
        factor = (rows - 1) / max(rows - len(self.powers), 1) * units / max(units - 1, 1)
        return float(errors @ errors * factor)


def covariate_adjustment(fits: list[LocalFit], leading: int) -> Floats:
    """[leading column, column]: the combinations that take the covariates out of the outcome and
    the treatment, with one slope for all the `fits` (Calonico, Cattaneo, Farrell and Titiunik
    2019).
    """
    if len(fits[0].values) == leading:
        return np.eye(leading)
    residuals = [fit.residuals(fit.values) * np.sqrt(fit.weights) for fit in fits]
    gram = np.sum([one @ one.T for one in residuals], axis=0)
    # The covariates are standardised, so the ridge only silences those that are constant here.
    ridge = 1e-14 * sum(fit.weights.sum() for fit in fits) * np.eye(len(gram) - leading)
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
