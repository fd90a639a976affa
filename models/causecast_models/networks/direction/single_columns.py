"""The direction between two single columns, where regressions do as well as NCINet, and need
no torch and few rows."""

import numpy as np

from causecast_models.arrays import Floats
from causecast_models.graphs.basis import Basis
from causecast_models.graphs.variables import Variable
from causecast_models.networks.direction.dependence import independence_p_value

SUREST = 0.65
"""About the share of real pairs on which these clues are right, however clear they look."""


def chance_of_forward(x: Floats, y: Floats) -> float:
    """That x causes y rather than the reverse, given that one does.

    Noise that is independent of its cause one way only decides it (Hoyer and others 2009).
    Failing that, it is the way with the smaller regression error (Blöbaum and others 2018).
    """
    forward, backward = _noise_p_value(x, y), _noise_p_value(y, x)
    if max(forward, backward) > 0.01 and min(forward, backward) < 0.001:
        return SUREST if forward > backward else 1 - SUREST
    gap = np.log(regression_error(y, x)) - np.log(regression_error(x, y))
    return float(0.5 + (SUREST - 0.5) * np.tanh(2 * gap))


def regression_error(x: Floats, y: Floats) -> float:
    """Of a cubic, with both scaled from 0 to 1."""
    x, y = ((values - values.min()) / np.ptp(values) for values in (x, y))
    return float(np.mean(_residuals(np.vander(x, 4), y) ** 2)) + 1e-12


def _noise_p_value(x: Floats, y: Floats) -> float:
    noise = _residuals(Basis.of([Variable("", x)], "spline")([x], len(x)), y)
    is_exact = noise.std() < 1e-9 * y.std()
    return 1.0 if is_exact else independence_p_value(x[:, None], noise[:, None])


def _residuals(columns: Floats, y: Floats) -> Floats:
    return np.asarray(y - columns @ np.linalg.lstsq(columns, y, rcond=None)[0])
