"""Questions to a live forecaster, answered as messages."""

import math
from collections.abc import Iterator

import pandas as pd

from causecast.v1 import forecasts_pb2 as pb
from causecast_models.forecasting.data.regions import CROSSING
from causecast_models.forecasting.serving.explain import PREDICTIVE, explain
from causecast_models.forecasting.serving.live import QUANTILES, LiveForecaster
from causecast_models.forecasting.serving.nowcasts import nowcast_notes, nowcast_rows
from causecast_models.forecasting.serving.paths import paths
from causecast_models.forecasting.serving.support import with_support
from causecast_models.forecasting.serving.totals import totals, with_rates
from causecast_server.forecasters import interventions
from causecast_server.forecasters.amounts import with_exact, with_quantiles
from causecast_server.forecasters.replies import Answers, given, heading, parts
from causecast_server.messages import records
from causecast_server.store.models import Version


def forecast(
    live: LiveForecaster, version: Version, request: pb.ForecastRequest
) -> Iterator[pb.ForecastResponse]:
    levels = list(dict.fromkeys(request.quantiles)) or list(QUANTILES)
    groups = None
    if request.by:
        groups = live.log.regions.groups(request.by, live.locations, request.locations)
    window = request.window if request.HasField("window") else 1
    frame = totals(live, groups, window, request.start, request.end, levels, request.locations)
    frame = with_rates(live, frame, groups)
    frame = with_support(
        live.task, live.log, frame, groups, window, extrapolate=request.extrapolate
    )
    frame, crossed = _with_regions(live, with_quantiles(frame), request.by)
    for part in parts(live, version, frame, live.forecast_notes(), 20 * len(levels)):
        for row in part["rows"]:  # These two cannot be unset, and would be read as 0.
            row |= {name: row.get(name, math.nan) for name in ("probability", "expected_count")}
        yield pb.ForecastResponse(**part, quantiles=levels, regions=crossed)


def nowcast(
    live: LiveForecaster, version: Version, request: pb.NowcastRequest
) -> Iterator[pb.NowcastResponse]:
    levels = list(dict.fromkeys(request.quantiles)) or list(QUANTILES)
    frame = nowcast_rows(live, request.locations, levels, request.by)
    frame, crossed = _with_regions(live, with_quantiles(frame), request.by)
    for part in parts(live, version, frame, nowcast_notes(live.log), 20 * len(levels)):
        yield pb.NowcastResponse(**part, quantiles=levels, regions=crossed)


def _with_regions(
    live: LiveForecaster, frame: pd.DataFrame, by: str
) -> tuple[pd.DataFrame, list[str]]:
    """If `by` crosses columns, give each row its region in each of them."""
    regions = live.log.regions
    if not by or len(columns := regions.columns_of(by)) < 2:
        return frame, []
    parts = {CROSSING.join(one): one for one in regions.regions_of(by, live.locations)}
    return frame.assign(regions=frame.location.astype(object).map(parts.get)), columns


def read_history(
    live: LiveForecaster, version: Version, request: pb.ReadHistoryRequest
) -> Iterator[pb.ReadHistoryResponse]:
    for part in parts(live, version, live.history(request.periods or 90, request.locations)):
        yield pb.ReadHistoryResponse(**part)


def sample_paths(
    live: LiveForecaster, version: Version, request: pb.SamplePathsRequest
) -> Iterator[pb.SamplePathsResponse]:
    frame = with_exact(paths(live, **given(request)), pb.PathRow)
    for part in parts(live, version, frame, live.forecast_notes()):
        yield pb.SamplePathsResponse(**part)


def explain_forecast(
    live: LiveForecaster, version: Version, request: pb.ExplainForecastRequest
) -> Iterator[pb.ExplainForecastResponse]:
    rows = records(explain(live, **given(request, location=request.location)))
    first = heading(live, version, live.forecast_notes())
    yield pb.ExplainForecastResponse(**first, rows=rows, note=PREDICTIVE)


ANSWERS: Answers = {
    **interventions.ANSWERS,
    pb.ForecastRequest: forecast,
    pb.NowcastRequest: nowcast,
    pb.ReadHistoryRequest: read_history,
    pb.SamplePathsRequest: sample_paths,
    pb.ExplainForecastRequest: explain_forecast,
}
