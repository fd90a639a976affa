"""What answers each path: /v1, the OpenAPI document, the probes and, for the rest, the console."""

from functools import partial
from pathlib import Path

from starlette.middleware.cors import CORSMiddleware
from starlette.responses import FileResponse, PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from causecast import web
from causecast_server.access import Access
from causecast_server.http.gateway import Gateway
from causecast_server.http.origins import OriginGuard
from causecast_server.http.rpcs import Rpcs, client_of
from causecast_server.settings import Settings

OPENAPI = Path(__file__).parent / "generated" / "openapi.json"
SAFETY_HEADERS = [(b"x-content-type-options", b"nosniff"), (b"x-frame-options", b"SAMEORIGIN")]


def build_app(settings: Settings, rpcs: Rpcs) -> ASGIApp:
    shared = partial(
        CORSMiddleware,
        allow_origins=settings.origins,
        allow_methods=["*"],
        allow_headers=["*"],
        expose_headers=["*"],
    )
    gateway = Gateway(rpcs, settings)
    console = web.app(partial(client_of, rpcs), Access(settings).may_write)
    api = shared(gateway) if settings.origins else gateway

    async def dispatch(scope: Scope, receive: Receive, send: Send) -> None:
        app: ASGIApp = api if scope["path"].startswith("/v1/") else console
        if scope["path"] == "/openapi.json":
            app = shared(FileResponse(OPENAPI))
        elif probed := rpcs.readiness.probe(scope["path"]):
            app = PlainTextResponse(*probed)
        await app(scope, receive, send)

    guarded = OriginGuard(dispatch, settings)

    async def with_headers(scope: Scope, receive: Receive, send: Send) -> None:
        async def send_more(message: Message) -> None:
            if message["type"] == "http.response.start":
                # Clients that keep their connection then move to another replica in good time.
                leaving = [(b"connection", b"close")] * rpcs.is_stopping()
                message["headers"] = [*message["headers"], *SAFETY_HEADERS, *leaving]
            await send(message)

        await guarded(scope, receive, send_more)

    return with_headers
