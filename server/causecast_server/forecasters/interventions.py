"""Questions about treatments, answered as messages."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from causecast.v1 import forecasts_pb2 as pb
from causecast_models.errors import invalid_option
from causecast_models.forecasting.serving.live import LiveForecaster
from causecast_models.forecasting.serving.ranking import rank, ranking_notes
from causecast_models.forecasting.serving.scenarios import Intervention, scenario
from causecast_models.forecasting.serving.treatments import plan_notes, treatment_notes
from causecast_models.forecasting.serving.what_if import what_if
from causecast_server.forecasters.replies import Answers, given, heading, parts
from causecast_server.messages import records
from causecast_server.store.models import Version


def ask_what_if(
    live: LiveForecaster, version: Version, request: pb.WhatIfRequest
) -> Iterator[pb.WhatIfResponse]:
    _refuse(request, "value", "change", "percent")
    frame = what_if(live, **given(request, treatment=request.treatment))
    for part in parts(live, version, frame, treatment_notes(live, [request.treatment])):
        yield pb.WhatIfResponse(**part)


def run_scenario(
    live: LiveForecaster, version: Version, request: pb.RunScenarioRequest
) -> Iterator[pb.RunScenarioResponse]:
    for one in request.interventions:
        _refuse(one, "value", "change", "percent")
    steps = [Intervention(i.treatment, i.location, i.start, i.end) for i in request.interventions]
    plan = scenario(live, **given(request, interventions=steps))
    sums = {"total": records(pd.DataFrame([plan.total]))[0], "path": records(plan.path)}
    at, periods = plan.rows.treatment_date[0], request.periods or 1
    sums |= {"plan": _steps(live, steps, at, periods), "versus": request.versus or "withheld"}
    for part in parts(live, version, plan.rows, plan.notes):
        yield pb.RunScenarioResponse(**part, **sums)
        sums = {}


def rank_interventions(
    live: LiveForecaster, version: Version, request: pb.RankInterventionsRequest
) -> Iterator[pb.RankInterventionsResponse]:
    _refuse(request, "treatments", "budget", "costs", "values")
    frame = rank(live, **given(request, treatment=request.treatment))
    notes = (
        *treatment_notes(live, [request.treatment]),
        *plan_notes(live, request.treatment, request.periods or 1, len(frame)),
        *ranking_notes(live, request.treatment, request.lead or 1),
    )
    steps = [Intervention(request.treatment, row.location) for row in frame.itertuples()]
    yield pb.RankInterventionsResponse(
        **heading(live, version, notes),
        rows=records(frame.assign(treatment=request.treatment)),
        total=pb.RankingTotal(gain=frame.change.sum()),
        plan=_steps(live, steps, next(iter(frame.treatment_date), ""), request.periods or 1),
        versus="withheld",
    )


def response_curve(
    live: LiveForecaster, version: Version, request: pb.GetResponseCurveRequest
) -> Iterator[pb.GetResponseCurveResponse]:
    raise invalid_option("treatment", "is applied or not, so it has no response curve")


def _steps(live: LiveForecaster, steps: list[Intervention], at: str, periods: int) -> list[Any]:
    calendar, rows = live.log.calendar, []
    for one in steps:
        start = calendar.parse(one.start or at, "start")
        end = calendar.parse_end(one.end, "end") if one.end else start + periods - 1
        rows.append(one._replace(start=calendar.label(start), end=calendar.label(end))._asdict())
    return rows


def _refuse(request: Any, *names: str) -> None:
    for field, _ in request.ListFields():
        if field.name in names:
            raise invalid_option(field.name, "is not supported by this model")


ANSWERS: Answers = {
    pb.WhatIfRequest: ask_what_if,
    pb.RunScenarioRequest: run_scenario,
    pb.GetResponseCurveRequest: response_curve,
    pb.RankInterventionsRequest: rank_interventions,
}
