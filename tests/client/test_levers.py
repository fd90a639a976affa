"""Plans, prices and budgets, over a socket."""

import json

import pandas as pd
import pytest

from causecast.wording import day
from tests.harness import refused

pytestmark = pytest.mark.filterwarnings("ignore::causecast.DataWarning")


def test_a_plan_states_itself_and_its_comparison(served, town):
    plan = served.scenario({"dialogue": ["DISTRICT-01", "district-02"]}, periods=3, leads=5)
    first, last = town.date(240), town.date(242)
    step = {"treatment": "dialogue", "start": first, "end": last, "value": None, "usual": None}
    assert [one | {"location": one["location"].lower()} for one in plan.attrs["plan"]] == [
        step | {"location": place} for place in town.places[:2]
    ]
    assert plan.attrs["versus"] == "withheld"
    for part in (f"from {day(first)} to {day(last)}", "over 5 days", "against withholding it."):
        assert part in plan.attrs["statement"]
    again = served.scenario(plan.attrs["plan"], leads=5)
    assert again.attrs["total"] == plan.attrs["total"]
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
