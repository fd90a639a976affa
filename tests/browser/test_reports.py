"""The pages in a real browser, with no network. It needs Chromium on the PATH."""

import shutil

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from tests.harness import confounded
from tests.models.forecasting.fitting import as_events

NASTY = "</script><img src=x onerror=alert(1)>$x^$"


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def visit(browser, tmp_path):
    """Any request, error, alert or broken policy fails the test."""
    page, faults = browser.new_context(offline=True).new_page(), []
    page.on(
        "request",
        lambda request: request.url.startswith(("file:", "data:")) or faults.append(request.url),
    )
    page.on("console", lambda message: faults.append(message.text))
    page.on("pageerror", faults.append)
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))

    def opened(result, **options):
        result.report(file := tmp_path / "report.html", **options)
        page.goto(file.as_uri())
        assert page.locator("img").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        assert all(svg.bounding_box()["height"] > 40 for svg in page.locator("svg").all())
        return page

    yield opened
    assert faults == []


def headings(page):
    return page.locator("section h2").all_inner_texts()


def test_a_study_leads_with_its_answer_and_its_warnings(cc, visit):
    rows = confounded().replace({"group": {"a": NASTY}}).rename(columns={"y": "<b>y"})
    study = cc.estimate_effect(
        rows, treatment="t", outcome="<b>y", covariates=["x", "z", "group"], by="group", trim=0.1
    )
    page = visit(study)
    assert f"raise <b>y by {study.estimate:.2f}" in page.inner_text("header .answer")
    findings = page.locator(".trust li").all_inner_texts()
    assert findings
    assert all(map(str.startswith, study.warnings, findings))
    assert set(study.warnings) < set(page.locator("section li").all_inner_texts())
    assert {"Balance", "Overlap", "Sensitivity to hidden confounding"} < set(headings(page))
    assert study.hidden_cause in page.inner_text(".trust")
    assert NASTY in page.inner_text("main")
    assert "&lt;b&gt;y" in study._repr_html_()

    blind = visit(cc.estimate_effect(rows, treatment="t", outcome=None, covariates="x"))
    assert headings(blind) == ["Balance", "Overlap", "For the analyst"]


NAMES = {"district-01": NASTY, "district-02": "=1+1"}


@pytest.fixture(scope="module")
def model(cc, town):
    events, places = (
        town.events.replace(NAMES),
        town.events[["location"]].drop_duplicates().replace(NAMES),
    )
    places["lat"], places["lon"] = np.divmod(np.arange(9), 3)
    return cc.train_forecaster(
        events, outcome="unrest", locations=places, treatments=["dialogue", "rumour"]
    )


def test_the_reader_picks_a_treatment_and_a_place(model, visit):
    page = visit(model)
    assert model.forecast().nlargest(1, "probability").location.iloc[0] in page.inner_text(
        "header .answer"
    )
    tips = page.locator("figure circle title").all_text_contents()
    assert {tip.partition(". ")[2].rpartition(": ")[0] for tip in tips} == set(model.locations)
    assert {"Calibration", "Against simple rules", "History, and what comes next"} < set(
        headings(page)
    )
    for treatment in model.treatments:
        page.select_option("#treatment", treatment)
        for row in model.what_if(treatment, list(NAMES.values())).itertuples():
            page.select_option("#place", row.location)
            assert f"{treatment} in {row.location}" in page.inner_text("#verdict")
            assert page.is_visible("#bars") == row.supported
            for bar in ("effect", "spillover") * row.supported:
                shown = page.inner_text(f"#{bar} output").replace("\N{MINUS SIGN}", "-").split()[0]
                assert float(shown) == pytest.approx(100 * getattr(row, bar), abs=0.06)


def test_after_back_the_menus_and_the_figures_agree(model, visit, tmp_path):
    page = visit(model)
    page.select_option("#treatment", "rumour")
    page.select_option("#place", "district-07")
    (other := tmp_path / "other.html").write_text("<p>Elsewhere</p>")
    page.goto(other.as_uri())
    page.go_back()
    chosen = "{} in {}".format(*map(page.input_value, ("#treatment", "#place")))
    expect(page.locator("#verdict")).to_contain_text(chosen)


@pytest.mark.parametrize(("width", "medium"), [(390, "screen"), (718, "print")])
def test_every_chart_is_whole_on_a_phone_and_on_paper(model, visit, width, medium):
    """718 pixels is A4 less its margins."""
    page = visit(model)
    page.set_viewport_size({"width": width, "height": 800})
    page.emulate_media(media=medium)
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    for svg in page.locator("figure svg").all():
        box = svg.bounding_box()
        assert 0 <= box["x"] < box["x"] + box["width"] <= width
    mark = page.locator(".point").first
    assert mark.evaluate("one => getComputedStyle(one).printColorAdjust") == "exact"


def test_busy_counts_lead_with_counts_on_the_users_own_shapes(cc, visit):
    counts = np.random.default_rng(0).poisson([30, 900, 200], (80, 3))
    model = cc.train_forecaster(as_events(calls=counts), outcome="calls")
    features = [
        {"id": n, "geometry": {"type": "Polygon", "coordinates": [[[n, 0], [n + 1, 0], [n, 1]]]}}
        for n in range(3)
    ]
    page = visit(model, shapes={"features": features})
    assert "highest in 1 (" in page.inner_text("header .answer")
    assert page.locator("figure path title").last.text_content().startswith("1. 1: ")


def test_a_graph_marks_knowledge_and_a_network_has_its_curve(cc, visit):
    rows = confounded().rename(columns={"z": "<i>z"})
    page = visit(cc.learn_graph(rows, required=[("t", "y")], bootstrap=3))
    assert "<i>z" in page.locator("svg text").all_text_contents()
    assert "Orange edges" in page.inner_text("main")
    assert page.locator("svg path[style*='#d9730d']").count() > 0
    page = visit(cc.train_network(rows[:100], target="y", refine=True, tiers=[["x", "t"], ["y"]]))
    assert headings(page) == ["Its graph", "Its inputs", "Refinement"]
    assert visit(cc.import_graph("dag { alone }")).locator("svg").count() == 0
