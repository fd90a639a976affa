"""`causecast console`"""

import secrets
import signal
import sys
import webbrowser
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from typer import Option

from causecast.cli.output import say
from causecast.transport.local import LocalServer


def console(
    home: Annotated[Path | None, Option(help="The folder for records and files.")] = None,
    port: Annotated[int, Option(min=0, max=65_535, help="By default, any free one.")] = 0,
    browser: Annotated[bool, Option(help="Open it in your browser.")] = True,
) -> None:
    """Open the console in a browser, on a private server."""
    token = secrets.token_urlsafe(24)  # Other users of this machine can reach the port.
    print("Starting. With stored forecasters this takes a few seconds.", file=sys.stderr)
    server = LocalServer(home, http=(f"127.0.0.1:{port}", token))
    link = f"{server.url}/sign-in?token={token}"
    for stop in (signal.SIGINT, signal.SIGTERM):  # A shell starts background jobs deaf to SIGINT.
        signal.signal(stop, signal.default_int_handler)
    try:
        print(f"The console is at {link}", flush=True)
        say("Press Ctrl-C to stop it.")
        if browser:
            webbrowser.open(link)
        with suppress(KeyboardInterrupt):
            server.wait()
    finally:
        server.stop()
