"""Files in an S3-compatible store. The endpoint and keys come from the usual AWS_* variables."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pyarrow as pa
import s3fs
from aiohttp import ClientError
from botocore.exceptions import BotoCoreError

from causecast_server.errors import Unavailable
from causecast_server.store.files import Content

CONFIG = {"connect_timeout": 5, "read_timeout": 60, "retries": {"max_attempts": 1}}


class Bucket:
    def __init__(self, url: str) -> None:
        if not url.startswith("s3://"):
            raise ValueError(f"files_url is s3://BUCKET/PREFIX, not {url!r}")
        self._root = url.removeprefix("s3://").rstrip("/")
        self._s3 = s3fs.S3FileSystem(use_listings_cache=False, config_kwargs=CONFIG)
        self.probe()

    def put(self, key: str, data: Content) -> None:
        with _reaching():
            if isinstance(data, bytes | memoryview):
                self._s3.pipe_file(f"{self._root}/{key}", bytes(data))
            else:
                with self._s3.open(f"{self._root}/{key}", "wb", block_size=2**24) as file:
                    shutil.copyfileobj(data, file)

    def get(self, key: str) -> pa.Buffer:
        with _reaching():
            return pa.py_buffer(self._s3.cat_file(f"{self._root}/{key}"))

    def remove(self, key: str) -> None:
        with _reaching():
            self._s3.rm_file(f"{self._root}/{key}")

    def listing(self) -> list[str]:
        keys: list[str] = []
        page = self._list()
        while True:
            keys += [item["Key"].rpartition("/")[2] for item in page.get("Contents", ())]
            if not page["IsTruncated"]:
                return keys
            page = self._list(ContinuationToken=page["NextContinuationToken"])

    def make_room(self) -> None:
        """A bucket does not fill the database's disk."""

    def probe(self) -> None:
        self._list(MaxKeys=1)

    def _list(self, **options: object) -> Any:
        """Keys may be scoped to the prefix. s3fs's own listing also asks about what is above it."""
        bucket, _, prefix = f"{self._root}/".partition("/")
        try:
            with _reaching():
                return self._s3.call_s3(
                    "list_objects_v2", Bucket=bucket, Prefix=prefix, Delimiter="/", **options
                )
        except FileNotFoundError as error:
            raise Unavailable(f"The file store has no bucket called {bucket}.") from error


@contextmanager
def _reaching() -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise
    except PermissionError as error:
        raise Unavailable(
            "The file store refuses access (403). Check AWS_ACCESS_KEY_ID and "
            "AWS_SECRET_ACCESS_KEY, and that they may list, read, write and delete under files_url."
        ) from error
    # A download that is cut short raises aiohttp's error, which botocore does not wrap.
    except (BotoCoreError, ClientError, OSError) as error:
        raise Unavailable(f"The file store does not answer ({type(error).__name__}).") from error
