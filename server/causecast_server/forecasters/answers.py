"""Questions to a live forecaster, answered as messages."""

from collections.abc import Iterator

from causecast.v1 import forecasts_pb2 as pb
from causecast_models.forecasting.serving.live import QUANTILES, LiveForecaster
from causecast_server.forecasters import interventions
from causecast_server.forecasters.replies import Answers, parts
from causecast_server.store.models import Version


def forecast(
    live: LiveForecaster, version: Version, request: pb.ForecastRequest
) -> Iterator[pb.ForecastResponse]:
    levels = list(dict.fromkeys(request.quantiles)) or list(QUANTILES)
    frame = live.forecast(request.start, request.end, request.locations, levels)
    columns = [name for name in frame.columns if name.startswith("q")]
    frame = frame.drop(columns=columns).assign(quantiles=frame[columns].to_numpy().tolist())
    for part in parts(live, version, frame, (), 10 * len(levels)):
        yield pb.ForecastResponse(**part, quantiles=levels)


def read_history(
    live: LiveForecaster, version: Version, request: pb.ReadHistoryRequest
) -> Iterator[pb.ReadHistoryResponse]:
    for part in parts(live, version, live.history(request.periods or 90, request.locations)):
        yield pb.ReadHistoryResponse(**part)


ANSWERS: Answers = {
    **interventions.ANSWERS,
    pb.ForecastRequest: forecast,
    pb.ReadHistoryRequest: read_history,
}
