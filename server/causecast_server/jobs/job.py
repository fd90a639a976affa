"""Running one attempt at a job, in whichever process that happens."""

import importlib
import logging
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeVar

from google.protobuf.message import Message

from causecast_models import archive
from causecast_models.devices import prefer_device
from causecast_models.progress import Spread, in_turn
from causecast_server import logs, tracing
from causecast_server.errors import Aborted, is_outage, reason_of, to_status
from causecast_server.jobs import module_of
from causecast_server.settings import Settings
from causecast_server.store import Store
from causecast_server.store.database import Transaction
from causecast_server.store.jobs import STARTING, Attempt
from causecast_server.store.models import Version
from causecast_server.store.studies import pack

REPORT_SECONDS = 0.2

Model = TypeVar("Model")

logger = logging.getLogger(__name__)


@cache
def worker_store() -> Store:
    """The first call also applies the worker's settings, before any job or part of one runs."""
    settings = Settings()
    prefer_device(settings.device)
    tracing.start_exporting(settings.otlp_endpoint)
    return Store(settings)


@dataclass
class Reporter:
    """The models' progress callback. It raises once the job is cancelled, and can be sent to
    another worker with a part of the job."""

    attempt: Attempt
    _next: float = 0

    def __call__(self, stage: str, fraction: float) -> None:
        if time.time() >= self._next:
            worker_store().jobs.report(self.attempt, stage, fraction)
            self._next = time.time() + REPORT_SECONDS


@dataclass(frozen=True)
class Job:
    store: Store
    attempt: Attempt
    kind: str
    request: bytes
    progress: Reporter
    spread: Spread

    def publish(
        self,
        transaction: Transaction,
        response: Message,
        *,
        made: str = "",
        file: str | None = None,
    ) -> None:
        """Finish in the transaction that stores the result, so that both happen or neither."""
        result = pack(response).SerializeToString()
        self.store.jobs.succeed(transaction, self.attempt, result, made, file)

    def publish_model(
        self, model_id: str, kind: str, model: Model, describe: Callable[[Version, Model], Message]
    ) -> None:
        """Store a model that is one file, as the next version of `model_id` or a new one."""
        model_id, models = model_id or self.attempt.job, self.store.models
        with self.store.database.transaction(archive.dump(model)) as transaction:
            models.add(transaction, version := models.reserve(transaction, model_id, kind))
            self.publish(transaction, describe(version, model), made=version.name)

    def finish(self, response: Message, about: str = "") -> None:
        """For a job that stores nothing but its answer, which is deleted with what it is about."""
        with self.store.database.transaction() as transaction:
            self.publish(transaction, response, made=about)


def promotes(request: Any) -> bool:
    """A new version becomes current unless its request says otherwise."""
    return bool(request.promote or not request.HasField("promote"))


def execute(attempt: Attempt, spread: Spread = in_turn, *, may_run: bool = True) -> None:
    """A job that meets an outage of the store is left unfinished, and so is run again."""
    logs.request_id.set(f"operations/{attempt.job}")
    store = worker_store()
    record = store.jobs.get(attempt.job)
    with tracing.span(f"job {record.kind}", record.traceparent or "", is_job=True) as span:
        span["causecast.job"] = logs.request_id.get()
        try:
            if not may_run:
                raise Aborted("WORKER_MISCONFIGURED", "Start each Dask worker with --nthreads 1.")
            job = Job(store, attempt, record.kind, record.request, Reporter(attempt), spread)
            job.progress(STARTING, 0)
            importlib.import_module(module_of(record.kind)).run(job)
        except Exception as error:
            span["error.type"] = reason_of(status := to_status(error))
            if is_outage(error):
                logger.exception("The store does not answer")
            else:
                store.jobs.fail(attempt, status)
