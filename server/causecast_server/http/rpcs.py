"""Calling the gRPC handlers from inside the server. Each call passes the same interceptor as one
from the network, and so has the same access, limits, log line and metrics."""

import math
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partialmethod
from typing import Any, NoReturn, cast

import grpc
from google.rpc.status_pb2 import Status

from causecast.client import Client
from causecast.errors import Error
from causecast.transport.connection import Connection
from causecast.transport.uploads import FILE_OPTIONS
from causecast_server.errors import Relayed
from causecast_server.interceptors import CallInterceptor
from causecast_server.readiness import Readiness

Metadata = Sequence[tuple[str, str]]

CONSOLE_CALL_SECONDS = 600
"""The Python client's default."""


class Context:
    """The part of `grpc.ServicerContext` that handlers and the interceptor use."""

    def __init__(self, metadata: Metadata, seconds: float = math.inf) -> None:
        self._metadata, self._deadline = metadata, time.monotonic() + seconds
        self._callbacks: list[Callable[[], object]] = []

    def invocation_metadata(self) -> Metadata:
        return self._metadata

    def time_remaining(self) -> float:
        return max(self._deadline - time.monotonic(), 0)

    def is_active(self) -> bool:
        return self.time_remaining() > 0

    def add_callback(self, callback: Callable[[], object]) -> bool:
        self._callbacks.append(callback)
        return self.is_active()

    def cancel(self) -> None:
        self._deadline, callbacks, self._callbacks = -math.inf, self._callbacks, []
        for callback in callbacks:
            callback()

    def abort_with_status(self, status: Any) -> NoReturn:
        raise Relayed(Status.FromString(dict(status.trailing_metadata)["grpc-status-details-bin"]))


@dataclass(frozen=True)
class Rpcs:
    handlers: Mapping[str, Any]
    """By each RPC's path."""
    interceptor: CallInterceptor
    threads: int
    """How many calls may be in progress, counting those being refused."""
    readiness: Readiness
    store_state: Callable[[], int | None]

    def call(self, rpc: str, requests: Iterable[bytes], context: Context) -> list[bytes]:
        """Every reply, or the failure as `Relayed`."""
        handler = self.interceptor.wrap(rpc, self.handlers[rpc])
        found = (handler.stream_stream or handler.stream_unary)(iter(requests), context)
        replies = found if handler.response_streaming else [found]
        return list(map(handler.response_serializer or bytes, replies))

    def record_repeat(self, rpc: str, context: Context) -> None:
        """A call whose reply is at hand needs the same token, and is logged and counted alike."""
        with self.interceptor.serving(rpc, cast(grpc.ServicerContext, context)):
            pass

    def is_stopping(self) -> bool:
        return self.readiness.problem == "STOPPING"


def client_of(rpcs: Rpcs, token: str) -> Client:
    """A client of this server, for the console."""
    connection = Connection(
        "this server",
        cast(grpc.Channel, _Channel(rpcs)),
        token=token,
        timeout=CONSOLE_CALL_SECONDS,
        retry_for=0,
        progress=False,
        file_options=dict.fromkeys(FILE_OPTIONS),
    )
    return Client(connection)


class _Channel:
    """The part of `grpc.Channel` that stubs use."""

    def __init__(self, rpcs: Rpcs) -> None:
        self._rpcs = rpcs

    def _stub(self, takes_stream: bool, gives_stream: bool, rpc: str, **codecs: Any) -> Any:
        def call(request: Any, timeout: float, metadata: Metadata) -> Any:
            requests = map(codecs["request_serializer"], request if takes_stream else [request])
            try:
                found = self._rpcs.call(rpc, requests, Context(metadata, timeout))
            except Relayed as failure:
                raise Error.from_status(failure.status) from None
            replies = map(codecs["response_deserializer"], found)
            return replies if gives_stream else next(replies)

        return call

    unary_unary = partialmethod(_stub, False, False)
    unary_stream = partialmethod(_stub, False, True)
    stream_unary = partialmethod(_stub, True, False)
