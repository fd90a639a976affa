"""Whether two blocks are dependent at all."""

import numpy as np
from scipy.special import chdtrc
from scipy.stats import rankdata

from causecast_models.arrays import Floats

FEATURES = 40


def independence_p_value(x: Floats, y: Floats) -> float:
    """A kernel test (HSIC) on random features of the ranks, with a moment-matched null."""
    a, b = _features(x), _features(y)
    of_a, of_b = a.T @ a / len(a), b.T @ b / len(b)
    statistic = np.sum((a.T @ b) ** 2) / len(a)
    mean, variance = np.trace(of_a) * np.trace(of_b), 2 * np.sum(of_a**2) * np.sum(of_b**2)
    return float(chdtrc(2 * mean**2 / variance, statistic * 2 * mean / variance))


def _features(block: Floats) -> Floats:
    random, width = np.random.default_rng(0), block.shape[1]
    ranks = rankdata(block, axis=0) / len(block)
    scales = np.geomspace(2, 12, FEATURES) / np.sqrt(width)
    waves = np.cos(
        ranks @ (random.normal(size=(width, FEATURES)) * scales) + random.uniform(0, 7, FEATURES)
    )
    return np.asarray(waves - waves.mean(axis=0))
