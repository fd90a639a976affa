"""Forecasts and what-if answers. Their code loads on first use, so the server starts fast."""

from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING

from google.longrunning.operations_proto_pb2 import Operation
from grpc import ServicerContext

from causecast.v1 import forecasts_pb2 as pb
from causecast.v1.forecasts_pb2_grpc import ForecastServiceServicer
from causecast_server.cache import SMALL_SHARE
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

    def Forecast(
        self, request: pb.ForecastRequest, context: ServicerContext
    ) -> Iterator[pb.ForecastResponse]:
        return self._forecasters.answer(request, while_wanted(context))

    def Nowcast(
        self, request: pb.NowcastRequest, context: ServicerContext
    ) -> Iterator[pb.NowcastResponse]:
        return self._forecasters.answer(request, while_wanted(context))

    def ReadHistory(
        self, request: pb.ReadHistoryRequest, context: ServicerContext
    ) -> Iterator[pb.ReadHistoryResponse]:
        return self._forecasters.answer(request, while_wanted(context))

    def SamplePaths(
        self, request: pb.SamplePathsRequest, context: ServicerContext
    ) -> Iterator[pb.SamplePathsResponse]:
        return self._forecasters.answer(request, while_wanted(context))

    def ExplainForecast(
        self, request: pb.ExplainForecastRequest, context: ServicerContext
    ) -> pb.ExplainForecastResponse:
        parts: Iterator[pb.ExplainForecastResponse]
        parts = self._forecasters.answer(request, while_wanted(context))
        return next(parts)

    def GetPerformance(
        self, request: pb.GetPerformanceRequest, context: ServicerContext
    ) -> pb.GetPerformanceResponse:
        return self._forecasters.performance(request, while_wanted(context))

    def WhatIf(
        self, request: pb.WhatIfRequest, context: ServicerContext
    ) -> Iterator[pb.WhatIfResponse]:
        return self._forecasters.answer(request, while_wanted(context))

    def RunScenario(
        self, request: pb.RunScenarioRequest, context: ServicerContext
    ) -> Iterator[pb.RunScenarioResponse]:
        return self._forecasters.answer(request, while_wanted(context))

    def GetResponseCurve(
        self, request: pb.GetResponseCurveRequest, context: ServicerContext
    ) -> pb.GetResponseCurveResponse:
        curve: pb.GetResponseCurveResponse = next(
            self._forecasters.answer(request, while_wanted(context))
        )
        return curve

    def RankInterventions(
        self, request: pb.RankInterventionsRequest, context: ServicerContext
    ) -> pb.RankInterventionsResponse:
        ranking: pb.RankInterventionsResponse = next(
            self._forecasters.answer(request, while_wanted(context))
        )
        return ranking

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
