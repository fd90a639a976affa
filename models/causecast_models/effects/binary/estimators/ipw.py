"""Inverse probability weighting, with weights that sum to one in each arm (Hajek)."""

from causecast_models.effects.binary.estimands import inverse_weights
from causecast_models.effects.binary.estimators.contract import BinaryEstimate, Problem, by_arm
from causecast_models.effects.estimator import Estimator
from causecast_models.effects.outcome_models import Mean


def estimate(problem: Problem) -> BinaryEstimate:
    """The full variance is that of the score's and the means' equations solved together."""
    sample, propensity = problem.sample, problem.propensity
    weights, slopes = inverse_weights(sample, propensity.logits, problem.options.estimand)
    means = []
    for arm in sample.arms:
        shares = weights * arm / weights[arm].sum()
        value = float(shares @ sample.outcome)
        influence = shares * (sample.outcome - value)
        if problem.options.variance == "full":
            influence += propensity.influence(sample, slopes * influence)
        means.append(Mean(value, influence))
    return BinaryEstimate(by_arm(means), weights)


IPW = Estimator(estimate, ("full", "fixed_weights"), ("att", "ate", "atc", "ato"))
