"""Uploaded tables, kept as Arrow IPC files."""

import time
from typing import IO

from sqlalchemy import ColumnElement, select

from causecast.v1.datasets_pb2 import Dataset
from causecast_models.errors import quote
from causecast_models.tables import Table
from causecast_models.tables.limits import as_buffer
from causecast_server.errors import AlreadyExists, InUse
from causecast_server.store.database import Database, Record, Transaction
from causecast_server.store.erasure import forget_jobs
from causecast_server.store.fingerprints import fingerprint
from causecast_server.store.names import parse_name
from causecast_server.store.schema import datasets, job_inputs
from causecast_server.store.tables import decode_table

TEMPORARY_SECONDS = 3_600
PAGE_BYTES = 2**21
"""Half of the 4 MiB that a gRPC client accepts in one message."""

_UNUSED = datasets.c.id.not_in(select(job_inputs.c.dataset))


class Datasets:
    def __init__(self, database: Database) -> None:
        self._database = database

    def create(self, description: Dataset, table: IO[bytes], digest: str) -> Dataset:
        """The same bytes under the same name are a retry, and get the first one's answer. The same
        rows in other bytes take its place, since answers by row must follow the latest order."""
        dataset_id = parse_name(description.name, "datasets")
        is_named = datasets.c.id == dataset_id
        # Compared before the lock is taken, as large tables take a while.
        alike = {
            earlier.digest
            for earlier in self._database.read(select(datasets).where(is_named))
            if earlier.digest == digest or self._has_rows_of(earlier, table)
        }
        with self._database.transaction(table) as transaction:
            for earlier in transaction.execute(select(datasets).where(is_named)).all():
                if earlier.temporary != description.temporary or earlier.digest not in {
                    digest,
                    *alike,
                }:
                    message = (
                        f"Another dataset is called {quote(dataset_id)}. Delete it, or rename."
                    )
                    raise AlreadyExists("DATASET_EXISTS", message)
                if earlier.digest == digest:
                    transaction.discarded += transaction.written
                    return Dataset.FromString(earlier.description)
                _delete_unused(transaction, dataset_id)
            transaction.execute(
                datasets.insert().values(
                    id=dataset_id,
                    file=transaction.written[0],
                    digest=digest,
                    description=description.SerializeToString(),
                    temporary=description.temporary,
                    created=time.time(),
                )
            )
        return description

    def describe(self, name: str) -> Dataset:
        return Dataset.FromString(self._get(name).description)

    def digest(self, name: str) -> str:
        return str(self._get(name).digest)

    def open(self, name: str, role: str) -> Table:
        return Table(decode_table(self._database.files.read(self._get(name, role).file)), role)

    def page(self, size: int, token: str) -> tuple[list[Dataset], str]:
        rows, token = self._database.page(
            select(datasets).where(~datasets.c.temporary), size, token
        )
        page: list[Dataset] = []
        used = 0
        for position, row in enumerate(rows):
            if (used := used + len(row.description)) > PAGE_BYTES and page:
                return page, rows[position - 1].id
            page.append(dataset := Dataset.FromString(row.description))
            if len(row.description) > PAGE_BYTES:  # Stored before headers had a limit.
                dataset.columns[:] = [name[:200] for name in dataset.columns]
        return page, token

    def delete(self, name: str) -> None:
        dataset = self._get(name)
        dataset_id = dataset.id
        with self._database.transaction(urgent=True) as transaction:
            _delete_unused(transaction, dataset_id)
            forget_jobs(transaction, name)
        if not dataset.temporary:
            self._database.purge()

    def release(self, name: str) -> None:
        """Drop a temporary one that no job reads."""
        with self._database.transaction() as transaction:
            drop_temporary(transaction, datasets.c.id == parse_name(name, "datasets"))

    def expire(self) -> None:
        with self._database.transaction() as transaction:
            drop_temporary(transaction, datasets.c.created < time.time() - TEMPORARY_SECONDS)

    def _get(self, name: str, field: str = "name") -> Record:
        return self._database.get(datasets, "dataset", parse_name(name, "datasets", field))

    def _has_rows_of(self, stored: Record, table: IO[bytes]) -> bool:
        both = self._database.files.read(stored.file), as_buffer(table)
        return len({fingerprint(decode_table(data)) for data in both}) == 1


def _delete_unused(transaction: Transaction, dataset_id: str) -> None:
    if not transaction.delete(datasets, datasets.c.id == dataset_id, _UNUSED):
        message = f"A job is reading {quote(dataset_id)}. Wait for it, or cancel it."
        raise InUse("DATASET_IN_USE", message)


def drop_temporary(transaction: Transaction, condition: ColumnElement[bool]) -> None:
    transaction.delete(datasets, condition, datasets.c.temporary, _UNUSED)
