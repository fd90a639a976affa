"""Forecasters on the real and reference panels, through a real server."""

import json

import pandas as pd
import pytest

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::causecast.DataWarning")]


def test_what_if_recovers_the_truth_where_the_naive_comparison_fails(cc, data):
    folder = data / "events" / "simulated_unrest"
    truth = pd.read_csv(folder / "truth.csv.gz", parse_dates=["treatment_date"])
    model = cc.train_forecaster(
        folder / "events.csv.gz",
        outcome="unrest",
        treatments=dict.fromkeys(truth.treatment, "occurs"),
        edges=folder / "edges.csv",
        train_until="2023-04-19",
    )
    naive = model.effects().set_index("treatment").naive
    for treatment, true in truth.groupby("treatment"):
        answer = model.what_if(treatment, start="2023-04-20")
        rows = answer.merge(true, on=["treatment_date", "location"], suffixes=("", "_true"))
        assert rows.supported.mean() > 0.8
        rows = rows[rows.supported].assign(true=lambda f: f.p1_true - f.p0_true)
        assert rows.effect.mean() == pytest.approx(rows.true.mean(), abs=0.015)
        assert rows.spillover.mean() == pytest.approx(rows.spillover_true.mean(), abs=0.03)
        assert ((rows.effect - rows.true) ** 2).mean() ** 0.5 <= 0.035
        assert rows.true.between(rows.ci_low, rows.ci_high).mean() >= 0.85
        assert (rows.ci_high - rows.ci_low).mean() < 0.2
        assert abs(naive[treatment] - rows.true.mean()) >= 0.3


def test_airstrikes_from_the_command_line(server, data):
    folder = data / "events" / "iraq_airstrikes"
    sources = [folder / "events.csv.gz", "--locations", folder / "locations.csv"]
    assert "51 places" in server.run("train", *sources, "--outcome", "ied", "--name", "iraq").stdout
    forecast = pd.DataFrame(json.loads(server.run("forecast", "iraq", "--json").stdout)["rows"])
    assert (len(forecast), set(forecast.date)) == (51, {"2008-07-06"})

    question = ["what-if", "iraq", "--treatment", "airstrike"]
    answer = pd.DataFrame(json.loads(server.run(*question, "--json").stdout)["rows"])
    assert 0 < answer.supported.sum() < 26
    assert answer.effect.notna().equals(answer.supported)
    for command in (question, ["effects", "iraq"]):
        assert "The ATE is withheld" in server.run(*command).stdout.splitlines()[0]


def test_nigeria_beats_the_moving_average(cc, data):
    folder = data / "events" / "gdelt_nigeria"
    model = cc.train_forecaster(
        folder / "events.csv.gz",
        outcome="protest",
        edges=folder / "edges.csv",
        train_until="2019-10-31",
    )
    events = pd.read_csv(folder / "events.csv.gz", parse_dates=["date"])
    forecast = model.forecast("2019-11-01", events.date.max())
    protests = events[events.event_type == "protest"]
    days = pd.date_range(events.date.min(), events.date.max())
    occurred = pd.crosstab(protests.date, protests.location).reindex(days, fill_value=0) > 0

    def brier(probabilities):
        errors = (probabilities - occurred)["2019-11-01":].to_numpy(float)
        assert errors.shape == (426, 6)
        return (errors**2).mean()

    # The moving average has the advantage: its half-life is the best one on the test days.
    best_average = min(brier(occurred.ewm(halflife=h).mean().shift()) for h in range(1, 200))
    ours = brier(forecast.pivot(index="date", columns="location", values="probability"))
    assert ours < 0.97 * best_average
    assert "2020-01-01 to 2020-01-04" in forecast.attrs["warnings"][0]


def test_weekly_counts_with_no_treatment(cc, data):
    folder = data / "events" / "hungary_chickenpox"
    result = cc.backtest(
        folder / "events.csv.gz",
        outcome="chickenpox",
        edges=folder / "edges.csv",
        horizon=4,
        threshold=30,
        test_from="2013-01-07",
    )
    assert result.predictions.date.max() == pd.Timestamp("2014-12-29")
    for _, scores in result.scores.set_index("model").groupby("lead"):
        assert scores.brier.idxmin() == scores.count_deviance.idxmin() == "causecast"
