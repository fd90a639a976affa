"""An RPC's replies as one JSON document, CSV table or file, and its failure as JSON.

This is protobuf's JSON mapping, but that every integer is a number, NaN and unset values are null,
and fields keep the contract's names.
"""

import csv
import io
import json
import math
from collections.abc import Callable, Iterator, Sequence
from functools import cache, lru_cache
from itertools import chain
from typing import Any, NamedTuple

import pyarrow as pa
from google.protobuf.json_format import MessageToDict
from google.protobuf.message_factory import GetMessageClass
from google.protobuf.struct_pb2 import Struct
from google.rpc import code_pb2, status_pb2

from causecast.errors import Error
from causecast.exports import defuse
from causecast.transport.columns import Columns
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
    pieces = (list(map(to_record, part.rows)) for part in messages)
    return Reply(200, headers, _json_stream(head, pieces))


def _arrow(messages: Iterator[Any]) -> list[pa.RecordBatch]:
    table = pa.ipc.open_stream(b"".join(part.data for part in messages)).read_all()
    return table.to_batches(ROWS_PER_PIECE) or [pa.RecordBatch.from_pylist([], table.schema)]


def _finite_rows(batch: pa.RecordBatch) -> list[Record]:
    return [{name: _number(cell) for name, cell in row.items()} for row in batch.to_pylist()]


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
        lines = chain([] if at else [list(table)], zip(*table.values(), strict=True))
        cells = ([defuse(cell) if cell == cell else None for cell in line] for line in lines)
        csv.writer(text := io.StringIO()).writerows(cells)
        yield text.getvalue().encode()


def to_record(message: Any) -> Any:
    return _converter(message.DESCRIPTOR)(message)


@cache
def _converter(kind: Any) -> Callable[[Any], Any]:
    """What depends only on a message's type is worked out once, as an answer has many rows."""
    if kind.full_name == "google.protobuf.Any":
        return lambda packed: {"@type": packed.type_url} | to_record(unpack(packed))
    if kind.name in ("Struct", "Value") and kind.file.package == "google.protobuf":
        return _struct
    if kind.file.package == "google.protobuf":
        return MessageToDict
    fields = [
        (field.name, _field_converter(field), field.has_presence, bool(field.message_type))
        for field in kind.fields
        if field.type != field.TYPE_BYTES
    ]

    def convert(message: Any) -> Record:
        record = {}
        for name, plain, is_optional, is_message in fields:
            if not is_optional or message.HasField(name):
                record[name] = plain(getattr(message, name))
            elif not is_message:
                record[name] = None
        return record

    return convert


def _field_converter(field: Any) -> Callable[[Any], Any]:
    if field.message_type and field.message_type.GetOptions().map_entry:
        inner = _field_converter(field.message_type.fields_by_name["value"])
        return lambda entries: {key: inner(entries[key]) for key in sorted(entries)}
    one: Callable[[Any], Any] = to_record if field.message_type else _number
    if field.enum_type:
        one = {value.number: value.name for value in field.enum_type.values}.get
    return (lambda values: list(map(one, values))) if field.is_repeated else one


def _struct(value: Any) -> Any:
    """protobuf's own mapping refuses a Struct that holds NaN."""
    if value.DESCRIPTOR.name == "Struct":
        return {name: _struct(value.fields[name]) for name in sorted(value.fields)}
    return _number(value.number_value) if value.HasField("number_value") else MessageToDict(value)


def _number(value: Any) -> Any:
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else json.dumps(value)
    return value
