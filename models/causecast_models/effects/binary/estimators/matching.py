"""The matching estimate and its standard errors."""

from dataclasses import replace

import numpy as np

from causecast_models.arrays import Bools
from causecast_models.effects.binary.estimators.core import (
    Estimate,
    Estimator,
    LinearFit,
    Mean,
    Problem,
    augmented_mean,
    balanced_mean,
)
from causecast_models.effects.binary.matching.matcher import match
from causecast_models.effects.binary.matching.r_variances import R_VARIANCES
from causecast_models.effects.binary.matching.score_curve import ScoreCurve
from causecast_models.effects.binary.matching.sets import Matching

PLENTY = 10_000


def estimate(problem: Problem) -> Estimate:
    sample, options = problem.sample, problem.options
    matching = match(sample, problem.propensity, options, problem.progress)
    means = _means(problem, matching)
    if options.exact:
        means = _within_strata(problem, matching, means)
    std_error = None
    if options.variance in R_VARIANCES:
        effect = means[1].value - means[0].value
        std_error = float(np.sqrt(R_VARIANCES[options.variance](sample, matching, effect, options)))
    return Estimate(means[0], means[1], matching.weights, std_error, matching)


def _means(problem: Problem, matching: Matching) -> list[Mean]:
    sample = problem.sample
    if problem.options.bias_correction:
        return [
            balanced_mean(sample, arm, matching.target, matching.weights) for arm in sample.arms
        ]
    return [_matched_mean(problem, matching, arm) for arm in sample.arms]


def _within_strata(problem: Problem, matching: Matching, means: list[Mean]) -> list[Mean]:
    """Exact matching cancels each stratum's level, so that is no part of the effect's error."""
    sample, target = problem.sample, matching.target
    effects = sample.treated * (means[1].value - means[0].value)
    sizes = np.bincount(sample.strata)[sample.strata]
    levels = np.bincount(sample.strata, sample.outcome - effects)[sample.strata] / sizes
    deviations = (sample.outcome - effects - levels) * np.sqrt(sizes / np.maximum(sizes - 1, 1))
    levelled = _means(
        replace(problem, sample=replace(sample, outcome=effects + deviations)), matching
    )
    shared = augmented_mean(target, levels, np.zeros_like(target)).influence
    return [
        Mean(mean.value, rest.influence + shared)
        for mean, rest in zip(means, levelled, strict=True)
    ]


def _matched_mean(problem: Problem, matching: Matching, arm: Bools) -> Mean:
    """Abadie and Imbens (2016), written as influences so that no variance can be negative.

    With m the arm's mean outcome given what rows were matched on, row i adds

        target (m - mean) + weight (y - m) -+ d' I^-1 x (w - e).

    The last term is what fitting the score e gives back. For an arm that is itself the target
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
        # Rows that are no one's match steady the curve, which matters only where matches are few.
        rows = np.flatnonzero(weights if np.count_nonzero(weights) > PLENTY else arm)
        curve = ScoreCurve.fit(propensity.logits[rows], sample.outcome[rows], weights[rows])
        expected, errors, slopes = np.zeros((3, len(arm)))
        wanted = np.flatnonzero(target)
        expected[wanted] = curve.at(propensity.logits[wanted])
        errors[rows], slopes[rows] = (
            weights[rows] * curve.held_out_residuals,
            weights[rows] * curve.residuals,
        )
        surprise = propensity.scores - sample.treated
        slopes *= surprise if target @ arm else np.sign(surprise)
        errors += propensity.influence(sample, slopes)
    centred = expected - target @ expected / target.sum()
    return Mean(value, (target * centred + errors) / target.sum())


MATCHING = Estimator(estimate, ("full", *R_VARIANCES))
