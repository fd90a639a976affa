"""The pretrained network on logs that users bring, where the truth is known."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from causecast_models import archive
from causecast_models.forecasting.backtest import backtest
from causecast_models.forecasting.baselines import SEASONAL, Baselines
from causecast_models.forecasting.components.pretrained import seasons_in
from causecast_models.forecasting.data.events import EventColumns
from causecast_models.forecasting.data.periods import Calendar
from causecast_models.forecasting.inputs.context import Windows
from causecast_models.forecasting.inputs.series import Series
from causecast_models.forecasting.model import Forecaster
from causecast_models.forecasting.nn import backbone
from causecast_models.forecasting.options import ForecasterOptions
from causecast_models.forecasting.serving.explain import explain
from causecast_models.forecasting.serving.live import LiveForecaster
from causecast_models.forecasting.serving.paths import paths
from causecast_models.forecasting.serving.totals import totals
from causecast_models.forecasting.train import train_forecaster
from causecast_models.simulation.prior import draw_panel
from tests.harness import refused
from tests.models.forecasting.fitting import as_events, fit, read


def dated(values, frequency, name="sales"):
    dates = pd.date_range("2010-01-04", periods=len(values), freq=frequency)
    rows = pd.DataFrame(values, dates).rename_axis(index="date", columns="location")
    return rows.stack().rename("count").reset_index().assign(event_type=name)


@settings(max_examples=25, deadline=None)
@given(st.integers(0, 10**6))
def test_the_network_is_shown_nothing_from_after_the_origin(seed):
    random = np.random.default_rng(seed)
    panel = draw_panel(random)
    origin, leads = random.integers(len(panel.values) - 1), random.integers(1, 400, (1, 3))

    def context(periods):
        others = None if panel.others is None else panel.others[:periods]
        series = Series(
            panel.recorded[:periods], panel.exposure, others, panel.seasons, panel.links
        )
        return vars(Windows().read(series, np.array([origin]), leads))

    for name, values in context(origin + 1).items():
        assert np.isfinite(values).all()
        np.testing.assert_array_equal(values, context(None)[name], name)


@pytest.fixture(scope="module")
def shops():
    """Revenue by month to November. December is 80% higher in three shops of six."""
    random, months = np.random.default_rng(0), (np.arange(142) + 1) % 12
    means = 10.5 * np.where((months == 11)[:, None] & (np.arange(6) < 3), 1.8, 1)
    revenue = (means * random.lognormal(0, 0.03, means.shape)).round(2)
    return fit(dated(revenue, "MS"), outcome="sales", horizon=14)


def test_a_peak_at_some_places_is_foreseen_a_year_ahead_too(shops):
    rows = shops.forecast()
    truth = 10.5 * np.where(rows.lead.isin([1, 13]) & (rows.location < "3"), 1.8, 1)
    assert rows.expected_count.tolist() == pytest.approx(truth, rel=0.05)
    assert ((rows.q5 < truth) & (truth < rows.q95)).all()
    assert (rows.q95 / rows.q5).between(1.05, 1.25).all()


def test_an_amounts_totals_paths_and_drivers_agree_with_its_forecast(shops):
    rows = shops.forecast().query("lead == 1")
    total = totals(shops, {"all": shops.locations}).iloc[0]
    assert total.expected_count == pytest.approx(rows.expected_count.sum())
    assert rows.q5.sum() < total.q5 < total.expected_count < total.q95 < rows.q95.sum()
    drawn = paths(shops, 400).query("date == @rows.date.iloc[0]").groupby("location")["count"]
    assert drawn.mean().tolist() == pytest.approx(rows.expected_count.tolist(), rel=0.002)
    assert drawn.quantile(0.95).tolist() == pytest.approx(rows.q95.tolist(), rel=0.005)
    drivers = explain(shops, "0").set_index("driver").contribution
    assert drivers.sum() == pytest.approx(rows.expected_count.iloc[0])
    assert drivers["season"] == pytest.approx(0.8 * 10.5, rel=0.2)


def test_a_stored_model_holds_its_own_weights(shops, monkeypatch):
    monkeypatch.setattr(backbone, "WEIGHTS", None)
    stored = archive.load(Forecaster, archive.dump(shops.model))
    assert LiveForecaster(stored, shops.log).forecast().equals(shops.forecast())


def test_the_seasonal_baseline_is_the_best_of_four_on_seasonal_sales(shops):
    losses = pd.DataFrame(shops.model.validation).groupby("model").pinball.mean().sort_values()
    assert set(losses.index[:2]) == {"causecast", SEASONAL}
    assert losses.iloc[1] < losses.iloc[2] / 2


def test_the_seasonal_baseline_repeats_an_exact_season():
    counts = np.tile([[1.0], [5], [20], [2]], (10, 2))
    forecast = Baselines(counts, 30, 1, (4, 0)).predict(np.array([35]), 6)[SEASONAL]
    assert forecast[0, 0, :, 1] == pytest.approx([1, 5, 20, 2, 1, 5], rel=1e-5)


def test_two_seasons_are_followed_for_400_hours():
    hours = np.arange(1_600)
    means = np.exp(4 + 1.5 * np.sin(hours * np.pi / 12)) * np.where(hours // 24 % 7 < 5, 1, 0.4)
    counts = np.random.default_rng(0).poisson(means[:1_200, None], (1_200, 2))
    log, graph = read(dated(counts, "h"), period="1h")
    model = train_forecaster(log, graph, ForecasterOptions("sales", horizon=400))
    rows = LiveForecaster(model, log).forecast(locations=["0"])
    assert np.mean(abs(np.log(rows.expected_count / means[1_200:]))) < 0.1


def test_twelve_periods_give_a_forecast_and_eleven_do_not():
    counts = np.random.default_rng(0).poisson([40, 400], (12, 2))
    live = fit(as_events(unrest=counts, patrol=counts % 2), horizon=3)
    rows = live.forecast()
    assert rows.expected_count.tolist() == pytest.approx([40, 400] * 3, rel=0.15)
    assert "SHORT_HISTORY" in [note.reason for note in live.model.notes]
    with refused("TOO_LITTLE_HISTORY", "needs 12"):
        fit(as_events(unrest=counts[:11]))
    with refused("TOO_LITTLE_HISTORY", "needs 48 to study treatments"):
        fit(as_events(unrest=counts, patrol=counts % 2), treatments={"patrol": ""})


def test_rare_events_come_one_at_a_time_unless_they_have_come_in_hundreds():
    random = np.random.default_rng(0)
    occurs = random.random((400, 8)) < 0.03
    for size, sizes in [(1, 1), (300, random.integers(200, 400, occurs.shape))]:
        rows = fit(as_events(unrest=occurs * sizes)).forecast("2024-06-01")
        assert rows.probability.mean() == pytest.approx(0.03, rel=0.15 if size == 1 else 0.6)
        assert (rows.expected_count / rows.probability).mean() == pytest.approx(size, rel=0.1)


@pytest.mark.parametrize("before", [300, 10**6])
def test_a_busy_place_that_dwindles_to_a_trickle_is_followed(before):
    means = np.tile([100.0, 100, before], (200, 1))
    means[-30:, 2] = 0.5
    live = fit(as_events(unrest=np.random.default_rng(0).poisson(means)), train_until="2024-05-01")
    assert live.forecast().expected_count[2] == pytest.approx(0.5, abs=0.4)


def test_a_new_place_is_forecast_without_retraining_and_moves_no_other():
    counts = np.random.default_rng(0).poisson([30, 60, 90, 500], (110, 4))
    events = as_events(unrest=counts)
    live = fit(events.query("location < 3"), train_until="2024-03-30", horizon=2)
    wider, _ = read(events.query("location < 3 or date > '2024-04-08'"))
    grown = LiveForecaster(live.model, wider)
    rows = grown.forecast()
    assert rows.query("location != '3'").reset_index(drop=True).equals(live.forecast())
    assert rows.query("location == '3'").expected_count.tolist() == pytest.approx(
        [500] * 2, rel=0.15
    )
    assert totals(grown, {"all": grown.locations}).q50[0] == pytest.approx(680, rel=0.1)
    assert explain(grown, "3").contribution.sum() == pytest.approx(rows.expected_count[3])


def test_a_backtest_with_late_reports_sees_each_vintage_and_is_unbiased():
    random, weeks = np.random.default_rng(0), pd.date_range("2020-01-06", periods=90, freq="7D")
    parts = [
        pd.DataFrame({"date": weeks, "reported": weeks + pd.Timedelta(weeks=delay)}).assign(
            location="all", event_type="case", count=random.poisson(300 * share, 90)
        )
        for delay, share in enumerate([0.3, 0.5, 0.2])
    ]
    events, options = pd.concat(parts), ForecasterOptions("case")

    def predictions(events):
        log, graph = read(
            events[events.reported <= weeks[-1]], columns=EventColumns(reported="reported")
        )
        return backtest(log, graph, options, str(weeks[70].date())).predictions

    rows = predictions(events)
    assert rows.date.max() == str(weeks[-3].date())
    for column in ("expected_count", "last_value_count"):
        assert rows[column].mean() == pytest.approx(300, rel=0.05)
    revised = events.assign(count=events["count"] * np.where(events.reported > weeks[78], 2, 1))
    forecasts = rows.columns.drop(["count", "outcome"])
    pd.testing.assert_frame_equal(predictions(revised)[forecasts][:10], rows[forecasts][:10])


@pytest.mark.parametrize(
    ("period", "seasons"),
    [
        ((1, "h"), (24, 168)),
        ((6, "h"), (4, 28)),
        ((1, "d"), (7, 364)),
        ((1, "w"), (0, 52)),
        ((1, "mo"), (12, 0)),
        ((3, "mo"), (4, 0)),
        ((12, "mo"), (0, 0)),
    ],
)
def test_a_calendar_gives_its_seasons(period, seasons):
    assert seasons_in(Calendar(*period), np.ones((50, 1))) == seasons


@pytest.mark.parametrize(("length", "seasons"), [(1, (0, 0)), (5, (5, 0)), (52, (0, 52))])
def test_numbered_periods_show_their_own_season(length, seasons):
    random = np.random.default_rng(0)
    means = random.uniform(50, 150, (length, 3))[np.arange(260) % length]
    calendar = Calendar(1, "d", date_format="number")
    assert seasons_in(calendar, random.poisson(means) * 1.0) == seasons
