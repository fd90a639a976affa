"""Receiving a file as a header and then chunks."""

import io
from collections.abc import Iterator
from typing import Any

from grpc import ServicerContext

from causecast_models.errors import InvalidInput, TooLarge
from causecast_server.interceptors import while_wanted


def receive(parts: Iterator[Any], context: ServicerContext, max_bytes: int) -> tuple[Any, bytes]:
    first = next(parts, None)
    if first is None or not first.HasField("header"):
        raise InvalidInput("BROKEN_UPLOAD", "An upload begins with a header.", field="header")
    header, received = first.header, io.BytesIO()
    _check_size(header.size_bytes, max_bytes)
    for part in parts:
        if part.HasField("header"):
            raise InvalidInput("BROKEN_UPLOAD", "An upload has one header.", field="header")
        received.write(part.chunk)
        _check_size(received.tell(), max_bytes)
    # gRPC can report a cancelled stream as one that simply ended.
    while_wanted(context)("Uploading", 1)
    if header.HasField("size_bytes") and (size := received.tell()) != header.size_bytes:
        raise InvalidInput(
            "BROKEN_UPLOAD",
            f"The upload announced {header.size_bytes:,} bytes and sent {size:,}. Send it again.",
            field="size_bytes",
        )
    return header, received.getvalue()


def _check_size(size: int, max_bytes: int) -> None:
    if size > max_bytes:
        raise TooLarge("FILE_TOO_LARGE", f"Uploads are limited to {max_bytes:,} bytes.")
