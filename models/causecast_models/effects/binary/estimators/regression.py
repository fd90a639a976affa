"""An outcome model in each arm: alone (the g-formula), or augmented by weighting (AIPW)."""

import numpy as np

from causecast_models.arrays import Bools, Floats
from causecast_models.effects.binary.estimands import inverse_weights
from causecast_models.effects.binary.estimators.contract import BinaryEstimate, Problem, by_arm
from causecast_models.effects.binary.sample import ARMS
from causecast_models.effects.estimator import Estimator
from causecast_models.effects.outcome_models import LinearFit, Mean, augmented_mean
from causecast_models.effects.risk_models import LogisticFit
from causecast_models.effects.trials.estimator import trial_means


def standardise(problem: Problem) -> BinaryEstimate:
    """The full variance counts the sampling of covariates, as the estimand is a population's."""
    sample, target = problem.sample, problem.target
    means, weights = [], np.zeros_like(target)
    for arm in sample.arms:
        fit = problem.fit_outcome(arm)
        implied = fit.implied_weights(sample, target)
        weights += _balancing_weights(problem, arm) if isinstance(fit, LogisticFit) else implied
        value, influence = augmented_mean(target, fit.predictions, np.zeros_like(target))
        if problem.options.variance == "full":
            influence += implied * fit.enlarged_residuals(sample) / target.sum()
        else:
            influence = implied * fit.residuals / target.sum()
        means.append(Mean(value, influence))
    return BinaryEstimate(by_arm(means), weights)


def _balancing_weights(problem: Problem, arm: Bools) -> Floats:
    """A logistic fit is no weighted mean, so the linear fit's weights show how far it reaches."""
    sample, target = problem.sample, problem.target
    return LinearFit.of(sample, arm, sample.sampling, target).implied_weights(sample, target)


def augment(problem: Problem) -> BinaryEstimate:
    """The full variance counts the fitting of both models, so it holds when either is wrong."""
    sample, target, propensity = problem.sample, problem.target, problem.propensity
    weights, slopes = inverse_weights(sample, propensity.logits, problem.options.estimand)
    means = []
    for arm in sample.arms:
        fit = problem.fit_outcome(arm)
        corrections = weights * fit.residuals
        value, influence = augmented_mean(target, fit.predictions, corrections)
        if problem.options.variance == "full":
            total = weights + fit.implied_weights(sample, target - weights * arm)
            errors = total * fit.enlarged_residuals(sample) - corrections
            influence += (
                errors + propensity.influence(sample, slopes * corrections)
            ) / target.sum()
        means.append(Mean(value, influence))
    return BinaryEstimate(by_arm(means), weights)


def stratify(problem: Problem) -> BinaryEstimate:
    """For a trial that has an `Assignment`."""
    sample, estimand = problem.sample, problem.options.estimand
    weights, _ = inverse_weights(sample, problem.propensity.logits, estimand)
    return BinaryEstimate(**vars(trial_means(sample, ARMS, problem.target, weights)))


TRIAL = Estimator(stratify)
REGRESSION = Estimator(standardise, ("full", "fixed_covariates"))
AIPW = Estimator(augment, ("full", "fixed_models"))
