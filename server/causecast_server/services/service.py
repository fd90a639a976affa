"""What every class of handlers is given, and starting a job."""

from typing import Any

from google.longrunning.operations_proto_pb2 import Operation

from causecast.v1.common_pb2 import JobMetadata
from causecast_server.jobs.scheduler import Scheduler
from causecast_server.messages import tables_in
from causecast_server.store import Store
from causecast_server.store.database import Record
from causecast_server.store.jobs import QUEUED, SUCCEEDED

MODEL_READ = {
    "retraining": "forecaster",
    "log_impact": "forecaster",
    "effect_evaluation": "effect_model",
}
"""By kind of job, the kind of model that its request's `name` must be."""


class Service:
    def __init__(self, store: Store, scheduler: Scheduler) -> None:
        self._store, self._scheduler = store, scheduler

    def start_job(self, kind: str, request: Any) -> Operation:
        """A request that lacks its first table, or misnames its model, is refused at once. A job
        that trains a model is named after the model's kind."""
        if kind in MODEL_READ:
            self._store.models.resolve(request.name, MODEL_READ[kind])
        elif hasattr(request, "model_id"):
            self._store.models.check_name(request.model_id, kind)
        return self._describe(self._scheduler.submit(kind, request, tables_in(request)))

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
