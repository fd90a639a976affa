"""What a deletion must also take out of the records of jobs."""

from collections.abc import Callable

from google.rpc.status_pb2 import Status
from sqlalchemy import ColumnElement, or_, select

from causecast_server.store.database import Database, Transaction
from causecast_server.store.schema import datasets, jobs

ERASED = "The message was erased with the data that the job read. The reason remains."

_HOLDS_ERROR = jobs.c.state.in_(("failed", "cancelled")) & (jobs.c.request != b"")


def forget_jobs(transaction: Transaction, name: str) -> None:
    """A job's result repeats the resource that it made, and its error may quote what it read."""
    versions = jobs.c.made.startswith(f"{name}@", autoescape=True)
    transaction.delete(jobs, or_(jobs.c.made == name, versions))
    erase_errors(transaction, lambda request: mentions(request, name) > 0)


def erase_errors(
    transaction: Transaction, is_about_deleted: Callable[[bytes], bool], *only: ColumnElement[bool]
) -> int:
    """A failed job keeps its status and reason, and loses its message and its request."""
    failed = transaction.execute(select(jobs).where(_HOLDS_ERROR, *only))
    chosen = [(job.id, job.result) for job in failed if is_about_deleted(job.request)]
    for job_id, result in chosen:
        status = Status.FromString(result)
        status.message = ERASED
        values = {"result": status.SerializeToString(), "request": b"", "request_id": None}
        transaction.execute(jobs.update().values(values).where(jobs.c.id == job_id))
    return len(chosen)


def names_lost_table(database: Database, request: bytes) -> bool:
    kept = (f"datasets/{row.id}" for row in database.read(select(datasets.c.id)))
    return request.count(b"datasets/") > sum(mentions(request, name) for name in kept)


def mentions(request: bytes, name: str) -> int:
    """How often a request names a resource or one of its versions. In protobuf's encoding a
    string follows its length, which is one byte for any name of ours."""
    return request.count(bytes([len(name)]) + name.encode()) + request.count(f"{name}@".encode())
