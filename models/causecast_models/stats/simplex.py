"""Least squares with weights that are never negative and sum to one, solved exactly."""

import numpy as np

from causecast_models.arrays import Floats

MAX_NEWTON_STEPS = 25
MIN_NEWTON_RIDGE = 1e-8
"""As a share of the matrix's sum of squares. Below it, Newton's steps lose half their digits."""


def simplex_weights(matrix: Floats, target: Floats, ridge: float) -> Floats:
    """Minimises |A w - b|^2 + ridge |w|^2 over the simplex. A is [observation, candidate].

    As the weights sum to one, A w - b = M w with M = A - b 1'. The objective is then homogeneous,
    so w is the solution of min |M u|^2 + ridge |u|^2 + (1'u - 1)^2 over u >= 0, scaled to sum to
    one. Non-negative least squares (Lawson and Hanson) finds that in finitely many steps.
    """
    from scipy.optimize import nnls

    errors = matrix - target[:, None]
    scale = float(np.sum(errors**2) + ridge) / errors.shape[1]
    if scale == 0:
        return np.full(errors.shape[1], 1 / errors.shape[1])
    errors, ridge, candidates = errors / np.sqrt(scale), ridge / scale, errors.shape[1]
    if ridge < MIN_NEWTON_RIDGE * candidates or (weights := _newton(errors, ridge)) is None:
        system = np.vstack([errors, np.sqrt(ridge) * np.eye(candidates), np.ones(candidates)])
        weights, _ = nnls(system, np.r_[np.zeros(len(system) - 1), 1], maxiter=50 * candidates)
    return np.asarray(weights / weights.sum())


def _newton(errors: Floats, ridge: float) -> Floats | None:
    """The same u, by a few ridge regressions, or None if the steps cycle.

    A real ridge leaves many weights positive, and Lawson and Hanson add one at a time. With
    B = [M; 1'] and c = (0, ..., 0, 1), the optimum is u = max(B'r, 0) / ridge, where r is the
    residual of the ridge regression of c on u's own support. So a support that reproduces itself is
    exact. Each regression is solved on its shorter side.
    """
    system = np.vstack([errors, np.ones(errors.shape[1])])
    target, support = np.r_[np.zeros(len(errors)), 1], np.ones(errors.shape[1], bool)
    for _ in range(MAX_NEWTON_STEPS):
        used = system[:, support]
        identity = ridge * np.eye(min(used.shape))
        if len(used) < used.shape[1]:
            residual = np.linalg.solve(used @ used.T + identity, target)
        else:
            residual = target - used @ np.linalg.solve(used.T @ used + identity, used[-1])
        if np.array_equal((scores := residual @ system) > 0, support):
            return np.asarray(scores * support)
        support = scores > 0
    return None
