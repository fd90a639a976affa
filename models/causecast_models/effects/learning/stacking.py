"""Weights for an average of learners."""

import numpy as np
from scipy.optimize import nnls

from causecast_models.arrays import Floats


def stack(predictions: Floats, target: Floats) -> Floats:
    """Stacking (Breiman 1996): the weights on [learner, row] predictions that have the least
    squared error, among those that are at least 0 and sum to 1.

    A small ridge penalty pulls toward equal weights, so that learners that nearly tie are averaged.
    """
    errors = predictions - target
    gram = errors @ errors.T
    gram /= max(np.diag(gram).min(), 1e-9 * np.trace(gram), 1e-300)
    root = np.linalg.cholesky(gram + 4 / len(target) * np.eye(len(gram))).T
    weights, _ = nnls(np.vstack([root, np.full(len(gram), 100)]), np.r_[np.zeros(len(gram)), 100])
    return np.asarray(weights / weights.sum()).round(6)
