"""The only queue. A job is held under a lease, and only its current attempt may finish it."""

import time
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from google.rpc.status_pb2 import Status
from sqlalchemy import ColumnElement, case, func, or_, select

from causecast.v1.datasets_pb2 import Dataset
from causecast_models.errors import TooLarge, quote
from causecast_server.errors import Aborted, AlreadyExists, Cancelled, InUse, to_status
from causecast_server.settings import Settings
from causecast_server.store.database import Database, Record, Transaction
from causecast_server.store.datasets import TEMPORARY_SECONDS, drop_temporary
from causecast_server.store.erasure import erase_errors, names_lost_table
from causecast_server.store.names import check_key, model_in, new_id, parse_name
from causecast_server.store.schema import datasets, job_inputs, jobs
from causecast_server.tracing import traceparent

QUEUED, RUNNING = "queued", "running"
SUCCEEDED, FAILED, CANCELLED = "succeeded", "failed", "cancelled"
STARTING = "Starting"
"""A job's stage while its worker loads libraries and tables."""
KEPT_SECONDS = 7 * 24 * 3_600

_UNFINISHED = jobs.c.state.in_((QUEUED, RUNNING))
_STATES = select(jobs.c.state)
_SERVER_ENDED = to_status(Cancelled("The private server that ran the job has ended."))
_REQUEUE = jobs.update().values(
    state=QUEUED,
    stage="",
    progress=0,
    holder=case((jobs.c.private, jobs.c.holder)),
    lease_ends=case((jobs.c.private, jobs.c.lease_ends)),
)


@dataclass(frozen=True)
class Holder:
    """A running server."""

    id: str
    is_private: bool


@dataclass(frozen=True)
class Attempt:
    job: str
    number: int

    @property
    def is_current(self) -> ColumnElement[bool]:
        return (jobs.c.id == self.job) & (jobs.c.attempt == self.number) & (jobs.c.state == RUNNING)


class Jobs:
    def __init__(self, database: Database, settings: Settings) -> None:
        self._database, self._settings = database, settings

    def submit(
        self,
        kind: str,
        request: bytes,
        request_id: str,
        inputs: Iterable[str],
        holder: Holder,
        model: str | None = None,
    ) -> str:
        check_key(request_id, "request_id")
        tables = {parse_name(name, "datasets", "dataset") for name in inputs}
        limit = self._settings.max_queued_jobs
        with self._database.transaction() as transaction:
            for earlier in self._database.read(select(jobs).where(jobs.c.request_id == request_id)):
                if (earlier.kind, earlier.request) != (kind, request):
                    message = f"The request id {quote(request_id)} was used for another request."
                    raise AlreadyExists("REQUEST_ID_REUSED", message, field="request_id")
                drop_temporary(transaction, datasets.c.id.in_(tables))  # Any that were resent.
                return str(earlier.id)
            if self.count_unfinished()[QUEUED] >= limit:
                raise TooLarge("QUEUE_FULL", f"{limit} jobs are waiting already. Try again later.")
            job_id = new_id()
            transaction.execute(
                jobs.insert().values(
                    id=job_id,
                    kind=kind,
                    request=request,
                    request_id=request_id or None,
                    state=QUEUED,
                    private=holder.is_private,
                    created=time.time(),
                    model=model,
                    traceparent=traceparent.get() or None,
                    **(self._lease(holder) if holder.is_private else {}),
                )
            )
            for dataset in tables:
                self._database.get(datasets, "dataset", dataset)
                transaction.execute(job_inputs.insert().values(job=job_id, dataset=dataset))
        return job_id

    def get(self, job_id: str) -> Record:
        return self._database.get(jobs, "operation", job_id)

    def page(
        self, size: int, token: str, wanted: Iterable[tuple[str, Collection[str]]] = ()
    ) -> tuple[Sequence[Record], str]:
        """`wanted` lists columns, each with the values that it may have."""
        conditions = (jobs.c[column].in_(values) for column, values in wanted)
        return self._database.page(select(jobs).where(*conditions), size, token)

    def unfinished(self) -> set[str]:
        return {row.id for row in self._database.read(select(jobs.c.id).where(_UNFINISHED))}

    def position(self, job: Record) -> tuple[int, int]:
        """How many jobs are running, and how many waiting ahead of this one, in its queue."""
        same_queue = jobs.c.holder == job.holder if job.private else ~jobs.c.private
        ahead = (jobs.c.state == RUNNING) | ((jobs.c.state == QUEUED) & (jobs.c.id < job.id))
        states = [row.state for row in self._database.read(_STATES.where(same_queue, ahead))]
        return states.count(RUNNING), states.count(QUEUED)

    def next_express(self, holder: Holder, but_kinds: Collection[str]) -> tuple[str, float] | None:
        """The waiting job that the express worker has tried least, and for how long. Of equals, it
        is the one whose tables have fewest cells."""
        tried = jobs.c.express_seconds
        query = (
            select(jobs.c.id, tried, datasets.c.description)
            .select_from(jobs.outerjoin(job_inputs).outerjoin(datasets))
            .where(_waiting_for(holder), jobs.c.kind.not_in(but_kinds))
            .where(tried < self._settings.express_seconds, jobs.c.interruptions == 0)
        )
        cells: Counter[tuple[str, float]] = Counter()
        for job_id, seconds, description in self._database.read(query):
            dataset = Dataset.FromString(description or b"")
            cells[job_id, seconds] += dataset.rows * len(dataset.columns)
        return min(sorted(cells), key=lambda job: (job[1], cells[job]), default=None)

    def claim(self, holder: Holder, job_id: str = "") -> Attempt | None:
        """Take the oldest job that this server may run, or the one named."""
        query = select(jobs).where(_waiting_for(holder)).order_by(jobs.c.id).limit(1)
        query = query.where(jobs.c.id == job_id) if job_id else query
        if not self._database.read(query):
            return None
        with self._database.transaction() as transaction:
            if (job := transaction.execute(query).first()) is None:
                return None
            change = jobs.update().values(
                state=RUNNING, attempt=job.attempt + 1, **self._lease(holder)
            )
            transaction.execute(change.where(jobs.c.id == job.id))
            return Attempt(job.id, job.attempt + 1)

    def is_current(self, attempt: Attempt) -> bool:
        return self.stage(attempt) is not None

    def stage(self, attempt: Attempt) -> str | None:
        """None unless the attempt is current."""
        found = self._database.read(select(jobs.c.stage).where(attempt.is_current))
        return found[0].stage if found else None

    def report(self, attempt: Attempt, stage: str, progress: float) -> None:
        with self._database.transaction() as transaction:
            # The parts of a job on a cluster report out of order.
            furthest = case((jobs.c.progress > progress, jobs.c.progress), else_=progress)
            change = jobs.update().values(stage=stage, progress=furthest)
            if not transaction.execute(change.where(attempt.is_current)).rowcount:
                raise Cancelled

    def succeed(
        self, transaction: Transaction, attempt: Attempt, result: bytes, made: str, file: str | None
    ) -> None:
        """Raises if the attempt is not current, which undoes all that the transaction stored."""
        values = {"state": SUCCEEDED, "progress": 1, "result": result, "made": made, "file": file}
        values |= {"model": model} if (model := model_in(made)) else {}
        if not _finish(transaction, attempt.is_current, values):
            raise Cancelled

    def fail(self, attempt: Attempt, status: Status) -> None:
        with self._database.transaction(urgent=True) as transaction:
            _finish(transaction, attempt.is_current, _ending(FAILED, status))

    def cancel(self, job_id: str) -> None:
        self.get(job_id)
        with self._database.transaction(urgent=True) as transaction:
            _finish(transaction, jobs.c.id == job_id, _ending(CANCELLED, to_status(Cancelled())))

    def delete(self, job_id: str) -> None:
        self.get(job_id)
        with self._database.deleting() as transaction:
            if not transaction.delete(jobs, jobs.c.id == job_id, ~_UNFINISHED):
                raise InUse("JOB_UNFINISHED", "The job has not finished. Cancel it first.")

    def interrupt(self, attempt: Attempt) -> None:
        """Its worker has gone. Unless that was after finishing, the job runs again."""
        if self.is_current(attempt):
            with self._database.transaction() as transaction:
                self._retry(transaction, attempt.is_current)

    def put_back(self, attempt: Attempt, seconds: float) -> None:
        """Return a job that the express worker has tried for so long. It is no interruption."""
        with self._database.transaction() as transaction:
            tried = _REQUEUE.values(express_seconds=jobs.c.express_seconds + seconds)
            transaction.execute(tried.where(attempt.is_current))

    def renew(self, holder: Holder, supervised: Collection[Attempt]) -> None:
        """Extend this server's leases, and recover the jobs of servers that have died."""
        # As of now, since a job that is claimed while this waits for the lock is not `supervised`.
        lost = jobs.c.lease_ends < time.time()
        if self._database.read(select(jobs.c.id).where(_UNFINISHED).limit(1)):
            with self._database.transaction() as transaction:
                kept = or_(jobs.c.state == QUEUED, *(attempt.is_current for attempt in supervised))
                change = jobs.update().values(self._lease(holder))
                transaction.execute(change.where(jobs.c.holder == holder.id, _UNFINISHED, kept))
                _finish(transaction, lost & jobs.c.private, _ending(CANCELLED, _SERVER_ENDED))
                self._retry(transaction, lost)

    def surrender(self, holder: Holder) -> None:
        """Give up this server's jobs as it stops, which counts against none of them."""
        if not self.unfinished():
            return
        with self._database.transaction(urgent=True) as transaction:
            held = jobs.c.holder == holder.id
            _finish(transaction, held & jobs.c.private, _ending(CANCELLED, _SERVER_ENDED))
            transaction.execute(_REQUEUE.where(held, _UNFINISHED))

    def count_unfinished(self) -> dict[str, int]:
        query = select(jobs.c.state, func.count()).where(_UNFINISHED).group_by(jobs.c.state)
        return {QUEUED: 0, RUNNING: 0} | {row[0]: row[1] for row in self._database.read(query)}

    def quotes_lost_table(self, job: Record) -> bool:
        """Whether its error may quote a table that is gone, as one sent for a job alone is."""
        return job.state == FAILED and names_lost_table(self._database, job.request)

    def erase_error(self, job: Record) -> None:
        with self._database.deleting() as transaction:
            erase_errors(transaction, lambda _: True, jobs.c.id == job.id)

    def expire(self) -> None:
        """Delete old jobs. Erase errors that quote a lost table and went unread for an hour."""
        with self._database.transaction() as transaction:
            removed = transaction.delete(
                jobs, ~_UNFINISHED, jobs.c.created < time.time() - KEPT_SECONDS
            )
            is_old = func.coalesce(jobs.c.lease_ends, 0) < time.time() - TEMPORARY_SECONDS
            removed += erase_errors(transaction, partial(names_lost_table, self._database), is_old)
        if removed:
            self._database.purge()

    def _lease(self, holder: Holder) -> dict[str, object]:
        return {"holder": holder.id, "lease_ends": time.time() + self._settings.lease_seconds}

    def _retry(self, transaction: Transaction, lost: ColumnElement[bool]) -> None:
        most = self._settings.max_attempts
        message = f"The job was interrupted {most} times. Its worker may be running out of memory."
        spent = lost & (jobs.c.interruptions >= most - 1)
        _finish(
            transaction, spent, _ending(FAILED, to_status(Aborted("TOO_MANY_ATTEMPTS", message)))
        )
        requeue = _REQUEUE.values(interruptions=jobs.c.interruptions + 1)
        transaction.execute(requeue.where(lost, _UNFINISHED))


def _waiting_for(holder: Holder) -> ColumnElement[bool]:
    own = jobs.c.holder == holder.id if holder.is_private else ~jobs.c.private
    return (jobs.c.state == QUEUED) & own


def _ending(state: str, status: Status) -> dict[str, object]:
    return {"state": state, "result": status.SerializeToString()}


def _finish(
    transaction: Transaction, chosen: ColumnElement[bool], values: Mapping[str, object]
) -> int:
    """End jobs, and with them the data that was uploaded only for their sake."""
    ended = transaction.execute(select(jobs.c.id).where(chosen, _UNFINISHED)).scalars().all()
    if ended:
        transaction.execute(jobs.update().values(dict(values)).where(jobs.c.id.in_(ended)))
        held = job_inputs.c.job.in_(ended)
        inputs = transaction.execute(select(job_inputs.c.dataset).where(held)).scalars().all()
        transaction.execute(job_inputs.delete().where(held))
        drop_temporary(transaction, datasets.c.id.in_(inputs))
    return len(ended)
