"""Sending tables to the server."""

import io
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from types import TracebackType
from typing import TYPE_CHECKING, Any, Self, TypedDict, Union
from uuid import uuid4

from google.protobuf.message import Message

from causecast.errors import Error
from causecast.transport.connection import Connection, build
from causecast.transport.progress import progress_bar, waiting
from causecast.v1 import datasets_pb2 as pb

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

CHUNK_BYTES = 2**20
QUIET_BYTES = 2**25


@dataclass(frozen=True)
class Dataset:
    """A stored table, usable wherever a table is."""

    name: str
    rows: int
    columns: list[str]
    size_bytes: int
    create_time: datetime

    @classmethod
    def of(cls, message: pb.Dataset) -> Self:
        created = message.create_time.ToDatetime(UTC)
        return cls(message.name, message.rows, list(message.columns), message.size_bytes, created)


TableLike = Union["pd.DataFrame", "pa.Table", str, os.PathLike[str], Dataset]


class FileOptions(TypedDict, total=False):
    """They settle a file that reads more than one way, in place of those given to `connect`."""

    decimal: str | None
    date_order: str | None
    date_format: str | None
    encoding: str | None


FILE_OPTIONS = tuple(FileOptions.__annotations__)


def upload(connection: Connection, table: TableLike, name: str = "", **header: object) -> Dataset:
    path, sheet = split_sheet(table)
    data = content(path)
    header = {**connection.file_options, "sheet": sheet} | {k: v for k, v in header.items() if v}
    start = build(pb.UploadHeader, dataset_id=name or uuid4().hex, size_bytes=len(data), **header)
    return Dataset.of(
        send(connection, connection.datasets.UploadDataset, pb.UploadDatasetRequest, start, data)
    )


def send(
    connection: Connection,
    method: Any,
    kind: Callable[..., Message],
    header: Message,
    data: memoryview,
) -> Any:
    shows, is_large = connection.shows_progress, len(data) > QUIET_BYTES
    with progress_bar(shows and is_large) as report, waiting(shows and not is_large):

        def parts() -> Iterator[Message]:
            yield kind(header=header)
            for offset in range(0, len(data), CHUNK_BYTES):
                report("Uploading", offset / len(data))
                yield kind(chunk=bytes(data[offset : offset + CHUNK_BYTES]))

        return connection.send(method, parts)


class Inputs:
    """The tables of one call. They are deleted when it ends, unless a job has taken them over."""

    def __init__(
        self, connection: Connection, options: Mapping[str, Any] = {}, *, for_job: bool = True
    ) -> None:
        """Of the call's `options`, this takes the `FileOptions`."""
        self._connection, self._for_job = connection, for_job
        self._file_options: dict[str, Any] = {
            name: options.get(name) or connection.file_options[name] for name in FILE_OPTIONS
        }
        self._uploaded: list[str] = []

    def name(self, table: TableLike | None) -> str:
        if table is None:
            return ""
        if isinstance(table, Dataset):
            return self._stored(table.name)
        if isinstance(table, str) and table.startswith("datasets/") and not Path(table).exists():
            return self._stored(table)
        try:
            stored = upload(self._connection, table, temporary=True, **self._file_options)
        except Error as error:
            if isinstance(table, str | os.PathLike) and os.fspath(table) not in error.message:
                error.message = f"{Path(table).name}: {error.message}"
            raise
        self._uploaded.append(stored.name)
        return stored.name

    def names(self, tables: TableLike | list[TableLike] | None) -> list[str]:
        several = tables if isinstance(tables, list | tuple) else [tables]
        return [self.name(table) for table in several if table is not None]

    def _stored(self, name: str) -> str:
        """A stored table keeps its own options, so one that it lacks would be ignored."""
        connection, request = self._connection, pb.GetDatasetRequest(name=name)
        for option in filter(self._file_options.get, ("decimal", "date_order", "date_format")):
            if not getattr(connection.call(connection.datasets.GetDataset, request), option):
                advice = "Upload it again with that option, or leave the option out."
                message = f"{name} was stored without {option}. {advice}"
                raise Error.invalid("INVALID_OPTION", message, option)
        return name

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, *_: BaseException | TracebackType | None
    ) -> None:
        for name in self._uploaded if kind or not self._for_job else ():
            with suppress(Error):
                request = pb.DeleteDatasetRequest(name=name)
                self._connection.delete(self._connection.datasets.DeleteDataset, request)


def split_sheet(table: TableLike) -> tuple[TableLike, str]:
    """`book.xlsx#events` is one sheet of a workbook, and `data.zip#a.csv` one file of a ZIP."""
    if isinstance(table, str | os.PathLike) and not Path(table).expanduser().exists():
        path, mark, sheet = os.fspath(table).rpartition("#")
        if mark and path and Path(path).expanduser().exists():
            return path, sheet
    return table, ""


def content(table: TableLike) -> memoryview:
    if not isinstance(table, str | os.PathLike):
        from causecast.transport.frames import to_arrow_bytes

        return to_arrow_bytes(table)
    try:
        path = Path(table).expanduser()
        return _pack_parquet(path) if path.is_dir() else memoryview(path.read_bytes())
    except OSError as error:
        message = f"Cannot read {os.fspath(table)}: {error.strerror}."
        raise Error.invalid("UNREADABLE_FILE", message) from None


def _pack_parquet(folder: Path) -> memoryview:
    """A folder's Parquet files as a tar archive, and nothing else that the folder holds."""
    import tarfile

    if any(any(folder.glob(log)) for log in ("_delta_log", ".hoodie", "metadata/*.metadata.json")):
        problem = "is a Delta Lake, Hudi or Iceberg table, whose files also hold deleted rows"
        raise Error.invalid("UNREADABLE_FILE", f"{folder} {problem}. Export it as plain Parquet.")
    # Writers keep unfinished parts under names that begin so. Hive's files have no extension.
    parts = [
        path
        for path in sorted(folder.rglob("*"))
        if not any(n[0] in "._" and "=" not in n for n in path.relative_to(folder).parts)
        and path.is_file()
        and (path.suffix.lower() in (".parquet", ".pq", ".parq") or _begins_as_parquet(path))
    ]
    if not parts:
        message = f"{folder} is a folder with no Parquet files. Name a file."
        raise Error.invalid("UNREADABLE_FILE", message)
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w") as archive:
        for path in parts:
            entry = tarfile.TarInfo(path.relative_to(folder).as_posix())
            entry.size = path.stat().st_size
            with path.open("rb") as file:
                archive.addfile(entry, file)
    return packed.getbuffer()


def _begins_as_parquet(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) == b"PAR1"
