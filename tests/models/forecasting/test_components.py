"""The components that need no torch, each by itself."""

from dataclasses import fields, replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import polygamma

from causecast_models.forecasting.components.calendar import CalendarFactors
from causecast_models.forecasting.components.dispersion import Dispersion
from causecast_models.forecasting.components.features import REVISED_PERIODS, Preprocessor
from causecast_models.forecasting.components.level import LevelFilter
from causecast_models.forecasting.inputs.averages import MovingAverages, TrailingMean
from causecast_models.forecasting.inputs.task import settle_task
from causecast_models.forecasting.options import ForecasterOptions
from tests.models.forecasting.fitting import as_events, read


@given(st.integers(0, 99), st.integers(1, 9))
def test_moving_averages_equal_pandas(seed, window):
    random = np.random.default_rng(seed)
    values, seen = random.poisson(4, (30, 2)) * 1.0, random.random((30, 2)) < 0.8
    seen[0] = True
    ours = MovingAverages([1, 7], (2,)).follow(values, seen, 0, 0)
    for at, half_life in enumerate([1, 7]):
        theirs = pd.DataFrame(values).where(seen).ewm(halflife=half_life, ignore_na=True).mean()
        np.testing.assert_allclose(ours[..., at], theirs, rtol=1e-6)
    trailing = pd.DataFrame(values).rolling(window, min_periods=1).mean()
    np.testing.assert_allclose(TrailingMean(window, (2,)).follow(values), trailing, rtol=1e-6)


@pytest.mark.parametrize("dispersion", [0.02, 0.2])
def test_the_dispersion_is_the_variance_of_the_hidden_log_rate(dispersion):
    random, estimate = np.random.default_rng(0), 1.0
    means = random.uniform(20, 200, 20_000)
    counts = random.negative_binomial(1 / dispersion, 1 / (1 + dispersion * means))
    for _ in range(5):
        estimate = Dispersion().update(counts, means, estimate)
    assert estimate == pytest.approx(polygamma(1, 1 / dispersion), rel=0.05)


def level_of(counts, reported=None, **settings):
    reported = np.ones(counts.shape, bool) if reported is None else reported
    return LevelFilter(**settings).predict(counts * 1.0, reported, np.ones(counts.shape))


def test_the_level_passes_over_one_outlier_and_follows_a_confirmed_break():
    counts = np.random.default_rng(0).poisson(100, (80, 5))
    counts[60, 0] *= 10
    counts[60:, 1] *= 10
    level = level_of(counts)
    assert level.rate[60, :2] == pytest.approx(100, rel=0.15)
    assert level.held_back[60, :2] == pytest.approx(np.log(10), rel=0.15)
    assert level.rate[61, :2] == pytest.approx([100, 1000], rel=0.2)
    assert level_of(counts, outlier_z=(300, 450)).rate[60, 0] > 140


def test_the_level_stands_still_without_a_report():
    counts = np.random.default_rng(0).poisson(30, (50, 3))
    reported = np.ones(counts.shape, bool)
    reported[20:30, 0], counts[20:30, 0] = False, 0
    level = level_of(counts, reported)
    assert level.rate[20:30, 0] == pytest.approx(level.rate[19, 0])
    assert level.cleaned[20:30, 0] == pytest.approx(level.rate[19, 0])


def test_the_calendar_finds_the_week_and_a_holiday():
    random, days = np.random.default_rng(0), np.arange(420)
    week, holidays = np.array([1, 1, 1, 1, 1.4, 1.2, 0.4]), random.random((420, 4, 1)) < 0.05
    truth = week[days % 7, None] * np.exp(-0.7 * holidays[..., 0])
    counts = random.poisson(truth * 80 * np.exp(np.sin(days / 40))[:, None])
    calendar = CalendarFactors().fit(counts, counts >= 0, holidays * 1.0, 7)
    np.testing.assert_allclose(calendar.predict(holidays * 1.0), truth, rtol=0.06)


def fitted(counts, **options):
    log, graph = read(as_events(**counts))
    task = settle_task(log, graph, ForecasterOptions("y", **options))
    return task, log, Preprocessor().fit(task, log)


def arrays_of(features):
    named = vars(features) | vars(features.level)
    return {name: one for name, one in named.items() if isinstance(one, np.ndarray)}


@pytest.fixture(scope="module")
def panel():
    random = np.random.default_rng(1)
    counts = {name: random.poisson(mean, (160, 4)) for name, mean in [("y", 9), ("x", 3)]}
    counts["y"][[70, 130, 131], 0] = 90
    return counts, *fitted(counts, train_until="2024-04-09")


@pytest.mark.parametrize("revised", [None, 139, 140 - REVISED_PERIODS, 139 - REVISED_PERIODS, 3])
def test_features_carry_on_from_an_earlier_log_to_the_same_bits(panel, revised):
    counts, task, log, training = panel
    then, preprocessor = {n: one[:140].copy() for n, one in counts.items()}, training.preprocessor
    if revised:
        then["x"][revised, 1] += 5
    earlier = preprocessor.predict(task, read(as_events(**then))[0])
    resumed, fresh = (preprocessor.predict(task, log, earlier=one) for one in (earlier, None))
    assert resumed.unchanged == (revised or 140)
    for name, values in arrays_of(fresh).items():
        np.testing.assert_array_equal(arrays_of(resumed)[name], values, name)
        if name not in ("covariates", "factors"):
            np.testing.assert_array_equal(arrays_of(training)[name], values[:100], name)


def test_settled_periods_are_not_worked_out_again(panel):
    _, task, log, training = panel
    earlier = training.preprocessor.predict(task, log)
    marked = replace(earlier, recent=earlier.recent + 1)
    moved = training.preprocessor.predict(task, log, earlier=marked).recent != earlier.recent
    assert moved.all(axis=(1, 2)).tolist() == [True] * (160 - REVISED_PERIODS) + [False] * 16


@pytest.mark.parametrize("name", [one.name for one in fields(LevelFilter)])
def test_the_level_comes_from_each_stored_constant(panel, name):
    counts, value = panel[0]["y"], getattr(LevelFilter(), name)
    others = {"dispersion": Dispersion(prior=1), "confirming_z": 20}
    other = others.get(name) or np.multiply(value, 0.3).tolist()
    assert not np.array_equal(level_of(counts, **{name: other}).rate, level_of(counts).rate)
