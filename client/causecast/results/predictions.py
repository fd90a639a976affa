"""Models that answer row by row: a few rows in one call, or a table of them by upload."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, Union

from google.protobuf.message import Message

from causecast.errors import Error, to_notes, warn
from causecast.results.result import Reportable
from causecast.transport.connection import Connection, build
from causecast.transport.uploads import Inputs, TableLike

if TYPE_CHECKING:
    import pandas as pd

Row = Mapping[str, object]
Rows = Union[TableLike, Row, list[Row]]  # noqa: UP007
Call = tuple[Any, type[Message]]
"""A method, and the kind of its request."""
Reader = Callable[[Any], "pd.DataFrame"]
MAX_TYPED_ROWS = 1000


class Predictor(Reportable):
    """Predictions come from the model's current version, unless it was opened as `name@version`."""

    def __init__(self, connection: Connection, message: Any, name: str = "") -> None:
        super().__init__(connection, message)
        self.resource_name: str = name or message.model
        self.name: str = message.model.removeprefix("models/")
        self.version: int = message.version

    def _predict(
        self, rows: Rows, typed: Call, bulk: Call, read: Reader, **fields: object
    ) -> "pd.DataFrame":
        """A frame's own index is kept. `read` makes a frame of the typed call's reply."""
        from causecast.transport.frames import from_arrow_chunks

        connection, fields["name"] = self._connection, self.resource_name
        if isinstance(rows, Mapping) or (isinstance(rows, list) and len(rows) <= MAX_TYPED_ROWS):
            plain = [_plain(row) for row in (rows if isinstance(rows, list) else [rows])]
            frame = read(source := connection.call(typed[0], build(typed[1], rows=plain, **fields)))
        else:
            with Inputs(connection, for_job=False) as inputs:
                request = build(bulk[1], dataset=inputs.name(rows), **fields)
                source, *chunks = connection.stream(bulk[0], request)
            frame = from_arrow_chunks(chunk.data for chunk in chunks)
            if isinstance(rows, type(frame)):
                frame.index = rows.index
        notes = to_notes(source.warnings)
        frame.attrs.update(model=source.model, version=source.version, warnings=notes)
        warn(notes, stacklevel=3)
        return frame


def _plain(row: Row) -> dict[str, object]:
    if not isinstance(row, Mapping):
        raise Error.invalid("INVALID_TABLE", "Each row is a mapping from column to value.", "rows")
    return {str(name): _cell(value) for name, value in row.items()}


def _cell(value: Any) -> object:
    """numpy's scalars become Python's, pandas's gaps None, and dates text."""
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, str | int | float | list | Mapping | None):
        return value
    return None if str(value) in ("<NA>", "NaT") else str(value)
