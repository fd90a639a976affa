"""Delimited text as people save it, read into columns of trimmed text."""

import csv
import io
import re
from collections import Counter
from functools import reduce
from itertools import islice
from statistics import median_high

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from causecast_models.arrays import Bools
from causecast_models.errors import InvalidInput, quote
from causecast_models.tables.cells import MISSING
from causecast_models.tables.limits import Limits

# The comma is last so that it loses ties, because it may be a decimal mark instead.
DELIMITERS = "\t;|,"
SAMPLE_CHARACTERS = 2**20
SAMPLE_ROWS = 100
"""The rows that decide the delimiter and the header. A judgement, not tuned."""
FOOTER = re.compile(r"(?is)((grand )?totals?|sum|average|mean):?|(source|notes?): .*")
FOOTER_ROWS = 4
NUMBER = re.compile(r"[+-]?[\d.,]*\d")
PADDING = " \t\n\0\N{NO-BREAK SPACE}"


def read_delimited(
    text: str, limits: Limits, delimiters: str = DELIMITERS
) -> tuple[pa.Table, str, int]:
    """The table under the header row, its delimiter, and the header's line."""
    samples = {delimiter: _sample(text, delimiter) for delimiter in delimiters}
    delimiter = max(delimiters, key=lambda candidate: _consistency(samples[candidate]))
    first, *others = samples[delimiter].values() or [[]]
    # A single column of numbers with decimal commas looks like two columns under one name.
    if (
        delimiter == ","
        and len(first) == 1
        and others
        and all(len(row) <= 2 and NUMBER.fullmatch(",".join(row)) for row in others)
    ):
        delimiter = ";"
    rows = samples[delimiter]
    line, header = _header(rows)
    if delimiter == "," and _is_title(text, line, rows):
        line, header = _header({n: row for n, row in rows.items() if n > line})
    limits.check(columns=len(header))
    cells = _cells(text.encode(), delimiter, skip=line, width=len(header))
    _check_quotes(cells, delimiter)
    table = _name_columns(_without_footer(cells), header)
    limits.check(rows=table.num_rows)
    return table, delimiter, line


def _sample(text: str, delimiter: str) -> dict[int, list[str]]:
    """The first rows that hold anything, by the line on which each ends."""
    reader = csv.reader(
        io.StringIO(text[:SAMPLE_CHARACTERS]), delimiter=delimiter, skipinitialspace=True
    )
    rows = ([cell.strip(PADDING) for cell in row] for row in reader)
    try:
        return dict(islice(((reader.line_num, row) for row in rows if any(row)), SAMPLE_ROWS))
    except csv.Error:
        return {}


def _consistency(rows: dict[int, list[str]]) -> float:
    """The share of rows that split into the same number of cells, two or more."""
    widths = Counter(map(len, rows.values()))
    return max((times / len(rows) for width, times in widths.items() if width > 1), default=0)


def _header(rows: dict[int, list[str]]) -> tuple[int, list[str]]:
    """The first row that fills as many cells as the median row. Titles fill fewer."""
    if not rows:
        raise InvalidInput(
            "EMPTY_TABLE", "The file holds no rows, or a quotation mark is never closed."
        )
    usual = median_high(sum(map(bool, row)) for row in rows.values())
    above: tuple[int, list[str]] = 0, []
    for line, row in rows.items():
        # An unnamed first column holds the row labels that pandas and R write.
        if any(row[1:]) + sum(map(bool, row[1:])) >= usual or usual == 1:
            break
        above = line, row
    if numbers := [cell for cell in row if NUMBER.fullmatch(cell)]:
        # That may be the first row of data, below a header that leaves a column or two unnamed.
        names = list(filter(None, above[1]))
        if (
            len(above[1]) == len(row)
            and len(names) >= max(usual - 2, 2)
            and not any(map(NUMBER.fullmatch, names))
        ):
            return above
        if len(numbers) == len(row) and not all(map(str.isdigit, numbers)):
            message = f"The file has no header: it begins with {quote(row[0])}. Name its columns."
            raise InvalidInput("NO_HEADER", message)
    return line, row


def _is_title(text: str, line: int, rows: dict[int, list[str]]) -> bool:
    """Whether the supposed header is a title with commas, such as `Sales, by day`.

    Its commas are followed by spaces, and the next row holds names: it either follows an empty
    line or has numbers below it.
    """
    if len(below := [(n, row) for n, row in rows.items() if n > line]) < 2:
        return False
    (next_line, names), (_, cells) = below[:2]
    lines = text[:SAMPLE_CHARACTERS].split("\n", next_line)
    return (
        lines[line - 1].count(", ") == len(names) - 1 > 0
        and ", " not in lines[next_line - 1]
        and all(name[:1].isalpha() and name.lower() not in MISSING for name in names)
        and (next_line > line + 1 or any(map(NUMBER.fullmatch, cells)))
    )


def _cells(text: bytes, delimiter: str, *, skip: int, width: int) -> list[pa.ChunkedArray]:
    ragged: list[arrow_csv.InvalidRow] = []

    def on_ragged(row: arrow_csv.InvalidRow) -> str:
        if row.text.strip(PADDING + delimiter):
            ragged.append(row)
        return "error" if ragged else "skip"

    names = [str(position) for position in range(width)]
    try:
        table = arrow_csv.read_csv(
            pa.BufferReader(text + b"\n\n"),
            arrow_csv.ReadOptions(skip_rows=skip, column_names=names, use_threads=False),
            arrow_csv.ParseOptions(
                delimiter=delimiter, newlines_in_values=True, invalid_row_handler=on_ragged
            ),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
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
    table = pa.table(
        [column for column, name in zip(cells, header, strict=True) if name],
        names=[name for name in header if name],
    )
    filled = _is_filled(table.columns)
    return table if filled.all() else table.filter(filled)


def _is_filled(cells: list[pa.ChunkedArray]) -> Bools:
    return reduce(np.logical_or, (np.asarray(pc.not_equal(column, "")) for column in cells))


def _without_footer(cells: list[pa.ChunkedArray]) -> list[pa.ChunkedArray]:
    """Drop last rows whose only word is one such as Total, and is in no earlier row."""
    filled = np.flatnonzero(_is_filled(cells))
    for row in filled[2:][: -FOOTER_ROWS - 1 : -1].tolist():
        words = [
            (column, cell)
            for column in cells
            if any(map(str.isalpha, cell := column[row].as_py())) and cell.lower() not in MISSING
        ]
        if (
            len(words) != 1
            or not FOOTER.fullmatch(words[0][1])
            or pc.index(*words[0]).as_py() < row
            # Outside the first column, "average" is as likely to be a rating.
            or (words[0][1].lower() == "average" and words[0][0] is not cells[0])
        ):
            break
        cells = [column[:row] for column in cells]
    return cells


def _check_quotes(cells: list[pa.ChunkedArray], delimiter: str) -> None:
    """Two stray quotation marks make one cell of the rows between them."""
    for column in cells if len(cells) > 1 else ():
        for cell in column.filter(pc.match_substring(column, "\n"))[:SAMPLE_ROWS].to_pylist():
            if {line.count(delimiter) for line in cell.split("\n")[1:-1]} == {len(cells) - 1}:
                message = f"A stray quotation mark before {quote(cell)} joins several rows."
                raise InvalidInput("RAGGED_ROW", message)
