"""What the calls to every service share: the connection, and jobs."""

from collections.abc import Callable
from typing import Any

from google.longrunning import operations_proto_pb2 as operations_pb2

from causecast.connection import Connection, resource
from causecast.effect_model import EffectModel
from causecast.forecaster import Backtest, Forecaster
from causecast.graph import Graph, GraphCheck
from causecast.jobs import Job, start_job, start_on_table
from causecast.model import Model
from causecast.network import Direction, Network
from causecast.records import to_answer
from causecast.study import Study
from causecast.uploads import TableLike
from causecast.v1 import (
    datasets_pb2,
    effects_pb2,
    forecasts_pb2,
    graphs_pb2,
    models_pb2,
    networks_pb2,
)

_RESULTS: dict[type, Callable[[Connection, Any], object]] = {
    effects_pb2.Study: Study,
    effects_pb2.EffectModel: EffectModel,
    forecasts_pb2.Forecaster: Forecaster,
    forecasts_pb2.Backtest: Backtest,
    graphs_pb2.Graph: Graph,
    graphs_pb2.GraphCheck: lambda _, message: GraphCheck(message),
    networks_pb2.Network: Network,
    networks_pb2.Direction: lambda _, message: Direction(message),
    networks_pb2.PredictorRanking: lambda _, message: to_answer(
        networks_pb2.RankedPredictor, message
    ),
    datasets_pb2.DatasetDescription: lambda _, message: to_answer(
        datasets_pb2.ColumnDescription, message
    ),
    models_pb2.Model: lambda _, message: Model.of(message),
}


class Calls:
    _connection: Connection

    def job(self, name: str) -> Job[Any]:
        """A job started by any client, to watch, wait for or cancel."""
        request = operations_pb2.GetOperationRequest(name=resource("operations", name))
        return self._job(self._connection.call(self._connection.operations.GetOperation, request))

    def jobs(self) -> list[Job[Any]]:
        method, request = (
            self._connection.operations.ListOperations,
            operations_pb2.ListOperationsRequest,
        )
        return list(map(self._job, self._connection.pages(method, request, "operations")))

    def _run(self, method: Any, request: Any, table: TableLike) -> Any:
        """Upload the table as the request's dataset, and wait for the job's result."""
        return self._job(start_on_table(self._connection, method, request, table)).wait_or_cancel()

    def _start(self, method: Any, request: Any) -> Job[Any]:
        return self._job(start_job(self._connection, method, request))

    def _job(self, operation: operations_pb2.Operation) -> Job[Any]:
        connection = self._connection
        return Job(connection, operation, lambda result: _RESULTS[type(result)](connection, result))
