"""Sending tables to the server."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from types import TracebackType
from typing import IO, TYPE_CHECKING, Any, Protocol, Self, TypedDict, Union
from uuid import uuid4

from google.protobuf.message import Message

from causecast.errors import Error
from causecast.transport.connection import Connection, build
from causecast.transport.progress import progress_bar, waiting
from causecast.transport.sources import content, is_path, is_records, split_sheet
from causecast.v1 import datasets_pb2 as pb

if TYPE_CHECKING:
    import pandas as pd

CHUNK_BYTES = 2**20
QUIET_BYTES = 2**25
MAX_INLINE_BYTES = 2**20
"""Of the files that go inside a request, which gRPC limits to 4 MiB."""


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


class ArrowStream(Protocol):
    """An Arrow table or reader, a Polars frame or a DuckDB relation."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


class Cursor(Protocol):
    """A database's cursor, or a result from SQLAlchemy, after a query."""

    def fetchall(self) -> Any: ...


Records = Iterable[Mapping[str, Any]]
TableLike = Union[
    "pd.DataFrame", ArrowStream, Records, Cursor, IO[Any], str, os.PathLike[str], Dataset
]


class FileOptions(TypedDict, total=False):
    """They settle a file that reads more than one way, in place of those given to `connect`."""

    decimal: str | None
    date_order: str | None
    date_format: str | None
    encoding: str | None


FILE_OPTIONS = tuple(FileOptions.__annotations__)


def upload(connection: Connection, table: TableLike, name: str = "", **header: object) -> Dataset:
    source, sheet = split_sheet(table)
    header = {**connection.file_options, "sheet": sheet} | {k: v for k, v in header.items() if v}
    return _upload(connection, content(source), name, header)


def _upload(
    connection: Connection, data: memoryview, name: str, header: Mapping[str, object]
) -> Dataset:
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
        self,
        connection: Connection,
        options: Mapping[str, Any] = {},
        *,
        for_job: bool = True,
        inline: bool = False,
    ) -> None:
        """Of the call's `options`, this takes the `FileOptions`. If the request takes files
        `inline`, small ones are kept in `files` and not uploaded."""
        self._connection, self._for_job = connection, for_job
        self._file_options: dict[str, Any] = {
            name: options.get(name) or connection.file_options[name] for name in FILE_OPTIONS
        }
        self._uploaded: list[str] = []
        self._is_inline, self._room = inline, MAX_INLINE_BYTES * inline
        self.files: dict[str, pb.InlineFile] = {}

    def name(self, table: TableLike | None) -> str:
        if table is None or (self._is_inline and isinstance(table, list) and not table):
            return ""
        if isinstance(table, Dataset):
            return self._stored(table.name)
        if isinstance(table, str) and table.startswith("datasets/") and not Path(table).exists():
            return self._stored(table)
        source, sheet = split_sheet(table)
        data, header = content(source), self._file_options | {"sheet": sheet}
        label = Path(source).name.partition("?")[0] if is_path(source) else ""
        if len(data) < self._room:
            key = label if label and label not in self.files else f"Table {len(self.files) + 1}"
            self.files[key] = pb.InlineFile(
                content=bytes(data), options=build(pb.UploadHeader, **header)
            )
            self._room -= len(data)
            return key
        try:
            stored = _upload(self._connection, data, "", header | {"temporary": True})
        except Error as error:
            error.message = f"{label}: {error.message}" if label else error.message
            raise
        self._uploaded.append(stored.name)
        return stored.name

    def names(self, tables: TableLike | list[TableLike] | None) -> list[str]:
        is_several = isinstance(tables, list | tuple) and not is_records(tables)
        several: Any = tables if is_several else [tables]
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
