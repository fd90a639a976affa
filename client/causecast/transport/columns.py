"""Rows of messages as a table of plain lists. The import of pandas takes longer than a forecast."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import wraps
from operator import attrgetter, methodcaller
from typing import TYPE_CHECKING, Any, ParamSpec

from google.protobuf.message import Message

from causecast.exports import ByColumn

if TYPE_CHECKING:
    import pandas as pd

DATES = ("date", "treatment_date")

Arguments = ParamSpec("Arguments")


class Columns(dict[str, list[Any]]):
    """One for each plain field of `kind`, with None where it is unset. A field exact_NAME that is
    set takes the place of NAME. `heading` is a reply, which may say what each of a row's quantiles
    and regions is."""

    def __init__(self, kind: type[Message], rows: Any, heading: object = None) -> None:
        """`rows` are messages, or an Arrow table of their fields."""
        self.kind, rows = kind, rows if hasattr(rows, "schema") else list(rows)
        self.attrs: dict[str, Any] = {}
        fields = kind.DESCRIPTOR.fields_by_name
        for name, field in fields.items():
            if name == "quantiles":
                both = column_of(fields["exact_quantiles"], rows), column_of(field, rows)
                lists = [exact or whole for exact, whole in zip(*both, strict=True)]
                for at, level in enumerate(getattr(heading, name, ())):
                    self[f"q{level * 100:g}"] = [one[at] if one else math.nan for one in lists]
            elif not (field.is_repeated or field.message_type or field.enum_type):
                self[name] = column_of(field, rows)
            if name == "location" and "regions" in fields:
                for at, region in enumerate(getattr(heading, "regions", ())):
                    lists = column_of(fields["regions"], rows)
                    self[region + "_region" * (region in fields)] = [one[at] for one in lists]
        for name in [name for name in self if name.startswith("exact_") and name in fields]:
            exact = self.pop(name)
            if exact.count(None) < len(exact):
                self[name.removeprefix("exact_")] = exact
        for name in filter(self.get, DATES):
            if self[name][0].lstrip("-").isdigit():  # The periods are only numbered.
                self[name] = list(map(int, self[name]))

    def sort(self, key: Callable[[Mapping[str, Any]], Any]) -> None:
        rows = sorted(ByColumn(self), key=key)
        self.update({name: [row[name] for row in rows] for name in self})

    def frame(self) -> "pd.DataFrame":
        from causecast.transport.frames import from_columns

        return from_columns(self)


def rows_of(replies: Sequence[Any]) -> Any:
    """A stream's rows: an Arrow table if they came as `data`, and otherwise their messages."""
    if data := b"".join(getattr(reply, "data", b"") for reply in replies):
        import pyarrow as pa

        return pa.ipc.open_stream(data).read_all()
    return [row for reply in replies for row in reply.rows]


def column_of(field: Any, rows: Any) -> list[Any]:
    """Answers run to millions of rows, so `map` keeps the loops out of Python."""
    if hasattr(rows, "schema"):
        if field.name in rows.column_names:
            return list(rows[field.name].to_pylist())
        return [None if field.has_presence else field.default_value] * len(rows)
    values, name = map(attrgetter(field.name), rows), field.name
    if not field.has_presence or all(is_set := list(map(methodcaller("HasField", name), rows))):
        return list(values)
    if not any(is_set):
        return [None] * len(rows)
    return [value if has else None for value, has in zip(values, is_set, strict=True)]


def without_nan(cells: Iterable[Any]) -> list[Any]:
    return [cell if cell == cell else None for cell in cells]


def framed(method: Callable[Arguments, Columns]) -> Callable[Arguments, "pd.DataFrame"]:
    """The same method, giving a frame."""
    return wraps(method)(lambda *args, **options: method(*args, **options).frame())
