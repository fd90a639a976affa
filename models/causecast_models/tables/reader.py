"""The one reader of uploaded files. Formats are told apart by their first bytes."""

import io
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from itertools import chain
from typing import IO

import pyarrow as pa

from causecast_models.errors import InvalidInput, TooLarge, invalid_option, listing, quote
from causecast_models.tables import archives, statistical
from causecast_models.tables.columnar import Batches, read_arrow, read_parquet
from causecast_models.tables.damage import refusing_damage
from causecast_models.tables.delimited import read_delimited
from causecast_models.tables.json_lines import JSON_START, read_json
from causecast_models.tables.limits import MAX_HEADER_BYTES, Limits, as_buffer, size_of
from causecast_models.tables.spelling import CELLS, Spelling
from causecast_models.tables.text import UNICODE, check_encoding, open_text
from causecast_models.tables.workbook import read_sheet

SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars"}
PANDAS_INDEX = re.compile(r"__index_level_\d+__")
"""The column in which pandas saves an unnamed index. It is dropped, as it is from a CSV."""
DEFAULT_LIMITS = Limits()


def unzip(data: bytes, limits: Limits) -> bytes:
    """The bytes themselves, if they are not compressed."""
    with refusing_damage(), ExitStack() as cleanup:
        return bytes(as_buffer(archives.decompress(io.BytesIO(data), limits, cleanup)))


def read_table(data: bytes, *, limits: Limits = DEFAULT_LIMITS, **options: str) -> pa.Table:
    """A whole file in memory, with the options of `read_batches`."""
    return pa.Table.from_batches(list(read_batches(io.BytesIO(data), limits, **options)))


def read_batches(
    file: IO[bytes], limits: Limits, *, encoding: str = "", sheet: str = "", **spelling: str
) -> Iterator[pa.RecordBatch]:
    """A file of any supported format, as one or more batches of rows with the same schema.

    Cells of a text file stay text until a model asks for numbers, labels or dates, so that a
    place code keeps its leading zeros. How the file spells them travels in the schema, with the
    options `decimal`, `date_order` and `date_format`.
    """
    stated = Spelling(**spelling)
    check_encoding(encoding)
    with refusing_damage(), ExitStack() as cleanup:
        reader = _Reader(encoding, stated.decimal, limits, cleanup)
        batches, delimiter, form = reader.read(file, sheet)
        first = next(batches, pa.record_batch([]))
        names = [name for name in first.schema.names if not PANDAS_INDEX.fullmatch(name)]
        _check_names(names)
        metadata = replace(stated, delimiter=delimiter, form=form).metadata()
        for batch in chain([first], batches):
            yield batch.select(names).replace_schema_metadata(metadata)


@dataclass(frozen=True)
class _Reader:
    """Its methods return the rows, their delimiter as `Spelling` has it, and the form in words."""

    encoding: str
    decimal: str
    limits: Limits
    cleanup: ExitStack

    def read(self, file: IO[bytes], sheet: str) -> tuple[Batches, str, str]:
        self.limits.check(size=size_of(file))
        file = archives.decompress(file, self.limits, self.cleanup)
        if (members := archives.list_tables(file, sheet, self.limits)) is None:
            return self._read_plain(file, sheet)
        contents, spans = self._scratch(), {}
        for member in members:
            start = contents.tell()
            archives.copy(member.open(), contents, self.limits)
            spans[member.name] = slice(start, contents.tell())
        if archives.head(contents).startswith(b"PAR1"):
            data = as_buffer(contents)
            parts = {name: data[span] for name, span in spans.items()}
            form = f"{len(parts):,} Parquet file{'s' * (len(parts) > 1)}"
            return read_parquet(parts, self.limits), "", form
        name = members[0].name
        file = archives.decompress(contents, self.limits, self.cleanup)
        batches, delimiter, form = self._read_plain(file, "" if name.endswith(sheet) else sheet)
        return batches, delimiter, f"{quote(name)} of an archive: {form}"

    def _read_plain(self, file: IO[bytes], sheet: str) -> tuple[Batches, str, str]:
        start, limits = archives.head(file), self.limits
        if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
            sheet = read_sheet(file, cells := self._scratch(), sheet, self.decimal, limits)
            batches, *_ = read_delimited(io.TextIOWrapper(cells, "utf-8"), limits, "\t")
            return batches, CELLS, f"the sheet {quote(sheet)} of a workbook"
        if sheet:
            raise invalid_option("sheet", "is for a workbook or an archive, and this is neither")
        if start.startswith(b"PAR1"):
            return read_parquet({"": as_buffer(file)}, limits), "", "Parquet"
        if start.startswith((b"ARROW1", b"\xff\xff\xff\xff")):
            return read_arrow(as_buffer(file), limits), "", "Arrow"
        if kind := statistical.statistical_format(start):
            form = statistical.convert(file, arrow := self._scratch(), kind, self.encoding, limits)
            return read_arrow(as_buffer(arrow), limits), "", form
        return self._read_text(self.cleanup.enter_context(open_text(file, self.encoding)))

    def _read_text(self, text: io.TextIOWrapper) -> tuple[Batches, str, str]:
        code_page = "" if text.encoding in UNICODE else f" in {text.encoding}"
        is_json = JSON_START.match(text.read(2**12))
        text.seek(0)
        if is_json:
            return read_json(text, self.decimal, self.limits), CELLS, f"JSON{code_page}"
        batches, delimiter, line = read_delimited(text, self.limits)
        layout = f"separated by {SEPARATORS[delimiter]}, with the header on line {line}"
        return batches, delimiter, f"text{code_page} {layout}"

    def _scratch(self) -> IO[bytes]:
        return self.cleanup.enter_context(self.limits.scratch())


def _check_names(names: list[str]) -> None:
    if not names:
        raise InvalidInput("EMPTY_TABLE", "The table has no columns.")
    if repeated := [name for name, times in Counter(names).items() if times > 1]:
        message = f"More than one column is called {listing(repeated)}. Rename one."
        raise InvalidInput("DUPLICATE_COLUMN", message)
    if sum(len(name.encode()) for name in names) > MAX_HEADER_BYTES:
        message = f"The columns' names take more than {MAX_HEADER_BYTES:,} bytes. Shorten them."
        raise TooLarge("HEADER_TOO_LONG", message)
