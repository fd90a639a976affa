"""The two regressions behind a mechanism. Each gives its log likelihood, less a charge for size."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import log_softmax

from causecast_models.arrays import Floats, Ints
from causecast_models.graphs.basis import Basis
from causecast_models.graphs.mechanisms import WIDEST, Regression

NOISE_POINTS = 1_000
CHARGE = 1.5
"""For a coefficient. It is light, near Akaike's: a shape that is too stiff gives confident wrong
answers, and one that is too loose only wider intervals."""


Candidate = tuple[float, Callable[[], Regression]]
"""The covariance costs more than the fit, so only the chosen one is finished."""


def fit_numbers(basis: Basis, columns: Floats, values: Floats) -> Candidate:
    """The noise has one size, unless the data clearly shows that it varies with the parents."""
    rows, width = columns.shape
    even = varied = _Weighted.fit(basis, columns, values, np.zeros(width))
    sizes = np.abs(even.residuals)
    explained = columns @ (even.inverse @ (columns.T @ (sizes - sizes.mean())))
    # Heavy tails alone would look like uneven noise to the normal likelihood.
    chance = (width - 1) * math.log(rows) * (sizes.var() + 1e-300) + 1e-9 * values.var()
    if width > 1 and rows >= 10 * width and rows * explained.var() > chance:
        logs = np.zeros(width)
        for _ in range(4):
            sizes = np.abs(values - columns @ varied.slopes)
            sizes = sizes / (sizes.mean() + 1e-300)
            for _ in range(4):
                # Scoring for a gamma regression with a log link.
                step = even.inverse @ (columns.T @ (sizes / _scales(columns, logs) - 1))
                logs = logs + step / max(np.abs(columns @ step).max() / 2, 1)
            varied = _Weighted.fit(basis, columns, values, logs)
    best = max(even, varied, key=lambda one: one.likelihood)
    return best.likelihood, best.finish


def _scales(columns: Floats, logs: Floats) -> Floats:
    return np.asarray(np.exp((columns @ logs).clip(-WIDEST, WIDEST)))


@dataclass(frozen=True)
class _Weighted:
    """Least squares, given the coefficients of the noise's log scale."""

    basis: Basis
    columns: Floats
    logs: Floats
    inverse: Floats
    slopes: Floats
    residuals: Floats
    likelihood: float
    variance: float
    """Of the values."""

    @classmethod
    def fit(cls, basis: Basis, columns: Floats, values: Floats, logs: Floats) -> "_Weighted":
        (rows, width), scales = columns.shape, _scales(columns, logs)
        weighted = columns / scales[:, None]
        inverse = np.linalg.inv(weighted.T @ weighted + 1e-8 * np.eye(width))
        slopes = inverse @ (weighted.T @ ((values - values.mean()) / scales))
        slopes[0] += values.mean()
        residuals = (values - columns @ slopes) / scales
        fit = -rows / 2 * math.log(residuals.var() + 1e-12 * values.var() + 1e-300)
        fit -= np.log(scales).sum() + CHARGE * (width + (width if logs.any() else 1))
        return cls(basis, columns, logs, inverse, slopes, residuals, fit, float(values.var()))

    def finish(self) -> Regression:
        columns, inverse, residuals = self.columns, self.inverse, self.residuals
        (rows, width), weighted = columns.shape, columns / _scales(columns, self.logs)[:, None]
        pulls = weighted @ inverse
        leverage = np.minimum(np.sum(pulls * weighted, axis=1), 0.99)
        # A row that alone decides its fit shows no error, so the usual one stands in.
        errors = np.hypot(residuals / (1 - leverage), leverage * residuals.std())
        influence = np.zeros((rows, width, 2))
        influence[:, :, 0] = pulls * np.copysign(errors, residuals)[:, None]
        moving = columns[:, : width if self.logs.any() else 1]
        surprise = np.abs(residuals) / (np.abs(residuals).mean() + 1e-300) - 1
        influence[:, : moving.shape[1], 1] = np.linalg.pinv(moving).T * surprise[:, None]
        covariance = influence.reshape(rows, -1).T @ influence.reshape(rows, -1)
        # A combination that no row shows must come out as unknown, not as zero.
        covariance[::2, ::2] += 1e-16 * inverse @ inverse * self.variance
        # The mean is in the user's units and the log scale in none, so each is first made near 1.
        units = np.sqrt(np.diag(covariance)) + 1e-150
        spread = units[:, None] * _root(covariance / np.outer(units, units))
        shares = np.array_split(np.sort(residuals), min(rows, NOISE_POINTS))
        noise = np.array([share.mean() for share in shares])
        coefficients = np.column_stack([self.slopes, self.logs])
        return Regression(self.basis, coefficients, spread, noise - noise.mean())


def fit_states(basis: Basis, columns: Floats, codes: Ints, states: int) -> Candidate:
    """Multinomial logistic regression by Newton's method, under a loose normal prior."""
    ridge, truth = 0.01, codes[:, None] == np.arange(states)
    coefficients, shares = np.zeros((columns.shape[1], states)), np.log(truth.sum(axis=0) + 0.5)
    coefficients[0] = shares - shares.mean()

    def likelihood(values: Floats) -> float:
        return float(
            log_softmax(columns @ values, axis=1)[truth].sum() - ridge / 2 * np.sum(values**2)
        )

    for _ in range(50):
        chances = np.exp(log_softmax(columns @ coefficients, axis=1))
        joint = (columns[:, :, None] * chances[:, None, :]).reshape(len(columns), -1)
        information = ridge * np.eye(coefficients.size) - joint.T @ joint
        for state in range(states):
            information[state::states, state::states] += columns.T @ joint[:, state::states]
        # Beside the squares of a few extreme values, the ridge would be lost to rounding.
        information += np.diag(1e-10 * np.diag(information))
        gradient = columns.T @ (truth - chances) - ridge * coefficients
        step = np.linalg.solve(information, gradient.ravel()).reshape(coefficients.shape)
        before = likelihood(coefficients)
        while (after := likelihood(coefficients + step)) < before - 1e-7:
            step /= 2
        coefficients += step
        if after - before < 0.01:
            break
    return after - CHARGE * coefficients[:, 1:].size, lambda: Regression(
        basis, coefficients, _root(np.linalg.inv(information)), np.zeros(0)
    )


def _root(covariance: Floats) -> Floats:
    values, vectors = np.linalg.eigh(covariance)
    return np.asarray(vectors * np.sqrt(np.maximum(values, 0)))
