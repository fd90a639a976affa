"""Hands queued jobs to a runner, and keeps their leases."""

import logging
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

from google.rpc.status_pb2 import Status

from causecast_models.errors import TooLarge
from causecast_server import metrics, tracing
from causecast_server.errors import NotFound, is_disk_full, is_servers_fault, reason_of, to_status
from causecast_server.jobs.runner import Execution, Runner
from causecast_server.jobs.waiting import Waiting
from causecast_server.settings import Settings
from causecast_server.store import Store
from causecast_server.store.database import Record
from causecast_server.store.jobs import FAILED, STARTING, Attempt, Holder
from causecast_server.store.names import model_in

POLL_SECONDS = 0.25
CANCEL_SECONDS = 2.0
"""How long a cancelled job may take to notice before its worker is killed."""
TIDY_SECONDS = 600
BRIEF_SHARE = 0.1
"""Of `express_seconds`: how long a job computes before it gives way to one that has not been tried.
An everyday study takes less."""
TRAININGS = ("forecaster", "retraining", "backtest", "network")
"""They take long on any data, and so never use the express worker."""

logger = logging.getLogger(__name__)


class Scheduler:
    """The workers take jobs in order. While all are busy, an express worker looks for short ones
    among the rest. It tries each briefly, and only then gives any of them its full time."""

    def __init__(self, store: Store, settings: Settings, holder: Holder, runner: Runner) -> None:
        self._store, self._settings, self._holder, self._runner = store, settings, holder, runner
        self._draining, self._stopped = threading.Event(), threading.Event()
        self._submitted, self._express_wanted = threading.Semaphore(0), threading.Event()
        self.waiting = Waiting(store.jobs)
        self._supervised: set[Attempt] = set()
        self._next_tidy = 0.0
        self._slots = [_repeating(self._run_next, self._draining) for _ in range(settings.workers)]
        self._slots.append(_repeating(self._run_express, self._draining))
        _repeating(self._renew_and_tidy, self._stopped)
        _repeating(self.waiting.wake_ended, self._stopped)

    def submit(self, kind: str, request: Any, inputs: Iterable[str]) -> Record:
        content = request.SerializeToString(deterministic=True)
        named = getattr(request, "name", "") or f"models/{getattr(request, 'model_id', '')}"
        job_id = self._store.jobs.submit(
            kind, content, request.request_id, inputs, self._holder, model_in(named)
        )
        self._submitted.release()
        self._express_wanted.set()
        logger.info("job submitted", extra={"fields": {"job": job_id, "kind": kind}})
        return self._store.jobs.get(job_id)

    def drain(self) -> None:
        """Start no more jobs. Those submitted from now on wait for another server."""
        self._draining.set()
        self._submitted.release(len(self._slots))
        self._express_wanted.set()

    def stop(self, drain_seconds: float) -> None:
        """Let the running jobs finish for so long, and hand back the rest."""
        self.drain()
        deadline = time.monotonic() + drain_seconds
        for slot in self._slots:
            slot.join(max(deadline - time.monotonic(), 0))
        self._stopped.set()
        for slot in self._slots:
            slot.join()
        self._store.jobs.surrender(self._holder)
        self.waiting.close()

    def _renew_and_tidy(self) -> None:
        self._store.jobs.renew(self._holder, set(self._supervised))
        if time.monotonic() >= self._next_tidy:
            self._next_tidy = time.monotonic() + TIDY_SECONDS
            _in_background(self._store.tidy)
        self._stopped.wait(self._settings.lease_seconds / 6)

    def _run_next(self) -> None:
        if attempt := self._store.jobs.claim(self._holder):
            self._run(attempt, watch=lambda: None)
        else:
            self._submitted.acquire(timeout=2 * POLL_SECONDS)

    def _run_express(self) -> None:
        self._express_wanted.clear()
        chosen = self._next_express(self._settings.workers)
        if not (chosen and (attempt := self._store.jobs.claim(self._holder, chosen[0]))):
            self._express_wanted.wait(2 * POLL_SECONDS)
            return
        started = computing_since = time.monotonic()

        def give_way() -> None:
            nonlocal computing_since
            now, most = time.monotonic(), self._settings.express_seconds
            if self._store.jobs.stage(attempt) in ("", STARTING):
                computing_since = now
            if waiting := self._next_express(self._settings.workers + 1):
                is_new = waiting[1] == 0
                if now - started > most or (is_new and now - computing_since > BRIEF_SHARE * most):
                    self._store.jobs.put_back(attempt, now - started)

        self._run(attempt, give_way)

    def _next_express(self, when_running: int) -> tuple[str, float] | None:
        if len(self._supervised) < when_running:
            return None
        return self._store.jobs.next_express(self._holder, TRAININGS)

    def _run(self, attempt: Attempt, watch: Callable[[], None]) -> None:
        self._supervised.add(attempt)
        try:
            execution = self._runner.start(attempt.job, attempt.number)
            try:
                self._supervise(attempt, execution, watch)
            finally:
                execution.stop()
            if not self._stopped.is_set():
                # This leaves alone a job that its worker finished.
                self._store.jobs.interrupt(attempt)
                self._record(attempt)
        finally:
            # If the store failed above, the lease now runs out, and any server takes the job up.
            self._supervised.discard(attempt)
            self.waiting.check_now()

    def _supervise(self, attempt: Attempt, execution: Execution, watch: Callable[[], None]) -> None:
        while not (execution.wait(POLL_SECONDS) or self._stopped.is_set()):
            if execution.is_out_of_memory():
                message = "The job needed more memory than a worker may use. Send less data."
                self._store.jobs.fail(attempt, to_status(TooLarge("OUT_OF_MEMORY", message)))
                return
            watch()
            if not self._store.jobs.is_current(attempt):
                execution.wait(CANCEL_SECONDS)
                return

    def _record(self, attempt: Attempt) -> None:
        with suppress(NotFound):
            job = self._store.jobs.get(attempt.job)
            metrics.ATTEMPTS.labels(job.kind, job.state).inc()
            tracing.traceparent.set(job.traceparent or "")
            fields = {
                "job": job.id,
                "kind": job.kind,
                "model": job.model,
                "attempt": attempt.number,
                "state": job.state,
            }
            level = logging.INFO
            if job.state == FAILED:
                fields["reason"] = reason_of(status := Status.FromString(job.result))
                level = logging.ERROR if is_servers_fault(status) else level
            logger.log(level, "attempt ended", extra={"fields": fields})
            tracing.traceparent.set("")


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
    except Exception as error:
        reason = {"reason": "DISK_FULL"} if is_disk_full(error) else {}
        logger.exception("The scheduler failed, and will try again", extra={"fields": reason})
        return False
    return True
