"""The client: everything that a causecast server can do."""

import os
import sys
import weakref
from collections.abc import Callable
from functools import partial
from typing import Self

from causecast.arguments import File
from causecast.calls.datasets import DatasetCalls
from causecast.calls.effect_models import EffectModelCalls
from causecast.calls.forecasts import ForecastCalls
from causecast.calls.generated import DesignCalls
from causecast.calls.graphs import GraphCalls
from causecast.calls.models import ModelCalls
from causecast.calls.networks import NetworkCalls
from causecast.transport.channels import Security, open_channel
from causecast.transport.connection import Connection
from causecast.transport.local import LocalServer
from causecast.transport.uploads import FILE_OPTIONS


def connect(
    address: str | None = None,
    *,
    token: str | None = None,
    tls: bool | None = None,
    ca_cert: File | None = None,
    client_cert: File | None = None,
    client_key: File | None = None,
    timeout: float = 600,
    retry_for: float = 30,
    home: File | None = None,
    progress: bool | None = None,
    decimal: str | None = None,
    date_order: str | None = None,
    date_format: str | None = None,
    encoding: str | None = None,
) -> "Client":
    """Connect to `address` or, with none, start a private server that keeps its state in `home`.

    The first six arguments, and `home`, default to CAUSECAST_ADDRESS, CAUSECAST_TOKEN and so on.
    TLS is used beyond loopback, or given a certificate. Each call has `timeout` seconds, and is
    retried for `retry_for` while the server is away. Progress bars show on a terminal.
    `decimal`, `date_order`, `date_format` and `encoding` settle files that read more than one way.
    """

    def setting(name: str) -> str:
        return os.environ.get(f"CAUSECAST_{name.upper()}", "")

    reading = dict(zip(FILE_OPTIONS, (decimal, date_order, date_format, encoding), strict=True))
    progress = sys.stderr.isatty() if progress is None else progress
    open_connection = partial(Connection, timeout=timeout, progress=progress, file_options=reading)
    if address := address or ("" if home else setting("address")):
        if tls is None and setting("tls"):
            tls = setting("tls").lower() not in ("0", "false", "no", "off")
        files = {"ca_cert": ca_cert, "client_cert": client_cert, "client_key": client_key}
        security = Security(tls, *(file or setting(name) for name, file in files.items()))
        channel = open_channel(address, security)
        token = (token or setting("token")).strip()
        return Client(open_connection(address, channel, token=token, retry_for=retry_for))

    server = LocalServer(home)
    channel = open_channel(server.address, Security())
    connection = open_connection(server.address, channel, token="", retry_for=0)

    def stop() -> None:
        channel.close()  # First, or gRPC prints that the server has gone away.
        server.stop()

    # Tied to the connection, which models and jobs hold after the client itself is dropped.
    return Client(connection, weakref.finalize(connection, stop))


class Client(
    DatasetCalls, DesignCalls, EffectModelCalls, ForecastCalls, GraphCalls, ModelCalls, NetworkCalls
):
    def __init__(
        self, connection: Connection, stop_server: Callable[[], object] | None = None
    ) -> None:
        self._connection, self._stop_server = connection, stop_server

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._connection.close()
        if self._stop_server:
            self._stop_server()
