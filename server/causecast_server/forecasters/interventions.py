"""Questions about treatments, answered as messages."""

from collections.abc import Iterator

import pandas as pd

from causecast.v1 import forecasts_pb2 as pb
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
    frame = what_if(live, **given(request, treatment=request.treatment))
    for part in parts(live, version, frame, treatment_notes(live, [request.treatment])):
        yield pb.WhatIfResponse(**part)


def run_scenario(
    live: LiveForecaster, version: Version, request: pb.RunScenarioRequest
) -> Iterator[pb.RunScenarioResponse]:
    steps = [Intervention(i.treatment, i.location, i.start, i.end) for i in request.interventions]
    plan = scenario(live, **given(request, interventions=steps))
    sums = {"total": records(pd.DataFrame([plan.total]))[0], "path": records(plan.path)}
    for part in parts(live, version, plan.rows, plan.notes):
        yield pb.RunScenarioResponse(**part, **sums)
        sums = {}


def rank_interventions(
    live: LiveForecaster, version: Version, request: pb.RankInterventionsRequest
) -> Iterator[pb.RankInterventionsResponse]:
    frame = rank(live, **given(request, treatment=request.treatment))
    notes = (
        *treatment_notes(live, [request.treatment]),
        *plan_notes(live, request.treatment, request.periods or 1, len(frame)),
        *ranking_notes(live, request.treatment, request.lead or 1),
    )
    yield pb.RankInterventionsResponse(**heading(live, version, notes), rows=records(frame))


ANSWERS: Answers = {
    pb.WhatIfRequest: ask_what_if,
    pb.RunScenarioRequest: run_scenario,
    pb.RankInterventionsRequest: rank_interventions,
}
