"""The mixed-model solver, against statsmodels and against dense algebra."""

import numpy as np
import pytest
import statsmodels.api as sm

from causecast_models.stats.families import Logistic, NegativeBinomial
from causecast_models.stats.mixed import Group, Linearised, MixedModel

EXACT = {"tolerance": 1e-9, "variance_updates": 10}


def panel(periods, places, sds):
    """A design with an intercept first, loadings, and the true linear predictor."""
    random = np.random.default_rng(0)
    design, loadings = (random.normal(size=(n, periods, places)) for n in (3, len(sds)))
    design[0] = loadings[0] = 1
    model = Linearised(design.astype(np.float32), loadings, None, None)
    by_place = random.normal(size=(places, len(sds))) * sds
    return random, model, model.combine(np.array([0.5, 0.3, -0.2]), by_place)


def fit(mixed, model, derivatives, size=3):
    def linearise(shared, by_place):
        return Linearised(*model[:2], *derivatives(model.combine(shared, by_place)))

    start = np.zeros(size), np.zeros((model.design.shape[-1], len(model.loadings)))
    return mixed.fit(linearise, start)


def rows(values):
    return values.reshape(len(values), -1).T.astype(float)


@pytest.mark.parametrize("is_binary", [True, False])
def test_with_flat_priors_it_is_statsmodels_glm_with_an_intercept_for_each_place(is_binary):
    random, model, linear = panel(300, 70, [0.5])
    family = Logistic() if is_binary else NegativeBinomial()
    mean = family.mean(linear)
    target = random.random(mean.shape) < mean if is_binary else random.poisson(mean)
    flat = MixedModel([Group([1, 2], 100, False)], [Group([0], 100, False)], **EXACT)
    ours = fit(flat, model, lambda linear: family.scores(linear, target))

    columns = np.c_[rows(model.design)[:, 1:], np.tile(np.eye(70), (300, 1))]
    theirs = sm.families.Binomial() if is_binary else sm.families.Poisson()
    theirs = sm.GLM(target.ravel() * 1.0, columns, theirs).fit()
    assert np.r_[ours.shared[1:], ours.by_place[:, 0]] == pytest.approx(theirs.params, abs=1e-4)
    variances = np.r_[np.diag(ours.covariance)[1:], ours.place_variances[:, 0]]
    assert np.sqrt(variances) == pytest.approx(theirs.bse, rel=1e-3)


def test_learned_variances_give_statsmodels_random_intercepts_and_slopes():
    """MacKay's fixed point is the restricted maximum likelihood one."""
    random, model, linear = panel(12, 150, [0.8, 0.4])
    target = linear + random.normal(size=linear.shape)
    free = sm.regression.mixed_linear_model.MixedLMParams.from_components(np.ones(3), np.eye(2))
    places = np.tile(np.arange(150), 12)
    theirs = sm.MixedLM(target.ravel(), rows(model.design), places, rows(model.loadings))
    theirs = theirs.fit(free=free)
    priors = [Group([0], 0.8), Group([1], 0.4)]
    mixed = MixedModel([Group([0, 1, 2], 100, False)], priors, **EXACT)
    precision = np.full(linear.shape, 1 / theirs.scale)
    ours = fit(mixed, model, lambda linear: (precision * (target - linear), precision))
    assert ours.shared == pytest.approx(theirs.fe_params, abs=1e-3)
    assert np.sqrt(np.diag(ours.covariance)) == pytest.approx(theirs.bse_fe, rel=0.01)
    assert ours.by_place == pytest.approx(np.array([*theirs.random_effects.values()]), abs=0.01)


def test_with_place_level_predictors_the_posterior_and_its_draws_are_the_dense_ones():
    random, model, linear = panel(30, 5, [0.5, 0.5])
    predictors, weights = random.normal(size=(5, 2, 2)), random.random((30, 5))
    priors = [Group(range(5), 0.7, False)], [Group([0, 1], 0.3, False)]
    mixed = MixedModel(*priors, predictors, **EXACT)
    ours = fit(mixed, model, lambda fitted: (weights * (linear - fitted), weights), size=5)

    by_place = np.einsum("qtp,pr->tprq", model.loadings, np.eye(5)).reshape(150, 10)
    totals = np.eye(15)
    totals[5:, 3:5] = predictors.reshape(10, 2)
    columns = np.c_[rows(model.design), np.zeros((150, 2)), by_place] @ totals
    precision = np.diag(np.repeat([0.7, 0.3], [5, 10]) ** -2)
    covariance = np.linalg.inv(columns.T @ (columns * weights.reshape(-1, 1)) + precision)
    mean = totals @ covariance @ columns.T @ (weights * linear).ravel()
    assert np.r_[ours.shared, ours.by_place.ravel()] == pytest.approx(mean, abs=1e-5)
    shared, own = ours.draws(np.eye(15))
    moves = np.c_[shared, own.swapaxes(1, 2).reshape(15, -1)] - mean
    assert moves.T @ moves == pytest.approx(totals @ covariance @ totals.T, abs=1e-4)
