"""The estimators. A new one is a function of a `Problem`, and a line here."""

from causecast_models.effects.binary.estimators import dml, entropy, learned, matching, parametric
from causecast_models.effects.binary.estimators.contract import Estimator
from causecast_models.effects.binary.matching.r_variances import R_VARIANCES

ESTIMATORS = {
    "learned": Estimator(learned.estimate),
    "matching": Estimator(matching.estimate, ("full", *R_VARIANCES)),
    "ipw": Estimator(parametric.weigh, ("full", "fixed_weights"), ("att", "ate", "atc", "ato")),
    "entropy": Estimator(entropy.estimate),
    "regression": Estimator(parametric.standardise, ("full", "fixed_covariates")),
    "aipw": Estimator(parametric.augment, ("full", "fixed_models")),
    "dml": Estimator(dml.estimate),
}
