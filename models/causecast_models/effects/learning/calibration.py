"""Isotonic calibration of cross-fitted propensities (van der Laan, Luedtke and Carone 2024).

A learner's scores near 0 or 1 in a skewed covariate's tail, where a few rows with extreme outcomes
then get huge weights. Calibration keeps the scores' order, and gives each run of them its treated
share.
"""

import numpy as np
from scipy.optimize import isotonic_regression

from causecast_models.arrays import Bools, Floats


def calibrate(logits: Floats, treated: Bools, weights: Floats) -> Floats:
    """Half a row is added to each arm of a run, which keeps every logit finite."""
    _, level = np.unique(logits.round(9), return_inverse=True)
    sizes, hits = np.bincount(level, weights), np.bincount(level, weights * treated)
    starts = isotonic_regression(hits / sizes, weights=sizes).blocks
    run = np.repeat(np.arange(len(starts) - 1), np.diff(starts))[level]
    on, off = (np.bincount(run, weights * arm) + 0.5 for arm in (treated, ~treated))
    return np.asarray(np.log(on / off)[run])
