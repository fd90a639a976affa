"""The result of `estimate_effect`."""

import math
from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

from causecast.connection import Connection
from causecast.errors import to_notes
from causecast.records import to_frame, to_record
from causecast.reports import Reportable
from causecast.v1 import effects_pb2 as pb
from causecast.v1.graphs_pb2 import AdjustedVariable
from causecast.wording import contrast

if TYPE_CHECKING:
    import pandas as pd


class Study(Reportable):
    """Has every field of the `Study` message as an attribute, with None for one that is unset."""

    def __init__(self, connection: Connection, message: pb.Study) -> None:
        self._connection, self._message, self._index = connection, message, None
        self.name: str = message.name
        self.warnings = to_notes(message.warnings)

    def __getattr__(self, name: str) -> Any:
        if name not in pb.Study.DESCRIPTOR.fields_by_name:
            raise AttributeError(f"A study has no {name!r}.")
        return self.to_dict()[name]

    def __dir__(self) -> Iterable[str]:
        return {*super().__dir__(), *pb.Study.DESCRIPTOR.fields_by_name}

    def __repr__(self) -> str:
        return "\n".join([*(f"Warning: {note}" for note in self.warnings), self.headline])

    def to_dict(self) -> dict[str, Any]:
        return to_record(self._message)

    @property
    def headline(self) -> str:
        message = self._message
        if not message.HasField("estimate"):
            return f"Balance for the {message.estimand.upper()} of {contrast(self.to_dict())}"
        # Three digits of the standard error, and never fewer than two decimals.
        places = 2 - math.floor(math.log10(message.std_error)) if message.std_error > 0 else 2
        estimate, low, high, error = (
            f"{value:.{min(max(places, 2), 12)}f}"
            for value in (message.estimate, message.ci_low, message.ci_high, message.std_error)
        )
        return (
            f"{message.estimand.upper()} of {contrast(self.to_dict())} on {message.outcome}: "
            f"{estimate} (95% interval {low} to {high}, SE {error})"
        )

    @cached_property
    def balance(self) -> "pd.DataFrame":
        return to_frame(pb.Balance, self._message.balance)

    @cached_property
    def adjusted_for(self) -> "pd.DataFrame":
        """variable, why: what the graph chose, if there was one."""
        return to_frame(AdjustedVariable, self._message.adjustment.covariates)

    @cached_property
    def subgroups(self) -> "pd.DataFrame":
        return to_frame(pb.SideEstimate, self._message.subgroups)

    @cached_property
    def methods(self) -> "pd.DataFrame":
        return to_frame(pb.SideEstimate, self._message.methods)

    def rows(self) -> "pd.DataFrame":
        """id (or row, from 1), treated, propensity, weight. They are kept for seven days."""
        return self._read("rows")

    def matches(self) -> "pd.DataFrame":
        """id, match_id, share: each row of the estimand with its matches."""
        return self._read("matches")

    def labelled_by(self, table: object) -> Self:
        """Identify rows by a pandas frame's index, in place of the server's numbers from 1."""
        self._index = getattr(table, "index", None) if hasattr(table, "iloc") else None
        return self

    def _read(self, part: str) -> "pd.DataFrame":
        from causecast.frames import from_arrow_chunks

        request = pb.ReadStudyRowsRequest(name=self.name, part=part)
        chunks = self._connection.stream(self._connection.effects.ReadStudyRows, request)
        frame = from_arrow_chunks(chunk.data for chunk in chunks)
        if self._index is not None:
            for column in {"row", "match_row"} & set(frame):
                frame[column] = self._index[frame[column] - 1].to_numpy()
            return frame.rename(columns={"row": "id", "match_row": "match_id"})
        return frame
