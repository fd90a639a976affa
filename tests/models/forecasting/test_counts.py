"""Forecasts of counts, where the true rates are known."""

import numpy as np
import pandas as pd
import pytest

from causecast_models.forecasting.serving.what_if import what_if
from tests.harness import refused
from tests.models.forecasting.fitting import as_events, fit

pytestmark = pytest.mark.slow


def test_counts_follow_a_change_of_level_since_training():
    means = np.full((450, 9), 50.0)
    means[420:, :3] = 100
    means[420:, 3] = 25
    events = as_events(unrest=np.random.default_rng(0).poisson(means))
    live = fit(events, threshold=50, train_until="2024-10-26")
    forecast = live.forecast()
    # Soon after a break one forecast rests on few counts, so the last twenty are averaged.
    lately = live.forecast("2025-03-07").groupby("location").expected_count.mean()
    assert lately.tolist() == pytest.approx(means[-1], rel=0.1)
    assert forecast.probability[:4].tolist() == pytest.approx([1, 1, 1, 0], abs=0.1)
    assert live.forecast("2024-01-05")[-9:].reset_index(drop=True).equals(forecast)


@pytest.mark.parametrize("train_until", ["2024-10-26", ""])
def test_a_place_that_closes_or_flares_up_is_followed(train_until):
    means = np.tile([5, 50, 0.05, 1, 50, 5, 1, 0.3, 20], (330, 1))
    means[-20:, :5] = after = [0, 0, 8, 8, 400]
    random = np.random.default_rng(0)
    events = as_events(unrest=random.poisson(means), patrol=random.random(means.shape) < 0.3)
    live = fit(events, train_until=train_until, horizon=2, bounds_weight=0.1)
    for _, forecast in live.forecast(locations=list("01234")).groupby("lead"):
        assert forecast.expected_count.tolist() == pytest.approx(after, rel=0.25, abs=0.3)
        assert forecast.probability.tolist() == pytest.approx([0, 0, 1, 1, 1], abs=0.1)
    assert what_if(live, "patrol", ["0", "1"]).p0.max() < 0.15


def test_one_burst_is_no_new_level_there_or_elsewhere():
    counts = np.random.default_rng(0).poisson(1, (330, 9))
    counts[-1, 0] = 500
    forecast = fit(as_events(unrest=counts), train_until="2024-10-26").forecast()
    assert forecast.q50[0] < 10
    assert forecast.expected_count[0] < 25  # It allows a small chance that the burst goes on.
    assert forecast.expected_count[1:].mean() == pytest.approx(1, abs=0.25)


def test_a_holiday_known_ahead_moves_its_own_forecast():
    random = np.random.default_rng(0)
    days = pd.date_range("2023-01-01", periods=502)
    holiday = np.append(random.random(500) < 0.15, [True, False])
    counts = random.poisson(np.where(holiday, 30, 10)[:500, None], (500, 6))
    events = pd.DataFrame(
        {"date": days[:500].repeat(6), "location": np.tile(range(6), 500), "count": counts.ravel()}
    ).assign(event_type="calls")
    holidays = pd.DataFrame({"date": days[holiday], "holiday": 1})
    live = fit(
        events,
        covariates=[holidays],
        outcome="calls",
        known_ahead=("holiday",),
        horizon=2,
        threshold=18,
    )
    by_lead = live.forecast().groupby("lead")[["probability", "expected_count", "q5", "q95"]].mean()
    assert by_lead.expected_count.tolist() == pytest.approx([30, 10], rel=0.12)
    assert by_lead.probability.tolist() == pytest.approx([0.99, 0.01], abs=0.06)
    assert by_lead.loc[2, ["q5", "q95"]].tolist() == pytest.approx([5, 15], abs=2)
    with refused("NO_TREATMENTS"):
        what_if(live, "calls")
