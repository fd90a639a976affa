"""What every estimator takes and gives."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from causecast_models.arrays import Bools, Floats
from causecast_models.effects.binary.matching.sets import Matching
from causecast_models.effects.binary.options import StudyOptions
from causecast_models.effects.binary.propensity import Propensity
from causecast_models.effects.binary.sample import Sample
from causecast_models.errors import Unanswerable
from causecast_models.progress import Progress
from causecast_models.stats.design import invert

LARGEST_LEVERAGE = 0.75
ROWS_PER_TERM = 2


@dataclass(frozen=True)
class Problem:
    sample: Sample
    propensity: Propensity
    target: Floats
    """How much each row counts in the estimand's population."""
    options: StudyOptions
    progress: Progress


class Mean(NamedTuple):
    """The population's mean outcome under one arm."""

    value: float
    influence: Floats
    """What each row adds to its error. Every variance, ratio and clustering follows from these."""


@dataclass(frozen=True)
class Estimate:
    control: Mean
    treated: Mean
    weights: Floats
    """How much each row counts within its arm; balance is judged under these."""
    std_error: float | None = None
    """For a variance option that is not a sum of influences."""
    matching: Matching | None = None
    propensity: Propensity | None = None
    """The estimator's own, if it did not use the logistic one."""


@dataclass(frozen=True)
class Estimator:
    run: Callable[[Problem], Estimate]
    variances: tuple[str, ...] = ("full",)
    estimands: tuple[str, ...] = ("att", "ate", "atc")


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
        # A fit that all but passes through its rows has no residuals to show its error by.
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
        """A row pulls the fit toward itself, which shrinks its residual (HC2)."""
        leverage = self.weights * sample.design.quadratic(self.inverse)
        return np.asarray(self.residuals / np.sqrt(1 - np.minimum(leverage, LARGEST_LEVERAGE)))

    def implied_weights(self, sample: Sample, totals: Floats) -> Floats:
        """The weights on the arm's outcomes that sum(totals * predictions) amounts to."""
        return self.weights * sample.design.combine(self.inverse @ sample.design.project(totals))


def augmented_mean(target: Floats, predictions: Floats, corrections: Floats) -> Mean:
    """A model's mean over the target, plus weighted residuals: the doubly robust form."""
    total = target.sum()
    value = float((target @ predictions + corrections.sum()) / total)
    return Mean(value, (target * (predictions - value) + corrections) / total)


def balanced_mean(sample: Sample, arm: Bools, target: Floats, weights: Floats) -> Mean:
    """The mean of a regression fitted under `weights`, which leaves no weighted residual."""
    fit = LinearFit.of(sample, arm, weights, target)
    value, influence = augmented_mean(target, fit.predictions, np.zeros_like(target))
    errors = fit.implied_weights(sample, target) * fit.enlarged_residuals(sample)
    return Mean(value, influence + errors / target.sum())
