"""Writing results to files. Users' text stays text in a spreadsheet."""

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, repeat
from pathlib import Path
from typing import Any

from causecast.arguments import File
from causecast.errors import Error

Rows = Sequence[Mapping[str, Any]]

FORMATS = (".csv", ".json", ".parquet")
GEOJSON = ".geojson"
MAX_INDENTED = 2**21
"""Characters of JSON. No person reads more, and indenting makes it ten times as slow to write."""
_FORMULA = re.compile(r"(?![+-]?[\d.]+$)[=+\-@\t\r]")


class ByColumn(Rows):
    """Rows that are made only if they are read, since a file is written faster from columns."""

    def __init__(self, columns: dict[str, list[Any]]) -> None:
        self.columns = columns

    def __len__(self) -> int:
        return len(next(iter(self.columns.values()), ()))

    def __iter__(self) -> Iterator[dict[str, Any]]:
        """Answers run to millions of rows, and `map` keeps the loop out of Python."""
        cells = zip(*self.columns.values(), strict=True)
        return map(dict, map(zip, repeat(self.columns), cells))

    def __getitem__(self, at: Any) -> Any:
        return {name: cells[at] for name, cells in self.columns.items()}


def save(path: File, content: bytes) -> None:
    try:
        Path(path).expanduser().write_bytes(content)
    except OSError as error:
        raise Error.invalid("UNWRITABLE_FILE", f"Cannot write {path}: {error.strerror}.") from None


def to_json(document: object) -> str:
    """JSON has no infinity, so that becomes the text "Infinity", as in protobuf's own JSON."""
    text = json.dumps(
        document, default=lambda one: list(one) if type(one) is ByColumn else str(one)
    )
    if len(text) > MAX_INDENTED and not re.search("NaN|Infinity", text):
        return text
    constants = {"NaN": None, "Infinity": "Infinity", "-Infinity": "-Infinity"}
    return json.dumps(json.loads(text, parse_constant=constants.get), indent=2)


def save_rows(path: Path, document: object, rows: Rows) -> None:
    """JSON gets the whole document, and the other formats its rows."""
    if path.suffix.lower() in (".json", GEOJSON):
        save(path, f"{to_json(document)}\n".encode())
    elif path.suffix.lower() == ".parquet":
        import pyarrow as pa
        import pyarrow.parquet as pq

        pq.write_table(pa.table(_by_column(rows)), sink := io.BytesIO())
        save(path, sink.getvalue())
    else:
        save(path, to_csv(rows).encode())


def to_csv(rows: Rows) -> str:
    return csv_lines([name, *cells] for name, cells in _by_column(rows).items())


def _by_column(rows: Rows) -> dict[str, list[Any]]:
    if isinstance(rows, ByColumn):
        return rows.columns
    return {name: [row.get(name) for row in rows] for name in dict.fromkeys(chain(*rows))}


def csv_lines(columns: Iterable[Sequence[object]]) -> str:
    csv.writer(text := io.StringIO()).writerows(zip(*map(_defused, columns), strict=True))
    return text.getvalue()


def _defused(column: Sequence[object]) -> Sequence[object]:
    """A spreadsheet would run a place called `=1+1` as a formula."""
    formulas = set(filter(_FORMULA.match, {cell for cell in column if isinstance(cell, str)}))
    if not formulas:
        return column
    return [f"'{cell}" if isinstance(cell, str) and cell in formulas else cell for cell in column]
