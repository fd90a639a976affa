"""The solver against statsmodels."""

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy.special import expit, softmax

from causecast_models.stats.design import Design, Matrix
from causecast_models.stats.encoding import indicators
from causecast_models.stats.families import Gamma, Logistic, Multinomial, NegativeBinomial
from causecast_models.stats.glm import fit_glm

FAMILIES = [
    (Logistic(), sm.families.Binomial()),
    (NegativeBinomial(), sm.families.Poisson()),
    (NegativeBinomial(0.7), sm.families.NegativeBinomial(alpha=0.7)),
]


def world(family, rows=500):
    random = np.random.default_rng(0)
    x = np.c_[np.ones(rows), random.normal(size=(rows, 2))]
    linear = x @ [-0.5, 0.8, -0.4]
    y = (
        random.binomial(1, expit(linear))
        if family == Logistic()
        else random.poisson(np.exp(linear))
    )
    return x, y * 1.0, random.uniform(0.5, 2, rows), random.normal(0, 0.3, rows)


def classes(rows=600):
    random = np.random.default_rng(1)
    x = np.c_[np.ones(rows), random.normal(size=(rows, 2))]
    return x, np.argmax(x @ random.normal(size=(3, 3)) + random.gumbel(size=(rows, 3)), axis=1)


@pytest.mark.parametrize(("family", "theirs"), FAMILIES)
def test_weights_and_offsets(family, theirs):
    x, y, weights, offset = world(family)
    fit = fit_glm(x, y, family, weights=weights, offset=offset)
    oracle = sm.GLM(y, x, theirs, offset=offset, var_weights=weights).fit(tol=1e-12)
    assert fit.converged
    assert_allclose(fit.coefficients, oracle.params, atol=1e-6)
    assert_allclose(np.linalg.inv(fit.information), oracle.cov_params(), atol=1e-6)


@pytest.mark.parametrize(("family", "theirs"), FAMILIES)
def test_a_ridge_for_each_coefficient(family, theirs):
    x, y, _, _ = world(family)
    ridge = np.array([0.0, 30, 300])
    fit = fit_glm(x, y, family, ridge=ridge, tolerance=1e-16)
    assert_allclose(
        sm.GLM(y, x, theirs).score(fit.coefficients), ridge * fit.coefficients, atol=1e-5
    )


def test_a_large_collinear_design_with_a_rare_level():
    x, y, weights, _ = world(Logistic(), 40_000)
    x = np.c_[x, np.isin(np.arange(len(y)), np.arange(1, 300, 16))]
    design = Design.of(("a", "b", "rare", "a again"), np.c_[x, 1e6 * x[:, 1]].T.copy())
    fit = fit_glm(design, y > 0, Logistic(), weights=weights)
    oracle = sm.GLM(y, x, sm.families.Binomial(), var_weights=weights).fit(tol=1e-12)
    assert_allclose(fit.mean, oracle.fittedvalues, atol=1e-6)


@pytest.mark.parametrize("rows", [600, 40_000])
def test_multinomial(rows):
    x, codes = classes(rows)
    fit = fit_glm(x, indicators(codes, 3).T, Multinomial())
    oracle = sm.MNLogit(codes, x).fit(disp=False)
    assert_allclose(fit.mean.T, oracle.predict(), atol=1e-7)
    assert_allclose(softmax(x @ fit.coefficients, axis=1), fit.mean.T, atol=1e-12)
    assert fit.loss == pytest.approx(-oracle.llf)


def test_influence_is_the_derivative_in_a_rows_weight():
    x, codes = classes()
    target, slopes = indicators(codes, 3).T, np.outer([1, -1, 0], x[:, 1])
    fit = fit_glm(x, target, Multinomial())
    nudged = fit_glm(x, target, Multinomial(), weights=1 + 1e-4 * (np.arange(len(x)) == 7))
    change = np.sum(slopes * (nudged.linear - fit.linear)) / 1e-4
    assert fit.influence(Matrix(x.T), target - fit.mean, slopes)[7] == pytest.approx(change, 1e-3)


def test_separation_and_a_far_start_end_finite():
    x, y, _, _ = world(Logistic())
    separated = fit_glm(x, x[:, 1] > 0, Logistic())
    assert separated.converged
    assert_allclose(separated.mean, x[:, 1] > 0, atol=1e-6)
    far = fit_glm(x, 1e4 * y, NegativeBinomial(), offset=np.full(len(y), -10.0))
    assert far.mean.sum() == pytest.approx(1e4 * y.sum())


def test_gamma_regression():
    x = world(Logistic())[0]
    y = np.random.default_rng(0).gamma(2, np.exp(x @ [1, 0.8, -0.4]))
    oracle = sm.GLM(y, x, sm.families.Gamma(sm.families.links.Log())).fit(tol=1e-12)
    assert_allclose(fit_glm(x, y, Gamma()).coefficients, oracle.params, atol=1e-5)
