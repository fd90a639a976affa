"""Whether two blocks are dependent at all."""

import numpy as np
from scipy.special import chdtrc
from scipy.stats import rankdata

from causecast_models.arrays import Floats

FEATURES = 40


def independence_p_value(x: Floats, y: Floats) -> float:
    """A kernel test (HSIC) on random features of the ranks."""
    return correlation_p_value(_features(x), _features(y))


def correlation_p_value(x: Floats, y: Floats) -> float:
    """Of the summed squared covariances, against a scaled chi-squared with the same two moments."""
    rows, (x, y) = len(x), (block - block.mean(axis=0) for block in (x, y))
    mean, variance = 1 / (rows - 1), 2 / (rows - 1) ** 2
    for block in (x, y):
        gram = block.T @ block if block.shape[1] < rows else block @ block.T
        mean *= np.trace(gram)
        variance *= np.sum(gram**2) - np.trace(gram) ** 2 / (rows - 1) + 1e-300
    statistic = np.sum((x.T @ y) ** 2)
    return float(chdtrc(2 * mean**2 / variance, statistic * 2 * mean / variance))


def _features(block: Floats) -> Floats:
    random, width = np.random.default_rng(0), block.shape[1]
    ranks = rankdata(block, axis=0) / len(block)
    scales = np.geomspace(2, 12, FEATURES) / np.sqrt(width)
    waves = np.cos(
        ranks @ (random.normal(size=(width, FEATURES)) * scales) + random.uniform(0, 7, FEATURES)
    )
    return np.asarray(waves)
