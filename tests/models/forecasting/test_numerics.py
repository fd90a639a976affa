"""Each shortcut against the long way round."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import logit
from scipy.stats import nbinom, poisson
from sklearn import metrics

from causecast_models.forecasting.baselines import LEVELS, Summary
from causecast_models.forecasting.inputs.architecture import Architecture
from causecast_models.forecasting.nn import encoder
from causecast_models.forecasting.nn.losses import negative_binomial_loss
from causecast_models.forecasting.scores import score
from causecast_models.forecasting.stored.counts import CountForecast
from causecast_models.forecasting.stored.last_layer import logit_slope
from tests.models.forecasting.fitting import read


@given(st.floats(-3, 3), st.floats(-2, 3), st.floats(-4, 0.5), st.integers(1, 6))
def test_count_forecasts_equal_a_sum_over_the_distribution(logit, log_mean, log_dispersion, k):
    forecast = CountForecast.of(np.array([logit, log_mean, log_dispersion]), k)
    counts = np.arange(3000)
    mass = nbinom.pmf(counts, forecast.shape, forecast.success)
    mass[:k] *= (1 - forecast.probability) / mass[:k].sum()
    mass[k:] *= forecast.probability / mass[k:].sum()
    assert forecast.mean() == pytest.approx(mass @ counts)
    for level in (0.051, 0.502, 0.949):
        assert forecast.quantile(level) == np.searchsorted(mass.cumsum(), level)


@pytest.mark.parametrize("count", [0, 3, 250_000])
def test_the_count_loss_is_the_negative_binomial_one(count):
    mean, shape = 1.1 * count + 1, 5
    arguments = (torch.tensor(float(v)) for v in (np.log(mean), -np.log(shape), count))
    expected = -nbinom.logpmf(count, shape, shape / (shape + mean))
    assert float(negative_binomial_loss(*arguments)) == pytest.approx(expected, rel=1e-4)


def test_scores_equal_scikit_learns():
    random = np.random.default_rng(0)
    probability = random.uniform(0.05, 0.95, 500).round(1).clip(0.05, 0.95)
    mean = -np.log1p(-probability)
    counts = random.poisson(mean)
    quantiles = poisson.ppf(LEVELS, mean[:, None])
    forecast = Summary(probability, mean, quantiles)
    ours = score("model", 1, forecast, counts > 0, counts)
    losses = [
        metrics.mean_pinball_loss(counts, column, alpha=level)
        for level, column in zip(LEVELS, quantiles.T, strict=True)
    ]
    assert ours.pinball == pytest.approx(np.mean(losses))
    assert ours.brier == pytest.approx(metrics.brier_score_loss(counts > 0, probability))
    assert ours.log_loss == pytest.approx(metrics.log_loss(counts > 0, probability))
    assert ours.auc == pytest.approx(metrics.roc_auc_score(counts > 0, probability))
    assert ours.average_precision == pytest.approx(
        metrics.average_precision_score(counts > 0, probability)
    )
    assert ours.count_deviance == pytest.approx(metrics.mean_poisson_deviance(counts, mean))
    assert score("model", 1, forecast, counts < 0, counts).auc is None


def test_the_sparse_graph_layer_equals_the_dense_one(town):
    _, graph = read(town.events, town.edges[:-3])
    dense = encoder.GivenGraph(graph, Architecture())
    sparse = encoder.GivenGraph(graph, Architecture(max_dense_places=0))
    sparse.load_state_dict(dense.state_dict())
    state = torch.randn(4, len(graph.places), Architecture.hidden_size)
    assert type(sparse.layer) is not type(dense.layer)
    torch.testing.assert_close(sparse(state), dense(state))


@pytest.mark.parametrize("threshold", [1, 3, 30, 1_000])
@pytest.mark.parametrize("dispersion", [1e-4, 0.1, 2])
def test_the_link_slope_is_that_of_the_logit_in_the_log_mean(threshold, dispersion):
    means = threshold * np.exp([-1e-4, 0, 1e-4])
    below, risk, above = logit(
        nbinom.sf(threshold - 1, 1 / dispersion, 1 / (1 + dispersion * means))
    )
    slope = (above - below) / 2e-4
    assert logit_slope(risk, threshold, dispersion) == pytest.approx(slope, rel=1e-3)
