"""Rows of messages as a table of plain lists. The import of pandas takes longer than a forecast."""

import math
from collections.abc import Callable, Iterable
from functools import wraps
from typing import TYPE_CHECKING, Any, ParamSpec

from google.protobuf.message import Message

if TYPE_CHECKING:
    import pandas as pd

DATES = ("date", "treatment_date")

Arguments = ParamSpec("Arguments")


class Columns(dict[str, list[Any]]):
    """One for each plain field of `kind`, with None where it is unset. A field exact_NAME that is
    set takes the place of NAME. `heading` is a reply, which may say what each of a row's quantiles
    and regions is."""

    def __init__(self, kind: type[Message], rows: Iterable[Any], heading: object = None) -> None:
        self.kind, rows = kind, list(rows)
        self.attrs: dict[str, Any] = {}
        fields = kind.DESCRIPTOR.fields_by_name
        for name, field in fields.items():
            if name == "quantiles":
                lists = [row.exact_quantiles or row.quantiles for row in rows]
                for at, level in enumerate(getattr(heading, name, ())):
                    self[f"q{level * 100:g}"] = [one[at] if one else math.nan for one in lists]
            elif field.has_presence and not field.message_type:
                self[name] = [getattr(row, name) if row.HasField(name) else None for row in rows]
            elif not (field.is_repeated or field.message_type or field.enum_type):
                self[name] = [getattr(row, name) for row in rows]
            if name == "location" and "regions" in fields:
                for at, region in enumerate(getattr(heading, "regions", ())):
                    self[region + "_region" * (region in fields)] = [r.regions[at] for r in rows]
        for name in [name for name in self if name.startswith("exact_") and name in fields]:
            exact = self.pop(name)
            if any(value is not None for value in exact):
                self[name.removeprefix("exact_")] = exact
        for name in filter(self.get, DATES):
            if self[name][0].lstrip("-").isdigit():  # The periods are only numbered.
                self[name] = list(map(int, self[name]))

    def sort(self, key: Callable[[dict[str, Any]], Any]) -> None:
        rows = sorted(self.rows(), key=key)
        self.update({name: [row[name] for row in rows] for name in self})

    def rows(self) -> list[dict[str, Any]]:
        """With None for NaN."""
        return [
            {name: cell if cell == cell else None for name, cell in zip(self, row, strict=True)}
            for row in zip(*self.values(), strict=True)
        ]

    def frame(self) -> "pd.DataFrame":
        from causecast.transport.frames import from_columns

        return from_columns(self)


def framed(method: Callable[Arguments, Columns]) -> Callable[Arguments, "pd.DataFrame"]:
    """The same method, giving a frame."""
    return wraps(method)(lambda *args, **options: method(*args, **options).frame())
