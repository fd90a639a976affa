"""The mean outcome as a function of the score, for standard errors only."""

from dataclasses import dataclass

import numpy as np

from causecast_models.arrays import Floats

# Both are judgements. The coverage that they lead to is in docs/benchmarks/effects.md.
MAX_KNOTS = 12
LARGEST_LEVERAGE = 0.5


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
        levels = np.linspace(0, 1, int(np.clip(np.cbrt(len(logits)) / 2, 2, MAX_KNOTS)))
        knots = np.unique(np.quantile(logits, levels, method="inverted_cdf").round(8))
        positions = np.interp(logits.round(8), knots, np.arange(len(knots)))
        # A row lies between two knots, so the normal equations have only three diagonals.
        left, weight, size = positions.astype(np.int64), np.sqrt(1 + weights), len(knots) + 1
        above = positions - left
        below = 1 - above

        def at_knots(lower: Floats, upper: Floats) -> Floats:
            return np.asarray(
                np.bincount(left, lower, size) + np.bincount(left + 1, upper, size), float
            )

        beside = np.diag(np.bincount(left, weight * below * above, size)[:-1], 1)
        gram = np.diag(at_knots(weight * below**2, weight * above**2)) + beside + beside.T
        inverse = np.linalg.pinv(gram)
        heights = inverse @ at_knots(weight * below * outcome, weight * above * outcome)
        residuals = outcome - below * heights[left] - above * heights[1:][left]
        own, shared = np.diag(inverse), np.diag(inverse, 1)
        leverage = weight * (
            below * (below * own[left] + 2 * above * shared[left]) + above**2 * own[1:][left]
        )
        enlarged = residuals / np.sqrt(1 - np.minimum(leverage, LARGEST_LEVERAGE))
        return cls(knots, heights[:-1], residuals, enlarged)

    def at(self, logits: Floats) -> Floats:
        return np.interp(logits, self.knots, self.heights)
