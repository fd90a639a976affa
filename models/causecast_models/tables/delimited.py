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

from causecast_models.errors import InvalidInput, quote
from causecast_models.tables.limits import Limits

# The comma comes last and so loses ties: it also separates the halves of 1,5.
DELIMITERS = "\t;|,"
SAMPLE_CHARACTERS = 2**20
SAMPLE_ROWS = 100
PADDING = " \t\n\0\N{NO-BREAK SPACE}"


def read_delimited(
    text: str, limits: Limits, delimiters: str = DELIMITERS
) -> tuple[pa.Table, str, int]:
    """The table under the header row, its delimiter, and the header's line."""
    samples = {delimiter: _sample(text, delimiter) for delimiter in delimiters}
    delimiter = max(delimiters, key=lambda candidate: _agreement(samples[candidate]))
    line, header = _header(samples[delimiter])
    limits.check(columns=len(header))
    cells = _cells(text.encode(), delimiter, skip=line, width=len(header))
    table = _without_total(_name_columns(cells, header))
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


def _agreement(rows: dict[int, list[str]]) -> float:
    """The share of rows that split into the same number of cells, two or more."""
    widths = Counter(map(len, rows.values()))
    return max((times / len(rows) for width, times in widths.items() if width > 1), default=0)


def _header(rows: dict[int, list[str]]) -> tuple[int, list[str]]:
    """The first row as full as the usual one. Titles and export notes are narrower."""
    if not rows:
        raise InvalidInput(
            "EMPTY_TABLE", "The file holds no rows, or a quotation mark is never closed."
        )
    usual = median_high(sum(map(bool, row)) for row in rows.values())
    # An unnamed first column holds the row labels that pandas and R write.
    return next(
        (line, row)
        for line, row in rows.items()
        if any(row[1:]) + sum(map(bool, row[1:])) >= usual or usual == 1
    )


def _cells(text: bytes, delimiter: str, *, skip: int, width: int) -> list[pa.ChunkedArray]:
    ragged: list[arrow_csv.InvalidRow] = []

    def judge(row: arrow_csv.InvalidRow) -> str:
        if row.text.strip(PADDING + delimiter):
            ragged.append(row)
        return "error" if ragged else "skip"

    names = [str(position) for position in range(width)]
    try:
        table = arrow_csv.read_csv(
            pa.BufferReader(text + b"\n\n"),
            arrow_csv.ReadOptions(skip_rows=skip, column_names=names, use_threads=False),
            arrow_csv.ParseOptions(
                delimiter=delimiter, newlines_in_values=True, invalid_row_handler=judge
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
    filled = reduce(np.logical_or, (np.asarray(pc.not_equal(c, "")) for c in table.columns))
    return table if filled.all() else table.filter(filled)


def _without_total(table: pa.Table) -> pa.Table:
    """A last row of nothing but numbers and the word Total, which no other row has, is no data."""
    last = [column[-1].as_py() for column in table.columns] if table.num_rows > 2 else []
    words = [(place, cell) for place, cell in enumerate(last) if any(map(str.isalpha, cell))]
    if len(words) == 1 and re.fullmatch(r"(?i)(grand )?totals?:?|sum:?", words[0][1]):
        place, word = words[0]
        if pc.index(table.column(place), word).as_py() == table.num_rows - 1:
            return table[:-1]
    return table
