"""Each forecaster's events: a file, the changes since it was written, and its batches' ids."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace

from sqlalchemy import func, select

from causecast_models.errors import quote
from causecast_server.errors import AlreadyExists
from causecast_server.store.database import Database, Transaction
from causecast_server.store.issued_forecasts import withdraw
from causecast_server.store.models import Version
from causecast_server.store.names import new_id
from causecast_server.store.schema import batches, event_logs, log_changes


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
        revisions = {"revision": len(applied), "file_revision": len(applied)}
        transaction.execute(
            event_logs.insert().values(id=log_id, model=model_id, file=file, **revisions)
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

    def applied(self, version: Version, batch_id: str, digests: set[str]) -> int | None:
        """The events in the batch with this id, if it was applied with one of these digests."""
        query = select(batches).where(
            batches.c.event_log == version.event_log, batches.c.id == batch_id
        )
        for batch in self._database.read(query):
            if batch.digest not in digests:
                raise AlreadyExists(
                    "BATCH_ID_REUSED",
                    f"The batch {quote(batch_id)} was applied with other content. Use a new id, "
                    "with replace if this corrects it.",
                    field="batch_id",
                )
            return int(batch.events)
        return None

    def changes(self, version: Version, after: int) -> list[bytes]:
        """Those that lead from revision `after` to this one."""
        revision = log_changes.c.revision
        query = select(log_changes.c.content).where(
            log_changes.c.event_log == version.event_log,
            revision > after,
            revision <= version.revision,
        )
        found = [row.content for row in self._database.read(query.order_by(revision))]
        if len(found) < version.revision - after:
            # They went into a newer file, or were deleted. `Models.use` looks the name up again.
            raise FileNotFoundError(version.event_file)
        return found

    def backlog(self, version: Version) -> int:
        """The bytes in the changes since the file was written."""
        query = select(func.sum(func.length(log_changes.c.content)))
        (row,) = self._database.read(query.where(log_changes.c.event_log == version.event_log))
        return int(row[0] or 0)

    def add_change(
        self, version: Version, change: bytes, batch: AppliedBatch, origin: str
    ) -> Version:
        """Store the next revision as what changed. It forecasts from `origin`."""
        with self._database.transaction() as transaction:
            following = _advance(transaction, version, batch, origin)
            transaction.execute(
                log_changes.insert().values(
                    event_log=version.event_log, revision=batch.revision, content=change
                )
            )
        return following

    def rewrite(self, version: Version, log: bytes, batch: AppliedBatch, origin: str) -> Version:
        """Store the next revision whole, in place of the file and its changes."""
        with self._database.transaction(log) as transaction:
            transaction.discarded.append(version.event_file)
            transaction.delete(log_changes, log_changes.c.event_log == version.event_log)
            whole = replace(
                version, event_file=transaction.written[0], file_revision=batch.revision
            )
            return _advance(transaction, whole, batch, origin)


def _advance(
    transaction: Transaction, version: Version, batch: AppliedBatch, origin: str
) -> Version:
    """Unless the revision that the batch builds on is no longer the latest."""
    change = event_logs.update().values(
        revision=batch.revision, file=version.event_file, file_revision=version.file_revision
    )
    is_latest = event_logs.c.id == version.event_log, event_logs.c.revision == version.revision
    if not transaction.execute(change.where(*is_latest)).rowcount:
        raise Superseded
    transaction.execute(batches.insert().values(event_log=version.event_log, **asdict(batch)))
    withdraw(transaction, version, origin)
    return replace(version, revision=batch.revision)
