"""The page that finds the best plan within a budget."""

import pandas as pd
from starlette.responses import Response

from causecast.errors import Error
from causecast.reports import plans
from causecast.reports.outlook import Outlook
from causecast.transport.records import to_rows
from causecast.web.ask import controls
from causecast.web.see import open_forecaster
from causecast.web.visits import Visit, address, number


def budget(visit: Visit) -> Response:
    model, query = open_forecaster(visit), visit.query
    values, names = controls(visit, model, "budget"), query.getlist("treatment")
    try:
        if (limit := number(query, "budget", float)) is None:
            return visit.page("budget.html", summary=None, sections=[], **values)
        if not names:
            raise Error.invalid("INVALID_OPTION", "Tick at least one treatment.", "treatment")
        prices = {name: number(query, f"cost_{name}", float) for name in names}
        costs = [
            {
                "treatment": name,
                "cost": 1 if cost is None else cost,
                "per_unit": name in query.getlist("per_unit"),
            }
            for name, cost in prices.items()
        ]
        periods, leads = number(query, "periods", int), number(query, "leads", int)
        best = model.rank(
            names,
            budget=limit,
            costs=pd.DataFrame(costs),
            periods=1 if periods is None else periods,
            leads=leads,
            goal=query.get("goal", "reduce"),
        )
    except Error as error:
        return visit.page("budget.html", error, summary=None, sections=[], **values)
    summary, sections = plans.best(Outlook(model), best, limit)
    if best.treatment.nunique() == 1 and "value" not in best:
        plan = {
            "treatment": best.treatment[0],
            "place": best.location.tolist(),
            "periods": periods,
            "leads": leads,
        }
        values["adjust"] = address("models", visit.name, "ask", **plan, versus="usual")
    return visit.view("budget.html", summary, sections, lambda: to_rows(best), **values)
