"""Stata, SPSS and SAS files. They become Arrow columns, with their labels as field metadata."""

import re
from typing import IO

from causecast_models.errors import InvalidInput
from causecast_models.tables.isolated import run_reader
from causecast_models.tables.limits import MAX_COLUMNS, Limits, size_of

FORMATS = {
    "dta": ("Stata", rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01"),
    "sav": ("SPSS", rb"\$FL[23]"),
    "xport": ("SAS transport", rb"HEADER RECORD\*{7}LIB"),
    "sas7bdat": ("SAS", rb"\0{12}\xc2\xea\x81\x60"),
}
"""By pyreadstat's name for each: its name in words, and how its files begin."""


def statistical_format(start: bytes) -> str:
    return next((kind for kind, (_, magic) in FORMATS.items() if re.match(magic, start)), "")


def convert(file: IO[bytes], arrow: IO[bytes], kind: str, encoding: str, limits: Limits) -> str:
    """Write the file to `arrow` as an IPC stream, and return its format in words."""
    name = FORMATS[kind][0]
    if _is_cut_short(file, kind):
        raise InvalidInput("UNREADABLE_FILE", f"The {name} file is cut short. Copy it again.")
    run_reader(
        "statistical_columns.py",
        [kind, encoding, limits.rows, MAX_COLUMNS],
        (file, arrow),
        limits,
        too_large=f"The {name} file is too large to read. Save it as Parquet or CSV.",
        damaged=f"The {name} file is damaged or cut short, or its text is in a code page that the "
        "option encoding must name, such as 'cp1252'.",
    )
    return name


def _is_cut_short(file: IO[bytes], kind: str) -> bool:
    """ReadStat takes a missing end for the end of the labels or the rows, and says nothing."""
    size, start = size_of(file), file.read(11)
    if kind == "xport":
        return bool(size % 80)  # It is written in records of 80 bytes.
    file.seek(max(size - 64, 0))
    return start == b"<stata_dta>" and b"</stata_dta>" not in file.read()
