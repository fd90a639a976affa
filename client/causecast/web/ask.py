"""The page that answers "what if?" for one plan, or for two side by side."""

from collections.abc import Collection
from typing import Any
from urllib.parse import urlencode

from starlette.datastructures import QueryParams
from starlette.responses import Response

from causecast.errors import Error
from causecast.reports import plans, treatments
from causecast.reports.outlook import Outlook
from causecast.results.forecaster import Forecaster
from causecast.transport.records import to_rows
from causecast.web.forms import MENUS
from causecast.web.plans import SETTINGS, Action, Plan
from causecast.web.see import heading, open_forecaster
from causecast.web.visits import Visit, number
from causecast.wording import period_name


def controls(visit: Visit, model: Forecaster, tab: str) -> dict[str, Any]:
    """What this page and the budget's both need."""
    if not model.treatments:
        raise Error.invalid("NO_TREATMENTS", "This model has no treatments, so it only forecasts.")
    record = model.to_dict()
    helpful = treatments.helpful(record["effects"])
    return heading(model, tab) | {
        "unit": period_name(record["period"]),
        "treatment": visit.query.get("treatment") or [*helpful, *model.treatments][0],
        "timings": MENUS["timing"],
        "untimed": [],
        "offers": {},
    }


def untimed(model: Forecaster, names: Collection[str]) -> list[str]:
    """Those of these treatments that have no total until their timing is given."""
    effects = (row for row in model.to_dict()["effects"] if row["treatment"] in names)
    failed = (r for r in effects if any(c["reason"] == "TIMING_UNKNOWN" for c in r["checks"]))
    return list(dict.fromkeys(row["treatment"] for row in failed))


def ask(visit: Visit) -> Response:
    """The key `against` holds the query of plan A, and the rest of the address is then plan B."""
    model, query = open_forecaster(visit), visit.query
    values, outlook, chosen = controls(visit, model, "ask"), Outlook(model), query.getlist("place")
    new = outlook.record["new_locations"]  # They came after training, and have no what-if.
    rows = sorted(outlook.first, key=lambda row: row["location"] not in chosen)
    values |= {
        "map": outlook.map(chosen),
        "places": {row["location"]: row["rank"] for row in rows if row["location"] not in new},
        "settings": SETTINGS,
        "earlier": {one: Action.of(QueryParams(one), model) for one in query.getlist("also")},
    }
    try:
        plan, kept = Plan.of(query, model), Plan.of(QueryParams(query.get("against", "")), model)
        if not (asked := [one for one in [kept] * (kept != plan) + [plan] if one.actions]):
            return visit.page("ask.html", sections=list(treatments.in_general(outlook)), **values)
        leads = number(query, "leads", int)
        if leads is None and len(asked) > 1:  # Two plans are followed for the same time.
            leads = max(one.periods for one in asked) - 1 + outlook.horizon
        answers = [one.run(model, leads, query.get("versus", "withheld")) for one in asked]
    except Error as error:
        return visit.page("ask.html", error, **values)

    values["untimed"] = untimed(model, {a.treatment for one in asked for a in one.actions})
    values["offers"] = _offers(visit, model, plan, plans.unsupported(answers[-1]))
    if len(asked) == 1:
        summary, sections = plans.compose(model, *answers)
    else:
        summary, sections = plans.compare(model, *answers)
        answers = [one.assign(plan=name) for name, one in zip(plans.NAMES, answers, strict=True)]
    return visit.view(
        "ask.html", summary, sections, lambda: [r for a in answers for r in to_rows(a)], **values
    )


def _offers(visit: Visit, model: Forecaster, plan: Plan, lacking: list[str]) -> dict[str, str]:
    """What to ask next, with its address. `lacking` are the plan's places that have no answer."""
    offers, used = {}, {action.treatment for action in plan.actions}
    if lacking and (rest := plan.without(lacking)).actions:
        offers["Ask again without those places"] = visit.here(**rest.keys())
    if visit.query.get("against"):
        offers["Stop comparing"] = visit.here(against=None)
    else:
        offers["Compare with another plan"] = visit.here(against=urlencode(plan.keys(), True))
    if len(model.treatments) > 1 or "amount" in model.treatments.values():
        following = min(model.treatments, key=used.__contains__)
        keys = plan.keys(is_open=True) | {"treatment": following, "amount": None}
        offers["Add another action"] = visit.here(**keys) + "#plan"
    return offers
