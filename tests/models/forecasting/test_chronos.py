"""The optional member. Tests of the real model skip without the `chronos` extra."""

import numpy as np
import pytest
from scipy.special import ndtri

from causecast_models.forecasting.components.distribution import SCORES, Distribution
from causecast_models.forecasting.nn.chronos import averaged, use_chronos
from causecast_models.forecasting.serving.live import LiveForecaster
from causecast_models.forecasting.serving.totals import totals
from tests.harness import refused
from tests.models.forecasting.fitting import as_events, fit

LEVELS = np.r_[0.01, np.arange(1, 20) / 20, 0.99]


def test_two_lognormals_average_to_the_one_between():
    ours = np.r_[-3.0, 20, np.log(400) + 0.1 * SCORES]
    mixed = Distribution.of(averaged(ours, 900 * np.exp(0.3 * ndtri(LEVELS)), LEVELS, 1), 1)
    assert mixed.knots[1:-1] == pytest.approx(np.log(600) + 0.2 * SCORES, abs=1e-4)


def test_the_chance_of_a_threshold_follows_the_quantiles():
    ours = np.r_[0.0, 20, np.log(500) + 0.2 * SCORES]
    theirs = 500 * np.exp(0.2 * (2 + ndtri(LEVELS)))
    mixed = Distribution.of(averaged(ours, theirs, LEVELS, 500), 500)
    assert mixed.probability == pytest.approx(0.841, abs=0.005)


def test_a_rare_count_barely_moves():
    ours = np.r_[-5.0, -5, 0.3 * SCORES]
    mixed = averaged(ours, np.linspace(-1, 3, len(LEVELS)), LEVELS, 1)
    assert Distribution.of(mixed, 1).mean() == pytest.approx(Distribution.of(ours, 1).mean(), 0.02)


@pytest.fixture
def member():
    pytest.importorskip("chronos")
    yield use_chronos
    use_chronos("")


@pytest.mark.slow
def test_the_member_joins_the_latest_forecast_alone(member, tmp_path):
    means = 200 * np.exp(np.sin(np.arange(122)[:, None] / 5 + np.arange(3)))
    live = fit(as_events(unrest=np.random.default_rng(0).poisson(means[:120])), horizon=2)
    alone = live.forecast("2024-04-29")
    member("amazon/chronos-2")
    live = LiveForecaster(live.model, live.log)
    moved = live.forecast("2024-04-29").expected_count != alone.expected_count
    assert moved.tolist() == [False] * 6 + [True] * 3 + [False] * 3 + [True] * 3
    latest = live.forecast().expected_count
    assert latest.tolist() == pytest.approx(means[120:].ravel(), rel=0.2)
    total = totals(live, {"all": live.locations}, 2).expected_count
    assert total[0] == pytest.approx(latest.sum())
    member(str(tmp_path))
    with refused("MEMBER_UNAVAILABLE", "chronos"):
        LiveForecaster(live.model, live.log).forecast()
