"""Questions about treatments, answered as messages."""

from collections.abc import Iterator

from causecast.v1 import forecasts_pb2 as pb
from causecast_models.forecasting.serving.live import LiveForecaster
from causecast_models.forecasting.serving.scenarios import (
    Intervention,
    rank,
    ranking_notes,
    scenario,
)
from causecast_models.forecasting.serving.what_if import treatment_notes, what_if
from causecast_server.forecasters.replies import Answers, heading, parts
from causecast_server.messages import as_messages, records
from causecast_server.store.models import Version


def ask_what_if(
    live: LiveForecaster, version: Version, request: pb.WhatIfRequest
) -> Iterator[pb.WhatIfResponse]:
    frame = what_if(
        live,
        request.treatment,
        request.locations,
        request.start,
        request.end,
        extrapolate=request.extrapolate,
    )
    for part in parts(live, version, frame, treatment_notes(live, [request.treatment])):
        yield pb.WhatIfResponse(**part)


def run_scenario(
    live: LiveForecaster, version: Version, request: pb.RunScenarioRequest
) -> Iterator[pb.RunScenarioResponse]:
    interventions = [Intervention(one.treatment, one.location) for one in request.interventions]
    frame = scenario(live, interventions, request.at, extrapolate=request.extrapolate)
    notes = treatment_notes(live, [one.treatment for one in interventions])
    for part in parts(live, version, frame, notes):
        yield pb.RunScenarioResponse(**part)


def rank_interventions(
    live: LiveForecaster, version: Version, request: pb.RankInterventionsRequest
) -> Iterator[pb.RankInterventionsResponse]:
    given = {field.name: value for field, value in request.ListFields()}
    options = {name: value for name, value in given.items() if name not in ("name", "treatment")}
    frame = rank(live, request.treatment, **options)
    first = heading(live, version, treatment_notes(live, [request.treatment]))
    first["warnings"] += as_messages(ranking_notes(live, request.treatment, request.lead or 1))
    yield pb.RankInterventionsResponse(**first, rows=records(frame))


ANSWERS: Answers = {
    pb.WhatIfRequest: ask_what_if,
    pb.RunScenarioRequest: run_scenario,
    pb.RankInterventionsRequest: rank_interventions,
}
