"""Excel and OpenDocument workbooks. A sheet becomes text, and is then read as any text file is."""

import json
import re
import subprocess
import sys
from pathlib import Path

from causecast_models.errors import InvalidInput, TooLarge, listing, quote, unknown
from causecast_models.tables.limits import Limits

MEMORY_BYTES = 2**31
MOST_TEXT_BYTES = 2**29
SECONDS = 120
"""The three limits on the process that reads a workbook are judgements, not tuned."""


def read_sheet(data: bytes, sheet: str, decimal: str, limits: Limits) -> tuple[str, str]:
    """The sheet's name, and its cells separated by tabs."""
    limits = Limits(min(limits.size, MOST_TEXT_BYTES), limits.rows)
    arguments = json.dumps([sheet[:200], decimal, limits.size, MEMORY_BYTES])
    command = [sys.executable, "-P", str(Path(__file__).with_name("workbook_cells.py")), arguments]
    too_large = TooLarge(
        "FILE_TOO_LARGE",
        "The workbook is too large to read, perhaps for a stray cell far from the table. Save the "
        "table as CSV.",
    )
    try:
        result = subprocess.run(
            command, input=data, capture_output=True, timeout=SECONDS, check=False
        )
    except subprocess.TimeoutExpired:
        raise too_large from None
    if result.returncode < 0 or re.search(b"MemoryError|limit exceeded", result.stderr):
        raise too_large
    if result.returncode:
        message = (
            "This is no workbook, or it is damaged or has a password. Unpack a zip archive first."
        )
        raise InvalidInput("UNREADABLE_FILE", message)
    heading, _, cells = result.stdout.partition(b"\n")
    limits.check(size=len(cells))
    chosen, sheets = json.loads(heading)
    if sheet and not chosen:
        raise unknown("sheet", sheet, sheets, field="sheet")
    if len(chosen) > 1:
        raise InvalidInput(
            "AMBIGUOUS_SHEET",
            f"The workbook has the sheets {listing(chosen)}. Name one after the file, as in "
            f"{quote(f'book.xlsx#{chosen[0]}')}.",
            field="sheet",
        )
    return chosen[0] if chosen else "", cells.decode()
