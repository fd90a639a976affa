"""Sending news to a forecaster's log."""

from dataclasses import dataclass
from typing import Unpack
from uuid import uuid4

from causecast.arguments import text
from causecast.errors import Error, Note, to_notes, warn
from causecast.transport.connection import Connection
from causecast.transport.generated.forecasts import APPEND_EVENTS, AppendEventsOptions
from causecast.transport.uploads import TableLike


@dataclass(frozen=True)
class Appended:
    events: int
    duplicate: bool
    """The batch had been applied before, and nothing changed."""
    last_period: str
    revision: int
    warnings: list[Note]


class Feed:
    """A forecaster's log, to append to without loading the forecaster."""

    def __init__(self, connection: Connection, name: str) -> None:
        self._connection, self._name = connection, name

    def append(
        self,
        events: TableLike | None = None,
        batch_id: str | None = None,
        **options: Unpack[AppendEventsOptions],
    ) -> Appended:
        """Add events, correct the periods in `replace`, or vouch for periods that had none."""
        given = {"name": self._name, "events": events, "batch_id": text(batch_id) or uuid4().hex}
        with APPEND_EVENTS.asking(self._connection, options, **given) as request:
            try:
                reply = self._connection.call(self._connection.forecasts.AppendEvents, request)
            except Error as error:
                if error.code.name in ("DEADLINE_EXCEEDED", "UNAVAILABLE"):
                    error.message += (
                        f" It may have been applied: resend it with batch_id {request.batch_id!r}."
                    )
                raise
        source, notes = reply.source, to_notes(reply.warnings)
        warn(notes, stacklevel=2)
        return Appended(reply.events, reply.duplicate, source.last_period, source.revision, notes)
