"""The page that answers "what if?" for one plan, or for two side by side."""

from dataclasses import dataclass
from typing import Any

import pandas as pd
from starlette.datastructures import QueryParams
from starlette.responses import Response

from causecast.errors import Error
from causecast.reports import plans, treatments
from causecast.reports.outlook import Outlook
from causecast.results.forecaster import Forecaster
from causecast.transport.records import to_rows
from causecast.web.see import heading, open_forecaster
from causecast.web.visits import Visit, number
from causecast.wording import period_name

FIELDS = ("treatment", "place", "how", "amount", "periods")
"""A plan's keys in the address. Those of the plan that is kept for comparison begin with KEPT."""
KEPT = "a_"
SETTINGS = {"percent": "Change by %", "change": "Change by", "value": "Set to"}


@dataclass(frozen=True)
class Plan:
    treatment: str
    places: list[str]
    periods: int
    setting: dict[str, float]
    """For an amount, one of `SETTINGS` with its number."""

    @classmethod
    def of(cls, query: QueryParams, model: Forecaster, prefix: str = "") -> "Plan":
        treatment, place, how, amount, periods = (prefix + field for field in FIELDS)
        name, setting = query.get(treatment, ""), {}
        if model.treatments.get(name) == "amount":
            if query.get(how) not in SETTINGS or (size := number(query, amount, float)) is None:
                raise Error.invalid("INVALID_OPTION", f"Say what {name} should be.", amount)
            setting = {query[how]: size}
        length = number(query, periods, int)
        return cls(
            name,
            list(dict.fromkeys(query.getlist(place))),
            1 if length is None else length,
            setting,
        )

    def run(self, model: Forecaster, leads: int | None, versus: str) -> pd.DataFrame:
        steps = [{"treatment": self.treatment, "location": p, **self.setting} for p in self.places]
        return model.scenario(steps, periods=self.periods, leads=leads, versus=versus)


def controls(visit: Visit, model: Forecaster, tab: str) -> dict[str, Any]:
    """What the forms of this page and of the budget's both need."""
    record = model.to_dict()
    if not model.treatments:
        raise Error.invalid("NO_TREATMENTS", "This model has no treatments, so it only forecasts.")
    helpful = treatments.helpful(record["effects"])
    return heading(model, tab) | {
        "unit": period_name(record["period"]),
        "treatment": visit.query.get("treatment") or [*helpful, *model.treatments][0],
    }


def ask(visit: Visit) -> Response:
    model, query = open_forecaster(visit), visit.query
    values, outlook, chosen = controls(visit, model, "ask"), Outlook(model), query.getlist("place")
    new = outlook.record["new_locations"]  # They came after training, and have no what-if.
    kept = {KEPT + field: query.getlist(KEPT + field) for field in FIELDS}
    values |= {
        "map": outlook.map(chosen),
        "places": {
            row["location"]: row["rank"] for row in outlook.first if row["location"] not in new
        },
        "chosen": chosen,
        "settings": SETTINGS,
        "kept": kept if any(kept.values()) else {},
        "keep": visit.here(**{KEPT + field: query.getlist(field) for field in FIELDS}),
        "forget": visit.here(**dict.fromkeys(kept)),
    }
    try:
        if not (chosen and "treatment" in query):
            sections = list(treatments.in_general(outlook))
            return visit.page("ask.html", summary=None, sections=sections, **values)
        asked = [
            Plan.of(query, model, prefix) for prefix in (KEPT, "") if values["kept"] or not prefix
        ]
        asked = asked[:1] if asked[0] == asked[-1] else asked
        leads = number(query, "leads", int)
        if leads is None and len(asked) > 1:  # Two plans are followed for the same time.
            leads = max(plan.periods for plan in asked) - 1 + outlook.horizon
        answers = [plan.run(model, leads, query.get("versus", "withheld")) for plan in asked]
    except Error as error:
        return visit.page("ask.html", error, summary=None, sections=[], **values)
    summary, sections = (
        plans.compose(model, *answers) if len(asked) == 1 else plans.compare(model, *answers)
    )
    if (lacking := plans.unsupported(answers[-1])) and (
        rest := [p for p in chosen if p not in lacking]
    ):
        values["without"] = visit.here(place=rest)
    if len(asked) > 1:
        answers = [one.assign(plan=name) for name, one in zip(plans.NAMES, answers, strict=True)]
    values["is_pair"] = len(asked) > 1
    return visit.view(
        "ask.html",
        summary,
        sections,
        lambda: [r for one in answers for r in to_rows(one)],
        **values,
    )
