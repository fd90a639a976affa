"""The rows of delimited text, parsed a block at a time into columns of trimmed text."""

import re
from collections.abc import Iterator
from functools import reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from causecast_models.arrays import Bools
from causecast_models.errors import InvalidInput, quote
from causecast_models.tables.cells import MISSING
from causecast_models.tables.limits import Limits

PADDING = " \t\n\0\N{NO-BREAK SPACE}"
FOOTER = re.compile(r"(?is)((grand )?totals?|sum|average|mean):?|(source|notes?): .*")
MAX_FOOTER_ROWS = 4
MAX_ROW_LENGTH = 2**26
"""In characters. It bounds what an unclosed quotation mark can hold in memory."""
MAX_DISTINCT = 2**15
"""As many as an index of two bytes can number."""


def read_rows(
    pieces: Iterator[str], header: list[str], delimiter: str, limits: Limits
) -> Iterator[pa.RecordBatch]:
    """Where there are several blocks, columns with few distinct values become dictionaries, which
    take two bytes for a cell that as text takes five or more."""
    repetitive: set[int] | None = None
    rows = 0
    for text, is_last in _blocks(pieces, delimiter, limits):
        limits.reserve(len(text))
        cells = _cells(text.encode(), delimiter, len(header))
        _check_quotes(cells, delimiter)
        table = _name_columns(_without_footer(cells) if is_last else cells, header)
        limits.check(rows=(rows := rows + table.num_rows))
        batch = pa.record_batch([c.combine_chunks() for c in table.columns], table.column_names)
        if repetitive is None:
            repetitive = set() if is_last else _repetitive(batch)
        step = MAX_DISTINCT if repetitive else max(len(batch), 1)
        for start in range(0, max(len(batch), 1), step):
            columns = batch.slice(start, step).columns
            for index in repetitive:
                columns[index] = columns[index].cast(pa.dictionary(pa.int16(), pa.string()))
            yield pa.record_batch(columns, batch.schema.names)


def _repetitive(batch: pa.RecordBatch) -> set[int]:
    sample = batch.slice(0, MAX_DISTINCT)
    return {i for i, c in enumerate(sample.columns) if 4 * len(c.unique()) <= len(c)}


def _blocks(pieces: Iterator[str], delimiter: str, limits: Limits) -> Iterator[tuple[str, bool]]:
    """Text that ends where a row does, and whether it is the last.

    The last block joins the last two pieces, so that a footer comes with the rows above it.
    """
    # As Arrow reads it, a quotation mark opens a cell only at the cell's start.
    inside = rf"[^{re.escape(delimiter)}\n]"
    whole_rows = rf'(?:(?:[^"\n]++|(?<!{inside})"(?:[^"]++|"")*+"|(?<={inside})")*+\n)*+'
    text, following = next(pieces), next(pieces, "")
    for piece in pieces:
        match = re.match(whole_rows, text) if '"' in text else None
        if end := match.end() if match else text.rfind("\n") + 1:
            yield text[:end], False
        if len(text) - end > MAX_ROW_LENGTH:
            raise InvalidInput(
                "RAGGED_ROW",
                f"The row {quote(text[end : end + 200])} is over {MAX_ROW_LENGTH:,} characters "
                "long. A quotation mark may never close.",
            )
        text, following = text[end:] + following, piece
        limits.reserve(8 * len(text))
    yield text + following, True


def _cells(text: bytes, delimiter: str, width: int) -> list[pa.ChunkedArray]:
    ragged: list[arrow_csv.InvalidRow] = []

    def on_ragged(row: arrow_csv.InvalidRow) -> str:
        if row.text.strip(PADDING + delimiter):
            ragged.append(row)
        return "error" if ragged else "skip"

    names = [str(position) for position in range(width)]
    try:
        table = arrow_csv.read_csv(
            pa.BufferReader(text + b"\n\n"),
            arrow_csv.ReadOptions(column_names=names, use_threads=False, block_size=len(text) + 2),
            arrow_csv.ParseOptions(
                delimiter=delimiter, newlines_in_values=True, invalid_row_handler=on_ragged
            ),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
    except pa.ArrowInvalid as error:
        if not ragged:
            raise
        raise InvalidInput(
            "RAGGED_ROW",
            f"The row {quote(ragged[0].text)} has {ragged[0].actual_columns} cells, and the "
            f"header has {width}. The file may be cut short, or a cell may need quotation marks.",
        ) from error
    # A quotation mark that opens in the last column and never closes swallows the rest.
    if table.num_rows and (last := table.columns[-1][-1].as_py()).endswith("\n\n"):
        raise InvalidInput("RAGGED_ROW", f"The quotation mark before {quote(last)} never closes.")
    return [_trim(column) for column in table.columns]


def _trim(column: pa.ChunkedArray) -> pa.ChunkedArray:
    # Arrow keeps the quotation marks of `a, "b"`, which a space precedes.
    if pc.any(pc.starts_with(column, ' "')).as_py():
        column = pc.replace_substring_regex(column, r'^ "(.*)"$', r"\1")
    return pc.utf8_trim(column, PADDING)


def _name_columns(cells: list[pa.ChunkedArray], header: list[str]) -> pa.Table:
    """Drop empty rows and unnamed columns."""
    table = pa.table(cells, names=header).select([at for at, name in enumerate(header) if name])
    filled = _is_filled(table.columns)
    return table if filled.all() else table.filter(filled)


def _is_filled(cells: list[pa.ChunkedArray]) -> Bools:
    return reduce(np.logical_or, (np.asarray(pc.not_equal(column, "")) for column in cells))


def _without_footer(cells: list[pa.ChunkedArray]) -> list[pa.ChunkedArray]:
    """Drop last rows whose only word is one such as Total, and is in no earlier row."""
    filled = np.flatnonzero(_is_filled(cells))
    for row in filled[2:][: -MAX_FOOTER_ROWS - 1 : -1].tolist():
        texts = [column[row].as_py() for column in cells]
        words = [t for t in texts if any(map(str.isalpha, t)) and t.lower() not in MISSING]
        if len(words) != 1 or not FOOTER.fullmatch(word := words[0]):
            break
        # Outside the first column, "average" is as likely to be a rating.
        is_rating = word.lower() == "average" and word != texts[0]
        if is_rating or pc.index(cells[texts.index(word)], word).as_py() < row:
            break
        cells = [column[:row] for column in cells]
    return cells


def _check_quotes(cells: list[pa.ChunkedArray], delimiter: str) -> None:
    """Two stray quotation marks make one cell of the rows between them."""
    for column in cells if len(cells) > 1 else ():
        for cell in column.filter(pc.match_substring(column, "\n"))[:100].to_pylist():
            if {line.count(delimiter) for line in cell.split("\n")[1:-1]} == {len(cells) - 1}:
                message = f"A stray quotation mark before {quote(cell)} joins several rows."
                raise InvalidInput("RAGGED_ROW", message)
