"""The one reader of uploaded bytes: CSV and its relatives, gzip, Parquet and Arrow IPC."""

import gzip
import io
import zlib
from collections import Counter

import pyarrow as pa

from causecast_models.errors import InvalidInput, listing
from causecast_models.tables.columnar import read_arrow, read_parquet
from causecast_models.tables.delimited import read_delimited
from causecast_models.tables.limits import Limits
from causecast_models.tables.spelling import Spelling

GZIP_STEP = 2**24
DEFAULT_LIMITS = Limits()


def read_table(
    data: bytes, *, decimal: str = "", date_order: str = "", limits: Limits = DEFAULT_LIMITS
) -> pa.Table:
    """Parse a file of any supported format, told apart by its first bytes.

    Cells of a text file stay text until a model asks for numbers, labels or dates, so that a
    place code keeps its leading zeros. How the file spells them travels in the schema.
    """
    try:
        table, delimiter = _parse(unzip(data, limits), limits)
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
    return table.replace_schema_metadata(Spelling(delimiter, decimal, date_order).metadata())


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


def _parse(data: bytes, limits: Limits) -> tuple[pa.Table, str]:
    limits.check(size=len(data))
    if data.startswith(b"PAR1"):
        return read_parquet(data, limits), ""
    if data.startswith((b"ARROW1", b"\xff\xff\xff\xff")):
        return read_arrow(data, limits), ""
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise InvalidInput(
            "UNREADABLE_FILE", "This is a workbook or a zip archive. Save the table as CSV."
        )
    return read_delimited(data, limits)


def _damaged(error: Exception) -> InvalidInput:
    return InvalidInput("UNREADABLE_FILE", f"The file is damaged or cut short: {error}")
