"""The mean outcome as a function of the score, for standard errors only."""

from dataclasses import dataclass

import numpy as np

from causecast_models.arrays import Floats

MOST_KNOTS = 12
LARGEST_LEVERAGE = 0.5


@dataclass(frozen=True)
class ScoreCurve:
    """A piecewise linear least-squares fit, level beyond its ends."""

    knots: Floats
    heights: Floats
    residuals: Floats
    held_out_residuals: Floats
    """Enlarged for each row's pull on the fit (HC2)."""

    @classmethod
    def fit(cls, logits: Floats, outcome: Floats, weights: Floats) -> "ScoreCurve":
        """Every row steadies the fit; `weights` bring it closer where the estimate needs it."""
        levels = np.linspace(0, 1, int(np.clip(np.cbrt(len(logits)) / 2, 2, MOST_KNOTS)))
        knots = np.unique(np.quantile(logits, levels, method="inverted_cdf").round(8))
        positions = np.interp(logits.round(8), knots, np.arange(len(knots)))
        # A row lies between two knots, so the normal equations have only three diagonals.
        left, pull, size = positions.astype(np.int64), np.sqrt(1 + weights), len(knots) + 1
        above = positions - left
        below = 1 - above

        def at_knots(lower: Floats, upper: Floats) -> Floats:
            return np.asarray(
                np.bincount(left, lower, size) + np.bincount(left + 1, upper, size), float
            )

        beside = np.diag(np.bincount(left, pull * below * above, size)[:-1], 1)
        gram = np.diag(at_knots(pull * below**2, pull * above**2)) + beside + beside.T
        inverse = np.linalg.pinv(gram)
        heights = inverse @ at_knots(pull * below * outcome, pull * above * outcome)
        residuals = outcome - below * heights[left] - above * heights[1:][left]
        own, shared = np.diag(inverse), np.diag(inverse, 1)
        leverage = pull * (
            below * (below * own[left] + 2 * above * shared[left]) + above**2 * own[1:][left]
        )
        enlarged = residuals / np.sqrt(1 - np.minimum(leverage, LARGEST_LEVERAGE))
        return cls(knots, heights[:-1], residuals, enlarged)

    def at(self, logits: Floats) -> Floats:
        return np.interp(logits, self.knots, self.heights)
