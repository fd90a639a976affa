"""Hands queued jobs to a runner, and keeps their leases."""

import logging
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Protocol

from causecast_models.errors import TooLarge
from causecast_server import metrics
from causecast_server.errors import NotFound, to_status
from causecast_server.jobs.runner import Execution, Runner
from causecast_server.settings import Settings
from causecast_server.store import Store
from causecast_server.store.database import Record
from causecast_server.store.jobs import Attempt, Holder

POLL_SECONDS = 0.25
CANCEL_SECONDS = 2.0
"""How long a cancelled job may take to notice before its worker is killed."""
TIDY_SECONDS = 600

logger = logging.getLogger(__name__)


class JobRequest(Protocol):
    request_id: str

    def SerializeToString(self, *, deterministic: bool) -> bytes: ...


class Scheduler:
    def __init__(self, store: Store, settings: Settings, holder: Holder, runner: Runner) -> None:
        self._store, self._settings, self._holder, self._runner = store, settings, holder, runner
        self._draining, self._stopped = threading.Event(), threading.Event()
        self._submitted, self._finished = threading.Semaphore(0), threading.Condition()
        self._supervised: set[Attempt] = set()
        self._next_tidy = 0.0
        self._slots = [_repeating(self._run_next, self._draining) for _ in range(settings.workers)]
        _repeating(self._keep_house, self._stopped)

    def submit(self, kind: str, request: JobRequest, inputs: Iterable[str]) -> Record:
        content = request.SerializeToString(deterministic=True)
        job_id = self._store.jobs.submit(kind, content, request.request_id, inputs, self._holder)
        self._submitted.release()
        logger.info("job submitted", extra={"fields": {"job": job_id, "kind": kind}})
        return self._store.jobs.get(job_id)

    def wait_for_any(self, seconds: float) -> None:
        """Return when one of this server's jobs ends, or the time is up."""
        with self._finished:
            self._finished.wait(seconds)

    def stop(self, drain_seconds: float) -> None:
        """Take no more jobs, let the running ones finish for so long, and hand back the rest."""
        self._draining.set()
        self._submitted.release(len(self._slots))
        deadline = time.monotonic() + drain_seconds
        for slot in self._slots:
            slot.join(max(deadline - time.monotonic(), 0))
        self._stopped.set()
        for slot in self._slots:
            slot.join()
        self._store.jobs.surrender(self._holder)

    def _keep_house(self) -> None:
        self._store.jobs.renew(self._holder, set(self._supervised))
        if time.monotonic() >= self._next_tidy:
            self._next_tidy = time.monotonic() + TIDY_SECONDS
            _in_background(self._store.tidy)
        self._stopped.wait(self._settings.lease_seconds / 6)

    def _run_next(self) -> None:
        if (attempt := self._store.jobs.claim(self._holder)) is None:
            self._submitted.acquire(timeout=2 * POLL_SECONDS)
            return
        self._supervised.add(attempt)
        try:
            execution = self._runner.start(attempt.job, attempt.number)
            try:
                self._supervise(attempt, execution)
            finally:
                execution.stop()
            if not self._stopped.is_set():
                # This leaves alone a job that its worker finished.
                self._store.jobs.interrupt(attempt)
                self._record(attempt)
        finally:
            # If the store failed above, the lease now runs out, and any server takes the job up.
            self._supervised.discard(attempt)
            with self._finished:
                self._finished.notify_all()

    def _supervise(self, attempt: Attempt, execution: Execution) -> None:
        while not (execution.wait(POLL_SECONDS) or self._stopped.is_set()):
            if execution.is_out_of_memory():
                message = "The job needed more memory than a worker may use. Send less data."
                self._store.jobs.fail(attempt, to_status(TooLarge("OUT_OF_MEMORY", message)))
                return
            if not self._store.jobs.is_current(attempt):
                execution.wait(CANCEL_SECONDS)
                return

    def _record(self, attempt: Attempt) -> None:
        with suppress(NotFound):
            job = self._store.jobs.get(attempt.job)
            metrics.ATTEMPTS.labels(job.kind, job.state).inc()
            fields = {
                "job": job.id,
                "kind": job.kind,
                "attempt": attempt.number,
                "state": job.state,
            }
            logger.info("attempt ended", extra={"fields": fields})


def _repeating(step: Callable[[], None], until: threading.Event) -> threading.Thread:
    def repeat() -> None:
        while not until.is_set():
            if not _guarded(step):
                until.wait(1)

    thread = threading.Thread(target=repeat, daemon=True)
    thread.start()
    return thread


def _in_background(step: Callable[[], None]) -> None:
    """Listing a large bucket must not hold up the leases."""
    threading.Thread(target=_guarded, args=[step], daemon=True).start()


def _guarded(step: Callable[[], None]) -> bool:
    try:
        step()
    except Exception:
        logger.exception("The scheduler failed, and will try again")
        return False
    return True
