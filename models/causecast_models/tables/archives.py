"""Compressed files and archives, unpacked into scratch files within the size limit."""

import bz2
import gzip
import lzma
import re
import tarfile
import zipfile
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import IO, Any

import pyarrow as pa

from causecast_models.errors import InvalidInput, TooLarge, listing, quote, unknown
from causecast_models.tables.limits import BLOCK_BYTES, Limits

DECOMPRESSORS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh[1-9]1AY&SY": bz2.open,
    rb"\xfd7zXZ\0": lzma.open,
    rb"\x28\xb5\x2f\xfd": lambda file: pa.CompressedInputStream(file, "zstd"),
}
MAX_FILES = 50_000
MAX_INDEX_BYTES = 2**24
"""An archive's list of files is held in memory. Both limits are judgements, not tuned."""
_TABLE_LOG = re.compile(r"(^|/)(_delta_log/|\.hoodie/|metadata/[^/]*\.metadata\.json)")
_WORKBOOK_PARTS = {"[Content_Types].xml", "mimetype"}
_NO_TABLE = re.compile(
    r"(?i)(^|/)(\.[^./]|__MACOSX/|_temporary/|_SUCCESS|_(common_)?metadata$|_committed|_started)"
    r"|(^|/)((read_?me|licen[cs]e)([-_. ][^/]*\.txt|\.txt|\.rst)?)$"
    r"|(^|/)(thumbs\.db|desktop\.ini|~\$[^/]*)$"
    r"|\.(md|pdf|html?|docx?|rtf|png|jpe?g|do|sps|sas|r|py)$"
)
"""Hidden and system files, Spark's markers, and the documents and code sent with data."""


@dataclass(frozen=True)
class Member:
    name: str
    size: int
    open: Callable[[], Any]


def head(file: IO[bytes]) -> bytes:
    """Enough of its start to tell any format."""
    file.seek(0)
    start = file.read(512)
    file.seek(0)
    return start


def decompress(file: IO[bytes], limits: Limits, cleanup: ExitStack) -> IO[bytes]:
    """The file itself, if it is not compressed."""
    start = head(file)
    for magic, opener in DECOMPRESSORS.items():
        if re.match(magic, start):
            if opener is lzma.open:  # Its window may be as long as its output.
                limits.reserve(limits.size)
            copy(opener(file), plain := cleanup.enter_context(limits.scratch()), limits)
            return plain
    return file


def copy(source: IO[bytes], target: IO[bytes], limits: Limits) -> None:
    while block := source.read(BLOCK_BYTES):
        limits.check(size=target.tell() + len(block))
        target.write(block)


def list_tables(file: IO[bytes], wanted: str, limits: Limits) -> list[Member] | None:
    """An archive's one table, or its Parquet files. None if the file is no archive."""
    if (members := _members(file)) is None:
        return None
    if len(members) > MAX_FILES:
        raise TooLarge("FILE_TOO_LARGE", f"The archive has more than {MAX_FILES:,} files.")
    if any(_TABLE_LOG.search(member.name) for member in members):
        raise InvalidInput(
            "UNREADABLE_FILE",
            "This is a Delta Lake, Hudi or Iceberg table, whose files also hold rows that were "
            "deleted. Export it as plain Parquet.",
        )
    tables = [m for m in members if m.name == wanted or not _NO_TABLE.search(m.name)]
    if not tables:
        raise InvalidInput("EMPTY_TABLE", "The archive or folder holds no table.")
    names = [member.name for member in tables]
    if wanted and len(tables) > 1:
        tables = [m for m in tables if f"/{m.name}".endswith(f"/{wanted}")]
        if not tables:
            raise unknown("file", wanted, names, field="sheet")
    limits.check(size=sum(member.size for member in tables))
    if len(tables) > 1 and any(member.open().read(4) != b"PAR1" for member in tables):
        example = quote(f"data.zip#{names[0]}")
        message = f"The archive holds {listing(names)}. Name one after it, as in {example}."
        raise InvalidInput("AMBIGUOUS_FILE", message, field="sheet")
    return sorted(tables, key=lambda member: member.name)


def _members(file: IO[bytes]) -> list[Member] | None:
    start = head(file)
    bounded: Any = _BoundedReads(file)
    if re.match(rb"ustar(\x0000|  \0)", start[257:]):
        tar = tarfile.TarFile(fileobj=bounded)
        if len(entries := list(islice(tar, 2 * MAX_FILES + 1))) > 2 * MAX_FILES:
            raise TooLarge("FILE_TOO_LARGE", f"The archive has more than {MAX_FILES:,} files.")
        return [Member(e.name, e.size, partial(tar.extractfile, e)) for e in entries if e.isfile()]
    if not start.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        return None
    archive = zipfile.ZipFile(bounded)
    if _WORKBOOK_PARTS.intersection(archive.namelist()):
        return None
    files = [entry for entry in archive.infolist() if not entry.is_dir()]
    return [Member(e.filename, e.file_size, partial(_open_zipped, archive, e)) for e in files]


def _open_zipped(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> IO[bytes]:
    # zipfile puts no bound on the output of one step of its other methods.
    if entry.flag_bits & 1 or entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        message = "The ZIP has a password, or a method other than Deflate. Unpack it first."
        raise InvalidInput("UNREADABLE_FILE", message)
    return archive.open(entry)


class _BoundedReads:
    """zipfile and tarfile read an index or a header whole, however long it claims to be."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file

    def __getattr__(self, name: str) -> Any:
        return getattr(self._file, name)

    def read(self, size: int = -1) -> bytes:
        if size > MAX_INDEX_BYTES:
            raise TooLarge("FILE_TOO_LARGE", "The archive's list of files is too long.")
        return self._file.read(size)
