"""Anderson and Rubin's (1949) test and confidence set, which hold however weak the instruments.

If the effect is b, the instruments' effects on the outcome are b times their effects on the
treatment. So g(b) = reduced form - b * first stage has mean zero, and g' V(b)^-1 g / k has an F
distribution for k instruments. Its covariance V is robust, clustered or pooled.
"""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.linalg import eigvals
from scipy.special import chdtrc, fdtrc, fdtri

from causecast_models.arrays import Floats
from causecast_models.errors import Unanswerable
from causecast_models.stats.design import invert
from causecast_models.stats.influence import Estimates

MAX_FREEDOM = 1e9
"""Stands for infinity, which the F distribution's functions do not take."""


@dataclass(frozen=True)
class AndersonRubin:
    """Both stages are divided by their standard errors, so that units cost no precision."""

    stages: Floats
    """[2, instrument]: the reduced form, then the first stage."""
    covariance: Floats
    """[2, instrument, 2, instrument]"""
    unit: float
    """An effect of this size is 1 on the scale of `stages`."""
    freedom: float

    @classmethod
    def of(cls, stages: Estimates, *, is_clustered: bool) -> "AndersonRubin":
        """From the k reduced-form coefficients followed by the k of the first stage. With clusters
        the test is Hotelling's, which allows for the noise in a covariance from few of them."""
        values = stages.values.reshape(2, -1)
        # With perfect compliance the first stage has no error; the floor keeps its F finite.
        errors = np.hypot(stages.std_errors.reshape(2, -1), 1e-6 * values) + 1e-150
        sizes = np.linalg.norm(errors / errors[0], axis=1)
        scales = np.outer(sizes, errors[0])
        covariance = stages.covariance / np.outer(scales, scales)
        np.fill_diagonal(covariance, (errors / scales).ravel() ** 2)
        freedom = min(float(stages.freedoms.min()), MAX_FREEDOM)
        if is_clustered:
            if (left := freedom - values.shape[1] + 1) < 1:
                message = f"{values.shape[1]} instruments are too many for so few clusters."
                raise Unanswerable("TOO_FEW_CLUSTERS", message, field="cluster")
            covariance, freedom = covariance * freedom / left, left
        shaped = covariance.reshape(*values.shape, *values.shape)
        return cls(values / scales, shaped, float(sizes[0] / sizes[1]), freedom)

    @property
    def instruments(self) -> int:
        return int(self.stages.shape[1])

    @property
    def first_stage_f(self) -> float:
        """The limit of the statistic as the effect grows without bound."""
        return self._statistic(np.array([0.0, 1.0]))

    def p_value(self, effect: float) -> float:
        statistic = self._statistic(np.array([1, -effect / self.unit]))
        return float(fdtrc(self.instruments, self.freedom, statistic))

    def overidentification_p_value(self, effect: float) -> float | None:
        """Hansen's (1982) J test that all instruments tell one effect, from a first estimate."""
        if self.instruments == 1:
            return None
        mixture = np.array([1, -effect / self.unit])
        products = self.stages @ invert(self.between(mixture, mixture)) @ self.stages.T
        statistic = products[0, 0] - products[0, 1] ** 2 / products[1, 1]
        return float(chdtrc(self.instruments - 1, max(statistic, 0)))

    def between(self, left: Floats, right: Floats) -> Floats:
        """[..., instrument, instrument]: the covariance of two mixtures of the stages, [..., 2]."""
        return np.asarray(np.einsum("...a,aibj,...b->...ij", left, self.covariance, right))

    def confidence_set(self, level: float) -> list[tuple[float, float]]:
        """The effects that the test keeps, as intervals in order. It may be empty or unbounded.

        Its ends solve det(c V(b) - g(b) g(b)') = 0 for the critical value c. That matrix is
        quadratic in b, so they are eigenvalues of its companion pencil, and no grid is searched.
        """
        count = self.instruments
        critical = count * fdtri(count, self.freedom, level)
        form = critical * self.covariance - np.multiply.outer(self.stages, self.stages)
        constant, linear, square = form[0, :, 0], form[0, :, 1] + form[1, :, 0], form[1, :, 1]
        one, zero = np.eye(count), np.zeros((count, count))
        companion = np.block([[zero, one], [-constant, linear]])
        pencil = companion, np.block([[one, zero], [zero, square]])
        roots = eigvals(*pencil)
        ends = np.unique(roots[np.isfinite(roots) & (roots.imag == 0)].real) * self.unit

        kept: list[tuple[float, float]] = []
        for low, high in pairwise([-math.inf, *ends.tolist(), math.inf]):
            middle = math.tan((math.atan(low / self.unit) + math.atan(high / self.unit)) / 2)
            if self.p_value(middle * self.unit) >= 1 - level:
                kept.append((kept.pop()[0] if kept and kept[-1][1] == low else low, high))
        return kept

    def _statistic(self, mixture: Floats) -> float:
        moments = mixture @ self.stages
        return float(moments @ invert(self.between(mixture, mixture)) @ moments / self.instruments)
