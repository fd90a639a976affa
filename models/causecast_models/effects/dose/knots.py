"""The knots of the natural cubic spline that the curve is."""

import math

import numpy as np

from causecast_models.arrays import Floats
from causecast_models.effects.dose.options import MAX_KNOTS
from causecast_models.effects.dose.support import Doses
from causecast_models.effects.outcome_models import additive_residuals
from causecast_models.effects.sample import Sample
from causecast_models.stats.clusters import design_effect
from causecast_models.stats.splines import spline_basis

KNOTS_PER_ROOT = 2
"""Knots grow as n^(1/5), faster than the n^(1/9) that is best for a cubic's squared error, so that
the bias is small beside the band. The factor is a judgement, which the benchmarks check."""


def choose_knots(
    sample: Sample, doses: Doses, weights: Floats, asked: int
) -> tuple[Floats, Floats]:
    """The knots, and the residuals of a model that adds their spline to the covariates' terms.

    Unless a number is asked for, a knot is added in each gap if Hannan and Quinn's criterion
    favours that. Akaike's did so by chance too often, which lowered the coverage.
    """
    size = np.count_nonzero(weights) / _design_effect(sample, weights)
    count = min(math.ceil(KNOTS_PER_ROOT * size**0.2), (MAX_KNOTS + 1) // 2)
    knots = [_place(doses, one) for one in ([asked] if asked else [count, 2 * count - 1])]
    finest = spline_columns(sample.treatment, knots[-1])
    coarser = [spline_basis(knots[-1], one).T @ finest for one in knots[:-1]]  # They are nested.
    residuals = [additive_residuals(sample, one, weights) for one in (*coarser, finest)]
    penalty = 2 * math.log(math.log(max(size, math.e**math.e))) / size
    criteria = [
        np.log(weights @ one**2 + 1e-300) + penalty * len(placed)
        for placed, one in zip(knots, residuals, strict=True)
    ]
    return knots[best := int(np.argmin(criteria))], residuals[best]


def _design_effect(sample: Sample, weights: Floats) -> float:
    """The factor by which clusters raise the variance of a straight line's slope."""
    if sample.clusters is None:
        return 1.0
    dose = (sample.treatment - np.average(sample.treatment, weights=weights))[None]
    dose /= np.sqrt(np.average(dose[0] ** 2, weights=weights))
    scores = additive_residuals(sample, dose, weights) * weights * dose[0]
    return design_effect(scores, sample.clusters)


def spline_columns(doses: Floats, knots: Floats) -> Floats:
    """[knot, row], with doses beyond the outer knots taken to be at them."""
    return spline_basis(np.clip(doses, knots[0], knots[-1]), knots).T


def _place(doses: Doses, count: int) -> Floats:
    """At even steps of the dose's normal score, which follow a skewed dose into its long tail.
    Rows at the lowest dose, often none at all, share one knot and leave the others to the rest."""
    from scipy.special import ndtr, ndtri

    low, high = doses.limits
    first = np.searchsorted(doses.ordered, low, "right") - 1
    ends = ndtri([first / (len(doses.ordered) - 1), 1 - doses.tail_share])
    inner = doses.quantiles(ndtr(np.linspace(float(ends[0]), float(ends[1]), count)[1:-1]))
    return np.unique(np.r_[low, inner, high])
