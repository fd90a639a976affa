"""Questions to a live forecaster, answered as messages."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import pandas as pd

from causecast.v1 import forecasts_pb2 as pb
from causecast_models.forecasting.serving.live import QUANTILES, LiveForecaster
from causecast_models.forecasting.serving.scenarios import (
    Intervention,
    rank,
    ranking_notes,
    scenario,
)
from causecast_models.forecasting.serving.what_if import treatment_notes, what_if
from causecast_server.forecasters.descriptions import answer_source
from causecast_server.messages import as_messages, in_parts, records
from causecast_server.store.models import Version


def forecast(
    live: LiveForecaster, version: Version, request: pb.ForecastRequest
) -> Iterator[pb.ForecastResponse]:
    levels = list(dict.fromkeys(request.quantiles)) or list(QUANTILES)
    frame = live.forecast(request.start, request.end, request.locations, levels)
    columns = [name for name in frame.columns if name.startswith("q")]
    frame = frame.drop(columns=columns).assign(quantiles=frame[columns].to_numpy().tolist())
    for part in _parts(live, version, frame, (), 10 * len(levels)):
        yield pb.ForecastResponse(**part, quantiles=levels)


def read_history(
    live: LiveForecaster, version: Version, request: pb.ReadHistoryRequest
) -> Iterator[pb.ReadHistoryResponse]:
    for part in _parts(live, version, live.history(request.periods or 90, request.locations), ()):
        yield pb.ReadHistoryResponse(**part)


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
    for part in _parts(live, version, frame, [request.treatment]):
        yield pb.WhatIfResponse(**part)


def run_scenario(
    live: LiveForecaster, version: Version, request: pb.RunScenarioRequest
) -> Iterator[pb.RunScenarioResponse]:
    interventions = [Intervention(one.treatment, one.location) for one in request.interventions]
    frame = scenario(live, interventions, request.at, extrapolate=request.extrapolate)
    for part in _parts(live, version, frame, [one.treatment for one in interventions]):
        yield pb.RunScenarioResponse(**part)


def rank_interventions(
    live: LiveForecaster, version: Version, request: pb.RankInterventionsRequest
) -> Iterator[pb.RankInterventionsResponse]:
    given = {field.name: value for field, value in request.ListFields()}
    options = {name: value for name, value in given.items() if name not in ("name", "treatment")}
    frame = rank(live, request.treatment, **options)
    heading = _heading(live, version, [request.treatment])
    heading["warnings"] += as_messages(ranking_notes(live, request.treatment, request.lead or 1))
    yield pb.RankInterventionsResponse(**heading, rows=records(frame))


ANSWERS: dict[type, Callable[[LiveForecaster, Version, Any], Iterator[Any]]] = {
    pb.ForecastRequest: forecast,
    pb.ReadHistoryRequest: read_history,
    pb.WhatIfRequest: ask_what_if,
    pb.RunScenarioRequest: run_scenario,
    pb.RankInterventionsRequest: rank_interventions,
}


def _heading(live: LiveForecaster, version: Version, treatments: Iterable[str]) -> dict[str, Any]:
    notes = (*treatment_notes(live, treatments), *live.notes)
    return {"source": answer_source(version, live.log), "warnings": as_messages(notes)}


def _parts(
    live: LiveForecaster,
    version: Version,
    frame: pd.DataFrame,
    treatments: Iterable[str],
    extra_bytes: int = 0,
) -> Iterator[dict[str, Any]]:
    heading = _heading(live, version, treatments)
    for part in in_parts(frame, extra_bytes):
        yield {**heading, "rows": records(part)}
        heading = {}
