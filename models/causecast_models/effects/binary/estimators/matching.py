"""The matching estimate and its standard errors."""

from dataclasses import replace

import numpy as np

from causecast_models.arrays import Bools
from causecast_models.effects.binary.estimators.contract import BinaryEstimate, Problem, by_arm
from causecast_models.effects.binary.matching.matcher import match
from causecast_models.effects.binary.matching.r_variances import R_VARIANCES
from causecast_models.effects.binary.matching.score_regression import ScoreRegression
from causecast_models.effects.binary.matching.sets import Matching
from causecast_models.effects.outcome_models import LinearFit, Mean, augmented_mean, balanced_mean

MANY_MATCHES = 10_000
"""With more matched rows than this, unmatched ones add time and little precision. A judgement."""


def estimate(problem: Problem) -> BinaryEstimate:
    sample, options = problem.sample, problem.options
    matching = match(sample, problem.propensity, options, problem.progress)
    means = _means(problem, matching)
    if options.exact:
        means = _within_strata(problem, matching, means)
    std_error = None
    if options.variance in R_VARIANCES:
        effect = means[1].value - means[0].value
        std_error = float(np.sqrt(R_VARIANCES[options.variance](sample, matching, effect, options)))
    return BinaryEstimate(by_arm(means), matching.weights, std_error, matching)


def _means(problem: Problem, matching: Matching) -> list[Mean]:
    sample = problem.sample
    if problem.options.bias_correction:
        return [
            balanced_mean(sample, arm, matching.target, matching.weights) for arm in sample.arms
        ]
    return [_matched_mean(problem, matching, arm) for arm in sample.arms]


def _within_strata(problem: Problem, matching: Matching, means: list[Mean]) -> list[Mean]:
    """Exact matching cancels each stratum's mean outcome, so influences are taken without it."""
    sample, target = problem.sample, matching.target
    effects = sample.treated * (means[1].value - means[0].value)
    sizes = np.bincount(sample.strata)[sample.strata]
    levels = np.bincount(sample.strata, sample.outcome - effects)[sample.strata] / sizes
    deviations = (sample.outcome - effects - levels) * np.sqrt(sizes / np.maximum(sizes - 1, 1))
    adjusted = replace(sample, outcome=effects + deviations)
    demeaned = _means(replace(problem, sample=adjusted), matching)
    shared = augmented_mean(target, levels, np.zeros_like(target)).influence
    return [
        Mean(mean.value, rest.influence + shared)
        for mean, rest in zip(means, demeaned, strict=True)
    ]


def _matched_mean(problem: Problem, matching: Matching, arm: Bools) -> Mean:
    """Abadie and Imbens (2016), written as influences so that no variance can be negative.

    With m the arm's mean outcome given what rows were matched on, row i adds

        target (m - mean) + weight (y - m) -+ d' I^-1 x (w - e).

    The last term is the gain from estimating the score e. For an arm that is itself the target
    d is 0; otherwise it is E[cov(x, y | e)] over the target, times |w - e| for the ATE.
    """
    sample, propensity = problem.sample, problem.propensity
    target, weights = matching.target, matching.weights * arm
    value = float(weights @ sample.outcome / target.sum())
    if not target @ ~arm:
        return Mean(value, target * (sample.outcome - value) / target.sum())

    if problem.options.distance == "mahalanobis":
        fit = LinearFit.of(sample, arm, np.sqrt(1 + weights), target)
        expected, errors = fit.predictions, weights * fit.enlarged_residuals(sample)
    else:
        rows = np.flatnonzero(weights if np.count_nonzero(weights) > MANY_MATCHES else arm)
        curve = ScoreRegression.fit(propensity.logits[rows], sample.outcome[rows], weights[rows])
        expected, errors, slopes = np.zeros((3, len(arm)))
        wanted = np.flatnonzero(target)
        expected[wanted] = curve.at(propensity.logits[wanted])
        errors[rows] = weights[rows] * curve.enlarged_residuals
        slopes[rows] = weights[rows] * curve.residuals
        treatment_residual = sample.treated - propensity.scores
        slopes *= -treatment_residual if target @ arm else -np.sign(treatment_residual)
        errors += propensity.influence(sample, slopes)
    centred = expected - target @ expected / target.sum()
    return Mean(value, (target * centred + errors) / target.sum())
