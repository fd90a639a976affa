"""The ASGI side of /v1: reading a body, minding the caller and its deadline, sending the reply."""

import asyncio
import math
import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from urllib.parse import parse_qsl

from google.rpc import code_pb2
from google.rpc.status_pb2 import Status
from starlette.concurrency import iterate_in_threadpool
from starlette.datastructures import Headers
from starlette.types import Message, Receive, Scope, Send

from causecast_models.errors import InvalidInput, TooLarge, invalid_option
from causecast_server.access import Access
from causecast_server.errors import Cancelled, PermissionDenied, Unauthenticated, to_status
from causecast_server.http.exchange import Body, Exchange
from causecast_server.http.replies import Reply, to_failure
from causecast_server.http.routes import Route, WrongVerb, find_route
from causecast_server.http.rpcs import Context, Rpcs
from causecast_server.services.uploads import STEP_BYTES, check_size, stalled
from causecast_server.settings import Settings

METADATA = ("authorization", "x-request-id", "traceparent", "tracestate")
MAX_REQUEST_BYTES = 2**22
"""As for a gRPC message. A file has the limits of an upload."""
NO_ROWS = re.compile(rb"\s*+(\[\s*+\]\s*+)?")
OBJECT = re.compile(rb"(\xef\xbb\xbf)?\s*+\{")
NEXT_OBJECT = re.compile(rb"\}\r?\n\{")
"""It marks JSON Lines, as it cannot occur within one object."""
QUICK_SECONDS = 0.001
"""The event loop waits this long for an answer before it turns to others. A repeated forecast takes
less, and handing it back through the loop would double its time."""
LATE = Status(code=code_pb2.DEADLINE_EXCEEDED, message="The call passed its X-Server-Timeout.")
ENDED = Status(code=code_pb2.UNAVAILABLE, message="The server is stopping or full. Try again.")


class Gateway:
    def __init__(self, rpcs: Rpcs, settings: Settings) -> None:
        self._rpcs, self._settings, self._access = rpcs, settings, Access(settings)
        self._threads = ThreadPoolExecutor(rpcs.threads)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers, exchange = Headers(scope=scope), None
        caller = _Caller(receive, send, self._settings)
        try:
            route, named = find_route(scope["method"], scope["path"])
            seconds = _timeout(headers)
            metadata = [(name, headers[name]) for name in METADATA if name in headers]
            caller.context = Context(metadata, seconds or math.inf)
            as_csv = "text/csv" in headers.get("accept", "").partition("application/json")[0]
            exchange = Exchange(self._rpcs, route, caller.context, as_csv=as_csv)
            query = [*named.items(), *_query(scope)]
            async with asyncio.timeout(seconds):
                reply = await self._answer(exchange, route, query, headers, caller)
        except TimeoutError:
            reply = to_failure(LATE)
        except asyncio.CancelledError:
            reply = to_failure(ENDED)
        except Exception as error:
            reply = to_failure(to_status(error))
            if isinstance(error, WrongVerb):
                reply.headers["allow"] = error.allowed
        if exchange and exchange.job:
            reply = reply._replace(headers={"location": f"/v1/{exchange.job}"} | reply.headers)
        with suppress(TimeoutError, Cancelled):
            await send_reply(reply, send if isinstance(reply.body, bytes) else caller.send)

    async def _answer(
        self,
        exchange: Exchange,
        route: Route,
        query: list[tuple[str, str]],
        headers: Headers,
        caller: "_Caller",
    ) -> Reply:
        loop, context = asyncio.get_running_loop(), caller.context
        try:
            body = Body()
            # Without the right token the body is not read. The call itself then refuses.
            with suppress(Unauthenticated, PermissionDenied):
                self._access.check(route.rpc, dict(context.invocation_metadata()))
                body = await caller.body(route, headers)
            started = self._threads.submit(exchange.answer, query, body)
            with suppress(TimeoutError):
                return started.result(0 if body.file else QUICK_SECONDS)
            work = asyncio.wrap_future(started)
            context.add_callback(lambda: work.done() or loop.call_soon_threadsafe(work.cancel))
            return await work
        except Exception:
            if not context.is_active():  # The handler noticed first.
                raise TimeoutError from None
            raise
        finally:
            context.cancel()


class _Caller:
    """The other end of a request. If it leaves or stalls, the call or its reply ends."""

    context: Context

    def __init__(self, receive: Receive, send: Send, settings: Settings) -> None:
        self._receive, self._send = receive, send
        self._stall_seconds, self._max_bytes = settings.stall_seconds, settings.max_upload_bytes
        self._loop = asyncio.get_running_loop()
        self._watch: asyncio.Task[bytes] | None = None
        """Waits for the caller to leave, once the body has ended."""

    async def body(self, route: Route, headers: Headers) -> Body:
        """Its first bytes tell what it is, as curl calls any body a form."""
        if (media := headers.get("content-type", "")).startswith("multipart/"):
            message = "Send the file itself as the body, as curl's --data-binary @FILE does."
            raise InvalidInput("MALFORMED_REQUEST", message)
        size = int(headers["content-length"]) if "content-length" in headers else None
        if size and (route.method.client_streaming or size > MAX_REQUEST_BYTES):
            check_size(size, self._max_bytes)
        if NO_ROWS.fullmatch(start := await self._step()) and self._watch:
            return Body()
        is_lines = "ndjson" in media or NEXT_OBJECT.search(start)
        if route.method.client_streaming or is_lines or not OBJECT.match(start):
            return Body(file=self._steps(start), size=size)
        while len(start) <= MAX_REQUEST_BYTES and (more := await self._step()):
            start += more
        if len(start) > MAX_REQUEST_BYTES:
            message = "A JSON request is limited to 4 MiB. Send a table alone as the body."
            raise TooLarge("FILE_TOO_LARGE", message)
        return Body(message=start)

    async def send(self, message: Message) -> None:
        if self._watch and self._watch.done():
            raise Cancelled("The caller has left.")
        async with asyncio.timeout(self._stall_seconds):
            await self._send(message)

    def _steps(self, step: bytes) -> Iterator[bytes]:
        """For the thread that spools an upload, so only one step is in memory."""
        while step:
            yield step
            step = asyncio.run_coroutine_threadsafe(self._step(), self._loop).result()

    async def _step(self) -> bytes:
        data = bytearray()
        try:
            async with asyncio.timeout(self._stall_seconds):
                while len(data) < STEP_BYTES and not self._watch:
                    data += await self._next()
        except TimeoutError:
            raise stalled(self._stall_seconds) from None
        return bytes(data)

    async def _next(self) -> bytes:
        if (message := await self._receive())["type"] == "http.disconnect":
            self.context.cancel()
            if not self._watch:
                raise Cancelled("The caller left before the end of the body.")
        elif not message["more_body"]:
            self._watch = asyncio.create_task(self._next())
        return bytes(message.get("body", b""))


async def send_reply(reply: Reply, send: Send) -> None:
    headers = reply.headers | {"cache-control": "no-store"}
    if isinstance(reply.body, bytes):
        headers["content-length"] = str(len(reply.body))
    raw = [(name.encode(), value.encode()) for name, value in headers.items()]
    await send({"type": "http.response.start", "status": reply.status, "headers": raw})
    if isinstance(reply.body, bytes):
        return await send({"type": "http.response.body", "body": reply.body})
    async for piece in iterate_in_threadpool(reply.body):
        await send({"type": "http.response.body", "body": piece, "more_body": True})
    return await send({"type": "http.response.body"})


def _query(scope: Scope) -> list[tuple[str, str]]:
    return parse_qsl(scope["query_string"].decode(errors="replace"), keep_blank_values=True)


def _timeout(headers: Headers) -> float | None:
    if (text := headers.get("x-server-timeout")) is None:
        return None
    with suppress(ValueError):
        if 0 < (seconds := float(text)) < math.inf:
            return seconds
    raise invalid_option("X-Server-Timeout", "is a number of seconds")
