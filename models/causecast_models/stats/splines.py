"""Spline bases, from scipy."""

import numpy as np

from causecast_models.arrays import Floats

KNOT_QUANTILES = (0.01, 0.12, 0.35, 0.65, 0.88, 0.99)
"""A judgement: six knots, with the outer ones far enough out to follow the tails."""


def spline_basis(values: Floats, knots: Floats, *, cubic: bool = True) -> Floats:
    """[row, knot]: the splines that are 1 at one knot and 0 at the others.

    So a coefficient is the curve's height at its knot, and each row sums to 1: drop a column beside
    an intercept. Cubic splines are natural, and go on straight beyond the outer knots. Otherwise
    they are piecewise linear, and flat beyond. `knots` rise strictly, and there are at least two.
    """
    from scipy.interpolate import CubicSpline, make_interp_spline

    inside, heights = np.clip(values, knots[0], knots[-1]), np.eye(len(knots))
    if not cubic:
        return np.asarray(make_interp_spline(knots, heights, k=1)(inside))
    spline = CubicSpline(knots, heights, bc_type="natural")
    basis, beyond = np.asarray(spline(inside)), values != inside
    basis[beyond] += (values - inside)[beyond, None] * spline(inside[beyond], 1)
    return basis


def quantile_knots(
    values: Floats, quantiles: Floats | tuple[float, ...] = KNOT_QUANTILES
) -> Floats:
    """Distinct observed values at these quantiles, or two that span the values if all tie."""
    knots = np.unique(np.quantile(values, quantiles, method="nearest"))
    return knots if len(knots) > 1 else knots[0] + np.array([0, np.ptp(values) or 1])
