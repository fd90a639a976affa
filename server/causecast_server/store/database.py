"""Transactions that cover records and the files they name."""

import math
import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Connection,
    CursorResult,
    Engine,
    Executable,
    Row,
    Select,
    Table,
    select,
    union,
)

from causecast_models.errors import Unanswerable
from causecast_server.errors import NotFound
from causecast_server.store import schema
from causecast_server.store.engines import WRITE_LOCKS
from causecast_server.store.files import Content, Files
from causecast_server.store.migrations import migrate
from causecast_server.store.names import check_id, new_id

PAGE_SIZE = 100

Record = Row[*tuple[Any, ...]]


class Transaction:
    def __init__(self, connection: Connection, written: list[str]) -> None:
        self.connection = connection
        self.written = written
        """The keys of the files that were stored for this transaction."""
        self.discarded: list[str] = []

    def execute(self, statement: Executable) -> CursorResult[*tuple[Any, ...]]:
        return self.connection.execute(statement)

    def delete(self, table: Table, *conditions: ColumnElement[bool]) -> int:
        """Delete records and, once that has committed, their files."""
        # RETURNING would save the first statement, but needs SQLite 3.35, and RHEL 9 has 3.34.
        if "file" in table.c:
            files = self.execute(select(table.c.file).where(*conditions)).scalars()
            self.discarded += filter(None, files)
        return self.execute(table.delete().where(*conditions)).rowcount


class Database:
    def __init__(self, engine: Engine, files: Files) -> None:
        self.files, self._engine = files, engine
        self._local = threading.local()
        with self.transaction(urgent=True) as transaction:
            # Alembic's statements ignore SQLAlchemy's map of schemas.
            if own := engine.get_execution_options().get("schema_translate_map", {}).get(None):
                transaction.connection.exec_driver_sql(f"SET LOCAL search_path = {own}")
            migrate(transaction.connection)
            self._pair_with_files(transaction)

    def _pair_with_files(self, transaction: Transaction) -> None:
        """Another database would take these files for orphans, and remove them."""
        own = transaction.execute(select(schema.store)).scalar()
        if own is None and not self.files.older_than(math.inf):
            transaction.execute(schema.store.insert().values(id=(own := new_id())))
            self.files.set_owner(own)
        if own is None or own != self.files.owner():
            raise Unanswerable(
                "STORE_MISMATCH",
                "The database and the files do not belong together. Check home, database_url and "
                "files_url; replicas must share both, and a backup is restored whole.",
            )

    def read(self, statement: Executable, **parameters: object) -> Sequence[Record]:
        # Within a transaction, waiting for a second connection could deadlock the pool.
        if (connection := getattr(self._local, "connection", None)) is not None:
            return list(connection.execute(statement, parameters))
        with self._engine.connect() as connection:
            return connection.execute(statement, parameters).all()

    @cached_property
    def _watcher(self) -> sqlite3.Connection:
        """It never waits, and never writes, as it would not be told of its own commits."""
        return sqlite3.connect(str(self._engine.url.database), timeout=0, check_same_thread=False)

    def state(self) -> int | None:
        """A number that changes with any process's commit, at once. Only SQLite has one."""
        with suppress(sqlite3.Error):
            if self._engine.name == "sqlite":
                return int(self._watcher.execute("PRAGMA data_version").fetchone()[0])
        return None

    def get(self, table: Table, kind: str, record_id: str) -> Record:
        """`kind` is what the error calls it, if there is none."""
        for row in self.read(select(table).where(table.c.id == record_id)):
            return row
        raise NotFound(kind, record_id)

    def page(
        self, query: Select[*tuple[Any, ...]], size: int, token: str
    ) -> tuple[Sequence[Record], str]:
        """Rows in order of `id`, and the token for those after them."""
        size, key = size if 0 < size < PAGE_SIZE else PAGE_SIZE, query.selected_columns.id
        after = token and check_id(token, "page_token")
        rows = self.read(query.where(key > after).order_by(key).limit(size + 1))
        return rows[:size], rows[size - 1].id if len(rows) > size else ""

    @contextmanager
    def transaction(self, *contents: Content, urgent: bool = False) -> Iterator[Transaction]:
        """`contents` are written as files before the lock is taken, and removed if the rest fails.
        An `urgent` one, which deletes or ends something, works even on a full disk."""
        written: list[str] = []
        try:
            written.extend(map(self.files.write, contents))
            if urgent:
                self.files.make_room()
            with self._engine.connect() as connection:
                connection.exec_driver_sql(WRITE_LOCKS[self._engine.name])
                self._local.connection = connection
                yield (transaction := Transaction(connection, written))
                # A commit whose answer is lost on the network may still have happened.
                written = written if self._engine.name == "sqlite" else []
                connection.commit()
        except BaseException:
            for key in written:
                self.files.remove(key)
            raise
        finally:
            self._local.connection = None
        for key in transaction.discarded:
            self.files.remove(key)

    @contextmanager
    def deleting(self) -> Iterator[Transaction]:
        """Afterwards SQLite's log is emptied, as it would keep the records' old pages."""
        with self.transaction(urgent=True) as transaction:
            yield transaction
        self.purge()

    def purge(self) -> None:
        if self._engine.name == "sqlite":
            self.files.make_room()
            with self._engine.connect() as connection:
                connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")

    def file_keys(self) -> set[str]:
        tables = [table for table in schema.metadata.sorted_tables if "file" in table.c]
        return {row.file for row in self.read(union(*(select(table.c.file) for table in tables)))}
