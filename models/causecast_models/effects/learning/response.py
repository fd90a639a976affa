"""What a learner fits: a target with its weights and likelihood, on a standard scale."""

from typing import NamedTuple

import numpy as np

from causecast_models.arrays import Floats, Ints
from causecast_models.effects.learning.arrangement import single
from causecast_models.effects.learning.basis import combine
from causecast_models.stats.families import Family, Logistic

JITTER = 1e-6
"""The rounding error of a sum in single precision, as a share of it."""
MAX_REACH = 0.25
"""Beyond the target's range, as a share of it: room for an effect on the most extreme rows."""


class Response(NamedTuple):
    """A linear predictor of zero fits the average. Without a family, the fit is least squares."""

    values: Floats
    weights: Floats
    offset: Floats
    family: Family | None
    centre: float
    scale: float
    """The target's own linear predictor is centre + scale * linear."""
    bounds: tuple[float, float] = (-np.inf, np.inf)
    """They clip a held-out linear predictor, which could be extreme for an outlying row."""

    @classmethod
    def of(
        cls, target: Floats, weights: Floats, offset: Floats, family: Family | None, spread: float
    ) -> "Response":
        """`spread` is the target's standard deviation, negated to flip the target's sign."""
        total = weights.sum()
        if family is None:
            centre = weights @ (target - offset) / total
            values: Floats = single((target - centre) / spread).astype(np.float64)
            seen = values - offset / spread
            reach = MAX_REACH * np.ptp(seen)
            bounds = float(seen.min() - reach), float(seen.max() + reach)
            return cls(values, weights, offset / spread, None, centre, spread, bounds)
        sign = -1.0 if spread < 0 and family == Logistic() else 1.0
        values, offset = 1 - target if sign < 0 else target, sign * offset
        # Half a row keeps the link finite where nothing ever happens.
        average = (weights @ values + 0.5) / (total + 1), weights @ family.mean(offset) / total
        shift = np.subtract(*family.link(np.array(average)))
        return cls(values, weights, single(offset + shift), family, sign * shift, sign)

    def take(self, rows: Ints | slice) -> "Response":
        arrays = self.values[rows], self.weights[rows], self.offset[rows]
        return Response(*arrays, self.family, self.centre, self.scale, self.bounds)

    def predict(self, coefficients: Floats, matrix: Floats) -> Floats:
        return np.clip(combine(coefficients, matrix), *self.bounds)

    def target_linear(self, linear: Floats) -> Floats:
        return self.centre + self.scale * linear

    def target_mean(self, linear: Floats) -> Floats:
        if self.family:
            return self.family.mean(self.scale * (linear + self.offset))
        return self.target_linear(linear + self.offset)

    def mean(self, linear: Floats) -> Floats:
        return self.family.mean(linear + self.offset) if self.family else linear + self.offset

    def loss(self, linear: Floats) -> float:
        if self.family:
            return float(self.weights @ self.family.evaluate(linear + self.offset, self.values)[1])
        return float(self.weights @ np.square(self.values - self.mean(linear))) / 2

    def derivatives(self, linear: Floats) -> tuple[Floats, Floats]:
        """Each row's weighted score and information."""
        if self.family:
            scores, information = self.family.scores(linear + self.offset, self.values)
            return self.weights * scores, self.weights * information
        return self.weights * (self.values - self.mean(linear)), self.weights

    def normal_equations(self, matrix: Floats, coefficients: Floats) -> tuple[Floats, Floats]:
        """The score and the information, for the coefficients of [term, row]."""
        scores, information = self.derivatives(combine(coefficients, matrix))
        rooted = matrix * np.sqrt(information).astype(np.float32)
        gram = (rooted @ rooted.T).astype(np.float64)
        gram[np.diag_indices_from(gram)] *= 1 + JITTER * 10
        return (matrix @ scores.astype(np.float32)).astype(np.float64), gram
