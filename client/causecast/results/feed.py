"""Sending news to a forecaster's log."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Unpack
from uuid import uuid4

from causecast.arguments import Date, reject_unknown, text, texts
from causecast.errors import Error, Note, to_notes, warn
from causecast.transport.connection import Connection, build
from causecast.transport.uploads import FILE_OPTIONS, FileOptions, Inputs, TableLike
from causecast.v1 import forecasts_pb2 as pb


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
        *,
        replace: Date | Iterable[Date] | None = None,
        observed_until: Date | None = None,
        quiet: Date | Iterable[Date] | None = None,
        covariates: TableLike | list[TableLike] | None = None,
        interventions: TableLike | None = None,
        locations: TableLike | None = None,
        **file_options: Unpack[FileOptions],
    ) -> Appended:
        """Add events, correct the periods in `replace`, or vouch for periods that had none."""
        reject_unknown(file_options, FILE_OPTIONS)
        with Inputs(self._connection, file_options, for_job=False, inline=True) as inputs:
            request = build(
                pb.AppendEventsRequest,
                name=self._name,
                events=inputs.name(events),
                batch_id=text(batch_id) or uuid4().hex,
                replace=texts(replace),
                observed_until=text(observed_until),
                quiet=texts(quiet),
                covariates=inputs.names(covariates),
                interventions=inputs.name(interventions),
                locations=inputs.name(locations),
                files=inputs.files,
            )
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
