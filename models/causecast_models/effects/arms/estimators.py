"""The population's mean outcome under each arm: by weighting, by regression, or by both."""

from functools import partial

import numpy as np

from causecast_models.effects.arms.sample import ArmsSample
from causecast_models.effects.arms.scores import Scores
from causecast_models.effects.learning.nuisance import Learner
from causecast_models.effects.outcome_models import (
    Estimate,
    Mean,
    augmented_mean,
    doubly_robust_mean,
    fit_outcome,
    weighted_mean,
)
from causecast_models.progress import Progress, checkpoint
from causecast_models.stats.influence import Estimates


def estimate_means(
    sample: ArmsSample, names: tuple[str, ...], scores: Scores, method: str, *, enlarge: bool
) -> Estimate:
    """With `enlarge`, the outcome models' residuals allow for their leverage (HC2)."""
    means, weights, through = {}, np.zeros(len(sample.outcome)), partial(scores.influence, sample)
    for name, arm in zip(names, sample.arms, strict=True):
        own = scores.weights * arm * (method != "regression")
        if method == "ipw":
            means[name] = weighted_mean(sample, own, through)
        else:
            fit = fit_outcome(sample, arm, sample.sampling, scores.target)
            means[name], own = doubly_robust_mean(
                sample, fit, scores.target, own, through, enlarge=enlarge
            )
        weights += own
    return Estimate(Estimates.of(means), weights)


def learned_means(
    learner: Learner, sample: ArmsSample, names: tuple[str, ...], scores: Scores, progress: Progress
) -> tuple[Estimate, float]:
    """The default, AIPW on one cross-fitted model of the outcome, and a contrast's likely bias. A
    row's influence counts what it does through that model's coefficients too."""
    logits = np.log(scores.chances) - np.log1p(1e-12 - scores.chances)
    model = learner.regress(sample.outcome, sample.members, logits, progress=progress)
    residuals, means = sample.outcome - model.predict(), {}
    # The overlap population is itself estimated, which these weights allow for (Li and Li 2019).
    target = scores.weights**2 / sample.sampling if scores.is_tilted else scores.target
    for name, arm, indicators in zip(names, sample.arms, np.eye(len(names)), strict=True):
        checkpoint()
        weights = scores.weights * arm * (target.sum() / scores.weights[arm].sum())
        value, influence = augmented_mean(target, model.predict(indicators), weights * residuals)
        through_model = model.implied_weights(target - weights, indicators) * residuals
        means[name] = Mean(value, influence + through_model / target.sum())
    return Estimate(Estimates.of(means), scores.weights), model.bias
