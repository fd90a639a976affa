"""`causecast serve`"""

import os
from pathlib import Path
from typing import Annotated

from typer import Option

from causecast.cli.options import Several, Text
from causecast.transport.local import server_command

SHARED_HEAPS = {"MALLOC_ARENA_MAX": "2", "ARROW_DEFAULT_MEMORY_POOL": "system"}
"""glibc and Arrow otherwise give threads heaps of their own, each of which keeps its own peak."""


def serve(
    listen: Annotated[Text, Option(metavar="HOST:PORT", help="By default 127.0.0.1:50051.")] = None,
    http: Annotated[Text, Option(metavar="HOST:PORT", help="For HTTP and the console.")] = None,
    home: Annotated[Path | None, Option(help="The folder for records and files.")] = None,
    workers: Annotated[int | None, Option(help="Jobs that may run at once; by default 2.")] = None,
    tls_cert: Annotated[Path | None, Option(help="The server's certificate chain, in PEM.")] = None,
    tls_key: Annotated[Path | None, Option(help="Its private key.")] = None,
    tls_client_ca: Annotated[Path | None, Option(help="Admit only clients it has signed.")] = None,
    allow_plaintext: Annotated[
        bool, Option("--allow-plaintext", help="Go without TLS beyond loopback.")
    ] = False,
    metrics_listen: Annotated[
        Text, Option(metavar="HOST:PORT", help="For /metrics and /ready.")
    ] = None,
    others: Annotated[
        Several, Option("--set", metavar="NAME=VALUE", help="Any other setting.")
    ] = None,
) -> None:
    """Run a server. Each setting is also a CAUSECAST_* variable."""
    given: dict[str, object] = {
        "listen": listen,
        "http": http,
        "home": home,
        "workers": workers,
        "tls_cert": tls_cert,
        "tls_key": tls_key,
        "tls_client_ca": tls_client_ca,
        "allow_plaintext": allow_plaintext or None,
        "metrics_listen": metrics_listen,
    }
    named = dict(item.partition("=")[::2] for item in others or ())
    given |= named
    settings = {f"CAUSECAST_{name.upper()}": str(v) for name, v in given.items() if v is not None}
    command = [*server_command(), *named]
    # The server takes this process's place, so that signals reach it directly.
    os.execve(command[0], command, SHARED_HEAPS | os.environ | settings)
