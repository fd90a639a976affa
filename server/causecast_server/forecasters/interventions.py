"""Questions about treatments, answered as messages."""

import math
from collections.abc import Iterator
from typing import Any

from causecast.v1 import forecasts_pb2 as pb
from causecast_models.forecasting.serving.budgets import Cost
from causecast_models.forecasting.serving.curves import response
from causecast_models.forecasting.serving.live import LiveForecaster
from causecast_models.forecasting.serving.ranking import rank
from causecast_models.forecasting.serving.scenarios import Intervention, scenario
from causecast_models.forecasting.serving.treatments import treatment_notes
from causecast_models.forecasting.serving.what_if import what_if
from causecast_server.forecasters.replies import Answers, given, heading, parts
from causecast_server.messages import records
from causecast_server.store.models import Version


def ask_what_if(
    live: LiveForecaster, version: Version, request: pb.WhatIfRequest
) -> Iterator[pb.WhatIfResponse]:
    frame = what_if(live, **given(request, treatment=request.treatment))
    for part in parts(live, version, frame, treatment_notes(live, [request.treatment])):
        for row in part["rows"]:  # An amount has none, and unset it would be read as 0.
            row.setdefault("propensity", math.nan)
        yield pb.WhatIfResponse(**part)


def run_scenario(
    live: LiveForecaster, version: Version, request: pb.RunScenarioRequest
) -> Iterator[pb.RunScenarioResponse]:
    steps = [
        Intervention(**given(one, treatment=one.treatment, location=one.location))
        for one in request.interventions
    ]
    plan = scenario(live, **given(request, interventions=steps))
    first = {"total": _known(plan.total), "path": records(plan.path)}
    first |= {"plan": records(plan.steps), "versus": plan.versus}
    for part in parts(live, version, plan.rows, plan.notes):
        yield pb.RunScenarioResponse(**part, **first)
        first = {}


def get_response_curve(
    live: LiveForecaster, version: Version, request: pb.GetResponseCurveRequest
) -> Iterator[pb.GetResponseCurveResponse]:
    curve = response(live, **given(request, treatment=request.treatment))
    yield pb.GetResponseCurveResponse(
        **heading(live, version, curve.notes), rows=records(curve.rows), **_known(vars(curve))
    )


def rank_interventions(
    live: LiveForecaster, version: Version, request: pb.RankInterventionsRequest
) -> Iterator[pb.RankInterventionsResponse]:
    options = given(
        request,
        treatment=list(filter(None, [request.treatment, *request.treatments])),
        costs=[Cost(**given(one, cost=one.cost)) for one in request.costs],
        values={name: request.values[name].values for name in sorted(request.values)},
    )
    options.pop("treatments", None)
    best = rank(live, **options)
    yield pb.RankInterventionsResponse(
        **heading(live, version, best.notes),
        rows=records(best.rows),
        total=_known(vars(best)),
        plan=records(best.steps),
        versus=best.versus,
    )


def _known(values: dict[str, Any]) -> Any:
    """Those that are numbers, but for NaN."""
    return {name: one for name, one in values.items() if isinstance(one, float) and one == one}


ANSWERS: Answers = {
    pb.WhatIfRequest: ask_what_if,
    pb.RunScenarioRequest: run_scenario,
    pb.GetResponseCurveRequest: get_response_curve,
    pb.RankInterventionsRequest: rank_interventions,
}
