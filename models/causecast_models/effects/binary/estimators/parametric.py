"""Inverse probability weighting, an outcome model in each arm (the g-formula), or both (AIPW)."""

from collections.abc import Callable

import numpy as np

from causecast_models.arrays import Floats
from causecast_models.effects.binary.estimands import inverse_weights
from causecast_models.effects.binary.estimators.contract import BinaryEstimate, Problem, by_arm
from causecast_models.effects.binary.sample import ARMS
from causecast_models.effects.outcome_models import (
    LinearFit,
    Mean,
    augmented_mean,
    doubly_robust_mean,
    weighted_mean,
)
from causecast_models.effects.trials.estimator import trial_means


def weigh(problem: Problem) -> BinaryEstimate:
    sample, (weights, through) = problem.sample, _weights(problem)
    means = (weighted_mean(sample, weights * arm, through) for arm in sample.arms)
    return BinaryEstimate(by_arm(means), weights)


def standardise(problem: Problem) -> BinaryEstimate:
    """The full variance counts the sampling of covariates, as the estimand is a population's."""
    sample, target = problem.sample, problem.target
    means, weights = [], np.zeros_like(target)
    for arm in sample.arms:
        fit = problem.fit_outcome(arm)
        mean, implied = doubly_robust_mean(sample, fit, target, 0 * target, np.zeros_like)
        if problem.options.variance != "full":
            mean = Mean(mean.value, implied * fit.residuals / target.sum())
        if np.ndim(fit.slopes):
            # A logistic fit is no weighted mean, so a linear one's weights show how far it reaches.
            linear = LinearFit.of(sample, arm, sample.sampling, target)
            implied = linear.implied_weights(sample, target)
        means.append(mean)
        weights += implied
    return BinaryEstimate(by_arm(means), weights)


def augment(problem: Problem) -> BinaryEstimate:
    sample, target, (weights, through) = problem.sample, problem.target, _weights(problem)
    means = []
    for arm in sample.arms:
        fit = problem.fit_outcome(arm)
        if problem.options.variance == "full":
            means.append(doubly_robust_mean(sample, fit, target, weights * arm, through)[0])
        else:
            means.append(augmented_mean(target, fit.predictions, weights * fit.residuals))
    return BinaryEstimate(by_arm(means), weights)


def stratify(problem: Problem) -> BinaryEstimate:
    """For a trial that has an `Assignment`."""
    found = trial_means(problem.sample, ARMS, problem.target, _weights(problem)[0])
    return BinaryEstimate(found.means, found.weights)


def _weights(problem: Problem) -> tuple[Floats, Callable[[Floats], Floats]]:
    """With what fitting them adds to the influences, which only the full variance counts."""
    sample, propensity = problem.sample, problem.propensity
    weights, slopes = inverse_weights(sample, propensity.logits, problem.options.estimand)
    if problem.options.variance != "full":
        return weights, np.zeros_like
    return weights, lambda terms: propensity.influence(sample, slopes * terms)
