"""One series of revenue, in numbered weeks, booked late and moved by its price, over a socket."""

import numpy as np
import pandas as pd
import pytest

from tests.harness import refused

pytestmark = pytest.mark.filterwarnings("ignore::causecast.DataWarning")

RANDOM = np.random.default_rng(0)
PRICES = pd.DataFrame({"week": range(1, 131), "price": RANDOM.choice([2.0, 3.0], 130)})
REVENUE = (90 / PRICES.price * RANDOM.lognormal(0, 0.03, 130)).round(2)
BOOKED = pd.concat(
    pd.DataFrame({"week": PRICES.week, "revenue": share * REVENUE, "booked": PRICES.week + delay})
    for delay, share in enumerate([0.6, 0.4])
)


@pytest.fixture(scope="module")
def model(cc):
    return cc.train_forecaster(
        BOOKED[BOOKED.booked <= 120],
        outcome="revenue",
        reported_column="booked",
        covariates=PRICES,
        known_ahead="price",
    )


def test_a_nowcast_completes_the_last_week(server, model):
    ((_, row),) = model.nowcast().iterrows()
    assert (row.date, row.location, row.reported) == (120, "all", pytest.approx(0.6 * REVENUE[119]))
    assert row.q5 < REVENUE[119] < row.q95 < 1.2 * row.q5
    assert f"{row.expected_count:.3f}" in server.run("nowcast", model.name).stdout
    assert "Reports still to come" in model.report()


def test_supposed_prices_move_the_forecast_as_far_as_training_supports(server, model, tmp_path):
    def at(price, **options):
        return model.forecast(covariates=pd.DataFrame({"price": [price], "week": 121}), **options)

    assert at(2).expected_count[0] > 1.2 * at(3).expected_count[0]
    assert not at(319).supported[0]
    assert at(319)[["expected_count", "q50"]].isna().all(axis=None)
    assert at(319, extrapolate=True).q50.notna().all()
    (file := tmp_path / "prices.csv").write_text("week,price\n121,2\n")
    uploads = server.log.count("UploadDataset")
    printed = server.run("forecast", model.name, "--covariates", file).stdout
    assert server.log.count("UploadDataset") == uploads  # So a read-only token will do.
    assert f"{at(2).expected_count[0]:.3f}" in printed
    with refused("UNKNOWN_COVARIATE", "'price'"):
        model.forecast(covariates=pd.DataFrame({"prize": [2], "week": 121}))


def test_an_amount_is_not_rounded_on_its_way(model):
    forecast, paths = model.forecast(), model.paths(400)
    assert model.is_amount
    assert forecast.q50[0] == pytest.approx(REVENUE[120], rel=0.25)
    assert (paths["count"] % 1).any()
    assert paths["count"].median() == pytest.approx(forecast.q50[0], rel=0.05)
    assert "revenue is expected to be about" in model.report()


def test_a_year_of_rates_is_forecast_far_ahead_and_at_a_new_place(cc):
    months = pd.date_range("2024-01-01", periods=13, freq="MS")
    rows = pd.DataFrame({"month": months, "location": "a", "share": RANDOM.normal(0.03, 0.001, 13)})
    model = cc.train_forecaster(rows[:12], outcome="share", horizon=400)
    model.forecast()
    later = [rows[12:].assign(share=0.3), rows.assign(location="b", share=2 * rows.share)]
    assert model.append(pd.concat(later)).events == 14
    assert model.performance().attrs["outside"][0]["count"] == 0.3
    forecast = model.forecast(locations="b")
    assert (len(forecast), forecast.q50[0]) == (400, pytest.approx(0.06, rel=0.1))
    whole, each = model.forecast(by="all"), model.forecast()
    assert whole.expected_count[0] == pytest.approx(each.expected_count[:2].sum())
    assert "Amounts by place" in model.report()
    corrected = model.append(rows[12:], replace=months[12])
    assert (corrected.events, corrected.warnings[0]) == (1, "2 earlier events were dropped.")
