"""What every service is given."""

from functools import cached_property
from pkgutil import resolve_name
from typing import Any, cast

from google.longrunning.operations_proto_pb2 import Operation
from google.protobuf.message import Message
from grpc import ServicerContext

from causecast.v1.common_pb2 import JobMetadata
from causecast_models.progress import checked_by
from causecast_server.interceptors import while_wanted
from causecast_server.jobs.scheduler import JobRequest, Scheduler
from causecast_server.messages import tables_in
from causecast_server.settings import Settings
from causecast_server.store import Store
from causecast_server.store.database import Record
from causecast_server.store.jobs import QUEUED, SUCCEEDED


class Service:
    ANSWERS = ""
    """The class that answers the calls with no handler, each by a method of the call's name. It is
    imported on first use, so that the server starts without the libraries that it needs."""

    def __init__(self, store: Store, scheduler: Scheduler, settings: Settings) -> None:
        self._store, self._scheduler, self._settings = store, scheduler, settings

    def answer(self, method: str, request: Message, context: ServicerContext) -> Any:
        """The work stops at its next checkpoint after the deadline, or after the caller leaves."""
        with checked_by(while_wanted(context)):
            return getattr(self._answers, method)(request)

    @cached_property
    def _answers(self) -> object:
        return resolve_name(self.ANSWERS)(self._store, self._settings.cache_bytes)

    def start_job(self, kind: str, request: JobRequest, context: ServicerContext) -> Operation:
        """The handler of every call that the contract marks with a `job`. It needs all of its
        tables, so a request that lacks one is refused at once."""
        return self._submit(kind, request, *tables_in(cast(Message, request), unset_too=True))

    def _submit(self, kind: str, request: JobRequest, *datasets: str) -> Operation:
        """Queue a job. Until it ends, it holds these datasets and the request's tables."""
        tables = tables_in(cast(Message, request))
        datasets = (*datasets, *(name for name in tables if name not in datasets))
        return self._describe(self._scheduler.submit(kind, request, datasets))

    def _describe(self, job: Record) -> Operation:
        if job.state != QUEUED:
            return to_operation(job)
        running, ahead = self._store.jobs.position(job)
        return to_operation(job, f"Waiting for a worker (running: {running}, ahead: {ahead})")


def to_operation(job: Record, waiting_reason: str = "") -> Operation:
    metadata = JobMetadata(
        kind=job.kind,
        state=JobMetadata.State.Value(f"STATE_{job.state.upper()}"),
        stage=job.stage,
        progress=job.progress,
        attempt=job.attempt,
        waiting_reason=waiting_reason,
        model=f"models/{job.model}" if job.model else "",
        version=int((job.made or "").partition("@")[2] or 0),
    )
    metadata.create_time.FromMilliseconds(int(job.created * 1000))
    operation = Operation(name=f"operations/{job.id}", done=job.result is not None)
    operation.metadata.Pack(metadata)
    if operation.done:
        (operation.response if job.state == SUCCEEDED else operation.error).ParseFromString(
            job.result
        )
    return operation
