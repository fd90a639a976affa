"""Double machine learning (Chernozhukov et al. 2018): AIPW on cross-fitted boosted trees."""

import numpy as np

from causecast_models.arrays import Bools, Floats
from causecast_models.effects.binary.estimands import inverse_weights
from causecast_models.effects.binary.estimators.contract import BinaryEstimate, Problem, by_arm
from causecast_models.effects.binary.propensity import Propensity
from causecast_models.effects.outcome_models import augmented_mean
from causecast_models.progress import portion


def estimate(problem: Problem) -> BinaryEstimate:
    # LightGBM takes a second to import, which the other estimators should not pay.
    from causecast_models.effects.learning.boosting import boost_propensity, boost_regression
    from causecast_models.effects.learning.folds import Folds

    sample, target = problem.sample, problem.target
    folds = Folds.of(sample, problem.propensity.logits)
    step = portion(problem.progress, 0, 1 / 3)
    places = np.argsort(folds.order)
    _, logits = folds.cross_fit(boost_propensity, folds.treatment * 1.0, step)
    logits = calibrate(logits[places], sample.treated, sample.sampling)
    weights, _ = inverse_weights(sample, logits, problem.options.estimand)

    means = []
    for index, arm in enumerate(sample.arms):
        step = portion(problem.progress, (index + 1) / 3, (index + 2) / 3)
        _, fitted = folds.cross_fit(boost_regression, folds.outcome, step, folds.treatment == index)
        predictions = folds.centre + folds.spread * fitted[places]
        weights[arm] *= target.sum() / weights[arm].sum()
        corrections = weights * arm * (sample.outcome - predictions)
        means.append(augmented_mean(target, predictions, corrections))

    return BinaryEstimate(by_arm(means), weights, propensity=Propensity.of(sample, logits))


def calibrate(logits: Floats, treated: Bools, weights: Floats) -> Floats:
    """Isotonic calibration (van der Laan, Luedtke and Carone 2024), since a learner's scores near 0
    or 1 in a skewed covariate's tail, where a few rows then get huge weights. Each run of scores
    gets its treated share, with half a row added to each arm to keep its logit finite."""
    from scipy.optimize import isotonic_regression

    _, level = np.unique(logits.round(9), return_inverse=True)
    sizes, hits = np.bincount(level, weights), np.bincount(level, weights * treated)
    starts = isotonic_regression(hits / sizes, weights=sizes).blocks
    run = np.repeat(np.arange(len(starts) - 1), np.diff(starts))[level]
    on, off = (np.bincount(run, weights * arm) + 0.5 for arm in (treated, ~treated))
    return np.asarray(np.log(on / off)[run])
