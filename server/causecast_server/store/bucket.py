"""Files in an S3-compatible store. The endpoint and keys come from the usual AWS_* variables."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager

import pyarrow as pa
import s3fs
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
        with _reaching():
            return [path.rpartition("/")[2] for path in self._s3.find(self._root, maxdepth=1)]

    def probe(self) -> None:
        with _reaching():
            self._s3.call_s3("head_bucket", Bucket=self._root.partition("/")[0])


@contextmanager
def _reaching() -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise
    except (BotoCoreError, OSError) as error:
        raise Unavailable(f"The file store does not answer ({type(error).__name__}).") from error
