"""Receiving a file as a header and then chunks, into a scratch file."""

import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import IO, Any

import pyarrow as pa

from causecast_models.errors import InvalidInput, TooLarge
from causecast_models.progress import Progress
from causecast_models.tables.limits import Limits
from causecast_server.calls.call import current
from causecast_server.errors import Aborted
from causecast_server.settings import Settings

HEADER_OPTIONS = ("decimal", "date_order", "date_format", "encoding", "sheet")
"""Those fields of an upload's header that say how to read the file."""
STEP_BYTES = 2**20
"""So much must arrive within each `stall_seconds`, so a trickle counts as a stall."""
SMALL_BYTES, LARGE_BYTES = 2**21, 2**27
"""Between these, eight readers may hold that much at once, and above them two, of up to 2 GiB
each. That keeps the sum within a machine of 8 GB, and a small upload waits for no other."""

_medium_reads, _large_reads = threading.Semaphore(8), threading.Semaphore(2)


@contextmanager
def receive(parts: Iterator[Any], settings: Settings) -> Iterator[tuple[Any, IO[bytes], Limits]]:
    """The header, the file, and the limits under which to read it."""
    with reading(settings) as limits, limits.scratch() as file:
        header = _spool(_promptly(parts, settings.stall_seconds), file, limits.size)
        # gRPC can report a cancelled stream as one that simply ended.
        current.call.check()
        if header.HasField("size_bytes") and (size := file.tell()) != header.size_bytes:
            message = f"The upload announced {header.size_bytes:,} bytes and sent {size:,}."
            raise InvalidInput("BROKEN_UPLOAD", f"{message} Send it again.", field="size_bytes")
        try:
            yield header, file, limits
        finally:
            pa.default_memory_pool().release_unused()


@contextmanager
def reading(settings: Settings) -> Iterator[Limits]:
    """The limits on reading one file, under which it takes its turn for memory."""
    # With files in a bucket, the home folder need not exist.
    turn, folder = _Turn(current.call.checkpoint), None if settings.files_url else settings.home
    try:
        yield Limits(settings.max_upload_bytes, settings.max_rows, folder, turn.reserve)
    finally:
        turn.end()


def _spool(parts: Iterator[Any], file: IO[bytes], max_bytes: int) -> Any:
    first = next(parts, None)
    if first is None or not first.HasField("header"):
        raise InvalidInput("BROKEN_UPLOAD", "An upload begins with a header.", field="header")
    check_size(first.header.size_bytes, max_bytes)
    for part in parts:
        if part.HasField("header"):
            raise InvalidInput("BROKEN_UPLOAD", "An upload has one header.", field="header")
        check_size(file.tell() + len(chunk := part.chunk), max_bytes)
        file.write(chunk)
    return first.header


def _promptly(parts: Iterator[Any], seconds: float) -> Iterator[Any]:
    """gRPC has no timeout on the wait for a message, so another thread does the waiting."""
    waiter = ThreadPoolExecutor(1)
    deadline, received = time.monotonic() + seconds, 0
    try:
        while True:
            with current.call.on_caller(has_timeout=True):
                part = waiter.submit(next, parts, None).result(deadline - time.monotonic())
            if part is None:
                return
            yield part
            if (received := received + len(part.chunk)) >= STEP_BYTES:
                deadline, received = time.monotonic() + seconds, 0
    except TimeoutError:
        raise stalled(seconds) from None
    finally:
        waiter.shutdown(wait=False)


def stalled(seconds: float) -> Aborted:
    message = f"Less than 1 MiB of the upload came in {seconds:g} seconds. Send it again."
    return Aborted("UPLOAD_STALLED", message)


def check_size(size: int, max_bytes: int) -> None:
    if size > max_bytes:
        raise TooLarge("FILE_TOO_LARGE", f"Uploads are limited to {max_bytes:,} bytes.")


class _Turn:
    """One upload's place among those being parsed. It waits for as long as its caller does."""

    def __init__(self, progress: Progress) -> None:
        self._check = progress
        self._held: threading.Semaphore | None = None

    def reserve(self, size: int) -> None:
        self._check("Reading", 0)
        wanted = _large_reads if size > LARGE_BYTES else self._held or _medium_reads
        if size > SMALL_BYTES and wanted is not self._held:
            self.end()
            while not wanted.acquire(timeout=0.2):
                self._check("Reading", 0)
            self._held = wanted

    def end(self) -> None:
        if self._held:
            self._held.release()
        self._held = None
