"""Small penalised regressions on an offset, for probabilities and for counts."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from causecast_models.arrays import Bools, Floats

MAX_STEPS = 25
TOLERANCE = 1e-3
LONGEST_STEP = 3.0
LARGEST_LOG_MEAN = 25.0
LOG_DISPERSIONS = (-6, 4)


@dataclass(frozen=True)
class Family:
    """Logistic or, given a dispersion, log-linear with variance mean + dispersion * mean^2."""

    dispersion: float | None = None

    def mean(self, linear: Floats) -> Floats:
        if self.dispersion is None:
            return np.asarray(expit(linear))
        return np.exp(np.minimum(linear, LARGEST_LOG_MEAN))

    def scores(self, linear: Floats, target: Floats | Bools) -> tuple[Floats, Floats]:
        """Each row's gradient of the log-likelihood, and its Fisher information."""
        mean = self.mean(linear)
        if self.dispersion is None:
            return target - mean, mean * (1 - mean)
        inflation = 1 + self.dispersion * mean
        return (target - mean) / inflation, mean / inflation


def ridge_glm(
    design: Floats, target: Floats | Bools, offset: Floats, prior_sd: Floats, family: Family
) -> Floats:
    """The posterior mode under independent normal priors centred on zero."""
    coefficients, precision = np.zeros(design.shape[1]), prior_sd**-2.0
    for _ in range(MAX_STEPS):
        gradient, information = family.scores(offset + design @ coefficients, target)
        hessian = design.T @ (design * information[:, None]) + np.diag(precision)
        step = np.linalg.solve(hessian, design.T @ gradient - precision * coefficients)
        change = float(np.abs(design @ step).max(initial=0))
        coefficients += step * damping(change)
        if change < TOLERANCE:
            break
    return coefficients


def damping(change: float) -> float:
    """The share of a Newton step to take: far from the mode, a whole one can overshoot."""
    return LONGEST_STEP / max(change, LONGEST_STEP)
