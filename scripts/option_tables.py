"""Writes `causecast/transport/generated/NAME.py`: the options of Python and the command line.

To add an option:
1. Add a field to the options message in the .proto. Its comment is the help, without the default.
2. Add a field of the same name to the dataclass that the message's `(defaults)` names, with its
   default and its checks.
3. Run `make protos`.

A number or bool must be `optional` unless its default is 0 or false, so that those values can be
told from an unset field. `[(keyword) = "..."]` gives the option another name than the field's.
`[(form) = "..."]` says what a field holds where its type does not: a "table", a "date", a "choice"
that is read in any case, "names" joined by commas, or a "value" that users may give as a number.
`ANNOTATIONS` lists every form. A `GraphSource` goes in the request itself, and the job reads it
with `read_source`.

To give a new request its options, mark it `option (signature) = "dataset treatment"`, which names
the Python method's own parameters. Its other fields become keywords, and so do those of the
messages nested in it, at any depth, which several requests may share. `option (unused)` leaves
some out. `FooBarRequest` then has the TypedDict `FooBarOptions` and the table `FOO_BAR`, which
`Calls._submit` turns into a request and `cli.flags.Flags` into flags. The job reads each options
message with `causecast_server.messages.to_options`.
"""

import dataclasses
import pkgutil
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from contract import Contract, Field, Message

HEADING = '"""Generated from proto/ by `make protos`."""'
IMPORTS = """
from collections.abc import Iterable, Mapping
from typing import TypedDict

from causecast.arguments import Date, Names
from causecast.transport.graph_options import Edges, GraphLike
from causecast.transport.options import Option, RequestOptions
from causecast.transport.uploads import FileOptions, TableLike"""
ANNOTATIONS = {
    "bool": "bool",
    "int": "int",
    "float": "float",
    "text": "str",
    "names": "Names",
    "choice": "str",
    "value": "object",
    "date": "Date",
    "table": "TableLike",
    "GraphSource": "GraphLike",
    "Treatments": "Mapping[str, str | None] | Names",
    "list of int": "int | Iterable[int]",
    "list of float": "float | Iterable[float]",
    "list of text": "Names",
    "list of date": "Date | Iterable[Date]",
    "list of table": "TableLike | list[TableLike]",
    "list of Edge": "Edges",
    "list of undirected": "Edges",
    "list of Tier": "Iterable[Names]",
    "map of text": "Mapping[str, object]",
    "map of float": "Mapping[str, float]",
    "map of sign": "Mapping[str, str | int]",
    "map of Values": "Mapping[str, object]",
}
"""Each form's Python type. `causecast.options` converts it, and `causecast.cli.flags` parses it."""
SCALARS = {
    Field.TYPE_BOOL: "bool",
    Field.TYPE_INT32: "int",
    Field.TYPE_INT64: "int",
    Field.TYPE_DOUBLE: "float",
    Field.TYPE_STRING: "text",
}


class Option(NamedTuple):
    """The arguments of `causecast.options.Option`."""

    keyword: str
    path: str
    form: str
    help: str
    default: object


def modules(contract: Contract) -> Iterator[tuple[str, str]]:
    """The file name and text of a module for each file that has requests with options."""
    for file in contract.files:
        stem = Path(file.name).stem
        if requests := [one for one in file.message_type if "signature" in contract.marks(one)]:
            lines = [HEADING, IMPORTS, f"from causecast.v1 import {stem}_pb2 as pb"]
            for request in requests:
                lines += _declarations(contract, request)
            yield f"{stem}.py", "\n".join(lines) + "\n"


def stated_defaults(contract: Contract, message: Message) -> dict[str, object]:
    """The defaults worth telling a user: those that are neither empty nor off."""
    if not (kind := _dataclass(contract, message)):
        return {}
    return {one.name: one.default for one in dataclasses.fields(kind) if _is_stated(one.default)}


def signature(contract: Contract, request: Message) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The Python method's own parameters, and those of them that may be left out."""
    marked = contract.marks(request)["signature"].split()
    optional = tuple(name[:-1] for name in marked if name.endswith("?"))
    return tuple(name.removesuffix("?") for name in marked), optional


def options_of(contract: Contract, request: Message) -> list[Option]:
    unused = contract.marks(request).get("unused", "").split()
    return [one for one in _options(contract, request) if one.keyword not in unused]


def snake_case(name: str) -> str:
    return re.sub(r"\B(?=[A-Z])", "_", name).lower()


def _declarations(contract: Contract, request: Message) -> Iterator[str]:
    name = request.name.removesuffix("Request")
    arguments, optional = signature(contract, request)
    options = options_of(contract, request)
    keywords = [one.keyword for one in options]
    for keyword in (*arguments, *keywords):
        if (count := keywords.count(keyword)) != 1:
            sys.exit(f"{request.name} has {count} options called {keyword}.")

    reads_files = any(one.form.endswith("table") for one in options)
    yield f"\n\nclass {name}Options({'FileOptions' if reads_files else 'TypedDict'}, total=False):"
    yield f'    """The keyword options of {request.name}."""\n'
    for one in options:
        if one.keyword not in arguments:
            default = "" if one.default is None else f" Default: {one.default!r}."
            yield f"    {one.keyword}: {ANNOTATIONS[one.form]} | None\n    {one.help + default!r}"
    yield f"\n\n{snake_case(name).upper()} = RequestOptions("
    yield f"    pb.{request.name},\n    {arguments!r},\n    {optional!r},\n    ("
    yield from (f"        Option{tuple(one)!r}," for one in options)
    yield "    ),\n)"


def _options(
    contract: Contract, message: Message, prefix: str = "", kind: type | None = None
) -> Iterator[Option]:
    """A nested message that names no dataclass has its fields in its parent's."""
    kind = _dataclass(contract, message) or kind
    for field in message.field:
        form, where = _form(contract, message, field), f"{message.name}.{field.name}"
        if field.name in ("request_id", *contract.marks(message).get("unused", "").split()):
            continue
        if form not in ANNOTATIONS:
            if form not in contract.messages:
                sys.exit(f"{where} is a {form}, which no option can be. See ANNOTATIONS.")
            yield from _options(contract, contract.messages[form], f"{prefix}{field.name}.", kind)
        elif not (comment := contract.comments[message.name, field.name]):
            sys.exit(f"{where} needs a comment, which is its help.")
        else:
            keyword = contract.marks(field).get("keyword", field.name)
            default = _default(kind, field, form, where) if kind else None
            yield Option(keyword, prefix + field.name, form, comment, default)


def _form(contract: Contract, message: Message, field: Field) -> str:
    shape, item = "list of " * (field.label == Field.LABEL_REPEATED), field
    for entry in message.nested_type:
        if field.type_name.endswith(f".{message.name}.{entry.name}"):
            shape, item = "map of ", entry.field[1]
    plain = item.type_name.rpartition(".")[2] or SCALARS.get(item.type, Field.Type.Name(item.type))
    return shape + contract.marks(field).get("form", plain)


def _default(kind: type, field: Field, form: str, where: str) -> object:
    defaults = {one.name: one.default for one in dataclasses.fields(kind)}
    if field.name not in defaults:
        sys.exit(f"{where} is not a field of {kind.__module__}.{kind.__name__}.")
    default = defaults[field.name]
    is_zero_sent = field.proto3_optional or default in (0, dataclasses.MISSING)
    if form in ("bool", "int", "float") and not is_zero_sent:
        sys.exit(f"{where} must be optional, or a 0 or false would be taken for {default}.")
    return default if _is_stated(default) else None


def _is_stated(default: object) -> bool:
    return isinstance(default, str | int | float | tuple) and bool(default)


def _dataclass(contract: Contract, message: Message) -> type | None:
    name = contract.marks(message).get("defaults")
    return pkgutil.resolve_name(f"causecast_models.{name}") if name else None
