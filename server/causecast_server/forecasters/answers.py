"""Questions to a live forecaster, answered as messages."""

from collections.abc import Iterator

from causecast.v1 import forecasts_pb2 as pb
from causecast_models.forecasting.serving.explain import PREDICTIVE, explain
from causecast_models.forecasting.serving.live import QUANTILES, LiveForecaster
from causecast_models.forecasting.serving.paths import paths
from causecast_models.forecasting.serving.totals import totals, with_rates
from causecast_server.forecasters import interventions
from causecast_server.forecasters.replies import Answers, given, heading, parts
from causecast_server.messages import records
from causecast_server.store.models import Version


def forecast(
    live: LiveForecaster, version: Version, request: pb.ForecastRequest
) -> Iterator[pb.ForecastResponse]:
    levels = list(dict.fromkeys(request.quantiles)) or list(QUANTILES)
    groups = None
    if request.by:
        groups = live.log.regions.groups(request.by, live.task.places, request.locations)
    window = request.window if request.HasField("window") else 1
    frame = totals(live, groups, window, request.start, request.end, levels, request.locations)
    frame = with_rates(live, frame, groups)
    columns = [name for name in frame.columns if name.startswith("q")]
    frame = frame.drop(columns=columns).assign(quantiles=frame[columns].to_numpy().tolist())
    for part in parts(live, version, frame, live.forecast_notes(), 10 * len(levels)):
        yield pb.ForecastResponse(**part, quantiles=levels)


def read_history(
    live: LiveForecaster, version: Version, request: pb.ReadHistoryRequest
) -> Iterator[pb.ReadHistoryResponse]:
    for part in parts(live, version, live.history(request.periods or 90, request.locations)):
        yield pb.ReadHistoryResponse(**part)


def sample_paths(
    live: LiveForecaster, version: Version, request: pb.SamplePathsRequest
) -> Iterator[pb.SamplePathsResponse]:
    for part in parts(live, version, paths(live, **given(request)), live.forecast_notes()):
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
    pb.ReadHistoryRequest: read_history,
    pb.SamplePathsRequest: sample_paths,
    pb.ExplainForecastRequest: explain_forecast,
}
