"""Forecasts under supposed covariates, and those far outside what training saw."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from causecast_models.forecasting.data.covariates import Covariates
from causecast_models.forecasting.serving.live import LiveForecaster
from causecast_models.forecasting.serving.support import with_support
from causecast_models.forecasting.serving.supposing import supposing
from causecast_models.forecasting.serving.totals import totals
from causecast_models.forecasting.serving.what_if import what_if
from tests.harness import refused, table
from tests.models.forecasting.fitting import as_events, fit, in_rows

DAYS = 200
COMING = pd.date_range("2024-01-01", periods=DAYS + 2)[DAYS:]


@pytest.fixture(scope="module")
def shop():
    """Each unit of price multiplies sales by exp(-0.5), and a holiday halves them."""
    random = np.random.default_rng(0)
    price, holiday = random.uniform(1.29, 3.87, (DAYS + 3, 4)), np.arange(DAYS + 3) % 10 == 0
    sold = random.poisson(300 * np.exp(-0.5 * price) / (1 + holiday[:, None]))[:DAYS]
    prices = in_rows(price).rename(columns={"count": "price"})
    covariates = [
        prices.assign(rain=random.random(len(prices))),
        pd.DataFrame({"date": prices.date.unique()[holiday], "holiday": 1}),
    ]
    events = as_events(sold=sold, flyer=random.random(sold.shape) < 0.3)
    options = {"known_ahead": ("price", "holiday"), "horizon": 2, "bounds_weight": 0.1}
    return fit(events, covariates=covariates, outcome="sold", **options)


def given(live, **columns):
    return supposing(live, [table(pd.DataFrame(columns))])


@pytest.mark.parametrize("price", [1.5, 3.5])
def test_a_supposed_price_gives_its_true_sales_and_leaves_the_model_alone(shop, price):
    before = shop.forecast()
    forecast = given(shop, date=COMING, Price=price, holiday=[1, 0]).forecast()
    truth = 300 * np.exp(-0.5 * price) * np.array([0.5, 1])
    assert forecast.groupby("lead").expected_count.mean().tolist() == pytest.approx(truth, rel=0.1)
    assert LiveForecaster(shop.model, shop.log).forecast().equals(before)
    assert shop.forecast().equals(before)


def test_supposing_answers_as_appending_would(shop):
    frame = pd.DataFrame({"date": COMING, "location": "2", "price": 2.0})
    log = shop.log
    later = Covariates.read(table(frame), log.calendar, log.columns, log.places)
    appended = LiveForecaster(shop.model, replace(log, covariates=log.covariates.join(later)))
    assert given(shop, **frame).forecast().equals(appended.forecast())
    assert not appended.forecast().equals(shop.forecast())
    undated = given(shop, location=["2"], price=2.0)
    assert undated.forecast().equals(appended.forecast())


def test_values_that_would_not_be_read_are_refused(shop):
    with refused("INVALID_OPTION", "known_ahead"):
        given(shop, date=COMING, rain=0.5)
    with refused("DATE_OUT_OF_RANGE", "2024-07-19 to 2024-07-20"):
        given(shop, date=["2024-03-01", "2025-01-01"], price=2.0)
    with refused("UNKNOWN_COVARIATE", "price"):
        given(shop, date=COMING, prize=2.0)


@pytest.mark.parametrize(("price", "is_far"), [(4.5, False), (10, True), (319, True), (-1, True)])
def test_a_price_far_outside_those_of_training_is_unsupported(shop, price, is_far):
    live = given(shop, date=COMING[1:], location="1", price=price)
    assert ("COVARIATE_UNSUPPORTED" in [note.reason for note in live.notes]) == is_far
    rows = with_support(live.task, live.log, live.forecast())
    expected = is_far & (rows.location == "1") & (rows.lead == 2)
    assert (~rows.supported).tolist() == rows.expected_count.isna().tolist() == expected.tolist()
    kept = with_support(live.task, live.log, live.forecast(), extrapolate=True)
    assert kept.expected_count.notna().all()

    groups = {"with": ["0", "1"], "without": ["2", "3"]}
    summed = with_support(live.task, live.log, totals(live, groups, 2), groups, 2)
    assert summed.supported.tolist() == [not is_far, True]
    answer = what_if(live, "flyer")
    assert answer.effect.isna().tolist() == (is_far & (answer.location == "1")).tolist()


def test_carrying_on_over_an_append_gives_the_answers_of_a_fresh_start(shop):
    earlier = LiveForecaster(shop.model, shop.log.recounted(shop.log.counts[:-3]))
    earlier.forecast("2024-06-01")
    carried, fresh = (LiveForecaster(shop.model, shop.log, one) for one in (earlier, None))
    assert carried.features.unchanged == DAYS - 3
    assert carried.forecast("2024-06-01").equals(fresh.forecast("2024-06-01"))
    assert what_if(carried, "flyer").equals(what_if(fresh, "flyer"))
