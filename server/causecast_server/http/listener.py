"""Puts the HTTP application on a socket."""

import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import cast

import uvicorn

from causecast_server.certificates import Certificates
from causecast_server.http.app import build_app
from causecast_server.http.rpcs import Rpcs
from causecast_server.settings import Settings, split_address

IDLE_SECONDS = 75
"""Longer than the 60 for which load balancers usually keep a connection, so they close it first."""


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
