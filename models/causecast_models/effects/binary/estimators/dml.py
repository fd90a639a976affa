"""Double machine learning (Chernozhukov et al. 2018): AIPW on cross-fitted boosted trees."""

from causecast_models.effects.binary.estimands import inverse_weights
from causecast_models.effects.binary.estimators.contract import BinaryEstimate, Problem, by_arm
from causecast_models.effects.binary.propensity import Propensity
from causecast_models.effects.outcome_models import augmented_mean
from causecast_models.progress import portion


def estimate(problem: Problem) -> BinaryEstimate:
    # LightGBM takes a second to import, which the other estimators should not pay.
    from causecast_models.effects.learning.boosting import boost_propensity, boost_regression
    from causecast_models.effects.learning.calibration import calibrate
    from causecast_models.effects.learning.folds import Folds

    sample, target = problem.sample, problem.target
    folds = Folds.of(sample, problem.propensity.logits)
    step = portion(problem.progress, 0, 1 / 3)
    logits = folds.restore(folds.cross_fit(boost_propensity, folds.treatment * 1.0, step)[1])
    logits = calibrate(logits, sample.treated, sample.sampling)
    weights, _ = inverse_weights(sample, logits, problem.options.estimand)

    means = []
    for index, arm in enumerate(sample.arms):
        step = portion(problem.progress, (index + 1) / 3, (index + 2) / 3)
        _, fitted = folds.cross_fit(boost_regression, folds.outcome, step, folds.treatment == index)
        predictions = folds.centre + folds.spread * folds.restore(fitted)
        weights[arm] *= target.sum() / weights[arm].sum()
        corrections = weights * arm * (sample.outcome - predictions)
        means.append(augmented_mean(target, predictions, corrections))

    return BinaryEstimate(by_arm(means), weights, propensity=Propensity.of(sample, logits))
