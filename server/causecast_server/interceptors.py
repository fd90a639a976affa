"""What every call but health's passes through: access, limits, errors, a log line and metrics."""

import logging
import re
import secrets
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import grpc
from google.protobuf.message import DecodeError
from grpc_status import rpc_status

from causecast_models.errors import InvalidInput, TooLarge
from causecast_models.progress import Progress
from causecast_server import logs, metrics
from causecast_server.access import Access
from causecast_server.errors import Cancelled, to_status
from causecast_server.settings import Settings

Behaviour = Callable[[Any, grpc.ServicerContext], Any]
KINDS = ("unary_unary", "unary_stream", "stream_unary", "stream_stream")

logger = logging.getLogger(__name__)


class CallInterceptor(grpc.ServerInterceptor):
    """Handlers only raise; this turns what they raise into a structured status."""

    def __init__(self, settings: Settings) -> None:
        self._access = Access(settings)
        self._calls = _Slots(settings.max_concurrent_calls, "calls")
        self._uploads = _Slots(settings.max_concurrent_uploads, "uploads")

    def intercept_service(self, continuation: Callable[[Any], Any], details: Any) -> Any:
        handler = continuation(details)
        if handler is None or details.method.startswith("/grpc.health."):
            return handler
        if not self._access.allows(details.method, dict(details.invocation_metadata)):
            # As a stream, it is refused at once. Otherwise gRPC would hold a thread until a
            # message came, which a stranger need never send.
            handler = grpc.stream_stream_rpc_method_handler(lambda *_: iter(()))
        kind = KINDS[2 * handler.request_streaming + handler.response_streaming]
        behaviour: Behaviour = getattr(handler, kind)
        slots = self._uploads if kind == "stream_unary" else self._calls

        def unary(request: Any, context: grpc.ServicerContext) -> Any:
            with self._serving(details, context, slots):
                return behaviour(_parsed(request, handler), context)

        def streaming(request: Any, context: grpc.ServicerContext) -> Iterator[Any]:
            with self._serving(details, context, slots):
                yield from behaviour(_parsed(request, handler), context)

        # Bytes are parsed only once the caller is admitted, and a failure gets a status of ours.
        wrapped = streaming if handler.response_streaming else unary
        return handler._replace(request_deserializer=None, **{kind: wrapped})

    @contextmanager
    def _serving(
        self, details: Any, context: grpc.ServicerContext, slots: "_Slots"
    ) -> Iterator[None]:
        metadata, started, code, reason = (
            dict(details.invocation_metadata),
            time.perf_counter(),
            "OK",
            None,
        )
        given = str(metadata.get("x-request-id", ""))
        logs.request_id.set(given if re.fullmatch(r"[\w-]{1,64}", given) else secrets.token_hex(8))
        try:
            self._access.check(details.method, metadata)
            with slots.held():
                while_wanted(context)("", 0)
                yield
        except (grpc.RpcError, GeneratorExit):
            code = "CANCELLED"  # The client has gone, and there is no one to tell.
            raise
        except Exception as error:
            status = rpc_status.to_status(to_status(error))
            code, reason = status.code.name, getattr(error, "reason", None)
            context.abort_with_status(status)
        finally:
            seconds = time.perf_counter() - started
            metrics.record_call(details.method, code, seconds)
            fields = {
                "method": details.method,
                "code": code,
                "reason": reason,
                "seconds": round(seconds, 4),
            }
            logger.info("call", extra={"fields": fields})


def while_wanted(context: grpc.ServicerContext) -> Progress:
    """A progress callback that stops the work once the call is cancelled or past its deadline."""

    def check(stage: str, fraction: float) -> None:
        if not context.is_active():
            raise Cancelled("The call was cancelled, or its deadline passed.")

    return check


def _parsed(request: bytes | Iterator[bytes], handler: Any) -> Any:
    def parse(data: bytes) -> Any:
        try:
            return handler.request_deserializer(data)
        except DecodeError:
            raise InvalidInput("MALFORMED_REQUEST", "The request is not a valid message.") from None

    return parse(request) if isinstance(request, bytes) else map(parse, request)


class _Slots:
    def __init__(self, count: int, what: str) -> None:
        self._free, self._message = threading.Semaphore(count), f"{count} {what} are in progress."

    @contextmanager
    def held(self) -> Iterator[None]:
        if not self._free.acquire(blocking=False):
            raise TooLarge("SERVER_BUSY", f"{self._message} Try again shortly.")
        try:
            yield
        finally:
            self._free.release()
