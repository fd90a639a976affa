"""What every call passes through: access, limits, errors, a log line and metrics."""

import logging
import re
import secrets
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import Any

import grpc
from google.protobuf.message import DecodeError, Message
from grpc_status import rpc_status

from causecast_models.errors import InvalidInput
from causecast_server import logs, metrics, tracing
from causecast_server.access import Access
from causecast_server.calls.background import SECONDS_HEADER
from causecast_server.calls.call import Call, current
from causecast_server.calls.dispatch import Dispatcher, only_request
from causecast_server.errors import is_servers_fault, reason_of, to_status
from causecast_server.settings import Settings

Context = grpc.ServicerContext

logger = logging.getLogger(__name__)


class CallInterceptor(grpc.ServerInterceptor):
    """Handlers only raise; this turns what they raise into a structured status.

    Each request is taken from gRPC as a stream of bytes. Otherwise gRPC would hold a thread until
    a message came, which a caller need never send, and would parse it before access was checked.
    """

    def __init__(self, settings: Settings, dispatcher: Dispatcher) -> None:
        self._access, self._dispatcher = Access(settings), dispatcher

    def intercept_service(self, continuation: Callable[[Any], Any], details: Any) -> Any:
        return (handler := continuation(details)) and self.wrap(details.method, handler)

    def wrap(self, method: str, handler: Any) -> Any:
        if method.startswith("/grpc.health."):
            return self._health(handler, method)
        if handler.request_streaming:
            return self._taking_stream(handler, method)
        return self._taking_one(handler, method)

    def _taking_one(self, handler: Any, method: str) -> Any:
        def replies(call: Call, messages: Iterator[bytes]) -> Any:
            def answer(data: bytes) -> Iterator[bytes]:
                behaviour = handler.unary_stream or handler.unary_unary
                found = behaviour(_parse(data, handler), call.context)
                return map(
                    handler.response_serializer, [found] if isinstance(found, Message) else found
                )

            return closing(self._dispatcher.replies(call, only_request(call, messages), answer))

        def one(messages: Iterator[bytes], context: Context) -> bytes:
            with self.serving(method, context) as call, replies(call, messages) as found:
                return b"".join(found)

        def several(messages: Iterator[bytes], context: Context) -> Iterator[bytes]:
            with self.serving(method, context) as call, replies(call, messages) as found:
                for reply in found:
                    with call.on_caller():
                        yield reply

        if handler.response_streaming:
            return grpc.stream_stream_rpc_method_handler(several)
        return grpc.stream_unary_rpc_method_handler(one)

    def _taking_stream(self, handler: Any, method: str) -> Any:
        def upload(messages: Iterator[bytes], context: Context) -> Any:
            with self.serving(method, context) as call, self._dispatcher.uploads.held(call):
                return handler.stream_unary((_parse(data, handler) for data in messages), context)

        def reflect(messages: Iterator[bytes], context: Context) -> Iterator[Any]:
            """The one service that streams both ways does nothing but wait on its caller."""
            with self.serving(method, context) as call, call.on_caller():
                for reply in handler.stream_stream((_parse(m, handler) for m in messages), context):
                    call.stalled_since = time.monotonic()
                    yield reply

        wrapped = {"stream_stream": reflect} if handler.stream_stream else {"stream_unary": upload}
        return handler._replace(request_deserializer=None, **wrapped)

    def _health(self, handler: Any, method: str) -> Any:
        """It needs no token, and is not logged."""
        behaviour = handler.unary_stream or handler.unary_unary

        def check(messages: Iterator[bytes], context: Context, *args: Any, **options: Any) -> Any:
            try:
                with self._dispatcher.open_calls.held(call := Call(method, context)):
                    request = _parse(only_request(call, messages), handler)
            except Exception as error:
                context.abort_with_status(rpc_status.to_status(to_status(error)))
            return behaviour(request, context, *args, **options)

        # Copies `experimental_non_blocking`, by which gRPC runs Watch without holding a thread.
        vars(check).update(vars(behaviour))
        if handler.response_streaming:
            return grpc.stream_stream_rpc_method_handler(check, None, handler.response_serializer)
        return grpc.stream_unary_rpc_method_handler(check, None, handler.response_serializer)

    @contextmanager
    def serving(self, method: str, context: Context) -> Iterator[Call]:
        metadata, started = dict(context.invocation_metadata()), time.perf_counter()
        code, level = "OK", logging.INFO
        given = str(metadata.get("x-request-id", ""))
        logs.request_id.set(given if re.fullmatch(r"[\w-]{1,64}", given) else secrets.token_hex(8))
        current.call = call = Call(method, context)
        with tracing.span(method[1:], str(metadata.get(tracing.HEADER, ""))) as span:
            try:
                call.may_write = self._access.check(method, metadata)
                with self._dispatcher.open_calls.held(call):
                    yield call
                if SECONDS_HEADER in metadata and call.has_computed:
                    context.set_trailing_metadata(((SECONDS_HEADER, str(call.seconds)),))
            except (grpc.RpcError, GeneratorExit):
                code = "CANCELLED"  # The client has gone, and there is no one to tell.
                raise
            except Exception as error:
                sent = rpc_status.to_status(status := to_status(error))
                code, span["error.type"] = sent.code.name, reason_of(status)
                level = logging.ERROR if is_servers_fault(status) else level
                context.abort_with_status(sent)
            finally:
                seconds = time.perf_counter() - started
                metrics.record_call(method, code, seconds)
                fields = {"method": method, "code": code, "reason": span.get("error.type")}
                timing = {"seconds": round(seconds, 4), "moved": call.was_moved}
                logger.log(level, "call", extra={"fields": fields | timing})


def _parse(data: bytes, handler: Any) -> Any:
    try:
        return handler.request_deserializer(data)
    except DecodeError:
        raise InvalidInput("MALFORMED_REQUEST", "The request is not a valid message.") from None
