"""How large a table may be, and the disk and memory that reading it may take."""

import mmap
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO

import pyarrow as pa

from causecast_models.errors import TooLarge

MAX_COLUMNS = 2_000
MAX_HEADER_BYTES = 2**20
"""All column names together, so that a table's description fits in one message."""
BLOCK_BYTES = 2**22
"""How much of a file is in memory at once. A judgement, not tuned."""


@dataclass(frozen=True)
class Limits:
    size: int = 2**31
    rows: int = 50_000_000
    folder: Path | None = None
    """Where scratch files go; by default the system's temporary folder."""
    reserve: Callable[[int], None] = lambda _: None
    """Told how many bytes a reader is about to hold in memory. It may wait, or raise to stop it."""

    def check(self, *, size: int = 0, rows: int = 0, columns: int = 0) -> None:
        self.reserve(0)
        if size > self.size:
            message = f"The table unpacks to more than {self.size:,} bytes. Send less."
            raise TooLarge("FILE_TOO_LARGE", message)
        if rows > self.rows:
            raise TooLarge("TOO_MANY_ROWS", f"The table has more than {self.rows:,} rows.")
        if columns > MAX_COLUMNS:
            raise TooLarge("TOO_MANY_COLUMNS", f"The table has more than {MAX_COLUMNS:,} columns.")

    def scratch(self) -> IO[bytes]:
        """A file that moves to disk once it is large. It has no name, so no crash can leave it."""
        return SpooledTemporaryFile(BLOCK_BYTES, dir=str(self.folder) if self.folder else None)


def size_of(file: IO[bytes]) -> int:
    """Its length. The file is left at its start."""
    size = file.seek(0, os.SEEK_END)
    file.seek(0)
    return size


def as_buffer(file: IO[bytes]) -> pa.Buffer:
    """The whole file, mapped into memory if it is a large scratch file."""
    if size_of(file) > BLOCK_BYTES and isinstance(file, SpooledTemporaryFile):
        return pa.py_buffer(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
    return pa.py_buffer(file.read())
