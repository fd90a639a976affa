"""The generalised propensity score of a dose with any distribution: skewed, rounded, often zero.

The dose is taken to be a rising function of a standard normal z, with z | x ~ N(x'b, s^2): an
ordered probit with a level for each dose that occurs. Its cut points are the normal quantiles of
the doses' cumulative shares, so the scale of the dose plays no part. b is found by EM.
"""

from dataclasses import dataclass

import numpy as np

from causecast_models.arrays import Floats
from causecast_models.effects.dose.support import Doses
from causecast_models.effects.sample import Sample
from causecast_models.stats.design import invert

# These three are judgements, not tuned.
MAX_STEPS = 50
TOLERANCE = 1e-3
"""On the coefficients of orthonormal columns, so in standard deviations of z."""
MIN_VARIANCE = 1e-4


@dataclass(frozen=True)
class Scores:
    index: Floats
    """x'b"""
    residuals: Floats
    """The expected z, less the index."""
    ratios: Floats
    """P(dose) / P(dose | x)"""


def fit_scores(sample: Sample, doses: Doses) -> Scores:
    design, sampling, count = sample.design, sample.sampling, len(sample.rows)
    shares, lows, highs = _cut_points(doses, sampling)
    inverse = invert(design.gram(sampling))
    coefficients, index, spread = np.zeros(len(inverse)), np.zeros(count), 1.0
    for _ in range(MAX_STEPS):
        chances, residuals = _truncated_normal((lows - index) / spread, (highs - index) / spread)
        step = inverse @ design.project(sampling * (index + spread * residuals)) - coefficients
        if np.abs(step).max() < TOLERANCE:
            break
        coefficients = coefficients + step
        index = np.asarray(design.combine(coefficients))
        spread = np.sqrt(max(float(1 - sampling @ index**2 / count), MIN_VARIANCE))
    return Scores(index, residuals, shares / chances)


def normal_scores(doses: Doses, sampling: Floats) -> Floats:
    """[row]: the mean of z among the rows with its dose."""
    return _truncated_normal(*_cut_points(doses, sampling)[1:])[1]


def _cut_points(doses: Doses, sampling: Floats) -> tuple[Floats, Floats, Floats]:
    """[row]: the share of the rows with its dose, and the limits of z that give that dose."""
    from scipy.special import ndtri

    levels = np.empty(len(sampling), np.int64)
    levels[doses.order] = np.cumsum(np.diff(doses.ordered, prepend=doses.ordered[0]) > 0)
    shares = np.bincount(levels, sampling) / len(sampling)
    cuts = ndtri(np.clip(np.r_[0, np.cumsum(shares)], 1e-12, 1 - 1e-12))
    return shares[levels], cuts[levels], cuts[levels + 1]


def _truncated_normal(lows: Floats, highs: Floats) -> tuple[Floats, Floats]:
    """The probability that a standard normal lies in each interval, and its mean if it does."""
    from scipy.special import ndtr

    signs = np.where(lows + highs > 0, -1, 1)  # Only the lower tail keeps its precision.
    chances = np.abs(ndtr(signs * highs) - ndtr(signs * lows)) + 1e-300
    densities = (np.exp(-(lows**2) / 2) - np.exp(-(highs**2) / 2)) / np.sqrt(2 * np.pi)
    return chances, np.clip(densities / chances, lows, highs)
