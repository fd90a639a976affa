"""JSON Lines, or one JSON array of objects, read into columns of text as a text file's are."""

import json
import re
from collections.abc import Iterator
from itertools import chain, islice
from typing import IO, Any

import pyarrow as pa

from causecast_models.errors import InvalidInput
from causecast_models.tables.delimited_rows import MAX_ROW_LENGTH
from causecast_models.tables.limits import BLOCK_BYTES, Limits

JSON_START = re.compile(r'\s*+(\[\s*+)?\{\s*+["}]')
ROWS_PER_BLOCK = 4_096
_GAP = re.compile(r"[\s,]*+")


def read_json(file: IO[str], decimal: str, limits: Limits) -> Iterator[pa.RecordBatch]:
    """Arrow's JSON reader is not used: it drops a time's offset, and its errors name no cell."""

    def number(digits: str) -> str:
        """Write 1.234 as 1.2340, in which the point cannot be a thousands separator."""
        return (digits + "0" * bool(re.search(r"\.\d{3}$", digits))).replace(".", decimal or ".")

    decoder = json.JSONDecoder(parse_float=number, parse_int=str, parse_constant=str)
    # A key may first appear in the last row, so no batch is complete until all are read.
    names: dict[str, None] = {}
    blocks: list[tuple[int, dict[str, pa.Array]]] = []
    records, rows = _records(file, decoder), 0
    while block := list(islice(records, ROWS_PER_BLOCK)):
        cells = [{key.strip(): _cell(value) for key, value in row.items()} for row in block]
        names |= dict.fromkeys(filter(None, chain.from_iterable(cells)))
        rows += len(cells)
        limits.check(rows=rows, columns=len(names), size=8 * rows * len(names))
        limits.reserve(8 * rows * len(names))
        columns = {name: pa.array([row.get(name, "") for row in cells]) for name in names}
        blocks.append((len(cells), columns))
    if rows == 1 and all(cell.startswith(("[", "{")) for cell in cells[0].values()):
        message = "This JSON is one object. Save one object for each row, as orient='records' does."
        raise InvalidInput("UNREADABLE_FILE", message)
    for length, columns in blocks:
        blank = pa.repeat("", length)
        yield pa.record_batch({name: columns.get(name, blank) for name in names})


def _records(file: IO[str], decoder: json.JSONDecoder) -> Iterator[dict[str, Any]]:
    """The objects, one at a time, whether lines or an array's commas separate them."""
    text, line = file.read(BLOCK_BYTES), 1
    is_array = text.lstrip().startswith("[")
    at, is_open = text.index("[") + 1 if is_array else 0, is_array
    while True:
        at = _GAP.match(text, at).end()  # type: ignore[union-attr]
        if is_open and text.startswith("]", at):
            at, is_open = at + 1, False
            continue
        try:
            record, at = decoder.raw_decode(text, at)
        except (json.JSONDecodeError, RecursionError) as error:
            # The object may only be cut off by the end of what has been read.
            if len(text) - at < MAX_ROW_LENGTH and (more := file.read(BLOCK_BYTES)):
                text, line, at = text[at:] + more, line + text.count("\n", 0, at), 0
                continue
            if at == len(text) and not is_open:
                return
            record, complaint = None, getattr(error, "msg", "it is nested too deeply")
        else:
            complaint = "a row is not an object"
        if not isinstance(record, dict):
            line += text.count("\n", 0, at)
            message = f"Line {line:,} is not JSON with one object for each row: {complaint}."
            raise InvalidInput("UNREADABLE_FILE", message)
        if record:
            yield record


def _cell(value: object) -> str:
    if isinstance(value, str):
        return value.strip()
    return "" if value is None else json.dumps(value)
