"""Work that is running on the server."""

import logging
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any, Generic, TypeVar
from uuid import uuid4

from google.longrunning import operations_proto_pb2 as pb

from causecast.errors import Error
from causecast.transport.connection import Connection
from causecast.transport.options import RequestOptions
from causecast.transport.progress import progress_bar
from causecast.transport.records import unpack
from causecast.transport.uploads import Inputs, TableLike
from causecast.v1.common_pb2 import JobMetadata

WATCHED_SECONDS, UNWATCHED_SECONDS = 0.25, 5
"""The timeout of each long poll, with progress shown and without. It returns as the job ends."""

Result = TypeVar("Result")

logger = logging.getLogger("causecast")


def start_job(connection: Connection, method: Any, request: Any) -> pb.Operation:
    """The request's id lets a retry find the first attempt's job."""
    request.request_id = uuid4().hex
    operation: pb.Operation = connection.call(method, request)
    return operation


def start_with_options(
    connection: Connection,
    method: Any,
    kind: RequestOptions,
    options: Mapping[str, Any],
    fields: Mapping[str, Any] | None = None,
    **arguments: object,
) -> pb.Operation:
    """Start a job on a method's keyword options and named arguments, and on any other `fields` of
    its request."""
    kind.check(options)
    with Inputs(connection, options) as inputs:
        request = kind.to_request({**options, **arguments}, inputs)
        request.MergeFrom(kind.request(**fields or {}))
        return start_job(connection, method, request)


class Job(Generic[Result]):
    """Its attributes are as of the last `refresh` or `wait`."""

    def __init__(
        self, connection: Connection, operation: pb.Operation, wrap: Callable[[Any], Result]
    ) -> None:
        self._connection, self._wrap = connection, wrap
        self.name: str = operation.name
        self._update(operation)

    def __repr__(self) -> str:
        return f"<Job {self.name} {self.kind} {self.state} {self.progress:.0%}>"

    def refresh(self) -> "Job[Result]":
        request = pb.GetOperationRequest(name=self.name)
        self._update(self._connection.call(self._connection.operations.GetOperation, request))
        return self

    def cancel(self) -> None:
        """Stop it and store nothing. A job that has already finished is left as it is."""
        request = pb.CancelOperationRequest(name=self.name)
        self._connection.call(self._connection.operations.CancelOperation, request)
        self.refresh()

    def delete(self) -> None:
        """Remove a finished job's record and answer, but nothing that it stored."""
        request = pb.DeleteOperationRequest(name=self.name)
        self._connection.delete(self._connection.operations.DeleteOperation, request)

    def wait(self, on_progress: Callable[[str, float], None] | None = None) -> Result:
        """The result, or the job's `Error`. Interrupting the wait leaves the job running."""
        is_watched = bool(on_progress) or self._connection.shows_progress
        seconds = WATCHED_SECONDS if is_watched else UNWATCHED_SECONDS
        pause = timedelta(seconds=min(seconds, self._connection.timeout / 2))
        request, has_told = pb.WaitOperationRequest(name=self.name, timeout=pause), is_watched
        with progress_bar(self._connection.shows_progress and not on_progress) as show:
            while True:
                self._update(
                    self._connection.call(self._connection.operations.WaitOperation, request)
                )
                if self.done:
                    break
                (on_progress or show)(
                    self.waiting_reason or self.stage or "Starting", self.progress
                )
                if self.waiting_reason and not has_told:
                    logger.warning("%s: %s", self.name, self.waiting_reason)
                    has_told = True
        if self.error:
            raise self.error
        return self._wrap(unpack(self._response))

    def wait_or_cancel(self) -> Result:
        try:
            return self.wait()
        except KeyboardInterrupt:
            with suppress(Error):
                self.cancel()
            raise

    def _update(self, operation: pb.Operation) -> None:
        metadata = JobMetadata.FromString(operation.metadata.value)
        self.kind: str = metadata.kind
        self.model: str | None = metadata.model.removeprefix("models/") or None
        self.version: int | None = metadata.version or None
        self.state: str = JobMetadata.State.Name(metadata.state).removeprefix("STATE_").lower()
        self.stage: str = metadata.stage
        self.waiting_reason: str = metadata.waiting_reason
        self.progress: float = metadata.progress
        self.attempt: int = metadata.attempt
        self.create_time: datetime = metadata.create_time.ToDatetime(UTC)
        self.done: bool = operation.done
        self.error = Error.from_status(operation.error) if operation.HasField("error") else None
        self._response = operation.response


def run_on(
    connection: Connection,
    method: Any,
    kind: RequestOptions,
    fields: Mapping[str, Any],
    table: TableLike,
    options: Mapping[str, object],
) -> Any:
    """Run a job of a stored resource, which `fields` name, on a table. Returns its message."""
    operation = start_with_options(connection, method, kind, options, fields, dataset=table)
    return Job(connection, operation, lambda message: message).wait_or_cancel()
