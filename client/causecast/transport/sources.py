"""Whatever a user gives as a table, as the bytes of a file. Only the client opens a path or URL."""

import io
import os
import re
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from causecast.errors import Error

_URL = re.compile(r"[\w:]{2,}://")


def is_path(source: object) -> bool:
    return isinstance(source, str | os.PathLike)


def is_records(source: object) -> bool:
    return isinstance(source, list | tuple) and bool(source) and isinstance(source[0], Mapping)


def split_sheet(source: Any) -> tuple[Any, str]:
    """`book.xlsx#events` is one sheet of a workbook, and `data.zip#a.csv` one file of a ZIP."""
    if is_path(source) and "#" in (name := os.fspath(source)) and not _exists(name):
        path, _, sheet = name.rpartition("#")
        if _URL.match(path) or (path and _exists(path)):
            return path, sheet
    return source, ""


def content(source: Any) -> memoryview:
    if is_path(source):
        name = os.fspath(source)
        return _download(name) if _URL.match(name) else _read(Path(name).expanduser(), name)
    if isinstance(source, io.IOBase) or callable(getattr(type(source), "read", None)):
        try:
            data = source.read()
        except (OSError, ValueError) as error:
            raise Error.invalid("UNREADABLE_FILE", f"Cannot read the file: {error}.") from None
        return memoryview(data.encode() if isinstance(data, str) else data)

    from causecast.transport.frames import to_arrow_bytes

    return to_arrow_bytes(source)


def _exists(name: str) -> bool:
    return os.path.exists(os.path.expanduser(name))  # noqa: PTH110, PTH111


def _read(path: Path, name: str) -> memoryview:
    try:
        return _pack_parquet(path, name) if path.is_dir() else memoryview(path.read_bytes())
    except OSError as error:
        raise Error.invalid("UNREADABLE_FILE", f"Cannot read {name}: {error.strerror}.") from None


def _download(url: str) -> memoryview:
    """fsspec finds the credentials, as it does for pandas. A URL's query may be a secret."""
    import fsspec

    name = url.partition("?")[0]
    with tempfile.TemporaryDirectory() as folder:
        try:
            system, path = fsspec.url_to_fs(url)
            system.invalidate_cache()  # Or a folder is read as this process first saw it.
            if system.info(path)["type"] != "directory":
                return memoryview(system.cat_file(path))
            system.get(path, f"{folder}/table", recursive=True)
        except Exception as error:  # Each file system has errors of its own.
            is_absent = isinstance(error, FileNotFoundError)
            cause = "there is no such file" if is_absent else str(error).replace(url, name)
            raise Error.invalid("UNREADABLE_FILE", f"Cannot read {name}: {cause}.") from error
        return _read(Path(folder, "table"), name)


def _pack_parquet(folder: Path, name: str) -> memoryview:
    """A folder's Parquet files as a tar archive, and nothing else that the folder holds."""
    import tarfile

    if any(any(folder.glob(log)) for log in ("_delta_log", ".hoodie", "metadata/*.metadata.json")):
        problem = "is a Delta Lake, Hudi or Iceberg table, whose files also hold deleted rows"
        raise Error.invalid("UNREADABLE_FILE", f"{name} {problem}. Export it as plain Parquet.")
    # Writers keep unfinished parts under names that begin so. Hive's files have no extension.
    parts = [
        path
        for path in sorted(folder.rglob("*"))
        if not any(n[0] in "._" and "=" not in n for n in path.relative_to(folder).parts)
        and path.is_file()
        and (path.suffix.lower() in (".parquet", ".pq", ".parq") or _begins_as_parquet(path))
    ]
    if not parts:
        message = f"{name} is a folder with no Parquet files. Name a file."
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
