"""Whom to treat at a cost or within a budget, and what that rule is worth on held-out rows."""

from dataclasses import dataclass

import numpy as np

from causecast_models.arrays import Z_95, Bools, Floats
from causecast_models.effects.individual.heterogeneity import Residuals
from causecast_models.errors import Unanswerable, check_choice, invalid_option
from causecast_models.stats.clusters import design_effect

BINS = 200
MIN_ROWS = 20  # A judgement: an interval from fewer scores is not to be trusted.


@dataclass(frozen=True)
class PolicyOptions:
    cost: float = 0.0
    """Of treating one row, in the outcome's units."""
    budget: float = 1.0
    """The largest share of rows that may be treated."""
    goal: str = "increase"

    def __post_init__(self) -> None:
        check_choice("goal", self.goal, ("increase", "reduce"))
        if not abs(self.cost) < 1e100:
            raise invalid_option("cost", "is a finite number, in the outcome's units")
        if not 0 < self.budget <= 1:
            raise invalid_option("budget", "is a share of the rows, above 0 and up to 1")


@dataclass(frozen=True)
class Policy:
    """A value is the mean benefit less cost for each row, treated or not, over treating none."""

    share: float
    value: float
    ci_low: float
    ci_high: float
    value_at_random: float
    """Of treating the same share by lot."""
    value_of_all: float


@dataclass(frozen=True)
class Gains:
    """Held-out rows' doubly robust scores, in bins from the lowest predicted effect up."""

    predicted: Floats
    rows: Floats
    sums: Floats
    squares: Floats
    design_effect: float
    """The factor on variances, for clusters and imputed values."""

    @classmethod
    def of(
        cls, predicted: Floats, treated: Bools, residuals: Residuals, support: tuple[float, float]
    ) -> "Gains":
        """A score is t + w (y - w t) / (e (1 - e)), for the predicted effect t, the propensity e
        and the residuals w and y. Rows with no overlap get no effect, so no rule treats them."""
        chance, w = treated - residuals.treatment, residuals.treatment
        kept = (chance >= support[0]) & (chance <= support[1])
        variances = np.maximum(chance * (1 - chance), 1e-9)
        scores = (predicted + w * (residuals.outcome - w * predicted) / variances)[kept]
        order = np.argsort(predicted[kept].round(9), kind="stable")
        bins = np.argsort(order) * min(BINS, len(order)) // max(len(order), 1)
        inflation = residuals.inflation
        if residuals.clusters is not None and len(scores):
            inflation *= design_effect(scores - scores.mean(), residuals.clusters[kept])
        rows, means, sums, squares = (
            np.bincount(bins, values).astype(float)
            for values in (np.ones(len(scores)), predicted[kept], scores, scores**2)
        )
        return cls(means / rows, rows, sums, squares, inflation)

    def policy(self, options: PolicyOptions) -> Policy:
        """Treat the rows whose predicted benefit exceeds the cost, best first, within the
        budget."""
        if (size := self.rows.sum()) < MIN_ROWS:
            raise Unanswerable("NO_OVERLAP", "Too few held-out rows could have had either arm.")
        sign, cost = (1 if options.goal == "increase" else -1), options.cost
        bins = np.array([sign * self.predicted, self.rows, sign * self.sums, self.squares])
        predicted, rows, sums, squares = bins[:, ::-sign]
        # The bin in which the budget runs out is treated in part.
        affordable = np.clip((options.budget * size - rows.cumsum()) / rows + 1, 0, 1)
        chosen = affordable * (predicted > cost)
        share, value = chosen @ rows / size, chosen @ (sums - cost * rows) / size
        square = chosen @ (squares - 2 * cost * sums + cost**2 * rows) / size
        half = Z_95 * np.sqrt(self.design_effect * max(square - value**2, 0) / (size - 1))
        of_all = sums.sum() / size - cost
        figures = share, value, value - half, value + half, share * of_all, of_all
        return Policy(*map(float, figures))
