"""Between messages and the models' dataclasses and frames, whose fields share their names."""

from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import MISSING, Field, asdict, fields, is_dataclass
from itertools import repeat
from typing import TYPE_CHECKING, Any, TypeVar, get_args

import pyarrow as pa
from google.protobuf.message import Message

from causecast.v1.common_pb2 import form
from causecast.v1.graphs_pb2 import Edge
from causecast_server.calls.call import current
from causecast_server.store import Store
from causecast_server.store.tables import encode_table

if TYPE_CHECKING:
    import pandas as pd
    from _typeshed import DataclassInstance

BYTES_PER_MESSAGE = 1_000_000
MAX_MESSAGE_BYTES = 3_800_000
"""Clients refuse one of over 4 MiB, and an operation wraps its result."""

Options = TypeVar("Options", bound="DataclassInstance")


def to_options(
    kind: type[Options], *messages: Message, store: Store | None = None, **converted: object
) -> Options:
    """The dataclass `kind`, from the fields of messages and any that the caller has `converted`.

    A field that is unset keeps the dataclass's default. A nested message becomes the dataclass
    of that field or, if there is no such field, gives its own fields. Tables open from `store`.
    """
    declared = {field.name: field for field in fields(kind)}
    values = {name: tuple(one) if isinstance(one, list) else one for name, one in converted.items()}
    for descriptor, value, is_set in _flattened(messages, declared):
        if (name := descriptor.name) in converted or not (is_set or _is_required(declared, name)):
            continue
        if store and _is_table(descriptor):
            tables = tuple(store.datasets.open(one, name) for one in _several(value))
            values[name] = tables if descriptor.is_repeated else tables[0]
        else:
            values[name] = _plain(value, declared[name].type, store)
    return kind(**values)


def tables_in(message: Message) -> list[str]:
    """The datasets that a request names, in fields of the form "table". It must name the first."""
    found = (value for field, value, _ in _flattened([message], ()) if _is_table(field))
    return [name for at, one in enumerate(found) for name in _several(one) if name or not at]


def _flattened(messages: Iterable[Message], whole: Container[str]) -> Iterator[tuple[Any, ...]]:
    """Each field's descriptor, value and whether it is set, through the nested messages that are
    not named in `whole`."""
    for message in messages:
        given = {descriptor.name for descriptor, _ in message.ListFields()}
        for descriptor in message.DESCRIPTOR.fields:
            value = getattr(message, name := descriptor.name)
            if isinstance(value, Message) and name not in whole:
                yield from _flattened([value], whole)
            else:
                yield descriptor, value, name in given


def _plain(value: Any, hint: Any, store: Store | None) -> Any:
    """Lists become tuples, maps dicts, and messages the dataclass that the type hint mentions."""
    if isinstance(value, str | bytes | int | float):
        return value
    if isinstance(value, Mapping):
        return {key: _plain(value[key], hint, store) for key in sorted(value)}
    if not isinstance(value, Message):
        return tuple(_plain(item, hint, store) for item in value)
    if not (kind := next(_dataclasses_in(hint), None)):
        # A message of one field, such as a Tier, stands for that field.
        (only,) = value.DESCRIPTOR.fields
        return _plain(getattr(value, only.name), hint, store)
    if isinstance(value, Edge):
        return kind(value.source, value.target, value.arrow or "->")
    return to_options(kind, value, store=store)


def _dataclasses_in(hint: Any) -> Iterator[Any]:
    if is_dataclass(hint):
        yield hint
    for inner in get_args(hint):
        yield from _dataclasses_in(inner)


def _is_required(declared: Mapping[str, "Field[Any]"], name: str) -> bool:
    return name in declared and declared[name].default is declared[name].default_factory is MISSING


def _is_table(descriptor: Any) -> bool:
    return bool(descriptor.GetOptions().Extensions[form] == "table")


def _several(value: str | Sequence[str]) -> Sequence[str]:
    return [value] if isinstance(value, str) else value


def as_messages(items: Iterable["DataclassInstance"]) -> list[Any]:
    """Dataclasses as a message's constructor accepts them."""
    return [asdict(item) for item in items]


def records(frame: "pd.DataFrame") -> list[Any]:
    """Rows that a message's constructor accepts, with each NaN left unset."""
    gaps = frame.isna()
    known = {name: frame[name].tolist() for name in frame.columns if not gaps[name].all()}
    rows = list(map(dict, map(zip, repeat(known), zip(*known.values(), strict=True))))
    for name in known:
        for at in gaps[name].to_numpy().nonzero()[0].tolist():
            del rows[at][name]
    return rows or [{} for _ in range(len(frame))]


def in_chunks(data: bytes | memoryview) -> Iterator[bytes]:
    view = memoryview(data)
    for start in range(0, len(view), BYTES_PER_MESSAGE):
        yield bytes(view[start : start + BYTES_PER_MESSAGE])


def in_replies(frame: "pd.DataFrame", extra_bytes: int = 0) -> Iterator[dict[str, Any]]:
    """The rows of at least one message, each well under gRPC's limit of 4 MiB. Making a message of
    each row takes ten times as long as most answers do, so a long one goes as Arrow if it may."""
    longest = max(map(len, frame["location"].unique()), default=0)
    size = max(1, BYTES_PER_MESSAGE // (200 + 4 * longest + extra_bytes))
    if len(frame) > size and current.call.takes_arrow:
        yield {"rows": []}
        table = pa.Table.from_pandas(frame, preserve_index=False, nthreads=1)
        yield from ({"rows": [], "data": data} for data in in_chunks(encode_table(table)))
    else:
        for start in range(0, len(frame) or 1, size):
            yield {"rows": records(frame.iloc[start : start + size])}
