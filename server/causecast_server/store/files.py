"""Files that are written once, on disk or in a bucket. A key ends in its file's SHA-256."""

import hashlib
import logging
import os
import re
import secrets
import shutil
import time
from contextlib import suppress
from pathlib import Path
from typing import IO, Protocol

import pyarrow as pa

from causecast_server.errors import DataLoss
from causecast_server.store.reserve import Reserve

OWNER = "owner"
_KEY = re.compile(r"(\d+)-[0-9a-f]{16}-[0-9a-f]{64}")
"""The time of writing, a random part, and the SHA-256."""

Content = bytes | memoryview | IO[bytes]
"""An open file is copied a block at a time, from its start."""

logger = logging.getLogger(__name__)


class Place(Protocol):
    def put(self, key: str, data: Content) -> None: ...
    def get(self, key: str) -> pa.Buffer: ...
    def remove(self, key: str) -> None: ...
    def listing(self) -> list[str]: ...
    def probe(self) -> None: ...
    def make_room(self) -> None: ...


def sha256(data: Content) -> "hashlib._Hash":
    """An open file is left at its start."""
    if isinstance(data, bytes | memoryview):
        return hashlib.sha256(data)
    digest = hashlib.sha256()
    data.seek(0)
    while block := data.read(2**20):
        digest.update(block)
    data.seek(0)
    return digest


class Files:
    def __init__(self, place: Place) -> None:
        self._place = place

    def write(self, data: Content) -> str:
        key = f"{int(time.time())}-{secrets.token_hex(8)}-{sha256(data).hexdigest()}"
        try:
            self._place.put(key, data)
        except OSError:
            self.remove(key)
            raise
        return key

    def read(self, key: str) -> pa.Buffer:
        data = self._place.get(key)
        if not key.endswith(hashlib.sha256(data).hexdigest()):
            message = f"The stored file {key} is damaged. Restore it from a backup."
            raise DataLoss("FILE_DAMAGED", message)
        return data

    def remove(self, key: str) -> None:
        """One that cannot be removed now is an orphan, and the next tidying tries again."""
        try:
            with suppress(FileNotFoundError):
                self._place.remove(key)
        except Exception:
            logger.exception("A file could not be removed")

    def older_than(self, moment: float) -> set[str]:
        """Anything in the place that is not named as a key is someone else's."""
        matches = map(_KEY.fullmatch, self._place.listing())
        return {match[0] for match in matches if match and int(match[1]) < moment}

    def owner(self) -> str | None:
        """The id of the database that names these files."""
        # To keys of narrow scope, S3 reports a missing file as a refusal.
        if OWNER not in self._place.listing():
            return None
        return str(self._place.get(OWNER).to_pybytes().decode())

    def set_owner(self, database: str) -> None:
        self.remove(OWNER)
        self._place.put(OWNER, database.encode())

    def probe(self) -> None:
        self._place.probe()

    def make_room(self) -> None:
        """For a change to the records, on a disk that is full."""
        self._place.make_room()


class Folder:
    """Not through fsspec, which can neither make a write durable nor map a file into memory."""

    def __init__(self, path: Path) -> None:
        path.mkdir(mode=0o700, exist_ok=True)
        self._path, self._reserve = path, Reserve(path.parent)

    def put(self, key: str, data: Content) -> None:
        self._reserve.require_room()
        with (self._path / key).open("xb") as file:
            if isinstance(data, bytes | memoryview):
                file.write(data)
            else:
                shutil.copyfileobj(data, file)
            file.flush()
            os.fsync(file.fileno())
        folder = os.open(self._path, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)

    def get(self, key: str) -> pa.Buffer:
        with pa.memory_map(str(self._path / key)) as file:
            return file.read_buffer()

    def remove(self, key: str) -> None:
        (self._path / key).unlink()

    def listing(self) -> list[str]:
        return [path.name for path in self._path.iterdir()]

    def probe(self) -> None:
        if not os.access(self._path, os.W_OK):
            raise OSError("The folder of files cannot be written to.")
        self._reserve.require_room()

    def make_room(self) -> None:
        self._reserve.make_room()
