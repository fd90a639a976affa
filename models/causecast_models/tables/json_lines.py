"""JSON Lines, or one JSON array of objects, read into columns of text as a text file's are."""

import io
import json
import re
from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from causecast_models.errors import InvalidInput
from causecast_models.tables.limits import Limits

JSON_START = re.compile(r'\s*+(\[\s*+)?\{\s*+["}]')


def read_json(text: str, decimal: str, limits: Limits) -> pa.Table:
    """Arrow's JSON reader is not used: it drops a time's offset, and its errors name no cell."""

    def number(digits: str) -> str:
        """Write 1.234 as 1.2340, in which the point cannot be a thousands separator."""
        return (digits + "0" * bool(re.search(r"\.\d{3}$", digits))).replace(".", decimal or ".")

    decoder = json.JSONDecoder(parse_float=number, parse_int=str, parse_constant=str)
    columns: dict[str, list[str]] = {}
    rows = 0
    for rows, record in enumerate(_records(text, decoder), 1):
        for name, value in record.items():
            cells = columns.setdefault(name.strip(), [])
            cells += [""] * (rows - 1 - len(cells))
            cells[rows - 1 :] = [_cell(value)]
        limits.check(rows=rows, columns=len(columns), size=8 * rows * len(columns))
    if rows == 1 and all(cells[0].startswith(("[", "{")) for cells in columns.values()):
        message = "This JSON is one object. Save one object for each row, as orient='records' does."
        raise InvalidInput("UNREADABLE_FILE", message)
    padded = {name: cells + [""] * (rows - len(cells)) for name, cells in columns.items() if name}
    return pa.table({name: pa.array(cells, pa.large_string()) for name, cells in padded.items()})


def _records(text: str, decoder: json.JSONDecoder) -> Iterator[dict[str, Any]]:
    is_array = text.lstrip().startswith("[")
    for number, line in enumerate([text] if is_array else io.StringIO(text), 1):
        try:
            parsed = decoder.decode(line) if line.strip() else {}
            where, complaint = number, "a row is not an object"
        except (json.JSONDecodeError, RecursionError) as error:
            parsed, complaint = None, getattr(error, "msg", "it is nested too deeply")
            where = getattr(error, "lineno", 1) if is_array else number
        for record in parsed if is_array and isinstance(parsed, list) else [parsed]:
            if not isinstance(record, dict):
                message = f"Line {where:,} is not JSON with one object for each row: {complaint}."
                raise InvalidInput("UNREADABLE_FILE", message)
            if record:
                yield record


def _cell(value: object) -> str:
    if isinstance(value, str):
        return value.strip()
    return "" if value is None else json.dumps(value)
