"""Puts /v1, the OpenAPI document and the console on a socket."""

import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import cast

import grpc
import uvicorn
from starlette.middleware.cors import CORSMiddleware
from starlette.responses import FileResponse, PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from causecast import web
from causecast.client import Client
from causecast.transport.connection import Connection
from causecast.transport.uploads import FILE_OPTIONS
from causecast_server.certificates import Certificates
from causecast_server.http.gateway import Gateway
from causecast_server.http.origins import OriginGuard
from causecast_server.http.rpcs import Channel, Rpcs
from causecast_server.settings import Settings, split_address

OPENAPI = Path(__file__).parent / "generated" / "openapi.json"
SAFETY_HEADERS = [(b"x-content-type-options", b"nosniff"), (b"x-frame-options", b"SAMEORIGIN")]
CONSOLE_CALL_SECONDS = 600
"""The Python client's default."""
IDLE_SECONDS = 75
"""Longer than the 60 for which load balancers usually keep a connection, so they close it first."""


@contextmanager
def serving_http(
    settings: Settings,
    rpcs: Rpcs,
    certificates: Certificates | None,
    problem: Callable[[], str],
    grace_seconds: float,
) -> Iterator[str]:
    """Serve until the block ends, and give it the URL. `problem` says why it is not ready."""
    host, port = split_address(settings.http)
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host.strip("[]"), port), family=family)
    except OSError as error:
        raise OSError(f"Cannot listen on {settings.http}. Is the port free?") from error
    # asyncio sets this only on sockets of its own, and without it each reply waits for 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    config = uvicorn.Config(
        _app(settings, rpcs, problem),
        ssl_context_factory=(lambda *_: certificates.ssl_context()) if certificates else None,
        interface="asgi3",
        ws="none",
        lifespan="off",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=IDLE_SECONDS,
        timeout_graceful_shutdown=cast(int, grace_seconds),
    )
    config.load()
    server = uvicorn.Server(config)
    (thread := threading.Thread(target=server.run, args=[[listener]], daemon=True)).start()
    try:
        yield f"{'https' if settings.tls_cert else 'http'}://{host}:{listener.getsockname()[1]}"
    finally:
        server.should_exit = True
        thread.join()


def _app(settings: Settings, rpcs: Rpcs, problem: Callable[[], str]) -> ASGIApp:
    def connect(token: str) -> Client:
        connection = Connection(
            settings.http,
            cast(grpc.Channel, Channel(rpcs)),
            token=token,
            timeout=CONSOLE_CALL_SECONDS,
            retry_for=0,
            progress=False,
            file_options=dict.fromkeys(FILE_OPTIONS),
        )
        return Client(connection)

    gateway = Gateway(rpcs, settings)
    console = web.app(connect)
    api = CORSMiddleware(gateway, settings.origins, ["*"], ["*"], expose_headers=["*"])

    async def dispatch(scope: Scope, receive: Receive, send: Send) -> None:
        app: ASGIApp = api if scope["path"].startswith("/v1/") else console
        if scope["path"] == "/openapi.json":
            app = FileResponse(OPENAPI)
        elif scope["path"] == "/ready":
            app = PlainTextResponse(f"{(why := problem()) or 'READY'}\n", 503 if why else 200)
        await app(scope, receive, send)

    guarded = OriginGuard(dispatch, settings)

    async def with_headers(scope: Scope, receive: Receive, send: Send) -> None:
        async def send_more(message: Message) -> None:
            if message["type"] == "http.response.start":
                # Clients that keep their connection then move to another replica in good time.
                leaving = [(b"connection", b"close")] * (problem() == "STOPPING")
                message["headers"] = [*message["headers"], *SAFETY_HEADERS, *leaving]
            await send(message)

        await guarded(scope, receive, send_more)

    return with_headers
