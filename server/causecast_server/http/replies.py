"""An RPC's replies as one JSON document, CSV table or file, and its failure as JSON.

This is protobuf's JSON mapping, but that every integer is a number, NaN and unset values are null,
and fields keep the contract's names.
"""

import json
import math
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import chain, islice
from typing import Any, NamedTuple

import pyarrow as pa
from google.protobuf.json_format import MessageToDict
from google.protobuf.message_factory import GetMessageClass
from google.protobuf.struct_pb2 import Struct
from google.rpc import code_pb2, status_pb2

from causecast.errors import Error
from causecast.exports import csv_lines
from causecast.transport.columns import Columns, as_rows, column_of
from causecast.transport.records import unpack

Record = dict[str, Any]

MAX_KEPT_BYTES = 2**16
"""Replies up to this size are kept as text, as writing it takes longer than a repeated forecast."""
ROWS_PER_PIECE = 5_000
STATUSES = {
    "INVALID_ARGUMENT": 400,
    "FAILED_PRECONDITION": 400,
    "UNAUTHENTICATED": 401,
    "PERMISSION_DENIED": 403,
    "NOT_FOUND": 404,
    "METHOD_NOT_ALLOWED": 405,
    "UPLOAD_STALLED": 408,
    "ALREADY_EXISTS": 409,
    "ABORTED": 409,
    "FILE_TOO_LARGE": 413,
    "RESOURCE_EXHAUSTED": 429,
    "CANCELLED": 499,
    "UNAVAILABLE": 503,
    "DEADLINE_EXCEEDED": 504,
}
"""By reason or else by code, as google/rpc/code.proto gives them. Any other is 500."""


class Reply(NamedTuple):
    status: int
    headers: dict[str, str]
    body: bytes | Iterator[bytes]
    """A large one is written as it is sent."""


def to_failure(status: status_pb2.Status) -> Reply:
    """As AIP-193 lays it out, with the reason and the field also at the top."""
    error, code = Error.from_status(status), code_pb2.Code.Name(status.code)
    number = STATUSES.get(error.reason) or STATUSES.get(code, 500)
    headers = {"content-type": "application/json"}
    if number == 401:
        headers["www-authenticate"] = "Bearer"
    elif number == 503 or error.reason in ("SERVER_BUSY", "QUEUE_FULL"):
        headers["retry-after"] = "1"
    about = {"code": number, "status": code, "reason": error.reason, "field": error.field}
    return Reply(number, headers, _json({"error": to_record(status) | about}))


def to_reply(method: Any, parts: Sequence[bytes], as_csv: bool) -> Reply:
    small = sum(map(len, parts)) <= MAX_KEPT_BYTES
    return _kept_reply(method, tuple(parts), as_csv) if small else _reply(method, parts, as_csv)


@lru_cache(maxsize=128)
def _kept_reply(method: Any, parts: Sequence[bytes], as_csv: bool) -> Reply:
    status, headers, pieces = _reply(method, parts, as_csv)
    return Reply(status, headers, b"".join(pieces))  # type: ignore[arg-type]


def _reply(method: Any, parts: Sequence[bytes], as_csv: bool) -> Reply:
    """A stream's first message has everything but the later rows, or the later bytes."""
    messages: Iterator[Any] = map(GetMessageClass(method.output_type).FromString, parts)
    if method.name.startswith("Export"):
        return Reply(200, {"content-type": "application/octet-stream"}, (m.data for m in messages))
    first = next(messages)
    if as_csv and first.DESCRIPTOR.name == "Operation" and first.HasField("response"):
        first = unpack(first.response)
    head, messages = to_record(first), chain([first], messages)
    source = head["source"] if isinstance(head.get("source"), dict) else head
    about = {
        "content-type": "text/csv; charset=utf-8" if as_csv else "application/json",
        # A CSV file has no other place for these.
        "causecast-warnings": ", ".join(note["reason"] for note in head.get("warnings", ())),
        "causecast-model": "{model}@{version}".format_map(source) if "model" in source else "",
        "causecast-next-page": head.get("next_page_token", ""),
    }
    headers = {name: value for name, value in about.items() if value}
    if as_csv:
        return Reply(200, headers, _csv(_tables(first, head, messages)))
    if not method.server_streaming:
        return Reply(200, headers, iter([_json(head)]))
    if "data" in first.DESCRIPTOR.fields_by_name:
        return Reply(200, headers, _json_stream(head, map(_finite_rows, _arrow(messages))))
    kind = first.DESCRIPTOR.fields_by_name["rows"].message_type
    pieces = (_to_records(kind, list(part.rows)) for part in messages)
    return Reply(200, headers, _json_stream(head, pieces))


def _arrow(messages: Iterator[Any]) -> list[pa.RecordBatch]:
    table = pa.ipc.open_stream(b"".join(part.data for part in messages)).read_all()
    return table.to_batches(ROWS_PER_PIECE) or [pa.RecordBatch.from_pylist([], table.schema)]


def _finite_rows(batch: pa.RecordBatch) -> list[Record]:
    return as_rows({name: map(_number, cells) for name, cells in batch.to_pydict().items()})


def _json_stream(head: Record, pieces: Iterator[list[Record]]) -> Iterator[bytes]:
    head.pop("rows", None)
    yield _json(head | {"rows": []}).removesuffix(b"]}")
    for at, rows in enumerate(filter(None, pieces)):
        yield b"," * bool(at) + _json(rows)[1:-1]
    yield b"]}"


def _json(document: object) -> bytes:
    return json.dumps(document, separators=(",", ":"), allow_nan=False, default=str).encode()


def _tables(first: Any, head: Record, messages: Iterator[Any]) -> Iterator[dict[str, list[Any]]]:
    """The answer's table in pieces, by column: its Arrow stream, or its rows or page as in the
    Python client's frames, or else its own figures as one row."""
    fields = first.DESCRIPTOR.fields_by_name
    name = first.DESCRIPTOR.fields[0].name if "next_page_token" in fields else "rows"
    if "data" in fields:
        return (batch.to_pydict() for batch in _arrow(messages))
    if not isinstance(head.get(name), list):
        return iter([dict(_figures(head))])
    kind = GetMessageClass(fields[name].message_type)
    if kind is Struct:
        return iter(
            [{column: [row.get(column) for row in head[name]] for column in head["columns"]}]
        )
    return (Columns(kind, getattr(part, name), first) for part in messages)


def _figures(record: Record, prefix: str = "") -> Iterator[tuple[str, list[Any]]]:
    for name, value in record.items():
        if isinstance(value, dict):
            yield from _figures(value, f"{prefix}{name}.")
        elif not (isinstance(value, list) or name == "@type"):
            yield prefix + name, [value]


def _csv(tables: Iterator[dict[str, list[Any]]]) -> Iterator[bytes]:
    for at, table in enumerate(tables):
        columns = (
            [name] * (not at) + [c if c == c else None for c in cells]
            for name, cells in table.items()
        )
        yield csv_lines(columns).encode()


def to_record(message: Any) -> Any:
    return _to_records(message.DESCRIPTOR, [message])[0]


def _to_records(kind: Any, messages: Sequence[Any]) -> list[Any]:
    """A field at a time, as an answer has many rows. A message that is unset is left out."""
    if kind.file.package == "google.protobuf":
        convert = {"Any": _any, "Struct": _struct, "Value": _struct}.get(kind.name, MessageToDict)
        return list(map(convert, messages))
    fields = [field for field in kind.fields if field.type != field.TYPE_BYTES]
    records = as_rows({field.name: _plain(field, column_of(field, messages)) for field in fields})
    for name in (field.name for field in fields if field.message_type):
        for record in (record for record in records if record[name] is None):
            del record[name]
    return records or [{} for _ in messages]


def _plain(field: Any, values: list[Any], *, are_items: bool = False) -> list[Any]:
    """One field's values in several messages."""
    kind = field.message_type
    if kind and kind.GetOptions().map_entry:
        inner = kind.fields_by_name["value"]
        return [{key: _plain(inner, [one[key]])[0] for key in sorted(one)} for one in values]
    if field.is_repeated and not are_items:
        lists = [one[:] for one in values]
        items = iter(_plain(field, list(chain.from_iterable(lists)), are_items=True))
        return [one and list(islice(items, len(one))) for one in lists]
    if kind:
        found = [value for value in values if value is not None]
        known = iter(found and _to_records(kind, found))
        return [None if value is None else next(known) for value in values]
    if field.enum_type:
        return [field.enum_type.values_by_number[value].name for value in values]
    return list(map(_number, values)) if field.type == field.TYPE_DOUBLE else values


def _any(packed: Any) -> Record:
    """A list of jobs gives only the type of each response, and zeros would pass for figures."""
    return {"@type": packed.type_url} | (to_record(unpack(packed)) if packed.value else {})


def _struct(value: Any) -> Any:
    """protobuf's own mapping refuses a Struct that holds NaN."""
    if value.DESCRIPTOR.name == "Struct":
        return {name: _struct(value.fields[name]) for name in sorted(value.fields)}
    return _number(value.number_value) if value.HasField("number_value") else MessageToDict(value)


def _number(value: Any) -> Any:
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else json.dumps(value)
    return value
