"""Tables on a terminal, and in files. Users' text stays text in both."""

import csv
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from causecast.errors import Note

if TYPE_CHECKING:
    import pandas as pd

Rows = Sequence[Mapping[str, Any]]

_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_FORMULA = re.compile(r"(?![+-]?[\d.]+$)[=+\-@\t\r]")


def printable(text: str) -> str:
    return _CONTROLS.sub(lambda match: ascii(match[0])[1:-1], text)


def say(text: str = "", style: str = "") -> None:
    console = Console()
    console.print(Text(printable(text), style), soft_wrap=not console.is_terminal)


def show_warnings(notes: Iterable[str]) -> None:
    notes = list(notes)
    for note in notes:
        say(f"Warning: {note}", "yellow")
    if notes:
        say()


def show_table(rows: Rows, columns: Sequence[str] | None = None, places: int = 3) -> None:
    """Never cut or wrapped: a number that has lost a digit is worse than a long line."""
    if not rows:
        return say("(none)")
    cells = [_column(name, [row[name] for row in rows], places) for name in columns or rows[0]]
    header, *body = ("  ".join(line).rstrip() for line in zip(*cells, strict=True))
    Console().print(Text(header, "bold"), soft_wrap=True)
    return print("\n".join(body))


@dataclass(frozen=True)
class Destination:
    as_json: bool = False
    file: Path | None = None

    def deliver(self, document: object, rows: Rows = (), warnings: Iterable[str] = ()) -> bool:
        """Write the file and the JSON, if asked. True if a readable version is still wanted."""
        if self.file:
            _write(self.file, document, rows)
        if self.as_json:
            print(_json(document))
            return False
        show_warnings(warnings)
        return True

    def deliver_frame(self, frame: "pd.DataFrame", title: str, columns: Sequence[str]) -> None:
        """An answer from a model: its warnings lead, and `columns` are those worth reading."""
        rows, notes = to_rows(frame), frame.attrs["warnings"]
        if self.deliver(
            {**frame.attrs, "warnings": note_records(notes), "rows": rows}, rows, notes
        ):
            source = "{model}@{version}".format_map(frame.attrs)
            if "last_period" in frame.attrs:
                source += f", events up to {frame.attrs['last_period']}"
            say(f"{title} ({source.removeprefix('models/')})")
            if self.file:
                say(f"Wrote {len(rows):,} rows to {self.file}.")
            else:
                show_table(rows, columns)


def note_records(notes: Iterable[Note]) -> list[dict[str, str]]:
    return [{"reason": note.reason, "message": str(note)} for note in notes]


def to_rows(frame: "pd.DataFrame") -> Rows:
    """Plain values, with None for NaN, and dates without a time if none has one."""
    dates = frame.select_dtypes("datetime")
    has_times = any((column != column.dt.normalize()).any() for _, column in dates.items())
    layout = "%Y-%m-%dT%H:%M" if has_times else "%Y-%m-%d"
    columns = {
        str(name): (column.dt.strftime(layout) if name in dates else column).tolist()
        for name, column in frame.items()
    }
    return [
        {name: value if value == value else None for name, value in zip(columns, row, strict=True)}
        for row in zip(*columns.values(), strict=True)
    ]


def _column(name: str, values: list[Any], places: int) -> list[str]:
    texts = [name, *(_cell(value, places) for value in values)]
    width = max(map(cell_len, texts))
    is_text = any(isinstance(value, str | bool) for value in values)
    gaps = [" " * (width - cell_len(text)) for text in texts]
    return [text + gap if is_text else gap + text for text, gap in zip(texts, gaps, strict=True)]


def _cell(value: object, places: int) -> str:
    if value is None:
        return "-"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:z,.1f}" if abs(value) >= 1_000 else f"{value:z.{places}f}"
    return f"{value:,}" if isinstance(value, int) else printable(str(value))


def _json(document: object) -> str:
    return json.dumps(document, indent=2, default=str)


def _write(path: Path, document: object, rows: Rows) -> None:
    if path.suffix.lower() == ".json":
        path.write_text(_json(document) + "\n")
    elif path.suffix.lower() == ".parquet":
        import pyarrow as pa
        import pyarrow.parquet as pq

        pq.write_table(pa.Table.from_pylist(list(rows)), path)
    else:
        with path.open("w", newline="", encoding="utf-8") as file:
            lines = [list(rows[0]), *(list(row.values()) for row in rows)] if rows else []
            csv.writer(file).writerows(map(_defuse, line) for line in lines)


def _defuse(value: object) -> object:
    """A spreadsheet would run a place called `=1+1` as a formula."""
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value
