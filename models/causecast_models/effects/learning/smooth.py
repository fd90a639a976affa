"""Two smooth regressions. Both expect standardised features and a standardised outcome."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import cho_factor, cho_solve, lapack
from scipy.optimize import minimize

from causecast_models.arrays import Floats

TUNING_ROWS = 450
TUNING_STEPS = 30
MOST_CENTRES = 700
ROWS_PER_BLOCK = 8_192
BEND_STEPS = 25
LARGEST_EXPONENT = 6


@dataclass(frozen=True)
class Kernel:
    """amplitude * exp(-|scales (x - z)|^2 / 2) + slope * x.z + 1"""

    scales: Floats
    amplitude: float
    slope: float
    noise: float

    def __call__(self, left: Floats, right: Floats) -> Floats:
        return np.asarray(self.bump(left, right) + self.slope * left @ right.T + 1)

    def bump(self, left: Floats, right: Floats) -> Floats:
        left, right = left * self.scales, right * self.scales
        halves = np.sum(left**2, axis=1)[:, None] / 2 + np.sum(right**2, axis=1) / 2
        return np.asarray(self.amplitude * np.exp(left @ right.T - halves))

    @classmethod
    def tune(cls, features: Floats, target: Floats) -> "Kernel":
        """The likeliest for the first rows, with a scale for each feature, under a loose prior."""
        x, y = features[:TUNING_ROWS], target[:TUNING_ROWS] - target.mean()
        width, variance, linear = x.shape[1], y.var() + 1e-6, x @ x.T
        usual = np.log(
            np.r_[
                np.full(width, 0.4 / np.sqrt(width)),
                variance,
                0.1 * variance / width,
                0.3 * variance,
            ]
        )
        doubt = np.r_[np.ones(width), 2, 2, 2]

        def kernel_of(logs: Floats) -> "Kernel":
            return cls(np.exp(logs[:width]), *map(float, np.exp(logs[width:])))

        def loss(logs: Floats) -> tuple[float, Floats]:
            kernel = kernel_of(logs)
            bump = kernel.bump(x, x)
            factor = np.linalg.cholesky(
                bump + kernel.slope * linear + 1 + (kernel.noise + 1e-6) * np.eye(len(x))
            )
            lower = lapack.dpotri(factor, lower=True)[0]
            inverse = lower + np.tril(lower, -1).T
            alpha = inverse @ y
            excess = inverse - np.outer(alpha, alpha)
            weighted = excess * bump
            spans = (x**2).T @ weighted.sum(axis=1) - np.sum(x * (weighted @ x), axis=0)
            rest = np.array(
                [
                    weighted.sum(),
                    kernel.slope * np.sum(excess * linear),
                    kernel.noise * np.trace(excess),
                ]
            )
            distance = (logs - usual) / doubt
            value = y @ alpha / 2 + np.log(np.diag(factor)).sum() + distance @ distance / 2
            return float(value), np.r_[-2 * kernel.scales**2 * spans, rest / 2] + distance / doubt

        bounds = list(zip(usual - 7, usual + 6, strict=True))
        best = minimize(
            loss,
            usual,
            jac=True,
            method="L-BFGS-B",
            bounds=bounds,
            options={"maxfun": TUNING_STEPS, "ftol": 1e-4},
        )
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
        """Exact for few rows; for many, every row is fitted through the first few as centres."""
        centres, mean = features[:MOST_CENTRES], float(target.mean())
        gram = kernel(centres, centres) + 1e-6 * np.eye(len(centres))
        if len(features) <= MOST_CENTRES:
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
        return self.mean + np.concatenate(
            [self.kernel(b, self.centres) @ self.coefficients for b in blocks]
        )


@dataclass(frozen=True)
class BentLine:
    """level + (exp(bend * x.b) - 1) / bend.

    It is a ridge regression at bend 0, and otherwise fits causes that multiply rather than add,
    as they do for earnings, costs and counts.
    """

    level: float
    bend: float
    slopes: Floats

    def predict(self, features: Floats) -> Floats:
        return self.level + _bend(features @ self.slopes, self.bend)[0]

    @classmethod
    def fit(cls, features: Floats, target: Floats, weights: Floats) -> "BentLine":
        """Gauss-Newton, with the ridge penalty set from the evidence at each step."""
        width = features.shape[1]
        values = np.r_[np.average(target, weights=weights), 0, np.zeros(width)]
        noise, variance = target.var() + 1e-9, (target.var() + 1e-9) / width

        def errors(values: Floats) -> Floats:
            return np.asarray(target - values[0] - _bend(features @ values[2:], values[1])[0])

        for _ in range(BEND_STEPS):
            _, by_index, by_bend = _bend(features @ values[2:], values[1])
            jacobian = np.c_[np.ones(len(target)), by_bend, features * by_index[:, None]]
            penalty = noise * np.r_[1e-6, target.var() + 1e-6, np.full(width, 1 / variance)]
            inverse = np.linalg.inv(jacobian.T @ (jacobian * weights[:, None]) + np.diag(penalty))
            step = inverse @ (jacobian.T @ (weights * errors(values)) - penalty * values)
            before = weights @ errors(values) ** 2 + penalty @ values**2
            while weights @ errors(values + step) ** 2 + penalty @ (values + step) ** 2 > before * (
                1 + 1e-12
            ):
                step /= 2
            values = values + step
            determined = float(np.sum(1 - penalty[2:] * np.diag(inverse)[2:]))
            noise = weights @ errors(values) ** 2 / max(len(target) - determined - 2, 1) + 1e-9
            variance = (values[2:] @ values[2:] + 1e-6) / (determined + 1)
            if np.abs(step).max() < 1e-4:
                break
        return cls(float(values[0]), float(values[1]), values[2:])


def _bend(index: Floats, bend: float) -> tuple[Floats, Floats, Floats]:
    """The curve, and its slopes in the index and in the bend."""
    if abs(bend) < 1e-6:
        return index + bend * index**2 / 2, 1 + bend * index, index**2 / 2
    growth = np.exp(np.minimum(bend * index, LARGEST_EXPONENT))
    curve = (growth - 1) / bend
    return curve, growth, (index * growth - curve) / bend
