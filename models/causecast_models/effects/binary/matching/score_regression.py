"""The mean outcome as a function of the score, for standard errors only."""

from dataclasses import dataclass

import numpy as np

from causecast_models.arrays import Floats

# Both are judgements. The coverage that they lead to is in docs/benchmarks/effects.md.
MAX_KNOTS = 12
MAX_LEVERAGE = 0.5


@dataclass(frozen=True)
class ScoreRegression:
    """Least squares on a linear spline that is flat beyond its ends.

    It skips `spline_basis` and its dense columns, because every matching study waits for it.
    """

    knots: Floats
    heights: Floats
    residuals: Floats
    enlarged_residuals: Floats
    """Divided by sqrt(1 - leverage), as in HC2."""

    @classmethod
    def fit(cls, logits: Floats, outcome: Floats, weights: Floats) -> "ScoreRegression":
        """Rows count sqrt(1 + weights), so unmatched rows help and much-used matches count most."""
        order = np.argsort(logits)
        ordered, outcome = logits[order].round(8), outcome[order]
        weight = np.sqrt(1 + weights[order])
        levels = np.linspace(0, 1, int(np.clip(np.cbrt(len(logits)) / 2, 2, MAX_KNOTS)))
        places = np.maximum(np.ceil(levels * len(logits)).astype(np.int64) - 1, 0)
        knots = np.unique(ordered[places])
        # A row lies between two knots, so each stretch of rows adds to a block of two by two.
        ends = [*np.searchsorted(ordered, knots), len(logits)]
        gram, moments, stretches = np.zeros((len(knots) + 1,) * 2), np.zeros(len(knots) + 1), []
        for index, width in enumerate(np.diff(knots, append=np.inf)):
            rows, pair = slice(*ends[index : index + 2]), slice(index, index + 2)
            above = (ordered[rows] - knots[index]) / width
            basis = np.array([1 - above, above])
            gram[pair, pair] += basis * weight[rows] @ basis.T
            moments[pair] += basis @ (weight[rows] * outcome[rows])
            stretches.append((rows, pair, basis))
        inverse = np.linalg.pinv(gram)
        heights, (residuals, enlarged) = inverse @ moments, np.empty((2, len(logits)))
        for rows, pair, basis in stretches:
            leverage = weight[rows] * np.sum(inverse[pair, pair] @ basis * basis, axis=0)
            residuals[order[rows]] = own = outcome[rows] - heights[pair] @ basis
            enlarged[order[rows]] = own / np.sqrt(1 - np.minimum(leverage, MAX_LEVERAGE))
        return cls(knots, heights[:-1], residuals, enlarged)

    def at(self, logits: Floats) -> Floats:
        return np.interp(logits, self.knots, self.heights)
