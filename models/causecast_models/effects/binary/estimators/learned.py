"""The default: matching on a learned score, corrected by a cross-fitted model of the outcome.

The model predicts what is left of the differences between rows and their matches (Abadie and
Imbens 2011). With a number of matches that grows with the rows, the estimate is doubly robust and
efficient (Lin, Ding and Han 2023).
"""

from dataclasses import replace

import numpy as np

from causecast_models.effects.binary.estimators.contract import BinaryEstimate, Problem, by_arm
from causecast_models.effects.binary.matching.matcher import match
from causecast_models.effects.binary.matching.sets import MAX_PAIRS
from causecast_models.effects.binary.propensity import LearnedPropensity
from causecast_models.effects.outcome_models import Mean, augmented_mean
from causecast_models.progress import portion


def estimate(problem: Problem) -> BinaryEstimate:
    sample, score = problem.sample, problem.propensity
    assert isinstance(score, LearnedPropensity)
    options = replace(problem.options, k=problem.options.k or _count_matches(problem))
    matching = match(sample, score, options, portion(problem.progress, 0, 0.1))
    target, weights = matching.target, matching.weights
    if not options.outcome:
        return BinaryEstimate(by_arm([Mean(0, 0 * target)] * 2), weights, matching=matching)

    progress = portion(problem.progress, 0.1, 1)
    # From 0 to 1, so that an outcome with two values is logistic however they are coded.
    low, span = sample.outcome.min(), float(np.ptp(sample.outcome))
    outcome = (sample.outcome - low) / span
    fit = score.learner.regress(outcome, sample.treated, score.logits, progress=progress)
    predictions = [low + span * fit.predict(arm) for arm in (0, 1)]
    residuals = sample.outcome - np.where(sample.treated, *predictions[::-1])
    means = []
    for index, arm in enumerate(sample.arms):
        value, influence = augmented_mean(target, predictions[index], weights * arm * residuals)
        # The model bridges whatever imbalance the matches leave, and its own error then counts.
        if (imbalance := target - weights * arm).any():
            influence += fit.implied_weights(imbalance, index) * residuals / target.sum()
        means.append(Mean(value, influence))
    return BinaryEstimate(
        by_arm(means), weights, matching=matching, residuals=residuals, bias=span * fit.bias
    )


def _count_matches(problem: Problem) -> int:
    """The cube root of the rows to choose from, as far as the table of matches has room."""
    seekers = int(np.count_nonzero(problem.target))
    pool = min(int(arm.sum()) for arm in problem.sample.arms if problem.target @ ~arm)
    room = MAX_PAIRS // (2 * seekers)
    return max(min(round(pool ** (1 / 3)), room), 1) if problem.options.replace else 1
