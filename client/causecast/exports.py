"""Writing results to files. Users' text stays text in a spreadsheet."""

import csv
import io
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

from causecast.arguments import File
from causecast.errors import Error

Rows = Sequence[Mapping[str, Any]]

FORMATS = (".csv", ".json", ".parquet")
GEOJSON = ".geojson"
_FORMULA = re.compile(r"(?![+-]?[\d.]+$)[=+\-@\t\r]")


def save(path: File, content: bytes) -> None:
    try:
        Path(path).expanduser().write_bytes(content)
    except OSError as error:
        raise Error.invalid("UNWRITABLE_FILE", f"Cannot write {path}: {error.strerror}.") from None


def to_json(document: object) -> str:
    """JSON has no infinity, so that becomes the text "Infinity", as in protobuf's own JSON."""
    constants = {"NaN": None, "Infinity": "Infinity", "-Infinity": "-Infinity"}
    plain = json.loads(json.dumps(document, default=str), parse_constant=constants.get)
    return json.dumps(plain, indent=2)


def save_rows(path: Path, document: object, rows: Rows, columns: Sequence[str] = ()) -> None:
    """JSON gets the whole document, and the other formats its rows or, with none, `columns`."""
    if path.suffix.lower() in (".json", GEOJSON):
        save(path, f"{to_json(document)}\n".encode())
    elif path.suffix.lower() == ".parquet":
        import pyarrow as pa
        import pyarrow.parquet as pq

        pq.write_table(
            pa.Table.from_pylist(list(rows)) if rows else pa.table({name: [] for name in columns}),
            sink := io.BytesIO(),
        )
        save(path, sink.getvalue())
    else:
        save(path, to_csv(rows, columns).encode())


def to_csv(rows: Rows, columns: Sequence[str] = ()) -> str:
    names = dict.fromkeys(chain.from_iterable(rows)) or columns
    return csv_lines([name, *(row.get(name) for row in rows)] for name in names)


def csv_lines(columns: Iterable[Sequence[object]]) -> str:
    csv.writer(text := io.StringIO()).writerows(zip(*map(_defused, columns), strict=True))
    return text.getvalue()


def _defused(column: Sequence[object]) -> Sequence[object]:
    """A spreadsheet would run a place called `=1+1` as a formula."""
    formulas = set(filter(_FORMULA.match, {cell for cell in column if isinstance(cell, str)}))
    if not formulas:
        return column
    return [f"'{cell}" if isinstance(cell, str) and cell in formulas else cell for cell in column]
