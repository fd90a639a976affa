"""Totals, paths, explanations, monitoring, plans and maps, over a socket."""

import json

import numpy as np
import pandas as pd
import pytest

from causecast.reports import outlook
from causecast.wording import count
from causecast_models.forecasting.serving import totals
from tests.harness import refused

pytestmark = pytest.mark.filterwarnings("ignore::causecast.DataWarning")


@pytest.fixture(scope="module")
def places(town):
    rows, columns = np.divmod(np.arange(9), 3)
    regions = np.array(["north", "middle", "south"])[rows]
    return pd.DataFrame(
        {
            "location": town.places,
            "lat": -rows,
            "lon": columns,
            "region": regions,
            "side": np.where(columns, "east", "west"),
            "population": 2e4,
        }
    )


@pytest.fixture(scope="module")
def model(cc, town, places):
    return cc.train_forecaster(
        town.events[town.events.date < town.date(220)],
        outcome="unrest",
        treatments=["dialogue"],
        locations=places,
        horizon=3,
        bounds_weight=0.1,
        knowledge="dialogue -> unrest, unrest -> dialogue",
    )


def test_totals_add_up_and_agree_with_the_paths(model):
    each, paths = model.forecast(), model.paths(4000)
    regions = model.forecast(by="region", window=2)
    assert regions[["lead", "location"]].drop_duplicates().shape == (6, 2)
    assert regions.query("lead == 3").expected_count.sum() == pytest.approx(
        each.query("lead > 1").expected_count.sum()
    )
    assert regions.rate.tolist() == pytest.approx((regions.expected_count / 0.6).tolist())
    ((_, whole),) = model.forecast(by="all", window=3).iterrows()
    drawn = paths.groupby("path")["count"].sum()
    assert drawn.quantile([0.05, 0.5, 0.95]).tolist() == pytest.approx(
        [*whole[["q5", "q50", "q95"]]], abs=1
    )
    shares = (paths["count"] > 0).groupby([paths.date, paths.location]).mean()
    assert shares.tolist() == pytest.approx(each.probability.tolist(), abs=0.001)
    with refused("INVALID_OPTION", "horizon"):
        model.forecast(window=4)
    with refused("UNKNOWN_COLUMN", "region"):
        model.forecast(by="county")


def test_totals_can_cross_two_columns(model):
    crossed, each = model.forecast(by=["region", "side"]), model.forecast()
    assert crossed.loc[0, ["location", "region", "side"]].tolist() == [
        "middle / east",
        "middle",
        "east",
    ]
    west = each[each.location.isin(["district-01", "district-04", "district-07"])]
    assert crossed.query("side == 'west'").expected_count.sum() == pytest.approx(
        west.expected_count.sum()
    )


def test_a_log_that_is_reported_on_time_has_nothing_to_nowcast(model):
    last = model.nowcast(by="all")
    assert last.q5.tolist() == last.q95.tolist() == model.history(1)["count"].tolist()
    assert "NO_LATE_REPORTS" in [note.reason for note in last.attrs["warnings"]]


def test_an_explanation_adds_up_to_the_forecast(model):
    parts = model.explain("district-05", lead=2)
    expected = model.forecast(locations="district-05").expected_count[1]
    assert parts.contribution.sum() == pytest.approx(expected)
    assert {"usual level", "recent dialogue", "neighbours", "season"} < set(parts.driver)
    assert "not causal" in parts.attrs["note"]


def test_a_plan_has_its_totals_and_may_be_a_frame_of_spells(model, town):
    plan = model.scenario({"dialogue": town.places[:2]}, periods=5, leads=8)
    total = plan.attrs["total"]
    assert (len(plan), len(plan.attrs["path"])) == (72, 8)
    assert total["count_low"] < total["count_change"] < total["count_high"]
    assert total["effect"] == pytest.approx(plan.effect.sum(), abs=1e-4)
    dates = {"start": town.date(220), "end": town.date(224)}
    spells = pd.DataFrame({"treatment": "dialogue", "location": town.places[:2], **dates})
    assert model.scenario(spells, leads=8).attrs["total"] == total
    assert plan.attrs["statement"] in model.report(plan=plan)
    with refused("INVALID_OPTION", "periods"):
        model.scenario({"dialogue": town.places[0]}, periods=0)


def test_the_model_shows_its_attention(model):
    assert model.attention.set_index("source").prior[["dialogue", "traffic"]].tolist() == [
        0.95,
        0.03,
    ]


def test_answers_become_geojson_with_points_or_the_users_shapes(server, model, town, tmp_path):
    points = model.geojson(model.forecast(locations="district-02"))["features"]
    assert points[0]["geometry"] == {"type": "Point", "coordinates": [1, 0]}
    square = {"type": "Polygon", "coordinates": [[[0, 0], [1, 0], [1, 1], [0, 0]]]}
    feature = {"type": "Feature", "geometry": square, "properties": {"NAME": "District-03 "}}
    (shapes := tmp_path / "shapes.json").write_text(json.dumps({"features": [feature]}))
    server.run("forecast", model.name, "--shapes", shapes, "-o", file := tmp_path / "out.geojson")
    features = json.loads(file.read_text())["features"]
    assert {f["properties"]["location"] for f in features if f["geometry"]} == {"district-03"}
    across = [[179, 0], [179, 2], [-179, 2], [-179, 0]]  # Clockwise, and not closed.
    island = {"id": "district-03", "geometry": {"type": "Polygon", "coordinates": [across]}}
    found = model.geojson(model.forecast(locations="district-03"), {"features": [island]})
    assert found["features"][0]["id"] == "district-03"
    assert found["features"][0]["geometry"]["coordinates"] == [
        [[[179, 0], [180, 0], [180, 2], [179, 2], [179, 0]]],
        [[[-180, 2], [-180, 0], [-179, 0], [-179, 2], [-180, 2]]],
    ]
    square["coordinates"][0][1] = [500_000, 4_000_000]
    with refused("INVALID_OPTION", "WGS 84"):
        model.geojson(model.forecast(), {"features": [feature]})


def test_forecasts_are_scored_as_they_were_issued(cc, model, town):
    assert [note.reason for note in model.performance().attrs["warnings"]] == ["NOTHING_TO_SCORE"]
    issued, events = [], town.events.copy()
    burst = {"date": events.date[events.date == town.date(222)].iloc[0], "location": "district-04"}
    events.loc[len(events)] = {**burst, "event_type": "unrest", "count": 40}
    for day in (220, 221, 222):
        issued.append(model.forecast())
        model.append(events[events.date == town.date(day)], observed_until=town.date(day))
    model.retrain()
    rows = pd.concat(issued).merge(model.history(3, town.places), on=["date", "location"])
    brier = ((rows.probability - (rows["count"] > 0)) ** 2).groupby(rows.lead).mean()
    scores = model.performance()
    assert scores.query("model == 'causecast'").brier.tolist() == pytest.approx(brier.tolist())
    assert scores.attrs["outside"][0]["location"] == "district-04"
    assert "OUTSIDE_RANGE" in [note.reason for note in scores.attrs["warnings"]]
    assert model.performance(since=town.date(222)).rows.unique().tolist() == [9]
    assert cc.forecaster(f"{model.name}@2").performance().empty


def test_a_report_sums_the_places_itself_where_the_server_would_refuse(served, monkeypatch):
    assert outlook.MAX_JOINED <= totals.MAX_FORECASTS
    expected = count(served.forecast(by="all", window=2).expected_count[0])
    monkeypatch.setattr(outlook, "MAX_JOINED", 10)
    page = served.report()
    assert "the totals have no range" in page
    assert f"next 2 days</dt><dd><b>{expected}</b></dd>" in page
