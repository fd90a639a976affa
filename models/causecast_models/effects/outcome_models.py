"""A linear model of the outcome within one arm, and the population means that it gives.

`target` is always how much each row counts in the population whose mean is wanted.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from causecast_models.arrays import Bools, Floats
from causecast_models.effects.sample import Sample
from causecast_models.errors import Unanswerable
from causecast_models.stats.design import invert

MAX_LEVERAGE = 0.75
"""So that HC2 at most doubles a residual. A judgement, not tuned."""
ROWS_PER_TERM = 2
"""With fewer, the fit nearly interpolates its rows, and its residuals understate its error."""


class Mean(NamedTuple):
    """The population's mean outcome under one arm, in the form that `Estimates.of` takes."""

    value: float
    influence: Floats


@dataclass(frozen=True)
class LinearFit:
    """Weighted least squares of the outcome on the covariates, within one arm."""

    predictions: Floats
    residuals: Floats
    """Zero outside the arm."""
    weights: Floats
    inverse: Floats

    @classmethod
    def of(cls, sample: Sample, arm: Bools, weights: Floats, target: Floats) -> "LinearFit":
        weights = weights * arm
        rows, terms = np.count_nonzero(weights), sample.design.basis.shape[1]
        if target[~arm].any() and rows < ROWS_PER_TERM * terms:
            raise Unanswerable(
                "TOO_FEW_ROWS",
                f"A regression on {terms} terms needs {ROWS_PER_TERM * terms} rows, and one arm "
                f"has {rows}. Drop covariates, or use method 'ipw'.",
                field="covariates",
            )
        inverse = invert(sample.design.gram(weights))
        centre = np.average(sample.outcome, weights=weights)
        coefficients = inverse @ sample.design.project(weights * (sample.outcome - centre))
        predictions = centre + sample.design.combine(coefficients)
        return cls(predictions, arm * (sample.outcome - predictions), weights, inverse)

    def enlarged_residuals(self, sample: Sample) -> Floats:
        """Residuals over sqrt(1 - leverage), since a row pulls the fit toward itself (HC2)."""
        leverage = self.weights * sample.design.quadratic(self.inverse)
        return np.asarray(self.residuals / np.sqrt(1 - np.minimum(leverage, MAX_LEVERAGE)))

    def implied_weights(self, sample: Sample, totals: Floats) -> Floats:
        """The weights on the arm's outcomes that sum(totals * predictions) amounts to."""
        return self.weights * sample.design.combine(self.inverse @ sample.design.project(totals))


def augmented_mean(target: Floats, predictions: Floats, corrections: Floats) -> Mean:
    """(sum(target * predictions) + sum(corrections)) / sum(target). With inverse-weighted
    residuals for corrections, this is the AIPW mean (Robins, Rotnitzky and Zhao 1994)."""
    total = target.sum()
    value = float((target @ predictions + corrections.sum()) / total)
    return Mean(value, (target * (predictions - value) + corrections) / total)


def balanced_mean(sample: Sample, arm: Bools, target: Floats, weights: Floats) -> Mean:
    """The mean of a regression fitted under `weights`, which leaves no weighted residual."""
    fit = LinearFit.of(sample, arm, weights, target)
    value, influence = augmented_mean(target, fit.predictions, np.zeros_like(target))
    errors = fit.implied_weights(sample, target) * fit.enlarged_residuals(sample)
    return Mean(value, influence + errors / target.sum())
