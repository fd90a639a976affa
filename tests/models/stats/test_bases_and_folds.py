import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

from causecast_models.stats.encoding import indicators
from causecast_models.stats.folds import make_folds
from causecast_models.stats.splines import spline_basis

KNOTS, VALUES = np.array([0.0, 1, 2.5, 6]), np.linspace(-3, 9, 49)


def test_cubic_splines_are_natural():
    """Against the truncated power basis of Hastie, Tibshirani and Friedman, equation 5.4."""

    def powers(x):
        cubes = np.maximum(x[:, None] - KNOTS, 0) ** 3
        terms = (cubes[:, :-1] - cubes[:, -1:]) / (KNOTS[-1] - KNOTS[:-1])
        return np.c_[np.ones(len(x)), x, terms[:, :-1] - terms[:, -1:]]

    assert_allclose(spline_basis(VALUES, KNOTS) @ powers(KNOTS), powers(VALUES), atol=1e-10)


def test_linear_splines_interpolate():
    heights = np.array([2.0, -1, 0, 4])
    curve = spline_basis(VALUES, KNOTS, cubic=False) @ heights
    assert_allclose(curve, np.interp(VALUES, KNOTS, heights), atol=1e-12)


def test_indicators():
    assert_array_equal(indicators(np.array([2, 0, -1]), 3), [[0, 0, 1], [1, 0, 0], [0, 0, 0]])
    assert_array_equal(indicators(np.array([2, 0]), 3, drop_first=True), [[0, 1], [0, 0]])


def test_folds_keep_groups_whole_and_spread_strata():
    groups = np.random.default_rng(0).permutation(np.arange(400) % 40)
    strata = groups < 10
    folds = make_folds(400, 5, strata=strata, groups=groups, seed=1)
    assert len(set(zip(groups, folds, strict=True))) == 40
    assert_array_equal(np.bincount(folds[strata]), [20] * 5)
    assert_array_equal(folds, make_folds(400, 5, strata=strata, groups=99 - groups, seed=1))
    assert (folds != make_folds(400, 5, strata=strata, groups=groups, seed=2)).any()
    assert_array_equal(make_folds(7, 3), [0, 1, 2, 0, 1, 2, 0])
