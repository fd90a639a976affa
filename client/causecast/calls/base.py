"""What the calls to every service share: the connection, and jobs."""

from collections import ChainMap
from collections.abc import Callable, Mapping
from typing import Any, ClassVar

from google.longrunning import operations_proto_pb2 as operations_pb2

from causecast.connection import Connection, resource
from causecast.jobs import Job, start_job, start_on_table
from causecast.options import RequestOptions
from causecast.records import to_answer
from causecast.uploads import Inputs, TableLike
from causecast.v1 import datasets_pb2

Results = dict[type, Callable[[Connection, Any], object]]


class Calls:
    _connection: Connection
    _RESULTS: ClassVar[Results] = {
        datasets_pb2.DatasetDescription: lambda _, message: to_answer(
            datasets_pb2.ColumnDescription, message
        ),
    }
    """How the message that a job ends with becomes its result. Each subclass lists its own."""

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

    def _submit(
        self, method: Any, table: RequestOptions, options: Mapping[str, object], **arguments: object
    ) -> Job[Any]:
        """Start a job on a method's keyword options and its named arguments."""
        table.check(options)
        with Inputs(self._connection) as inputs:
            return self._start(method, table.to_request({**options, **arguments}, inputs))

    def _run(self, method: Any, request: Any, table: TableLike) -> Any:
        """Upload the table as the request's dataset, and wait for the job's result."""
        return self._job(start_on_table(self._connection, method, request, table)).wait_or_cancel()

    def _start(self, method: Any, request: Any) -> Job[Any]:
        return self._job(start_job(self._connection, method, request))

    def _job(self, operation: operations_pb2.Operation) -> Job[Any]:
        return Job(self._connection, operation, self._result)

    def _result(self, message: Any) -> Any:
        results = ChainMap(*(vars(calls).get("_RESULTS", {}) for calls in type(self).__mro__))
        return results[type(message)](self._connection, message)
