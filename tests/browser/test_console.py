"""The console's main journeys, as a visitor makes them."""

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

import causecast
from causecast.reports.plans import CHANGE, which_does_more
from tests.browser.looks import NASTY, assert_whole, cells, headings, section
from tests.harness import Server, confounded, eventually

READER, WRITER = "r" * 16, "w" * 16
PLACES = ["district-07", "district-08"]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    tokens = {"read_tokens": READER, "write_tokens": WRITER}
    with Server(tmp_path_factory.mktemp("home"), http="127.0.0.1:0", **tokens) as running:
        yield running


@pytest.fixture(scope="module")
def cc(server):
    with causecast.connect(server.address, token=WRITER) as client:
        yield client


@pytest.fixture(scope="module")
def model(cc, town):
    names = {"district-01": NASTY}
    places = town.locations.replace(names).assign(side=["west", "middle", "east"] * 3)
    options = {"locations": places, "treatments": ["dialogue", "rumour"], "horizon": 2}
    return cc.train_forecaster(town.events.replace(names), outcome="unrest", name="town", **options)


@pytest.fixture
def enter(page, server):
    def signed_in(token, path="/"):
        page.goto(server.url + path)
        page.get_by_label("Token").fill(token)
        with page.expect_navigation():
            page.keyboard.press("Enter")
        return page

    return signed_in


def press(page, name, role="button"):
    with page.expect_navigation():
        page.get_by_role(role, name=name, exact=True).click()


def settle(page):
    """Wait until a job's refusal has loaded."""
    page.locator(".refusal").wait_for()
    page.wait_for_load_state()


def drop(page, *files):
    with page.expect_navigation():
        page.get_by_role("link", name="Add data").first.click()
    page.set_input_files("#upload input", files)


def test_a_reader_goes_from_the_list_to_a_place_and_the_record(model, enter):
    page = enter(READER)
    assert page.get_by_text("Add data").count() == 0
    assert "over a year late" in page.inner_text(".entries")
    assert_whole(page)
    with page.expect_navigation():
        page.get_by_role("link", name="town").click()
    assert {"Risk by place", "The next 2 days", "By side"} < set(headings(page))
    regions = model.forecast(by="side", window=2).set_index("location").expected_count
    shown = {row[0]: float(row[1]) for row in cells(section(page, "By side"))}
    assert shown == pytest.approx(regions.to_dict(), abs=0.06)
    assert_whole(page)

    with page.expect_navigation():
        page.locator(".map .place", has_text="onerror").click()
    expect(page.locator(".answer")).to_contain_text(f"the chance of unrest in {NASTY} is")
    assert f"What drives the forecast in {NASTY}" in headings(page)
    assert_whole(page)
    press(page, "Track record", "link")
    assert "How it did in its tests" in headings(page)
    assert_whole(page)


def test_a_plan_is_picked_on_the_map_kept_in_the_address_and_compared(model, enter, tmp_path):
    page = enter(READER, "/models/town/ask")
    assert_whole(page)
    page.select_option("[name=treatment]", "dialogue")
    page.locator(f".place[data-place={PLACES[0]}]").click()
    page.get_by_role("checkbox", name=PLACES[1]).check()
    assert page.locator(".place.chosen").count() == 2
    page.get_by_label("For how many days").fill("14")
    page.get_by_label("Days to follow it").fill("21")
    press(page, "See what changes")
    order = page.locator("[name=place]:checked").evaluate_all("all => all.map((one) => one.value)")
    plan = model.scenario({"dialogue": order}, periods=14, leads=21)
    assert sorted(order) == PLACES
    assert page.inner_text(".answer") == plan.attrs["statement"]
    assert_whole(page)

    page.select_option("[name=treatment]", "rumour")
    press(page, "See what changes")
    for come_back in (page.go_back, page.reload):
        come_back()
        expect(page.locator("[name=treatment]")).to_have_value("dialogue")
        assert page.inner_text(".answer") == plan.attrs["statement"]

    with page.expect_download() as saved:
        page.get_by_role("link", name="Download CSV").click()
    assert pd.read_csv(saved.value.path()).count_change.tolist() == pytest.approx(
        plan.count_change.tolist()
    )

    press(page, "Compare with another plan", "link")
    page.get_by_label("For how many days").fill("1")
    press(page, "Compare the plans")
    pair = {"Plan A": plan, "Plan B": model.scenario({"dialogue": order}, leads=21)}
    totals = {name: [one.attrs["total"][key] for key in CHANGE] for name, one in pair.items()}
    assert page.inner_text(".answer") == which_does_more(totals, "unrest", "21 days")
    assert f"Plan A: {plan.attrs['statement']}" in page.inner_text("main")
    assert_whole(page)
    with page.expect_download() as saved:
        page.get_by_role("link", name="Download report").click()
    saved.value.save_as(report := tmp_path / "plans.html")
    answer = page.inner_text(".answer")
    page.goto(report.as_uri())
    assert page.inner_text(".answer") == answer


def test_a_server_has_asked_for_the_totals_before_its_first_visitor(model, server):
    with Server(server.home, http="127.0.0.1:0", read_tokens=READER) as second:
        eventually(
            lambda: second.logged(method="/causecast.v1.ForecastService/Forecast", code="OK")
        )


def test_a_plan_can_be_made_by_keyboard_alone(model, enter):
    page = enter(READER, "/models/town/ask")
    for _ in range(30):
        page.keyboard.press("Tab")
        assert page.evaluate("getComputedStyle(document.activeElement).outlineStyle") != "none"
        if page.evaluate("document.activeElement.type") == "search":
            break
    page.keyboard.type("-08")
    for key in ("Tab", "Enter", "Tab", "Tab", "Tab"):
        page.keyboard.press(key)
    with page.expect_navigation():
        page.keyboard.press("Enter")
    assert " in district-08 " in page.inner_text(".answer")


def test_a_plan_unlike_any_in_the_log_gets_a_reason_and_no_number(model, enter):
    page = enter(READER, "/models/town/ask?treatment=dialogue&place=district-08&periods=60")
    assert "no total" in page.inner_text(".answer")
    assert "at most" in page.inner_text(".trust")
    assert page.locator(".tiles").count() == 0


@pytest.mark.parametrize(
    ("question", "words"),
    [
        ("ask?treatment=dialogue&place=nowhere", "nowhere"),
        ("ask?treatment=dialogue&place=district-08&periods=1.5", "not a whole number"),
        ("budget?budget=3", "at least one treatment"),
    ],
)
def test_a_refused_question_keeps_its_form(model, enter, question, words):
    page = enter(READER, f"/models/town/{question}")
    assert words in page.inner_text(".refusal")
    assert page.locator("#plan").is_visible()


def test_a_plan_may_hold_several_actions(model, enter):
    page = enter(READER, "/models/town/ask?treatment=dialogue&place=district-08&periods=3")
    alone = page.inner_text(".answer")
    press(page, "Add another action", "link")
    assert page.inner_text(".answer") == alone
    page.get_by_role("checkbox", name="district-07").check()
    press(page, "See what changes")
    both = model.scenario({"dialogue": "district-08", "rumour": "district-07"}, periods=3)
    assert page.inner_text(".answer") == both.attrs["statement"]
    assert_whole(page)
    page.get_by_role("checkbox", name="dialogue in district-08").uncheck()
    press(page, "See what changes")
    assert "dialogue" not in page.inner_text(".answer")


def test_a_file_becomes_a_study_by_way_of_a_remedy(enter, cc, tmp_path):
    rows = confounded()
    rows.loc[::20, "x"] = np.nan
    rows.rename(columns={"z": NASTY}).to_csv(file := tmp_path / "people.csv", index=False)
    drop(page := enter(WRITER), file)
    page.wait_for_url("**/start/people")
    assert [NASTY, "number"] in [row[:2] for row in cells(page)]
    page.select_option("[name=treatment]", "t")
    page.select_option("[name=outcome]", "y")
    page.get_by_role("checkbox", name="x", exact=True).check()
    page.get_by_role("button", name="Run the study").click()
    settle(page)
    assert "missing=" not in page.inner_text(".refusal")
    assert_whole(page)
    page.get_by_role("button", name="Leave out the rows that have gaps").click()
    page.wait_for_url("**/studies/*")
    study = cc.estimate_effect(rows, treatment="t", outcome="y", covariates="x", missing="drop")
    assert page.inner_text(".answer") == study.verdict
    assert_whole(page)

    press(page, "Add data", "link")
    assert_whole(page)
    press(page, "Remove people")
    assert "datasets/people" not in [one.name for one in cc.datasets()]


def test_files_become_a_forecaster_after_two_questions(enter, cc, tmp_path):
    months = [f"1/{month}/{year}" for year in range(2016, 2021) for month in range(1, 13)]
    sales = pd.DataFrame(
        [(m, s, "sale") for m in months for s in "ab"], columns=["when", "shop", "type"]
    )
    sales["count"] = np.random.default_rng(0).poisson(40, len(sales))
    sales.to_csv(log := tmp_path / "sales.csv", index=False)
    (places := tmp_path / "shops.csv").write_text("location,lat,lon\na,50,1\nb,51,2\n")
    drop(page := enter(WRITER), log, places)
    page.get_by_role("button", name="The day comes first").click()
    page.wait_for_url("**/start/sales*")
    assert "2016-01-01 to 2020-12-01" in page.inner_text("table")
    page.get_by_label("What to forecast").fill("sales")
    page.get_by_label("Steps ahead").fill("3")
    page.get_by_role("button", name="Train the forecaster").click()
    settle(page)
    page.get_by_role("button", name="Use sale as the outcome").click()
    page.wait_for_url("**/models/sales")
    assert "The next 3 months" in headings(page)
    assert page.locator(".map .place").count() == 2
    assert cc.forecaster("sales").treatments == {}


def test_training_shows_progress_and_can_be_cancelled(enter, cc, town):
    cc.upload(town.events, "long")
    page = enter(WRITER, "/start/long")
    page.get_by_label("What to forecast").fill("unrest")
    page.get_by_role("checkbox", name="rumour").check()
    page.get_by_label("Steps ahead").fill("28")
    press(page, "Train the forecaster")
    assert page.get_by_role("progressbar").is_visible()
    assert_whole(page)
    press(page, "Cancel")
    press(page, "Back to the form", "link")
    assert page.get_by_role("checkbox", name="rumour").is_checked()
    assert "long" not in [one.name for one in cc.models()]


def test_a_budget_buys_the_best_plan_which_can_then_be_adjusted(model, enter):
    page = enter(READER, "/models/town/budget")
    page.get_by_label("You can spend").fill("5")
    page.get_by_role("checkbox", name="dialogue").check()
    page.get_by_label("Cost of dialogue").fill("2")
    press(page, "Find the best plan")
    best = model.rank("dialogue", budget=5, costs=2)
    assert len(best) == 2
    assert page.inner_text(".answer") == best.attrs["statement"]
    assert [row[0] for row in cells(page)] == best.location.tolist()
    assert_whole(page)
    press(page, "Adjust this plan", "link")
    assert page.locator(".place.chosen").count() == 2


def test_a_price_is_changed_and_issued_forecasts_are_scored(enter, cc):
    rng, weeks = np.random.default_rng(0), pd.date_range("2022-01-03", periods=122, freq="7D")
    sales = pd.DataFrame(
        [(week, shop) for week in weeks for shop in "abcd"], columns=["date", "location"]
    )
    sales["price"] = rng.uniform(1.5, 2.5, len(sales)).round(2)
    sales["units"] = rng.poisson(400 / sales.price**2)
    options = {"treatments": {"price": "amount"}, "timing": {"price": "immediate"}}
    shops = cc.train_forecaster(sales[:-8], outcome="units", name="shops", **options)
    page = enter(READER, "/models/shops/ask")
    assert "What price does to units" in headings(page)
    page.get_by_label("Amount").fill("-10")
    page.get_by_role("button", name="All", exact=True).click()
    press(page, "See what changes")
    assert page.inner_text(".answer") == shops.scenario({"price": "-10%"}).attrs["statement"]
    assert "raises units" in page.inner_text(".answer")
    assert_whole(page)

    press(page, "Forecast", "link")
    shops.append(sales[-8:].assign(units=900))
    press(page, "Track record", "link")
    assert {row[2] for row in cells(section(page, "Surprises"))} == {"900"}
    assert cells(section(page, "Since it was trained"))[0][0] == "1 week"
    assert_whole(page)


def test_a_writer_settles_an_unknown_timing_and_gets_the_total(enter, cc, server):
    rng, weeks = np.random.default_rng(0), pd.date_range("2022-01-03", periods=120, freq="7D")
    sales = pd.DataFrame({"date": weeks.repeat(4), "location": list("abcd") * 120})
    sales["flyer"] = rng.binomial(1, 0.3, len(sales))
    sales["units"] = rng.poisson(100 * 1.4**sales.flyer)
    cc.train_forecaster(sales, outcome="units", name="flyers", treatments=["flyer"])
    question = "/models/flyers/ask?treatment=flyer&place=a&place=b"
    page = enter(READER, question)
    assert "no total" in page.inner_text(".answer")
    assert page.locator(".refusal button").count() == 0

    press(page, "Sign out")
    enter(WRITER, question).get_by_label("When is flyer decided?").select_option("immediate")
    assert_whole(page)
    press(page, "Train again and answer")
    page.wait_for_url(server.url + question)
    change = float(page.locator(".tiles b").last.inner_text())
    assert change == pytest.approx(2 * 40, rel=0.25)

    flyers = cc.forecaster("flyers")
    flyers.append(sales[-4:].assign(date=weeks[-1] + pd.Timedelta(weeks=1)))
    assert flyers.performance().empty, "Asking what-if issues no forecast."
