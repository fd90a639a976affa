"""Whether two blocks are dependent at all."""

import numpy as np
from scipy.special import chdtrc
from scipy.stats import rankdata

from causecast_models.arrays import Floats

FEATURES = 40
"""A judgement, as is their range of frequencies."""


def independence_p_value(x: Floats, y: Floats) -> float:
    """HSIC (Gretton and others 2007) on random Fourier features of the ranks of [row, column]."""
    return correlation_p_value(_features(x), _features(y))


def correlation_p_value(x: Floats, y: Floats) -> float:
    """Tests T = ||X'Y||^2 against the scaled chi-squared with T's null mean and variance."""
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
    frequencies = random.normal(size=(width, FEATURES)) * scales
    return np.asarray(np.cos(ranks @ frequencies + random.uniform(0, 7, FEATURES)))
