"""What the calls to every service share: the connection, and jobs."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from google.longrunning import operations_proto_pb2 as pb

from causecast.results.result import to_job
from causecast.transport.connection import Connection, resource
from causecast.transport.jobs import Job, start_job, start_with_options
from causecast.transport.options import RequestOptions


class Calls:
    _connection: Connection

    def job(self, name: str) -> Job[Any]:
        """A job started by any client, to watch, wait for or cancel."""
        request = pb.GetOperationRequest(name=resource("operations", name))
        return self._job(self._connection.call(self._connection.operations.GetOperation, request))

    def jobs(
        self, *, model: str | None = None, state: str | None = None, kind: str | None = None
    ) -> list[Job[Any]]:
        """Those of the last seven days, oldest first: all, or those that match what is given."""
        given = {"model": model, "state": state, "kind": kind}
        wanted = " AND ".join(f'{key} = "{one}"' for key, one in given.items() if one is not None)
        method = self._connection.operations.ListOperations
        request = partial(pb.ListOperationsRequest, filter=wanted)
        return list(map(self._job, self._connection.pages(method, request, "operations")))

    def _submit(
        self, method: Any, kind: RequestOptions, options: Mapping[str, object], **arguments: Any
    ) -> Job[Any]:
        """Start a job on a method's keyword options and its named arguments."""
        return self._job(start_with_options(self._connection, method, kind, options, **arguments))

    def _start(self, method: Any, request: Any) -> Job[Any]:
        return self._job(start_job(self._connection, method, request))

    def _job(self, operation: pb.Operation) -> Job[Any]:
        return to_job(self._connection, operation)
