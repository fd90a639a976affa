"""Each forecaster's events: one file for the log as it stands, and the ids of its batches."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace

from sqlalchemy import select

from causecast_models.errors import quote
from causecast_server.errors import AlreadyExists
from causecast_server.store.database import Database, Transaction
from causecast_server.store.models import Version
from causecast_server.store.names import new_id
from causecast_server.store.schema import batches, event_logs


class Superseded(Exception):
    """Another append got there first."""


@dataclass(frozen=True)
class AppliedBatch:
    id: str
    digest: str
    events: int
    revision: int


class EventLogs:
    def __init__(self, database: Database) -> None:
        self._database = database

    def create(
        self,
        transaction: Transaction,
        model_id: str,
        file: str,
        applied: Sequence[AppliedBatch] = (),
    ) -> str:
        log_id = new_id()
        transaction.execute(
            event_logs.insert().values(id=log_id, model=model_id, revision=len(applied), file=file)
        )
        for batch in applied:
            transaction.execute(batches.insert().values(event_log=log_id, **asdict(batch)))
        return log_id

    def batches(self, version: Version) -> tuple[AppliedBatch, ...]:
        """Those in this revision of the log, and no later one."""
        query = select(batches).where(
            batches.c.event_log == version.event_log, batches.c.revision <= (version.revision or 0)
        )
        return tuple(
            AppliedBatch(b.id, b.digest, b.events, b.revision) for b in self._database.read(query)
        )

    def exists(self, transaction: Transaction, log_id: str) -> bool:
        return bool(
            transaction.execute(select(event_logs).where(event_logs.c.id == log_id)).first()
        )

    def applied(self, version: Version, batch_id: str, digest: str) -> int | None:
        """The events in the batch with this id, if it has been applied."""
        query = select(batches).where(
            batches.c.event_log == version.event_log, batches.c.id == batch_id
        )
        for batch in self._database.read(query):
            if batch.digest != digest:
                raise AlreadyExists(
                    "BATCH_ID_REUSED",
                    f"The batch {quote(batch_id)} was applied with other content. Use a new id, "
                    "with replace if this corrects it.",
                    field="batch_id",
                )
            return int(batch.events)
        return None

    def advance(
        self, version: Version, log: bytes, batch_id: str, digest: str, events: int
    ) -> Version:
        """Store the next revision, unless the one that it builds on is no longer the latest."""
        with self._database.transaction(log) as transaction:
            following = replace(
                version, revision=version.revision + 1, event_file=transaction.written[0]
            )
            change = event_logs.update().values(
                revision=following.revision, file=following.event_file
            )
            is_latest = (
                event_logs.c.id == version.event_log,
                event_logs.c.revision == version.revision,
            )
            if not transaction.execute(change.where(*is_latest)).rowcount:
                raise Superseded
            transaction.execute(
                batches.insert().values(
                    event_log=version.event_log,
                    id=batch_id,
                    digest=digest,
                    events=events,
                    revision=following.revision,
                )
            )
            transaction.discarded.append(version.event_file)
        return following
