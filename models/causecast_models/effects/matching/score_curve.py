"""The mean outcome as a function of the score, for standard errors only."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from causecast_models.arrays import Floats
from causecast_models.effects.design import ROWS_PER_BLOCK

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
        positions, pull = (
            np.interp(logits.round(8), knots, np.arange(len(knots))),
            np.sqrt(1 + weights),
        )

        def tents() -> Iterator[tuple[slice, Floats]]:
            for start in range(0, len(logits), ROWS_PER_BLOCK):
                rows = slice(start, start + ROWS_PER_BLOCK)
                yield (
                    rows,
                    np.maximum(1 - np.abs(positions[rows] - np.arange(len(knots))[:, None]), 0),
                )

        moments = sum(
            basis * pull[rows] @ np.vstack([basis, outcome[rows]]).T for rows, basis in tents()
        )
        gram, right = np.split(np.asarray(moments), [-1], axis=1)
        inverse = np.linalg.pinv(gram)
        heights = inverse @ right[:, 0]
        residuals, enlarged = np.empty((2, len(logits)))
        for rows, basis in tents():
            residuals[rows] = outcome[rows] - heights @ basis
            leverage = pull[rows] * np.sum(inverse @ basis * basis, axis=0)
            enlarged[rows] = residuals[rows] / np.sqrt(1 - np.minimum(leverage, LARGEST_LEVERAGE))
        return cls(knots, heights, residuals, enlarged)

    def at(self, logits: Floats) -> Floats:
        return np.interp(logits, self.knots, self.heights)
