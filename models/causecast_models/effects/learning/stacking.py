"""Weights for an average of learners."""

import numpy as np
from scipy.optimize import nnls

from causecast_models.arrays import Floats


def stack(predictions: Floats, target: Floats) -> Floats:
    """The weights, at least 0 and summing to 1, with the least squared error. [learner, row] in.

    A slight pull toward equal weights settles near-ties between learners by averaging them.
    """
    errors = predictions - target
    gram = errors @ errors.T
    gram /= max(np.diag(gram).min(), 1e-9 * np.trace(gram), 1e-300)
    root = np.linalg.cholesky(gram + 4 / len(target) * np.eye(len(gram))).T
    weights, _ = nnls(np.vstack([root, np.full(len(gram), 100)]), np.r_[np.zeros(len(gram)), 100])
    return np.asarray(weights / weights.sum()).round(6)
