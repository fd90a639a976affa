"""Inverse probability weighting, with weights that sum to one in each arm (Hajek)."""

from causecast_models.effects.binary.estimands import inverse_weights
from causecast_models.effects.binary.estimators.core import Estimate, Estimator, Mean, Problem


def estimate(problem: Problem) -> Estimate:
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
    return Estimate(means[0], means[1], weights)


IPW = Estimator(estimate, ("full", "fixed_weights"), ("att", "ate", "atc", "ato"))
