"""Every kind of report, opened from a file."""

import re

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from causecast_models.simulation.panels import shops
from tests.browser.looks import NASTY, assert_whole, cells, headings, section
from tests.harness import confounded
from tests.models.forecasting.fitting import as_events

NAMES = {"district-01": NASTY, "district-02": "=1+1"}


@pytest.fixture
def visit(page, tmp_path):
    def opened(result, **options):
        result.report(file := tmp_path / "report.html", **options)
        page.goto(file.as_uri())
        assert_whole(page)
        return page

    page.context.set_offline(True)
    return opened


@pytest.fixture(scope="module")
def model(cc, town):
    events = town.events.replace(NAMES)
    places = events[["location"]].drop_duplicates()
    places["lat"], places["lon"] = np.divmod(np.arange(9), 3)
    return cc.train_forecaster(
        events, outcome="unrest", locations=places, treatments=["dialogue", "rumour"], horizon=2
    )


def numbers(text):
    return [float(one.replace(",", "")) for one in re.findall(r"-?\d[\d,]*\.?\d*", text)]


def test_a_study_leads_with_its_answer_in_plain_words(cc, visit):
    rows = confounded().replace({"group": {"a": NASTY}}).rename(columns={"y": "<b>y"})
    roles = {"treatment": "t", "outcome": "<b>y", "covariates": ["x", "z", "group"]}
    study = cc.estimate_effect(rows, by="group", trim=0.1, **roles)
    page = visit(study)
    assert f"raise <b>y by {study.estimate:.2f}" in page.inner_text("header .answer")
    assert page.locator(".trust li").count() > 0
    assert not re.search("ATT|covariates|standard deviation", page.inner_text(".trust"))
    assert set(study.warnings) < set(page.locator(".analyst li").all_inner_texts())
    assert {"Balance", "Overlap", "Sensitivity to hidden confounding"} < set(headings(page))
    assert study.hidden_cause in page.inner_text(".trust")
    assert NASTY in page.inner_text("main")
    assert "&lt;b&gt;y" in study._repr_html_()

    blind = visit(cc.estimate_effect(rows, treatment="t", outcome=None, covariates="x"))
    assert headings(blind) == ["Balance", "Overlap", "For the analyst"]


def test_every_other_design_is_whole(cc, visit):
    rng, rows = np.random.default_rng(1), confounded(rows=600, slope=1.0)
    rows = rows.assign(
        y=rows.y * 1e6,
        dose=0.2 * rows.x + rng.normal(size=600),
        months=rng.exponential(9, 600),
        died=rng.random(600) < 0.8,
        offer=rows.t ^ (rng.random(600) < 0.2),
    )
    roles = {"outcome": "y", "covariates": "x"}
    panel = {"unit": "shop", "time": "month", "treatment": "refitted", "outcome": "sales"}
    for result in (
        cc.estimate_arms(rows, treatment="group", control="a", **roles),
        cc.estimate_dose_response(rows, treatment="dose", **roles),
        cc.estimate_with_instrument(rows, treatment="t", instruments="offer", **roles),
        cc.estimate_survival(
            rows, treatment="t", time="months", event="died", horizon=6, covariates="x"
        ),
        cc.estimate_effect(rows, treatment="t", outcome=["y", "z"], covariates="x"),
        cc.estimate_discontinuity(rows, running="z", cutoff=0, **roles),
        cc.plan_trial(rows, **roles),
        cc.train_effect_model(rows, treatment="t", **roles),
        cc.estimate_impact(shops(), **panel),
        cc.estimate_discontinuity(rows, running="z", cutoff=0, outcome="y"),
        cc.plan_trial(rows, outcome="y"),
    ):
        assert visit(result).locator("figure svg").count() > 0


def test_a_forecast_names_its_places_and_its_days(model, visit):
    page = visit(model)
    top = model.forecast().query("lead == 1").nlargest(1, "probability").iloc[0]
    assert f"{top.location} ({top.probability:.0%})" in page.inner_text("header .answer")
    assert page.locator(".map .label").count() == len(model.locations)
    listed = cells(section(page, "Risk by place"))
    assert listed[0][:3] == [top.location, "1", f"{top.probability:.0%}"]
    assert {row[0] for row in listed} == set(model.locations)
    assert [row[0] for row in cells(section(page, "How it did in its tests"))] == [
        "1 day",
        "2 days",
    ]
    assert "period" not in " ".join(
        page.locator("section:not(.analyst), .answer").all_inner_texts()
    )


def test_the_reader_picks_a_treatment_and_a_place(model, visit):
    page = visit(model)
    for treatment in model.treatments:
        page.select_option("#treatment", treatment)
        for row in model.what_if(treatment, list(NAMES.values())).query("lead == 1").itertuples():
            page.select_option("#place", row.location)
            choice = page.locator(".choice:visible")
            assert f"{treatment} in {row.location}" in choice.inner_text()
            assert choice.locator("table").count() == row.supported
            if row.supported:
                shown = numbers(cells(choice)[0][3])
                true = [100 * row.effect, 100 * row.ci_low, 100 * row.ci_high]
                assert shown == pytest.approx(true, abs=0.06)


def test_the_choice_survives_back_and_a_reload(model, visit, tmp_path):
    page = visit(model)
    page.select_option("#treatment", "rumour")
    page.select_option("#place", "=1+1")
    (other := tmp_path / "other.html").write_text("<p>Elsewhere</p>")
    page.goto(other.as_uri())
    for come_back in (page.go_back, page.reload):
        come_back()
        expect(page.locator(".choice:visible")).to_contain_text("rumour in =1+1")
        assert page.input_value("#treatment") == "rumour"


def test_a_plan_comes_first_and_says_what_it_is(model, visit):
    plan = model.scenario({"dialogue": ["district-07", "district-08"]}, periods=14, leads=21)
    page = visit(model, plan=plan)
    answer = page.inner_text("header .answer")
    assert all(words in answer for words in ("ialogue", "district-07", "21 days", "withholding"))
    change = numbers(page.locator(".tiles b").last.inner_text())
    assert change == pytest.approx([plan.attrs["total"]["count_change"]], rel=0.1)
    assert headings(page)[0] == "With and without"


def test_busy_counts_have_every_lead_and_the_total_on_the_users_own_shapes(cc, visit):
    counts = np.random.default_rng(0).poisson([30, 900, 200], (80, 3))
    events = as_events(calls=counts)
    days = (pd.to_datetime(events.date) - pd.to_datetime(events.date).min()).dt.days
    events["date"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(7 * days, "D")
    model = cc.train_forecaster(events, outcome="calls", horizon=4)
    features = [
        {"id": n, "geometry": {"type": "Polygon", "coordinates": [[[n, 0], [n + 1, 0], [n, 1]]]}}
        for n in range(3)
    ]
    page = visit(model, shapes={"features": features})
    assert "highest in 1 (" in page.inner_text("header .answer")
    assert page.locator(".map path").count() == 3

    def figures(**options):
        both = [model.forecast(**options), model.forecast(window=4, **options)]
        return pd.concat(both)[["expected_count", "q5", "q95"]].to_numpy()

    whole = [numbers(" ".join(row[1:])) for row in cells(section(page, "The next 4 weeks"))]
    assert np.array(whole) == pytest.approx(figures(by="all"), rel=0.005)
    for place, total, *leads in cells(section(page, "Each place, week by week")):
        shown = np.array([numbers(one) for one in [*leads, total]])
        assert shown == pytest.approx(figures(locations=place), rel=0.005)


def test_a_backtest_gives_a_verdict_for_each_lead(cc, visit):
    counts = np.random.default_rng(0).poisson([1, 3, 2], (90, 3))
    events = as_events(calls=counts)
    result = cc.backtest(events, outcome="calls", horizon=3, test_from=sorted(events.date)[-40])
    rows = cells(section(visit(result), "Against simple rules"))
    assert [row[0] for row in rows] == ["1 day", "2 days", "3 days"]
    for row, (_, scores) in zip(rows, result.scores.groupby("lead"), strict=True):
        losses = scores.set_index("model").pinball
        gain = 1 - losses["causecast"] / losses.drop("causecast").min()
        assert row[3] == f"{abs(gain):.1%} {'smaller' if gain >= 0 else 'larger'}"
        assert "the best rule" in row[1]


def test_a_graph_marks_knowledge_and_a_network_has_its_curve(cc, visit):
    rows = confounded().rename(columns={"z": "<i>z"})
    graph = cc.learn_graph(rows, required=[("t", "y")], bootstrap=3)
    page = visit(graph)
    assert graph.name not in page.title()
    assert "<i>z" in page.locator("svg text").all_text_contents()
    assert "Orange edges" in page.inner_text("main")
    assert page.locator("svg g[stroke='#c9600a']").count() > 0
    page = visit(cc.train_network(rows[:100], target="y", refine=True, tiers=[["x", "t"], ["y"]]))
    assert headings(page)[:3] == ["Its graph", "Its inputs", "Refinement"]
    assert visit(cc.import_graph("dag { alone }")).locator("svg").count() == 0
    fan = ", ".join(f"cause_number_{n} -> outcome" for n in range(24))
    assert visit(cc.import_graph(fan)).locator("svg:visible text").count() == 25
