"""Between messages and the models' dataclasses and frames, whose fields share their names."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import MISSING, asdict, fields
from typing import TYPE_CHECKING, Any, TypeVar

from google.protobuf.message import Message

if TYPE_CHECKING:
    import pandas as pd
    from _typeshed import DataclassInstance

BYTES_PER_MESSAGE = 1_000_000
LARGEST_MESSAGE = 3_800_000
"""Clients refuse one of over 4 MiB, and an operation wraps its result."""

Options = TypeVar("Options", bound="DataclassInstance")


def to_options(kind: type[Options], message: Message, **converted: object) -> Options:
    """A field that the message leaves unset keeps the dataclass's default."""
    values = {
        field.name: getattr(message, field.name)
        for field in fields(kind)
        if field.default is MISSING and field.name not in converted
    }
    values |= {field.name: value for field, value in message.ListFields()} | converted
    return kind(
        **{
            name: tuple(value)
            if isinstance(value, Sequence) and not isinstance(value, str)
            else value
            for name, value in values.items()
        }
    )


def as_messages(items: Iterable["DataclassInstance"]) -> list[Any]:
    """Dataclasses as a message's constructor accepts them."""
    return [asdict(item) for item in items]


def records(frame: "pd.DataFrame") -> list[Any]:
    """Rows that a message's constructor accepts, with each NaN left unset."""
    names = list(frame.columns)
    rows = zip(*(frame[name].tolist() for name in names), strict=True)
    return [
        {name: value for name, value in zip(names, row, strict=True) if value == value}
        for row in rows
    ]


def in_chunks(data: bytes | memoryview) -> Iterator[bytes]:
    view = memoryview(data)
    for start in range(0, len(view), BYTES_PER_MESSAGE):
        yield bytes(view[start : start + BYTES_PER_MESSAGE])


def in_parts(frame: "pd.DataFrame", extra_bytes: int = 0) -> Iterator["pd.DataFrame"]:
    """At least one part, each well under gRPC's 4 MiB limit on a message."""
    longest = max(map(len, frame["location"].unique()), default=0)
    size = max(1, BYTES_PER_MESSAGE // (200 + 4 * longest + extra_bytes))
    for start in range(0, max(len(frame), 1), size):
        yield frame.iloc[start : start + size]
