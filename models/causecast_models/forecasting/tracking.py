"""Correcting forecasts from the errors of earlier ones, since rates drift after training."""

import numpy as np
from scipy.special import expit

from causecast_models.arrays import Floats, Ints
from causecast_models.forecasting.features import RATE_HALF_LIVES, Features

HALF_LIFE = 14
MEMORY = 4 * HALF_LIFE
PRIOR_SD = 0.25
_MONTHLY = RATE_HALF_LIVES.index(28)


def track(logits: Floats, origins: Ints, features: Features, first_unseen: int) -> Floats:
    """Shift `logits`, [origin, place, lead], and lean them toward the moving average.

    Both amounts are one Newton step of a ridge regression on the latest errors: those whose
    outcome is known at the origin, and was not seen in training. `origins` are consecutive, and
    an origin needs `MEMORY` and a horizon of earlier ones.
    """
    tracked = logits.astype(np.float64)
    decay = 0.5 ** (np.arange(MEMORY) / HALF_LIFE)
    for lead in range(1, logits.shape[-1] + 1):
        logit = tracked[..., lead - 1]
        gap = features.rate_logits[origins, :, _MONTHLY] - logit
        terms = np.stack([np.ones_like(gap), gap], axis=-1)

        dates = np.minimum(origins + lead, len(features.observed) - 1)
        counted = (features.observed[dates] & (origins + lead >= first_unseen))[:, None]
        probability = expit(logit)
        errors = counted * (features.outcomes[dates] - probability)
        variances = counted * probability * (1 - probability)
        gradients = np.sum(errors[..., None] * terms, axis=1)
        hessians = np.sum(
            variances[..., None, None] * terms[..., None] * terms[..., None, :], axis=1
        )

        gradient, hessian = np.zeros_like(gradients), np.zeros_like(hessians)
        for age, weight in enumerate(decay, start=lead):
            gradient[age:] += weight * gradients[:-age]
            hessian[age:] += weight * hessians[:-age]
        step = np.linalg.solve(hessian + np.eye(2) / PRIOR_SD**2, gradient[..., None])
        logit += np.clip(step[:, 0], -2, 2) + np.clip(step[:, 1], -1, 1) * gap
    return tracked
