"""The ASGI side of /v1: reading a body, minding the caller and its deadline, sending the reply."""

import asyncio
import math
import re
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from urllib.parse import parse_qsl

from google.rpc import code_pb2
from google.rpc.status_pb2 import Status
from starlette.concurrency import iterate_in_threadpool
from starlette.datastructures import Headers
from starlette.types import Message, Receive, Scope, Send

from causecast_models.errors import InvalidInput, TooLarge, invalid_option
from causecast_server.access import Access
from causecast_server.cache import SizedCache, size_of
from causecast_server.calls.call import ARROW_HEADER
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
FORM = re.compile(rb"(\xef\xbb\xbf)?+ *+[^\[{][\t -\xff]*")
"""One line of text that is not JSON, such as a form's fields, or a file after curl's -d."""
ACCEPTED = re.compile(r"(text/csv|application/json)(?:[^,]*\bq=(\d\.?\d*))?")
MAX_KEPT_BYTES = 2**23
LATE = Status(code=code_pb2.DEADLINE_EXCEEDED, message="The call passed its X-Server-Timeout.")
ENDED = Status(code=code_pb2.UNAVAILABLE, message="The server is stopping or full. Try again.")


class Gateway:
    """Calls block, and so run on threads. The trip to one takes longer than a repeated question
    does, so a short reply is sent again from here for as long as the store has not changed."""

    def __init__(self, rpcs: Rpcs, settings: Settings) -> None:
        self._rpcs, self._settings, self._access = rpcs, settings, Access(settings)
        self._threads = ThreadPoolExecutor(rpcs.threads)
        self._kept = SizedCache[tuple[int, Reply]](MAX_KEPT_BYTES)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        caller = _Caller(receive, send, self._settings)
        try:
            reply = await self._reply(scope, caller)
        except TimeoutError:
            reply = to_failure(LATE)
        except asyncio.CancelledError:
            reply = to_failure(ENDED)
        except Exception as error:
            reply = to_failure(to_status(error))
            if isinstance(error, WrongVerb):
                reply.headers["allow"] = error.allowed
        if caller.exchange and (job := caller.exchange.job):
            reply = reply._replace(headers={"location": f"/v1/{job}"} | reply.headers)
        with suppress(TimeoutError, Cancelled):
            await send_reply(reply, send if isinstance(reply.body, bytes) else caller.send)

    async def _reply(self, scope: Scope, caller: "_Caller") -> Reply:
        headers, (route, named) = Headers(scope=scope), find_route(scope["method"], scope["path"])
        seconds, as_csv = _timeout(headers), _prefers_csv(headers)
        metadata = [(name, text) for name, text in headers.items() if name in METADATA]
        caller.context = Context([*metadata, ARROW_HEADER], seconds or math.inf)
        has_body = headers.get("content-length", "0") != "0" or "transfer-encoding" in headers
        key = route.rpc, scope["path"], scope["query_string"], as_csv
        state = self._rpcs.store_state() if route.is_repeatable and not has_body else None
        if (kept := self._kept.get(key)) and kept[0] == state:
            self._rpcs.record_repeat(route.rpc, caller.context)
            return kept[1]

        caller.exchange = exchange = Exchange(self._rpcs, route, caller.context, as_csv=as_csv)
        text = scope["query_string"].decode(errors="replace")
        query = [*named.items(), *parse_qsl(text, keep_blank_values=True)]
        async with asyncio.timeout(seconds):
            reply = await self._on_thread(partial(exchange.answer, query), route, headers, caller)
        if state is not None and isinstance(reply.body, bytes):
            self._kept.put(key, (state, reply), size_of([key, reply]))
        return reply

    async def _on_thread(
        self, answer: Callable[[Body], Reply], route: Route, headers: Headers, caller: "_Caller"
    ) -> Reply:
        loop, context = asyncio.get_running_loop(), caller.context
        try:
            body = Body()
            # Without the right token the body is not read. The call itself then refuses.
            with suppress(Unauthenticated, PermissionDenied):
                self._access.check(route.rpc, dict(context.invocation_metadata()))
                body = await caller.body(route, headers)
            work = loop.run_in_executor(self._threads, answer, body)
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
    exchange: Exchange | None = None

    def __init__(self, receive: Receive, send: Send, settings: Settings) -> None:
        self._receive, self._send = receive, send
        self._stall_seconds, self._max_bytes = settings.stall_seconds, settings.max_upload_bytes
        self._loop = asyncio.get_running_loop()
        self._watch: asyncio.Task[bytes] | None = None
        """Waits for the caller to leave, once the body has ended."""

    async def body(self, route: Route, headers: Headers) -> Body:
        """Its first bytes tell what it is, as curl calls any body a form."""
        size = int(headers["content-length"]) if "content-length" in headers else None
        if size and (route.method.client_streaming or size > MAX_REQUEST_BYTES):
            check_size(size, self._max_bytes)
        if NO_ROWS.fullmatch(start := await self._step()) and self._watch:
            return Body()
        media = headers.get("content-type", "")
        if media.startswith("multipart/") or ("urlencoded" in media and FORM.fullmatch(start)):
            message = "Forms are not read. Give fields in the query or as JSON, and send a file "
            advice = "itself as the body: with curl's --data-binary @FILE, as -d drops line breaks."
            raise InvalidInput("MALFORMED_REQUEST", message + advice)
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


def _prefers_csv(headers: Headers) -> bool:
    accepted = ACCEPTED.findall(headers.get("accept", "").lower())
    return max(accepted, key=lambda one: float(one[1] or 1), default=[""])[0] == "text/csv"


def _timeout(headers: Headers) -> float | None:
    if (text := headers.get("x-server-timeout")) is None:
        return None
    with suppress(ValueError):
        if 0 < (seconds := float(text)) < math.inf:
            return seconds
    raise invalid_option("X-Server-Timeout", "is a number of seconds")
