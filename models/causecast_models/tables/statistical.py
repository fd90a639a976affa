"""Stata, SPSS and SAS files. They become Arrow columns, with their labels as field metadata."""

import re
from typing import IO

from causecast_models.tables.isolated import run_reader
from causecast_models.tables.limits import MAX_COLUMNS, Limits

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
