"""Two smooth regressions. Both expect standardised features and a standardised outcome."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg import cho_factor, cho_solve, lapack
from scipy.optimize import minimize

from causecast_models.arrays import Floats

# These bound time and memory. They are judgements, and no search for them is on record.
MAX_TUNING_ROWS = 450
MAX_TUNING_STEPS = 30
MAX_CENTRES = 700
ROWS_PER_BLOCK = 8_192
MAX_STEPS = 25
MAX_EXPONENT = 6.0
"""Keeps a far-out row from overflowing the single-index model. A judgement, not tuned."""


@dataclass(frozen=True)
class Kernel:
    """amplitude * exp(-|scales (x - z)|^2 / 2) + slope * x.z + 1"""

    scales: Floats
    amplitude: float
    slope: float
    noise: float

    def __call__(self, left: Floats, right: Floats) -> Floats:
        return np.asarray(self.rbf(left, right) + self.slope * left @ right.T + 1)

    def rbf(self, left: Floats, right: Floats) -> Floats:
        left, right = left * self.scales, right * self.scales
        halves = np.sum(left**2, axis=1)[:, None] / 2 + np.sum(right**2, axis=1) / 2
        return np.asarray(self.amplitude * np.exp(left @ right.T - halves))

    @classmethod
    def tune(cls, features: Floats, target: Floats) -> "Kernel":
        """Maximises the marginal likelihood of the first rows, with a length scale for each feature
        and a weak log-normal prior (Rasmussen and Williams 2006, section 5.4)."""
        x, y = features[:MAX_TUNING_ROWS], target[:MAX_TUNING_ROWS] - target.mean()
        width, variance, linear = x.shape[1], y.var() + 1e-6, x @ x.T
        scales = np.full(width, 0.4 / np.sqrt(width))
        prior_mean = np.log(np.r_[scales, variance, 0.1 * variance / width, 0.3 * variance])
        prior_sd = np.r_[np.ones(width), 2, 2, 2]

        def kernel_of(logs: Floats) -> "Kernel":
            return cls(np.exp(logs[:width]), *map(float, np.exp(logs[width:])))

        def loss(logs: Floats) -> tuple[float, Floats]:
            kernel = kernel_of(logs)
            rbf = kernel.rbf(x, x)
            noise = (kernel.noise + 1e-6) * np.eye(len(x))
            factor = np.linalg.cholesky(rbf + kernel.slope * linear + 1 + noise)
            lower = lapack.dpotri(factor, lower=True)[0]
            inverse = lower + np.tril(lower, -1).T
            alpha = inverse @ y
            excess = inverse - np.outer(alpha, alpha)
            weighted = excess * rbf
            by_scale = (x**2).T @ weighted.sum(axis=1) - np.sum(x * (weighted @ x), axis=0)
            by_slope, by_noise = np.sum(excess * linear), np.trace(excess)
            rest = np.array([weighted.sum(), kernel.slope * by_slope, kernel.noise * by_noise])
            gradient = np.r_[-2 * kernel.scales**2 * by_scale, rest / 2]
            distance = (logs - prior_mean) / prior_sd
            value = y @ alpha / 2 + np.log(np.diag(factor)).sum() + distance @ distance / 2
            return float(value), gradient + distance / prior_sd

        bounds = list(zip(prior_mean - 7, prior_mean + 6, strict=True))
        stop: Any = {"maxfun": MAX_TUNING_STEPS, "ftol": 1e-4}
        best = minimize(loss, prior_mean, jac=True, method="L-BFGS-B", bounds=bounds, options=stop)
        # Rounded, so that the optimiser's last digits cannot reach the trees downstream.
        return kernel_of(best.x.round(3))


@dataclass(frozen=True)
class GaussianProcess:
    kernel: Kernel
    centres: Floats
    coefficients: Floats
    mean: float

    @classmethod
    def fit(
        cls, kernel: Kernel, features: Floats, target: Floats, weights: Floats
    ) -> "GaussianProcess":
        """Exact for few rows. For many, the first are inducing points (subset of regressors)."""
        centres, mean = features[:MAX_CENTRES], float(target.mean())
        gram = kernel(centres, centres) + 1e-6 * np.eye(len(centres))
        if len(features) <= MAX_CENTRES:
            system, right = gram + np.diag(kernel.noise / weights), target - mean
        else:
            system, right = kernel.noise * gram, np.zeros(len(centres))
            for start in range(0, len(features), ROWS_PER_BLOCK):
                rows = slice(start, start + ROWS_PER_BLOCK)
                basis = kernel(features[rows], centres) * np.sqrt(weights[rows, None])
                system += basis.T @ basis
                right += basis.T @ (np.sqrt(weights[rows]) * (target[rows] - mean))
            system += 1e-12 * np.trace(system) * np.eye(len(centres))
        return cls(kernel, centres, cho_solve(cho_factor(system), right), mean)

    def predict(self, features: Floats) -> Floats:
        blocks = np.split(features, range(ROWS_PER_BLOCK, len(features), ROWS_PER_BLOCK))
        parts = [self.kernel(block, self.centres) @ self.coefficients for block in blocks]
        return self.mean + np.concatenate(parts)


@dataclass(frozen=True)
class SingleIndexModel:
    """intercept + (exp(curvature * x.b) - 1) / curvature.

    It is a ridge regression at curvature 0. Otherwise it fits causes that multiply rather than
    add, as they do for earnings, costs and counts.
    """

    intercept: float
    curvature: float
    slopes: Floats
    largest_exponent: float

    def predict(self, features: Floats) -> Floats:
        curve = _link(features @ self.slopes, self.curvature, self.largest_exponent)[0]
        return self.intercept + curve

    @classmethod
    def fit(cls, features: Floats, target: Floats, weights: Floats) -> "SingleIndexModel":
        """Gauss-Newton, with an empirical Bayes ridge penalty at each step (MacKay 1992)."""
        width = features.shape[1]
        values = np.r_[np.average(target, weights=weights), 0, np.zeros(width)]
        noise, variance = target.var() + 1e-9, (target.var() + 1e-9) / width

        def errors(values: Floats) -> Floats:
            return np.asarray(target - values[0] - _link(features @ values[2:], values[1])[0])

        def loss(values: Floats, penalty: Floats) -> float:
            return float(weights @ errors(values) ** 2 + penalty @ values**2)

        for _ in range(MAX_STEPS):
            _, by_index, by_curvature = _link(features @ values[2:], values[1])
            jacobian = np.c_[np.ones(len(target)), by_curvature, features * by_index[:, None]]
            penalty = noise * np.r_[1e-6, target.var() + 1e-6, np.full(width, 1 / variance)]
            inverse = np.linalg.inv(jacobian.T @ (jacobian * weights[:, None]) + np.diag(penalty))
            step = inverse @ (jacobian.T @ (weights * errors(values)) - penalty * values)
            before = loss(values, penalty)
            while loss(values + step, penalty) > before * (1 + 1e-12):
                step /= 2
            values = values + step
            effective_terms = float(np.sum(1 - penalty[2:] * np.diag(inverse)[2:]))
            noise = weights @ errors(values) ** 2 / max(len(target) - effective_terms - 2, 1) + 1e-9
            variance = (values[2:] @ values[2:] + 1e-6) / (effective_terms + 1)
            if np.abs(step).max() < 1e-4:
                break
        return cls(float(values[0]), float(values[1]), values[2:], MAX_EXPONENT)


def _link(
    index: Floats, curvature: float, largest_exponent: float = MAX_EXPONENT
) -> tuple[Floats, Floats, Floats]:
    """The curve, and its derivatives with respect to the index and the curvature."""
    if abs(curvature) < 1e-6:
        return index + curvature * index**2 / 2, 1 + curvature * index, index**2 / 2
    growth = np.exp(np.minimum(curvature * index, largest_exponent))
    curve = (growth - 1) / curvature
    return curve, growth, (index * growth - curve) / curvature
