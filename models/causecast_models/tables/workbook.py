"""Excel and OpenDocument workbooks. A sheet becomes text, and is then read as any text file is."""

import json
from dataclasses import replace
from typing import IO

from causecast_models.errors import InvalidInput, listing, quote, unknown
from causecast_models.tables.isolated import run_reader
from causecast_models.tables.limits import Limits

MAX_TEXT_BYTES = 2**29
"""A judgement, not tuned."""


def read_sheet(file: IO[bytes], cells: IO[bytes], sheet: str, decimal: str, limits: Limits) -> str:
    """The sheet's name. `cells` is left at the start of its tab-separated text."""
    run_reader(
        "workbook_cells.py",
        [sheet[:200], decimal],
        (file, cells),
        replace(limits, size=min(limits.size, MAX_TEXT_BYTES)),
        too_large="The workbook is too large to read, perhaps for a stray cell far from the "
        "table. Save the table as CSV.",
        damaged="This is no workbook, or it is damaged or has a password.",
    )
    chosen, sheets = json.loads(cells.readline())
    if sheet and not chosen:
        raise unknown("sheet", sheet, sheets, field="sheet")
    if len(chosen) > 1:
        advice = f"Name one after the file, as in {quote(f'book.xlsx#{chosen[0]}')}."
        message = f"The workbook has the sheets {listing(chosen)}. {advice}"
        raise InvalidInput("AMBIGUOUS_SHEET", message, field="sheet")
    return str(chosen[0]) if chosen else ""
