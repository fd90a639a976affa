"""The regressions behind a mechanism: location-scale for a number, multinomial for a category."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from causecast_models.arrays import Floats
from causecast_models.graphs.design_effect import student_ratio
from causecast_models.graphs.mechanisms.basis import Basis
from causecast_models.graphs.mechanisms.mechanism import Regression
from causecast_models.graphs.variables import Variable
from causecast_models.stats.encoding import indicators
from causecast_models.stats.families import Gamma, Multinomial
from causecast_models.stats.glm import fit_glm

RESIDUAL_BINS = 1_000  # Bounds the size of a stored mechanism.
RIDGE = 0.01  # A normal prior with sd 10, which keeps coefficients finite. A judgement.
PENALTY = 1.5
"""Taken off the log likelihood for each coefficient. A judgement, near AIC's 1: underfitting
gives confident wrong answers, and overfitting only wider intervals."""

Candidate = tuple[float, Callable[[], Regression]]
"""The penalised log likelihood, and a call that adds the covariance, which is the costly part."""


def fit_location_scale(basis: Basis, columns: Floats, child: Variable) -> Candidate:
    """y = x'b + exp(x'g) e, by feasible weighted least squares. g stays 0 unless regressing
    |residual| on x (Glejser's test) gains more than BIC's penalty, as heavy tails alone would
    look like heteroskedasticity to the normal likelihood."""
    (rows, width), values = columns.shape, child.values
    fit = partial(_WeightedFit, basis, columns, child)
    plain = weighted = fit(np.zeros(width))
    sizes = np.abs(plain.residuals)
    explained = columns @ (plain.inverse @ (columns.T @ (sizes - sizes.mean())))
    threshold = (width - 1) * math.log(rows) * (sizes.var() + 1e-300) + 1e-9 * values.var()
    effective = rows / child.design_effect
    if width > 1 and effective >= 10 * width and effective * explained.var() > threshold:
        for _ in range(4):
            sizes = np.abs(values - columns @ weighted.slopes)
            sizes = sizes / (sizes.mean() + 1e-300)
            logs = fit_glm(columns, sizes, Gamma(), ridge=RIDGE, tolerance=1e-6).coefficients
            weighted = fit(logs)
    best = max(plain, weighted, key=lambda one: one.likelihood)
    return best.likelihood, best.with_covariance


def _scales(columns: Floats, logs: Floats) -> Floats:
    limit = Regression.log_scale_limit
    return np.asarray(np.exp((columns @ logs).clip(-limit, limit)))


class _WeightedFit:
    """Weighted least squares, given `logs`, the coefficients of the noise's log scale."""

    def __init__(self, basis: Basis, columns: Floats, child: Variable, logs: Floats) -> None:
        self.basis, self.columns, self.logs, self.child = basis, columns, logs, child
        values, design_effect = child.values, child.design_effect
        (rows, width), scales = columns.shape, _scales(columns, logs)
        weighted = columns / scales[:, None]
        gram = weighted.T @ weighted
        # Rounding would lose a fixed ridge beside many rows, or large weights.
        self.ridge = max(1e-8, 1e-13 * float(gram.trace()))
        self.inverse = np.linalg.inv(gram + self.ridge * np.eye(width))
        self.slopes = self.inverse @ (weighted.T @ ((values - values.mean()) / scales))
        self.slopes[0] += values.mean()
        self.residuals = (values - columns @ self.slopes) / scales
        fit = -rows / 2 * math.log(self.residuals.var() + 1e-12 * values.var() + 1e-300)
        size = width + (width if logs.any() else 1)
        self.likelihood: float = fit - (np.log(scales).sum() + PENALTY * design_effect * size)

    def with_covariance(self) -> Regression:
        """The HC3 sandwich: the sum of the outer products of the rows' influence functions,
        or of the clusters'."""
        columns, inverse, residuals = self.columns, self.inverse, self.residuals
        (rows, width), weighted = columns.shape, columns / _scales(columns, self.logs)[:, None]
        sensitivity = weighted @ inverse
        errors = _left_out(residuals, np.sum(sensitivity * weighted, axis=1), residuals.std())
        if (clusters := self.child.clusters) is not None:
            # A cluster's mean has a leverage of its own, far above that of any one of its rows.
            _, units, sizes = np.unique(clusters, return_inverse=True, return_counts=True)
            total: Any = csr_array((np.ones(rows), (units, np.arange(rows))))
            leverage = np.sum((total @ sensitivity) * (total @ weighted), axis=1) / sizes
            typical = residuals.std() * np.sqrt(np.minimum(self.child.design_effect / sizes, 1))
            means = _left_out(total @ residuals / sizes, leverage, typical)
            errors += (means - total @ errors / sizes)[units]
        influence = np.zeros((rows, width, 2))
        influence[:, :, 0] = sensitivity * errors[:, None]
        free = width if self.logs.any() else 1  # The log scale's coefficients that were fitted.
        scale_score = np.abs(residuals) / (np.abs(residuals).mean() + 1e-300) - 1
        influence[:, :free, 1] = np.linalg.pinv(columns[:, :free]).T * scale_score[:, None]
        summed = influence.reshape(rows, -1)
        if clusters is not None:
            # Draws are normal, so they are widened to Student's t for this many clusters.
            summed = total @ summed * student_ratio(len(sizes) - 1)
        covariance = summed.T @ summed
        # A direction with no data gets the ridge prior's large variance, where HC3 gives 0.
        covariance[::2, ::2] += self.ridge**2 * inverse @ inverse * self.child.values.var()
        # The root is taken of the correlations, because the variances differ vastly in size.
        sds = np.sqrt(np.diag(covariance)) + 1e-150
        root = sds[:, None] * _root(covariance / np.outer(sds, sds))
        bins = np.array_split(np.sort(residuals), min(rows, RESIDUAL_BINS))
        means, coefficients = np.array([*map(np.mean, bins)]), np.c_[self.slopes, self.logs]
        return Regression(self.basis, coefficients, root, means - means.mean())


def _left_out(residuals: Floats, leverage: Floats, typical: Floats | float) -> Floats:
    """Each residual from a fit without it. Near a leverage of 1 there is no residual, so a typical
    one stands in."""
    leverage = np.minimum(leverage, 0.99)
    sizes = np.hypot(residuals / (1 - leverage), leverage * typical)
    return np.asarray(np.copysign(sizes, residuals))


def fit_multinomial(basis: Basis, columns: Floats, child: Variable) -> Candidate:
    """Multinomial logistic regression, with the Laplace approximation to its posterior."""
    codes, design_effect = child.values, child.design_effect
    target = indicators(codes, len(child.states)).T
    fit = fit_glm(columns, target, Multinomial(), ridge=RIDGE, tolerance=0.02 / len(codes))

    def with_covariance() -> Regression:
        root = _root(np.linalg.inv(fit.information) * design_effect)
        return Regression(basis, fit.coefficients, root, np.zeros(0))

    return -fit.loss - PENALTY * design_effect * fit.coefficients[:, 1:].size, with_covariance


def _root(covariance: Floats) -> Floats:
    values, vectors = np.linalg.eigh(covariance)
    return np.asarray(vectors * np.sqrt(np.maximum(values, 0)))
