"""Negative binomial residuals, and a robust moment estimate of the dispersion."""

from dataclasses import dataclass

import numpy as np

from causecast_models.arrays import Floats


@dataclass(frozen=True)
class Dispersion:
    """Estimates a in variance = mean + a * mean^2. The defaults were chosen with the level's."""

    prior: float = 0.3
    prior_weight: float = 0.05
    """In rows of large counts."""
    max_z: float = 3.0
    """Residuals are winsorised here."""

    def update(self, counts: Floats, means: Floats, dispersion: float) -> float:
        """One fixed-point step toward the dispersion of all these counts."""
        weights, terms = self.moments(z_score(counts, means, dispersion), means, dispersion)
        return float(self.estimate(terms.sum(), weights.sum()))

    def moments(
        self, z: Floats, means: Floats, dispersion: Floats | float
    ) -> tuple[Floats, Floats]:
        """Each row's weight, and its own estimate times that. Small counts weigh little."""
        weights, squares = (means / (means + 10)) ** 2, np.minimum(z * z, self.max_z**2)
        return weights, weights * (squares * (1 / means + dispersion) - 1 / means)

    def estimate(self, total: Floats, weight: Floats) -> Floats:
        """From the sums of `moments`."""
        estimate = (total + self.prior_weight * self.prior) / (weight + self.prior_weight)
        return np.asarray(np.minimum(np.maximum(estimate, 1e-4), 3))


def z_score(counts: Floats, means: Floats, dispersion: Floats | float) -> Floats:
    """The residual on the scale that gives a negative binomial unit variance (Anscombe 1948)."""
    observed, expected = (np.arcsinh(np.sqrt(dispersion * (x + 3 / 8))) for x in (counts, means))
    return np.asarray(2 * (observed - expected) / np.sqrt(dispersion))


def half_deviance(counts: Floats, means: Floats, dispersion: Floats | float) -> Floats:
    """The negative binomial's loss in log likelihood from forecasting `means`, not `counts`."""
    shape = 1 / dispersion
    own = counts * np.log(np.maximum(counts, 1e-9) / means)
    return np.asarray(own - (counts + shape) * np.log1p((counts - means) / (means + shape)))


def robust(loss: Floats, tail: float) -> Floats:
    """Past `tail`, a loss grows only as its log, as under Student's t."""
    return np.asarray(tail * np.log1p(loss / tail))
