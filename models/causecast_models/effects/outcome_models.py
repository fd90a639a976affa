"""Parametric models of the outcome, and the population means that they and weights give.

`target` is always how much each row counts in the population whose mean is wanted.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from causecast_models.arrays import Bools, Floats
from causecast_models.effects.sample import Sample
from causecast_models.errors import Unanswerable
from causecast_models.stats.design import Matrix, invert
from causecast_models.stats.families import Logistic
from causecast_models.stats.glm import GlmFit, fit_glm
from causecast_models.stats.influence import Estimates

MAX_LEVERAGE = 0.75
"""So that HC2 at most doubles a residual. A judgement, not tuned."""
ROWS_PER_TERM = 2
"""With fewer, the fit nearly interpolates its rows, and its residuals understate its error."""
RIDGE = 0.1
"""A normal prior of about 3 logits for each standard deviation of a covariate. It keeps the fit
finite where covariates separate the events, as that of Gelman and others (2008) does."""


class Mean(NamedTuple):
    """The population's mean outcome under one arm, in the form that `Estimates.of` takes."""

    value: float
    influence: Floats


@dataclass(frozen=True)
class Estimate:
    means: Estimates
    """The population's mean outcome under each arm or dose, with every row's influence."""
    weights: Floats
    """How much each row counts within its arm. Balance and clusters are judged under these."""


@dataclass(frozen=True)
class LinearFit:
    """A regression within one arm. To first order, a logistic one too is linear in the outcomes."""

    predictions: Floats
    residuals: Floats
    """Zero outside the arm."""
    weights: Floats
    inverse: Floats
    slopes: Floats | float = 1.0
    """The predictions' derivatives in the linear predictor: p (1 - p) for a logistic fit."""

    @classmethod
    def of(cls, sample: Sample, arm: Bools, weights: Floats, target: Floats) -> "LinearFit":
        weights = weights * arm
        if target[~arm].any():
            advice = "Drop covariates, or use method 'ipw'."
            check_rows(weights, sample.design.basis.shape[1], "one arm has", advice)
        inverse = invert(sample.design.gram(weights))
        centre = np.average(sample.outcome, weights=weights)
        coefficients = inverse @ sample.design.project(weights * (sample.outcome - centre))
        predictions = centre + sample.design.combine(coefficients)
        return cls(predictions, arm * (sample.outcome - predictions), weights, inverse)

    def enlarged_residuals(self, sample: Sample) -> Floats:
        """Residuals over sqrt(1 - leverage), since a row pulls the fit toward itself (HC2)."""
        leverage = self.weights * self.slopes * sample.design.quadratic(self.inverse)
        return np.asarray(self.residuals / np.sqrt(1 - np.minimum(leverage, MAX_LEVERAGE)))

    def implied_weights(self, sample: Sample, totals: Floats) -> Floats:
        """The weights on the arm's outcomes that sum(totals * predictions) amounts to."""
        direction = self.inverse @ sample.design.project(totals * self.slopes)
        return self.weights * sample.design.combine(direction)


def check_rows(weights: Floats, terms: int, whose: str, advice: str) -> None:
    if (rows := np.count_nonzero(weights)) < (needed := ROWS_PER_TERM * terms):
        message = f"A regression on {terms} terms needs {needed} rows, and {whose} {rows}."
        raise Unanswerable("TOO_FEW_ROWS", f"{message} {advice}", field="covariates")


def fit_outcome(sample: Sample, arm: Bools, weights: Floats, target: Floats) -> LinearFit:
    """As `LinearFit.of`, but logistic for an outcome of 0 and 1, whose risk no line can follow."""
    linear = LinearFit.of(sample, arm, weights, target)
    if not sample.has_binary_outcome or sample.design.basis.shape[1] == 1:
        return linear
    design = sample.design
    own = Matrix(design.basis.T @ design.matrix.compress(arm, axis=1))
    offset, fit = fit_risk(own, sample.outcome[arm], weights[arm])
    risks = Logistic().mean(offset + design.combine(fit.coefficients))
    residuals = arm * (sample.outcome - risks)
    return LinearFit(risks, residuals, linear.weights, invert(fit.information), risks * (1 - risks))


def fit_risk(design: Matrix, events: Floats, weights: Floats) -> tuple[float, GlmFit]:
    """The logit of the average risk, and a fit with that offset, on columns of unit scale."""
    offset = float(np.log((weights @ events + 0.5) / (weights @ (1 - events) + 0.5)))
    offsets = np.full(len(events), offset)
    return offset, fit_glm(design, events, Logistic(), weights=weights, offset=offsets, ridge=RIDGE)


def additive_residuals(sample: Sample, treatment: Floats, weights: Floats) -> Floats:
    """By weighted least squares. `treatment` is [column, row], such as indicators or a spline."""
    design, outcome = sample.design, sample.outcome - sample.outcome.mean()
    gram = np.zeros((len(design.matrix) + len(treatment) + 1,) * 2)
    for rows in design.blocks():
        block = np.vstack([design.matrix[:, rows], treatment[:, rows], outcome[rows]])
        block *= np.sqrt(weights[rows])
        gram += block @ block.T
    own, added = np.split(invert(gram[:-1, :-1]) @ gram[:-1, -1], [len(design.matrix)])
    return np.asarray(outcome - own @ design.matrix - added @ treatment)


def augmented_mean(target: Floats, predictions: Floats, corrections: Floats) -> Mean:
    """(sum(target * predictions) + sum(corrections)) / sum(target). With inverse-weighted
    residuals for corrections, this is the AIPW mean (Robins, Rotnitzky and Zhao 1994)."""
    total = target.sum()
    value = float((target @ predictions + corrections.sum()) / total)
    return Mean(value, (target * (predictions - value) + corrections) / total)


def weighted_mean(sample: Sample, weights: Floats, through: Callable[[Floats], Floats]) -> Mean:
    """The weights are normalised to sum to one (Hajek). `through` gives what each row adds, through
    the fitted propensity, to a sum of terms that are in proportion to the weights."""
    value = float(weights @ sample.outcome / weights.sum())
    own = weights * (sample.outcome - value) / weights.sum()
    return Mean(value, own + through(own))


def doubly_robust_mean(
    sample: Sample,
    fit: LinearFit,
    target: Floats,
    weights: Floats,
    through: Callable[[Floats], Floats],
    *,
    enlarge: bool = True,
) -> tuple[Mean, Floats]:
    """The mean prediction plus one arm's weighted residuals, and the weights that it amounts to.
    The influence counts the fitting of both models, so it holds when either is wrong."""
    corrections = weights * fit.residuals
    value, influence = augmented_mean(target, fit.predictions, corrections)
    implied = weights + fit.implied_weights(sample, target - weights)
    errors = implied * (fit.enlarged_residuals(sample) if enlarge else fit.residuals) - corrections
    errors += through(corrections) if weights.any() else 0
    return Mean(value, influence + errors / target.sum()), implied


def balanced_mean(sample: Sample, arm: Bools, target: Floats, weights: Floats) -> Mean:
    """The mean of a regression fitted under `weights`, which leaves no weighted residual."""
    fit = LinearFit.of(sample, arm, weights, target)
    return doubly_robust_mean(sample, fit, target, 0 * weights, np.zeros_like)[0]
