"""Delimited text as people save it: finding its delimiter and its header."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice
from statistics import median_high
from typing import IO

import pyarrow as pa

from causecast_models.errors import InvalidInput, quote
from causecast_models.tables.cells import MISSING
from causecast_models.tables.delimited_rows import MAX_ROW_LENGTH, PADDING, read_rows
from causecast_models.tables.limits import BLOCK_BYTES, Limits

# The comma is last so that it loses ties, because it may be a decimal mark instead.
DELIMITERS = "\t;|,"
SAMPLE_ROWS = 100
"""The rows that decide the delimiter and the header. A judgement, not tuned."""
NUMBER = re.compile(r"[+-]?[\d.,]*\d")

csv.field_size_limit(max(csv.field_size_limit(), 2 * MAX_ROW_LENGTH))


def read_delimited(
    file: IO[str], limits: Limits, delimiters: str = DELIMITERS
) -> tuple[Iterator[pa.RecordBatch], str, int]:
    """The rows under the header, a block at a time, their delimiter, and the header's line."""
    text = file.read(BLOCK_BYTES)
    samples = {delimiter: _sample(text, delimiter) for delimiter in delimiters}
    delimiter = max(delimiters, key=lambda candidate: _consistency(samples[candidate]))
    first, *others = samples[delimiter].values() or [[]]
    # A single column of numbers with decimal commas looks like two columns under one name.
    are_numbers = all(len(row) <= 2 and NUMBER.fullmatch(",".join(row)) for row in others)
    if delimiter == "," and len(first) == 1 and others and are_numbers:
        delimiter = ";"
    rows = samples[delimiter]
    line, header = _header(rows)
    if delimiter == "," and _is_title(text, line, rows):
        line, header = _header({n: row for n, row in rows.items() if n > line})
    limits.check(columns=len(header))
    body = "".join(text.split("\n", line)[line:])
    pieces = chain([body], iter(lambda: file.read(BLOCK_BYTES), ""))
    return read_rows(pieces, header, delimiter, limits), delimiter, line


def _sample(text: str, delimiter: str) -> dict[int, list[str]]:
    """The first rows that hold anything, by the line on which each ends."""
    lines = (match[0] for match in re.finditer(r".*\n|.+", text))
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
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
        message = "The file holds no rows, or a quotation mark is never closed."
        raise InvalidInput("EMPTY_TABLE", message)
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
        is_full = len(above[1]) == len(row) and len(names) >= max(usual - 2, 2)
        if is_full and not any(map(NUMBER.fullmatch, names)):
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
    lines = text.split("\n", next_line)
    return (
        lines[line - 1].count(", ") == len(names) - 1 > 0
        and ", " not in lines[next_line - 1]
        and all(name[:1].isalpha() and name.lower() not in MISSING for name in names)
        and (next_line > line + 1 or any(map(NUMBER.fullmatch, cells)))
    )
