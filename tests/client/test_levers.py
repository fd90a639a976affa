"""Plans, prices and budgets, over a socket."""

import json

import numpy as np
import pandas as pd
import pytest

from causecast.wording import day
from tests.harness import refused

pytestmark = pytest.mark.filterwarnings("ignore::causecast.DataWarning")

STORES = [f"s{index}" for index in range(10)]
WEEKS = pd.date_range("2020-01-06", periods=181, freq="7D")
ELASTICITY, PROMO, PAY_BACK, RIVAL = -2, 1.4, 0.85, 0.8
COSTS = {"s0": 1, "s1": 1, "s2": 1, "s8": 2.5, "s9": 9}


def test_a_plan_states_itself_and_its_comparison(served, town):
    plan = served.scenario({"dialogue": ["DISTRICT-01", "district-02"]}, periods=3, leads=5)
    first, last = town.date(240), town.date(242)
    step = {"treatment": "dialogue", "start": first, "end": last, "value": None, "usual": None}
    assert [one | {"location": one["location"].lower()} for one in plan.attrs["plan"]] == [
        step | {"location": place} for place in town.places[:2]
    ]
    assert plan.attrs["versus"] == "withheld"
    for part in (f"for 3 days from {day(first)}", "over 5 days", "against withholding it."):
        assert part in plan.attrs["statement"]
    again = served.scenario(plan.attrs["plan"], leads=5)
    assert again.attrs["total"] == plan.attrs["total"]
    staggered = [plan.attrs["plan"][0], plan.attrs["plan"][1] | {"start": last}]
    assert f"from {day(first)} to {day(last)}" in served.scenario(staggered).attrs["statement"]
    usual = served.scenario({"dialogue": town.places}, versus="usual").attrs["statement"]
    assert usual.startswith(f"Applying dialogue everywhere on {day(first)} ")
    assert usual.endswith("against business as usual.")


def test_a_command_states_its_plan_before_its_table(server, served):
    arguments = "scenario", "town", "dialogue=district-01"
    statement = json.loads(server.run(*arguments, "--json").stdout)["statement"]
    assert statement.startswith("Applying dialogue in district-01 on ")
    printed = server.run(*arguments).stdout
    assert printed.index(statement) < printed.index("count_change")


@pytest.mark.parametrize(
    "plan", ["dialogue", [1], pd.DataFrame({"place": ["district-01"]}), {"dialogue": {"a": "10%"}}]
)
def test_a_malformed_plan_is_refused(served, plan):
    with refused("INVALID_OPTION") as caught:
        served.scenario(plan)
    assert caught.value.field == "interventions"


@pytest.fixture(scope="module")
def sales():
    """The price follows the season. A promotion acts at once, and is paid back a week later. So
    does a coupon, whose timing the model is not told. A rival's advert, on 60% of the time, takes
    sales from the next week. Later stores are larger."""
    random, shape = np.random.default_rng(0), (len(WEEKS), len(STORES))
    season = np.sin(2 * np.pi * np.arange(len(WEEKS)) / 52.18)[:, None]
    price = (3 * np.exp(0.08 * season + 0.1 * random.standard_normal(shape))).round(2)
    promo, coupon, rival = random.random((3, *shape)) < np.reshape([0.25, 0.25, 0.6], (3, 1, 1))
    at_once, later = PROMO ** (1 * promo + coupon), PAY_BACK ** (1 * promo + coupon) * RIVAL**rival
    rates = np.geomspace(40, 300, len(STORES)) * np.exp(0.3 * season) * (price / 3) ** ELASTICITY
    units = random.poisson(rates * at_once * np.roll(later, 1, axis=0))
    columns = {"units": units, "price": price, "promo": promo, "coupon": coupon, "rival": rival}
    keys = {"date": WEEKS.repeat(len(STORES)), "location": STORES * len(WEEKS)}
    return pd.DataFrame(keys | {name: 1 * values.ravel() for name, values in columns.items()})


@pytest.fixture(scope="module")
def shop(cc, sales):
    return cc.train_forecaster(
        sales[sales.date < WEEKS[-1]],
        outcome="units",
        name="shop",
        treatments={"price": "amount", "promo": "", "coupon": "", "rival": ""},
        timing={"price": "immediate", "promo": "immediate"},
    )


def test_a_promotions_own_week_counts_and_so_does_its_pay_back(shop):
    plan = shop.scenario({"promo": STORES})
    own, following = (one["count1"] / one["count0"] for one in plan.attrs["path"])
    assert plan.lead.unique().tolist() == [0, 1]
    assert (own, following) == pytest.approx((PROMO, PAY_BACK), abs=0.04)
    assert plan.attrs["total"]["count_change"] == pytest.approx(plan.count_change.sum(), rel=1e-4)
    assert plan.attrs["total"]["count_low"] > 0
    assert plan.attrs["statement"].startswith("Applying promo everywhere in the week from ")


def test_a_total_that_turns_on_the_timing_is_withheld_until_it_is_said(shop):
    plan = shop.scenario({"coupon": STORES})
    assert np.isnan(plan.attrs["total"]["count_change"])
    (note,) = (one for one in plan.attrs["warnings"] if one.reason == "TIMING_UNKNOWN")
    assert "timing" in note
    assert plan.attrs["statement"].startswith("The data gives no total")
    best = shop.rank("coupon", goal="increase")
    assert (len(best), best.attrs["statement"]) == (0, "The data gives no ranking.")


def test_a_column_of_0_and_1_that_is_usually_on_is_no_surge(shop):
    assert shop.treatments["rival"] == "occurs"
    effect = shop.effects().set_index("treatment").loc["rival"]
    assert effect.rate_ratio == pytest.approx(RIVAL, abs=0.03)


def test_a_price_has_a_response_curve_and_an_elasticity(shop):
    curve = shop.response("price", values=[2.7, 3, 3.3, 30], leads=0)
    assert curve.attrs["elasticity"] == pytest.approx(ELASTICITY, rel=0.1)
    assert curve.attrs["elasticity_low"] < ELASTICITY < curve.attrs["elasticity_high"]
    assert curve.supported.tolist() == [True, True, True, False]
    assert curve.count1[0] / curve.count1[2] == pytest.approx((2.7 / 3.3) ** ELASTICITY, rel=0.05)
    assert np.isnan(curve.count_change[3])
    with refused("INVALID_OPTION", "amount"):
        shop.response("promo")


def test_an_amount_is_set_or_changed_in_any_of_its_forms(shop):
    cut = shop.scenario({"price": {"s3": "-10%"}})
    (step,) = cut.attrs["plan"]
    assert step["value"] == pytest.approx(0.9 * step["usual"])
    assert cut.attrs["versus"] == "usual"
    own = cut.query("treated and lead == 0").iloc[0]
    assert own.rate_ratio == pytest.approx(0.9**ELASTICITY, rel=0.04)
    for plan in (
        {"price": {"s3": step["value"]}},
        {"price": pd.Series({"s3": f"{step['value'] - step['usual']:+}"})},
        pd.DataFrame({"treatment": ["price"], "location": "s3", "percent": -10}),
        cut.attrs["plan"],
    ):
        total = shop.scenario(plan).attrs["total"]["count_change"]
        assert total == pytest.approx(cut.attrs["total"]["count_change"], rel=1e-3)
    alone = shop.what_if("price", "s3", percent=-10).iloc[0]
    assert alone.count_change == pytest.approx(own.count_change, rel=1e-3)
    assert len(shop.scenario({"price": "-5%"}).attrs["plan"]) == len(STORES)


@pytest.mark.parametrize(
    "plan", [{"price": ["s0"]}, {"promo": {"s0": 2}}, {"price": {"s0": np.inf}}]
)
def test_an_amount_needs_a_value_and_nothing_else_takes_one(shop, plan):
    with refused("INVALID_OPTION"):
        shop.scenario(plan)


def test_a_budget_goes_where_it_buys_most(shop):
    """The stores' sizes are 40, 50, 63, 240 and 300."""
    best = shop.rank("promo", goal="increase", budget=3.5, costs=COSTS, locations=COSTS)
    assert sorted(best.location) == ["s2", "s8"]
    total = best.attrs["total"]
    assert (total["cost"], best.attrs["versus"]) == (3.5, "usual")
    assert 0 < total["gain_low"] < total["gain"] < total["gain_high"]
    again = shop.scenario(best.attrs["plan"], versus="usual").attrs["total"]
    assert total["gain"] == pytest.approx(again["count_change"], rel=0.15)
    frame = pd.DataFrame({"location": [*COSTS], "cost": [*COSTS.values()]})
    for costs in (frame, {"promo": COSTS}):
        same = shop.rank("promo", goal="increase", budget=3.5, costs=costs, locations=COSTS)
        assert same.attrs["total"] == total


def test_a_budget_chooses_among_treatments_and_amounts(shop):
    options = {"goal": "increase", "budget": 2, "values": [2.6, 2.9], "locations": ["s0", "s9"]}
    best = shop.rank(["promo", "price"], **options).set_index("treatment")
    assert best.location.to_dict() == {"price": "s9", "promo": "s9"}
    assert best.value["price"] == 2.6
    dear = shop.rank(["promo", "price"], costs={"price": 3}, **options)
    assert dear.treatment.tolist() == ["promo", "promo"]


def test_a_busy_outcome_leads_with_its_counts(server, shop):
    for frame, first in (
        (shop.what_if("promo"), "count0"),
        (shop.scenario({"promo": "s0"}), "count0"),
        (shop.rank("promo", goal="increase"), "count_change"),
        (shop.effects(), "count_naive"),
    ):
        assert frame.select_dtypes(float).columns[0] == first
    for arguments, statement in (
        (["what-if", "shop", "--treatment", "price", "--percent", "-5"], "setting price"),
        (["response", "shop", "--treatment", "price"], "Each 1% more changes units by -"),
        (["scenario", "shop", "price=s0:2.8,s1:-5%", "promo=s0"], "usual amounts and no promo"),
        (["rank", "shop", "--treatment=promo", "--goal=increase", "--budget=2"], "as usual"),
    ):
        printed = server.run(*arguments).stdout
        assert printed.index(statement) < printed.index("count_change")
        assert "ci_low" not in printed


def test_an_appended_price_reaches_the_next_answer(cc, shop, sales):
    before = shop.what_if("price", "s0", percent=-5)
    shop.append(sales[sales.date == WEEKS[-1]])
    after = shop.what_if("price", "s0", percent=-5)
    assert after.treatment_date[0] - before.treatment_date[0] == pd.Timedelta(weeks=1)
    assert after.usual[0] == pytest.approx(before.usual[0], rel=0.1)
    with refused("INVALID_OPTION", "response"):
        shop.impact("price")
