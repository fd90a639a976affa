"""The direction between two single columns, where regressions do as well as NCINet, and need
no torch and few rows."""

import numpy as np

from causecast_models.arrays import Floats
from causecast_models.networks.direction.dependence import independence_p_value
from causecast_models.stats.splines import quantile_knots, spline_basis

CONFIDENCE = 0.65
"""About this method's accuracy on the Tuebingen pairs (`benchmarks/direction_pairs.py`)."""


def forward_probability(x: Floats, y: Floats) -> float:
    """The probability that x causes y rather than the reverse, given that one does.

    If the residuals are independent of the regressor in one direction only, that is the causal
    one (Hoyer and others 2009). Otherwise the smaller error decides (Blöbaum and others 2018).
    """
    forward, backward = _noise_p_value(x, y), _noise_p_value(y, x)
    if max(forward, backward) > 0.01 and min(forward, backward) < 0.001:
        return CONFIDENCE if forward > backward else 1 - CONFIDENCE
    gap = np.log(regression_error(y, x)) - np.log(regression_error(x, y))
    return float(0.5 + (CONFIDENCE - 0.5) * np.tanh(2 * gap))


def regression_error(x: Floats, y: Floats) -> float:
    """The mean squared error of a cubic fit of y on x, with both scaled from 0 to 1."""
    x, y = ((values - values.min()) / np.ptp(values) for values in (x, y))
    return float(np.mean(_residuals(np.vander(x, 4), y) ** 2)) + 1e-12


def _noise_p_value(x: Floats, y: Floats) -> float:
    noise = _residuals(spline_basis(x, quantile_knots(x)), y)
    is_exact = noise.std() < 1e-9 * y.std()
    return 1.0 if is_exact else independence_p_value(x[:, None], noise[:, None])


def _residuals(columns: Floats, y: Floats) -> Floats:
    return np.asarray(y - columns @ np.linalg.lstsq(columns, y, rcond=None)[0])
