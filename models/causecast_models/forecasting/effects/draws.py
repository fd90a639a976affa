"""Posterior draws, and the intervals that they give. Draw 0 is always the estimate itself."""

from functools import lru_cache

import numpy as np

from causecast_models.arrays import Z_95, Floats
from causecast_models.stats.mixed import Posterior

PAIRS = 64
"""Antithetic pairs of draws. A limit's Monte Carlo error is then under a tenth of its margin."""
DRAWS = 2 * PAIRS


@lru_cache(64)
def standard_draws(size: int, *seed: int) -> Floats:
    """[1 + draw, size]: zeros, then standard normal draws in antithetic pairs.

    Each run of `PAIRS` columns is orthonormal, so that its sample covariance is exactly the
    identity. Put the coordinates that matter most first.
    """
    blocks = np.random.default_rng(seed).standard_normal((-(-size // PAIRS), PAIRS, PAIRS))
    axes = np.linalg.qr(blocks)[0].transpose(1, 0, 2).reshape(PAIRS, -1)[:, :size]
    pairs = np.stack([axes, -axes], axis=1).reshape(DRAWS, size) * np.sqrt(PAIRS)
    draws = np.r_[np.zeros((1, size)), pairs]
    draws.flags.writeable = False
    return np.asarray(draws)


def posterior_draws(posterior: Posterior, *seed: int) -> tuple[Floats, Floats]:
    """[1 + draw, coefficient] and [1 + draw, random effect, place]."""
    return posterior.draws(standard_draws(len(posterior.shared) + posterior.by_place.size, *seed))


def interval(values: Floats) -> tuple[Floats, Floats, Floats]:
    """The estimate and its 95% limits, from [1 + draw, ...].

    Each side has its own standard deviation, as in a split normal. That keeps the posterior's
    skew, and needs far fewer draws than its quantiles would.
    """
    estimate = values[0].astype(np.float64)
    below, above = (
        np.sqrt(2 * np.mean(np.square(side(values[1:] - values[0], 0)), axis=0, dtype=np.float64))
        for side in (np.minimum, np.maximum)
    )
    return estimate, estimate - Z_95 * below, estimate + Z_95 * above
