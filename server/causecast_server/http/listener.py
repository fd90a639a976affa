"""Puts the HTTP application on a socket."""

import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, cast

import uvicorn
from uvicorn.protocols.http.h11_impl import H11Protocol

from causecast import web
from causecast_server.certificates import Certificates
from causecast_server.http.app import build_app
from causecast_server.http.rpcs import Rpcs, client_of
from causecast_server.settings import Settings, split_address, split_tokens

IDLE_STALLS = 1.25
"""An idle connection is kept for this many `stall_seconds`, by default 75 seconds. Load balancers
usually keep theirs for 60, and must be the first to close."""
MAX_PRELOAD_SECONDS = 15
"""A judgement of how long a start may be delayed. Any more is done while it serves."""


def preload_console(settings: Settings, rpcs: Rpcs) -> None:
    """With any of the server's own tokens, as it only reads."""
    tokens = [*split_tokens(settings.read_tokens), *split_tokens(settings.write_tokens), ""]
    thread = threading.Thread(target=web.preload, args=[client_of(rpcs, tokens[0])], daemon=True)
    thread.start()
    thread.join(MAX_PRELOAD_SECONDS)


@contextmanager
def serving_http(
    settings: Settings, rpcs: Rpcs, certificates: Certificates | None, grace_seconds: float
) -> Iterator[str]:
    """Serve until the block ends, and give it the URL."""
    host, port = split_address(settings.http)
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host.strip("[]"), port), family=family)
    except OSError as error:
        raise OSError(f"Cannot listen on {settings.http}. Is the port free?") from error
    # asyncio sets this only on sockets of its own, and without it each reply waits for 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    config = uvicorn.Config(
        build_app(settings, rpcs),
        ssl_context_factory=(lambda *_: certificates.ssl_context()) if certificates else None,
        http=_Protocol,
        ws="none",
        lifespan="off",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=cast(int, IDLE_STALLS * settings.stall_seconds),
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


class _Protocol(H11Protocol):
    """uvicorn would wait for ever for a request's headers, which a caller need never finish."""

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self._drop_if_idle(())

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        self._next_look.cancel()

    def _drop_if_idle(self, idle_after: tuple[object, ...]) -> None:
        """`idle_after` holds the last request, if none was in progress at the last look."""
        if self.cycle in idle_after:
            return self.transport.abort()
        idle_after = (self.cycle,) if not self.cycle or self.cycle.response_complete else ()
        self._next_look = self.loop.call_later(
            self.timeout_keep_alive, self._drop_if_idle, idle_after
        )
        return None
