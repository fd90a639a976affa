"""The population's mean outcome under each arm: by weighting, by regression, or by both.

Every influence is that of all the models' equations solved together, so AIPW's holds when either
of its models is wrong.
"""

import numpy as np

from causecast_models.arrays import Bools, Floats
from causecast_models.effects.arms.sample import ArmsSample
from causecast_models.effects.arms.scores import Scores
from causecast_models.effects.estimator import Estimate
from causecast_models.effects.outcome_models import Mean, augmented_mean
from causecast_models.effects.risk_models import fit_outcome
from causecast_models.stats.influence import Estimates


def estimate_means(
    sample: ArmsSample, names: tuple[str, ...], scores: Scores, method: str, *, enlarge: bool
) -> Estimate:
    """With `enlarge`, the outcome models' residuals allow for their leverage (HC2)."""
    means, weights = {}, np.zeros(len(sample.outcome))
    for name, arm in zip(names, sample.arms, strict=True):
        inverse = np.zeros(len(arm)) if method == "regression" else scores.weights * arm
        if method == "ipw":
            means[name], implied = _weighted(sample, scores, inverse), inverse
        else:
            means[name], implied = _augmented(sample, arm, scores, enlarge, inverse)
        weights += implied
    return Estimate(Estimates.of(means), weights)


def _weighted(sample: ArmsSample, scores: Scores, weights: Floats) -> Mean:
    """The weights are normalised to sum to one (Hajek)."""
    value = float(weights @ sample.outcome / weights.sum())
    own = weights * (sample.outcome - value) / weights.sum()
    return Mean(value, own + scores.influence(sample, own))


def _augmented(
    sample: ArmsSample, arm: Bools, scores: Scores, enlarge: bool, weights: Floats
) -> tuple[Mean, Floats]:
    """The mean prediction plus the weighted residuals, and the weights that it amounts to."""
    target = scores.target
    fit = fit_outcome(sample, arm, sample.sampling, target)
    corrections = weights * fit.residuals
    value, influence = augmented_mean(target, fit.predictions, corrections)
    implied = weights + fit.implied_weights(sample, target - weights)
    errors = implied * (fit.enlarged_residuals(sample) if enlarge else fit.residuals) - corrections
    if weights.any():
        errors += scores.influence(sample, corrections)
    return Mean(value, influence + errors / target.sum()), implied
