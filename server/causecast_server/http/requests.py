"""From a path, a query string and a JSON body to an RPC's request.

Fields are gathered as JSON, so protobuf's own mapping checks and converts every value.
"""

import json
from collections.abc import Iterator
from functools import cache
from typing import Any

from google.protobuf import json_format
from google.protobuf.message import Message
from google.protobuf.message_factory import GetMessageClass

from causecast.v1.common_pb2 import form, keyword
from causecast_models.errors import InvalidInput, invalid_option, listing, quote, unknown

Fields = dict[str, Any]
"""A message, as JSON."""

NEW_NAMES = ("model_id", "graph_id", "dataset_id")
"""The fields that Python calls `name`."""


def from_json(kind: Any, body: bytes) -> Any:
    try:
        return _spelt_out(kind, json.loads(body))
    except (ValueError, RecursionError) as error:
        raise InvalidInput("MALFORMED_REQUEST", f"The body is not JSON: {error}.") from None


def to_message(kind: Any, fields: Fields) -> Message:
    try:
        message: Message = json_format.ParseDict(fields, GetMessageClass(kind)())
    except (json_format.ParseError, ArithmeticError) as error:
        raise InvalidInput("MALFORMED_REQUEST", str(error)) from None
    return message


def _spelt_out(kind: Any, fields: Any) -> Any:
    """The same, with every field under its name in the contract. A misspelt one is an error."""
    if isinstance(fields, list):
        return [_spelt_out(kind, item) if isinstance(item, dict) else item for item in fields]
    if not (isinstance(fields, dict) and _has_fields(kind)):
        return fields
    found = {}
    for name, value in fields.items():
        if not (field := _named_fields(kind).get(name)):
            raise unknown("field", name, kind.fields_by_name, field=ascii(name)[1:-1])
        if field.type == field.TYPE_DOUBLE and isinstance(value, bool):  # It would pass as 0 or 1.
            raise invalid_option(field.name, "is a number")
        found[field.name] = _spelt_out(field.message_type, value)
    return found


@cache
def leaves(kind: Any) -> dict[str, Any]:
    """The fields that a query can set, by their paths, such as `options.outcome`."""
    found: dict[str, Any] = {}
    for field in kind.fields:
        if not field.is_repeated and _has_fields(field.message_type):
            found |= {f"{field.name}.{k}": v for k, v in leaves(field.message_type).items()}
        elif field.type != field.TYPE_BYTES:
            found[field.name] = field
    return found


@cache
def table_paths(kind: Any) -> list[str]:
    return [k for k, v in leaves(kind).items() if v.GetOptions().Extensions[form] == "table"]


@cache
def parameters(kind: Any) -> dict[str, list[str]]:
    """The paths that each name in a query could mean. A field answers to its path, to its own name
    and to its name in Python, and the least nested field has first claim on a name."""
    found: dict[str, list[str]] = {}
    for path, field in sorted(leaves(kind).items(), key=lambda item: item[0].count(".")):
        names = [field.name, field.json_name, field.GetOptions().Extensions[keyword]]
        names += ["name"] if field.name in NEW_NAMES else []
        names += path.split(".")[-2:-1] if _is_alone(field) else []
        for name in dict.fromkeys(filter(None, names)):
            rivals = found.setdefault(name, [])
            if not rivals or rivals[0].count(".") == path.count("."):
                rivals.append(path)
    return found | {path: [path] for path in leaves(kind)}


def set_parameter(kind: Any, fields: Fields, name: str, text: str) -> None:
    """A list is given by repeating its name, and a map's entry as `name.key`."""
    known = parameters(kind)
    prefix, key = next((pair for pair in _splits(name) if pair[0] in known), (name, None))
    if len(paths := known.get(prefix, [])) > 1:
        raise invalid_option(prefix, f"could mean {listing(paths)}. Write the one you mean")
    if not paths or (key is not None and not _is_map(leaves(kind)[paths[0]].message_type)):
        raise unknown("field", name, known, field=name)
    field, steps = leaves(kind)[paths[0]], paths[0].split(".")
    if _is_map(field.message_type):
        if key is None and _is_alone(field):  # Such as treatments=dialogue, or none at all.
            parent_of(fields, [*steps, text], create=True).update({text: ""} if text else {})
            return
        if key is None:
            raise invalid_option(name, f"is written as {name}.KEY=VALUE")
        steps, field = [*steps, key], field.message_type.fields_by_name["value"]
        if _has_fields(field.message_type):  # A list as a map's value is a message of one field.
            field = field.message_type.fields[0]
            steps.append(field.name)
    value = to_flag(name, text) if field.type == field.TYPE_BOOL else text
    is_numbers = field.is_repeated and field.type != field.TYPE_STRING
    put(fields, steps, text.split(",") if is_numbers else [value] if field.is_repeated else value)


def to_flag(name: str, text: str) -> bool:
    if text.lower() not in ("", "true", "1", "false", "0"):
        raise invalid_option(name, f"is true or false, not {quote(text)}")
    return text.lower() not in ("false", "0")


def put(fields: Fields, steps: list[str], value: Any) -> None:
    """Set a nested field, or add to it if it is a list."""
    parent = parent_of(fields, steps, create=True)
    if isinstance(earlier := parent.setdefault(steps[-1], value), list) and earlier is not value:
        earlier += value if isinstance(value, list) else [value]
    elif earlier != value:
        raise invalid_option(".".join(steps), "is given twice")


def parent_of(fields: Fields, steps: list[str], *, create: bool = False) -> Fields:
    """The message that holds a nested field."""
    for step in steps[:-1]:
        if create and fields.get(step) is None:
            fields[step] = {}
        if not isinstance(fields := {} if fields.get(step) is None else fields[step], dict):
            raise invalid_option(step, "is a JSON object")
    return fields


def _splits(name: str) -> Iterator[tuple[str, str | None]]:
    yield name, None
    yield from ((name[:at], name[at + 1 :]) for at, mark in enumerate(name[:200]) if mark == ".")


@cache
def _named_fields(kind: Any) -> dict[str, Any]:
    return {name: field for field in kind.fields for name in (field.name, field.json_name)}


def _is_alone(field: Any) -> bool:
    """A message of one field stands for that field."""
    return len(field.containing_type.fields) == 1


def _is_map(kind: Any) -> bool:
    return bool(kind and kind.GetOptions().map_entry)


def _has_fields(kind: Any) -> bool:
    """Maps, and protobuf's own types such as Struct and Duration, have other forms in JSON."""
    return bool(kind) and not _is_map(kind) and kind.file.package != "google.protobuf"
