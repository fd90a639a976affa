"""The estimators. A new one is a file with an `Estimator`, and a line here."""

from causecast_models.effects.binary.estimators.dml import DML
from causecast_models.effects.binary.estimators.entropy import ENTROPY
from causecast_models.effects.binary.estimators.ipw import IPW
from causecast_models.effects.binary.estimators.learned import LEARNED
from causecast_models.effects.binary.estimators.matching import MATCHING
from causecast_models.effects.binary.estimators.regression import AIPW, REGRESSION

ESTIMATORS = {
    "learned": LEARNED,
    "matching": MATCHING,
    "ipw": IPW,
    "entropy": ENTROPY,
    "regression": REGRESSION,
    "aipw": AIPW,
    "dml": DML,
}
