"""Messages as plain Python values, or as frames."""

from collections.abc import Iterable
from datetime import UTC
from typing import TYPE_CHECKING, Any, cast

from google.protobuf import any_pb2, descriptor_pool, message_factory
from google.protobuf.message import Message
from google.protobuf.timestamp_pb2 import Timestamp

from causecast.errors import to_notes, warn
from causecast.exports import ByColumn
from causecast.transport.columns import Columns, without_nan

if TYPE_CHECKING:
    import pandas as pd


def to_record(message: Message) -> dict[str, Any]:
    """Every field by its name, with None for one that is unset."""
    return {
        field.name: None
        if field.has_presence and not message.HasField(field.name)
        else _plain(getattr(message, field.name))
        for field in message.DESCRIPTOR.fields
    }


def unpack(packed: any_pb2.Any) -> Any:
    kind = descriptor_pool.Default().FindMessageTypeByName(packed.TypeName())
    return message_factory.GetMessageClass(kind).FromString(packed.value)


def _plain(value: Any) -> Any:
    if isinstance(value, Timestamp):
        return value.ToDatetime(UTC).isoformat(timespec="seconds")
    if isinstance(value, Message):
        return to_record(value)
    if isinstance(value, str | bytes | int | float):
        return value
    if hasattr(value, "keys"):
        return {key: _plain(item) for key, item in value.items()}
    return [_plain(item) for item in value]


def to_frame(kind: type[Message], rows: Iterable[Message]) -> "pd.DataFrame":
    return Columns(kind, rows).frame()


def to_answer(kind: type[Message], reply: Any) -> "pd.DataFrame":
    """A reply's rows, with its other fields in `attrs`, and its warnings raised as Python's own."""
    frame = to_frame(kind, reply.rows)
    about = [field.name for field in reply.DESCRIPTOR.fields if not field.is_repeated]
    frame.attrs = {name: getattr(reply, name) for name in about} | {
        "warnings": to_notes(reply.warnings)
    }
    warn(frame.attrs["warnings"], stacklevel=4)
    return frame


def to_rows(frame: "pd.DataFrame") -> list[dict[str, Any]]:
    return [*ByColumn(to_columns(frame))]


def to_columns(frame: "pd.DataFrame | Columns") -> dict[str, list[Any]]:
    """Plain values, with None for NaN, and dates without a time if none has one."""
    if isinstance(frame, Columns):
        return {name: without_nan(cells) for name, cells in frame.items()}
    dates = frame.select_dtypes("datetime")
    has_times = any((column > column.dt.normalize()).any() for _, column in dates.items())
    layout = "%Y-%m-%dT%H:%M" if has_times else "%Y-%m-%d"
    columns = {}
    for name, column in frame.items():
        if name in dates:  # Each is written once, however many rows have it.
            codes, distinct = column.factorize(use_na_sentinel=False)
            values = (
                cast("pd.DatetimeIndex", distinct).strftime(layout).to_numpy(object)[codes].tolist()
            )
        else:
            values = column.tolist()
        columns[str(name)] = values
        for at in column.isna().to_numpy().nonzero()[0].tolist():
            values[at] = None
    return columns
