"""Immediate treatments that multiply a busy outcome, in shops whose prices move together."""

import numpy as np
import pytest

from benchmarks.stage_one import fit_stage_one
from causecast_models.forecasting.options import ForecasterOptions
from causecast_models.forecasting.serving.scenarios import Intervention, scenario
from causecast_models.forecasting.serving.what_if import what_if
from tests.models.forecasting.fitting import as_events, read

WEEKS, SHOPS, ELASTICITY = 160, 12, -3


def sales_at(cents):
    return 200 * (cents / 300) ** ELASTICITY


@pytest.fixture(scope="module")
def live():
    """In one week of five the whole chain cuts its price by a third, and the last week is one."""
    random = np.random.default_rng(0)
    cuts = np.r_[random.random(WEEKS - 1) < 0.2, True][:, None]
    cents = np.round(np.where(cuts, 200, 300) * random.lognormal(0, 0.02, (WEEKS, SHOPS)))
    units = random.poisson(sales_at(cents) * random.lognormal(0, 0.1, cents.shape))
    options = ForecasterOptions("units", {"price": "amount"}, timing={"price": "immediate"})
    return fit_stage_one(*read(as_events(units=units, price=cents.astype(int))), options)


@pytest.mark.parametrize("cents", [200, 300])
def test_sales_at_a_set_price_are_right_just_after_a_promotion(live, cents):
    steps = [Intervention("price", shop, value=cents) for shop in live.task.places]
    total = scenario(live, steps, leads=0).total
    assert total["count1"] / SHOPS == pytest.approx(sales_at(cents), rel=0.12)


def test_a_few_weeks_of_a_chain_wide_flyer_do_not_make_its_effect_vary():
    """Each week has a shock that all shops share, so its rows are hardly more than one."""
    random, ones = np.random.default_rng(0), np.ones(SHOPS * 2)
    flyer = random.random((120, 1)) < 0.2 * ones
    units = random.poisson(100 * 2.0**flyer * random.lognormal(0, 0.4, (120, 1)))
    options = ForecasterOptions("units", timing={"flyer": "immediate"})
    live = fit_stage_one(*read(as_events(units=units, flyer=flyer)), options)
    rows = what_if(live, "flyer", start="2024-02-01", extrapolate=True).query("lead == 0")
    assert rows.rate_ratio.between(1.5, 2.7).all()


def test_an_amount_is_unsupported_until_there_is_history_to_find_its_usual_value(live):
    rows = what_if(live, "price", start="2024-01-02", end="2024-01-12", percent=-1)
    is_early = rows.treatment_date < "2024-01-08"
    assert rows.count_change[is_early].isna().all()
    assert rows.supported[~is_early].any()


def test_the_forecast_allows_for_a_promotion_that_is_not_yet_set(live):
    forecast = live.forecast()
    mean = live.recorded.mean()
    assert forecast.expected_count.mean() == pytest.approx(mean, rel=0.12)
    assert (forecast.q5 < sales_at(300)).all()
    assert (forecast.q95 > 0.8 * sales_at(200)).all()
