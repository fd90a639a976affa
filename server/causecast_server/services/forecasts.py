"""Forecasts and what-if answers. Their code loads on first use, so the server starts fast."""

from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any

from google.longrunning.operations_proto_pb2 import Operation
from grpc import ServicerContext

from causecast.v1 import forecasts_pb2 as pb
from causecast.v1.forecasts_pb2_grpc import ForecastServiceServicer
from causecast_server.cache import SMALL_SHARE
from causecast_server.contract import SERVICES
from causecast_server.errors import NotFound
from causecast_server.forecasters import KIND
from causecast_server.interceptors import while_wanted
from causecast_server.messages import in_parts, records
from causecast_server.services.service import Service
from causecast_server.store.names import parse_name
from causecast_server.store.tables import decode_table

if TYPE_CHECKING:
    from causecast_server.forecasters.serving import Forecasters


class ForecastService(Service, ForecastServiceServicer):
    @cached_property
    def _forecasters(self) -> "Forecasters":
        from causecast_models.forecasting.nn.chronos import use_chronos
        from causecast_server.forecasters.serving import Forecasters

        use_chronos(self._settings.chronos)
        return Forecasters(
            self._store, self._settings.cache_bytes * (SMALL_SHARE - 3) // SMALL_SHARE
        )

    def TrainForecaster(
        self, request: pb.TrainForecasterRequest, context: ServicerContext
    ) -> Operation:
        self._store.models.check_name(request.model_id, KIND)
        return self._submit("forecaster", request, request.source.events)

    def RetrainForecaster(
        self, request: pb.RetrainForecasterRequest, context: ServicerContext
    ) -> Operation:
        self._store.models.resolve(request.name, KIND)
        return self._submit("retraining", request)

    def GetForecaster(
        self, request: pb.GetForecasterRequest, context: ServicerContext
    ) -> pb.Forecaster:
        return self._forecasters.describe(request.name)

    def answer(self, method: str, request: Any, context: ServicerContext) -> Any:
        """Every other call is a question to a live forecaster."""
        replies = self._forecasters.answer(request, while_wanted(context))
        is_streamed = SERVICES["forecasts"].methods_by_name[method].server_streaming
        return replies if is_streamed else next(replies)

    def GetPerformance(
        self, request: pb.GetPerformanceRequest, context: ServicerContext
    ) -> pb.GetPerformanceResponse:
        return self._forecasters.performance(request, while_wanted(context))

    def CompareVersions(
        self, request: pb.CompareVersionsRequest, context: ServicerContext
    ) -> pb.VersionComparison:
        return self._forecasters.compare(request, while_wanted(context))

    def AppendEvents(
        self, request: pb.AppendEventsRequest, context: ServicerContext
    ) -> pb.AppendEventsResponse:
        return self._forecasters.append(request, while_wanted(context))

    def RunBacktest(self, request: pb.RunBacktestRequest, context: ServicerContext) -> Operation:
        return self._submit("backtest", request, request.source.events)

    def ReadBacktestPredictions(
        self, request: pb.ReadBacktestPredictionsRequest, context: ServicerContext
    ) -> Iterator[pb.ReadBacktestPredictionsResponse]:
        job = self._store.jobs.get(parse_name(request.name, "operations"))
        if job.kind != "backtest" or not job.file:
            raise NotFound("backtest", job.id)
        rows = decode_table(self._store.files.read(job.file)).to_pandas()
        for part in in_parts(rows.filter(list(pb.BacktestRow.DESCRIPTOR.fields_by_name))):
            yield pb.ReadBacktestPredictionsResponse(rows=records(part))
