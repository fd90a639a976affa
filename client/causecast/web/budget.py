"""The page that finds the best plan within a budget."""

import pandas as pd
from starlette.responses import Response

from causecast.errors import Error
from causecast.reports import plans
from causecast.reports.outlook import Outlook
from causecast.transport.records import to_rows
from causecast.web.ask import controls, untimed
from causecast.web.plans import Action, Plan, length
from causecast.web.see import open_forecaster
from causecast.web.visits import Visit, address, number


def budget(visit: Visit) -> Response:
    model, query = open_forecaster(visit), visit.query
    values, names = controls(visit, model, "budget"), query.getlist("treatment")
    try:
        if (limit := number(query, "budget", float)) is None:
            return visit.page("budget.html", **values)
        if not names:
            raise Error.invalid("INVALID_OPTION", "Tick at least one treatment.", "treatment")
        costs = pd.DataFrame({"cost": [number(query, f"cost_{name}", float) for name in names]})
        per_unit = [name in query.getlist("per_unit") for name in names]
        costs = costs.astype(float).fillna(1).assign(treatment=names, per_unit=per_unit)
        periods, leads, goal = (
            length(query),
            number(query, "leads", int),
            query.get("goal", "reduce"),
        )
        best = model.rank(names, budget=limit, costs=costs, periods=periods, leads=leads, goal=goal)
    except Error as error:
        return visit.page("budget.html", error, **values)

    summary, sections = plans.best(Outlook(model), best, limit)
    places: dict[tuple[str, float | None], list[str]] = {}
    for step in best.attrs["plan"]:
        places.setdefault((step["treatment"], step["value"]), []).append(step["location"])
    if actions := [Action(t, at, "value" * (v is not None), v) for (t, v), at in places.items()]:
        keys = Plan(actions, periods).keys() | {"leads": leads, "versus": "usual"}
        values["offers"] = {"Adjust this plan": address("models", visit.name, "ask", **keys)}
    values["untimed"] = untimed(model, names)
    return visit.view("budget.html", summary, sections, lambda: to_rows(best), **values)
