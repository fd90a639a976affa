"""The one reader of uploaded bytes: text, JSON, workbooks, Parquet and Arrow, gzipped or not."""

import gzip
import io
import re
import zlib
from collections import Counter
from dataclasses import replace

import pyarrow as pa

from causecast_models.errors import InvalidInput, invalid_option, listing, quote
from causecast_models.tables.columnar import read_arrow, read_parquet
from causecast_models.tables.delimited import SAMPLE_ROWS, read_delimited
from causecast_models.tables.json_lines import JSON_START, read_json
from causecast_models.tables.limits import Limits
from causecast_models.tables.spelling import CELLS, Spelling
from causecast_models.tables.text import decode
from causecast_models.tables.workbook import read_sheet

GZIP_STEP = 2**24
SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars"}
PANDAS_INDEX = re.compile(r"__index_level_\d+__")
"""The column in which pandas saves an unnamed index. It is dropped, as it is from a CSV."""
DEFAULT_LIMITS = Limits()


def read_table(
    data: bytes,
    *,
    decimal: str = "",
    date_order: str = "",
    encoding: str = "",
    sheet: str = "",
    limits: Limits = DEFAULT_LIMITS,
) -> pa.Table:
    """Parse a file of any supported format, told apart by its first bytes.

    Cells of a text file stay text until a model asks for numbers, labels or dates, so that a
    place code keeps its leading zeros. How the file spells them travels in the schema.
    """
    stated = Spelling(decimal=decimal, date_order=date_order)
    try:
        table, delimiter, form = _parse(unzip(data, limits), sheet, encoding, decimal, limits)
        table = table.drop_columns(list(filter(PANDAS_INDEX.fullmatch, table.column_names)))
        names = table.column_names
    except MemoryError:
        raise
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise _damaged(error) from error
    except TypeError as error:  # From pandas, which cannot read back its own interval categories.
        raise InvalidInput(
            "UNREADABLE_FILE", "A column's type cannot be read. Save it as numbers, text or dates."
        ) from error
    if not names:
        raise InvalidInput("EMPTY_TABLE", "The table has no columns.")
    if repeated := [name for name, times in Counter(names).items() if times > 1]:
        raise InvalidInput(
            "DUPLICATE_COLUMN", f"More than one column is called {listing(repeated)}. Rename one."
        )
    return table.replace_schema_metadata(replace(stated, delimiter=delimiter, form=form).metadata())


def unzip(data: bytes, limits: Limits) -> bytes:
    if not data.startswith(b"\x1f\x8b"):
        return data
    # Measured first and thrown away, so that a bomb costs no memory.
    try:
        with gzip.GzipFile(fileobj=io.BytesIO(data)) as file:
            while file.read(GZIP_STEP):
                limits.check(size=file.tell())
    except (OSError, EOFError, zlib.error) as error:
        raise _damaged(error) from error
    return gzip.decompress(data)


def _parse(
    data: bytes, sheet: str, encoding: str, decimal: str, limits: Limits
) -> tuple[pa.Table, str, str]:
    """The table, its delimiter as `Spelling` has it, and the kind of file in words."""
    limits.check(size=len(data))
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        sheet, cells = read_sheet(data, sheet, decimal, limits)
        table, *_ = read_delimited(cells, limits, "\t")
        return table, CELLS, f"the sheet {quote(sheet)} of a workbook"
    if sheet:
        raise invalid_option("sheet", "is for a workbook, and this file is none")
    if data.startswith(b"PAR1"):
        return read_parquet(data, limits), "", "Parquet"
    if data.startswith((b"ARROW1", b"\xff\xff\xff\xff")):
        return read_arrow(data, limits), "", "Arrow"
    limits.check(rows=max(data.count(b"\n"), data.count(b"\r")) - SAMPLE_ROWS)
    if (text := decode(data, encoding)) is None:
        raise InvalidInput(
            "UNREADABLE_FILE",
            "The file is not a workbook, Parquet, Arrow, or text in UTF-8, UTF-16 or "
            f"{quote(encoding) if encoding else 'Windows-1252'}. Save it as UTF-8 or, for a table, "
            "name its code page with the option encoding, such as 'cp1251' or 'gbk'.",
        )
    if JSON_START.match(text):
        return read_json(text, decimal, limits), CELLS, "JSON"
    table, delimiter, line = read_delimited(text, limits)
    form = f"text separated by {SEPARATORS[delimiter]}, with the header on line {line}"
    return table, delimiter, form


def _damaged(error: Exception) -> InvalidInput:
    return InvalidInput("UNREADABLE_FILE", f"The file is damaged or cut short: {error}")
