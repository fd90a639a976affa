"""An RPC's replies as one JSON document, CSV table or file, and its failure as JSON.

This is protobuf's JSON mapping, but that every integer is a number, NaN and unset values are null,
and fields keep the contract's names.
"""

from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import Any, NamedTuple

from google.protobuf.json_format import MessageToDict
from google.protobuf.message_factory import GetMessageClass
from google.protobuf.struct_pb2 import Struct
from google.rpc import code_pb2, status_pb2
from pydantic import ConfigDict, TypeAdapter

from causecast.errors import Error
from causecast.exports import ByColumn, csv_lines
from causecast.transport.columns import Columns, column_of, rows_of, without_nan
from causecast.transport.records import unpack

Record = dict[str, Any]

MAX_WHOLE_BYTES = 2**16
"""A longer reply is written as it is sent."""
ROWS_PER_PIECE = 5_000
_json = TypeAdapter[Any](Any, config=ConfigDict(ser_json_inf_nan="strings")).dump_json
"""It is three times as fast as the standard library's, and writes infinity as "Infinity"."""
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
    headers, pieces = _written(method, parts, as_csv)
    is_short = sum(map(len, parts)) <= MAX_WHOLE_BYTES
    return Reply(200, headers, b"".join(pieces) if is_short else pieces)


def _written(
    method: Any, parts: Sequence[bytes], as_csv: bool
) -> tuple[dict[str, str], Iterator[bytes]]:
    """A stream's first message has everything but the later rows, or the later bytes."""
    messages: list[Any] = list(map(GetMessageClass(method.output_type).FromString, parts))
    if method.name.startswith("Export"):
        return {"content-type": "application/octet-stream"}, (one.data for one in messages)
    first = messages[0]
    if as_csv and first.DESCRIPTOR.name == "Operation" and first.HasField("response"):
        messages = [first := unpack(first.response)]
    head = to_record(first)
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
        return headers, _csv(_tables(head, messages))
    if method.server_streaming:
        return headers, _json_stream(head, messages)
    return headers, iter([_json(head)])


def _pieces(messages: Sequence[Any]) -> Iterator[Any]:
    """A stream's rows, some at a time, as messages or in Arrow."""
    rows = rows_of(messages)
    return (rows[at : at + ROWS_PER_PIECE] for at in range(0, len(rows) or 1, ROWS_PER_PIECE))


def _json_stream(head: Record, messages: Sequence[Any]) -> Iterator[bytes]:
    head.pop("rows", None)
    field = messages[0].DESCRIPTOR.fields_by_name.get("rows")
    yield _json(head | {"rows": []}).removesuffix(b"]}")
    for at, piece in enumerate(_pieces(messages)):
        if field:
            rows = _to_records(field.message_type, piece)
        else:
            rows = [*ByColumn({k: without_nan(cells) for k, cells in piece.to_pydict().items()})]
        yield b"," * bool(at) + _json(rows)[1:-1]
    yield b"]}"


def _tables(head: Record, messages: Sequence[Any]) -> Iterator[dict[str, list[Any]]]:
    """The answer's table in pieces, by column: its rows as in the Python client's frames, or the
    figures of each item on its page, or else its own figures as one row."""
    fields = (first := messages[0]).DESCRIPTOR.fields_by_name
    if "data" in fields and "rows" not in fields:
        return (piece.to_pydict() for piece in _pieces(messages))
    if "next_page_token" in fields:
        items = head[first.DESCRIPTOR.fields[0].name]
    elif not isinstance(items := head.get("rows"), list):
        items = [head]
    elif (kind := GetMessageClass(fields["rows"].message_type)) is not Struct:
        return (Columns(kind, piece, first) for piece in _pieces(messages))
    rows = [dict(_figures(item)) for item in items]
    names = head["columns"] if items is head.get("rows") else dict.fromkeys(chain(*rows))
    return iter([{name: [row.get(name) for row in rows] for name in names or ["name"]}])


def _figures(record: Record, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in record.items():
        if isinstance(value, dict):
            yield from _figures(value, f"{prefix}{name}.")
        elif not (isinstance(value, list) or name == "@type"):
            yield prefix + name, value


def _csv(tables: Iterator[dict[str, list[Any]]]) -> Iterator[bytes]:
    for at, table in enumerate(tables):
        columns = ([name] * (not at) + without_nan(cells) for name, cells in table.items())
        yield csv_lines(columns).encode()


def to_record(message: Any) -> Any:
    return _to_records(message.DESCRIPTOR, [message])[0]


def _to_records(kind: Any, messages: Any) -> list[Any]:
    """A field at a time, as an answer has many rows. A message that is unset is left out."""
    if kind.file.package == "google.protobuf":
        convert = {"Any": _any, "Struct": _struct, "Value": _struct}.get(kind.name, MessageToDict)
        return list(map(convert, messages))
    fields = [field for field in kind.fields if field.type != field.TYPE_BYTES]
    records = [*ByColumn({one.name: _plain(one, column_of(one, messages)) for one in fields})]
    for name in (field.name for field in fields if field.message_type):
        for record in (record for record in records if record[name] is None):
            del record[name]
    return records or [{} for _ in range(len(messages))]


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
    return without_nan(values) if field.type == field.TYPE_DOUBLE else values


def _any(packed: Any) -> Record:
    """A list of jobs gives only the type of each response, and zeros would pass for figures."""
    return {"@type": packed.type_url} | (to_record(unpack(packed)) if packed.value else {})


def _struct(value: Any) -> Any:
    """protobuf's own mapping refuses a Struct that holds NaN."""
    if value.DESCRIPTOR.name == "Struct":
        return {name: _struct(value.fields[name]) for name in sorted(value.fields)}
    is_number = value.HasField("number_value")
    return without_nan([value.number_value])[0] if is_number else MessageToDict(value)
