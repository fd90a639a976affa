"""The estimators. A new one is a file with an `Estimator`, and a line here."""

from causecast_models.effects.estimators.dml import DML
from causecast_models.effects.estimators.entropy import ENTROPY
from causecast_models.effects.estimators.ipw import IPW
from causecast_models.effects.estimators.matching import MATCHING
from causecast_models.effects.estimators.regression import AIPW, REGRESSION

ESTIMATORS = {
    "matching": MATCHING,
    "ipw": IPW,
    "entropy": ENTROPY,
    "regression": REGRESSION,
    "aipw": AIPW,
    "dml": DML,
}
