"""Double machine learning (Chernozhukov et al. 2018): AIPW on cross-fitted boosted trees."""

from dataclasses import replace

import numpy as np

from causecast_models.effects.binary.estimands import inverse_weights
from causecast_models.effects.binary.estimators.core import (
    Estimate,
    Estimator,
    Problem,
    augmented_mean,
)
from causecast_models.progress import portion


def estimate(problem: Problem) -> Estimate:
    # LightGBM takes a second to import, which the other estimators should not pay.
    from scipy.special import expit

    from causecast_models.effects.learning.boosting import boost_propensity, boost_regression
    from causecast_models.effects.learning.folds import Folds

    sample, target = problem.sample, problem.target
    folds = Folds.of(sample, problem.propensity.logits)
    step = portion(problem.progress, 0, 1 / 3)
    logits = folds.restore(folds.cross_fit(boost_propensity, folds.treated * 1.0, step)[1])
    weights, _ = inverse_weights(sample, logits, problem.options.estimand)

    means = []
    for index, arm in enumerate(sample.arms):
        step = portion(problem.progress, (index + 1) / 3, (index + 2) / 3)
        _, fitted = folds.cross_fit(boost_regression, folds.outcome, step, folds.treated == index)
        predictions = folds.centre + folds.spread * folds.restore(fitted)
        weights[arm] *= target.sum() / weights[arm].sum()
        means.append(
            augmented_mean(target, predictions, weights * arm * (sample.outcome - predictions))
        )

    scores, share = expit(logits), np.average(sample.treated, weights=sample.sampling)
    gains = np.where(
        sample.treated,
        -np.logaddexp(0, -logits) - np.log(share),
        -np.logaddexp(0, logits) - np.log1p(-share),
    )
    own = replace(
        problem.propensity,
        logits=logits,
        scores=scores,
        likelihood_ratio=2 * sample.sampling @ gains,
    )
    return Estimate(means[0], means[1], weights, propensity=own)


DML = Estimator(estimate)
