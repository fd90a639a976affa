"""A private server, in a process of its own."""

import os
import subprocess
import sys
import tempfile
from importlib.util import find_spec

import grpc

from causecast.errors import Error

STOP_SECONDS = 15
MAX_SOCKET_FOLDER = 70
"""A socket's whole path is limited to about 100 bytes."""
NO_CLUSTER = dict.fromkeys(
    ("CAUSECAST_DATABASE_URL", "CAUSECAST_FILES_URL", "CAUSECAST_DASK_SCHEDULER"), ""
)
"""A home that the caller names holds all of the state, whatever the environment says."""
FULL_PRIORITY = {"CAUSECAST_NICENESS": "0"}
"""A private server's only user is waiting for its jobs, which a busy machine would starve."""


def server_command(module: str = "causecast_server") -> list[str]:
    """-P keeps files in the working folder from being imported in place of libraries."""
    if find_spec("causecast_server") is None:
        raise Error(
            grpc.StatusCode.FAILED_PRECONDITION,
            "SERVER_NOT_INSTALLED",
            "Only the client is installed. Pass a server's address, or install the causecast "
            "package in place of causecast-client.",
        )
    return [sys.executable, "-P", "-m", module]


class LocalServer:
    """It listens on a socket in a folder that only this user can enter, and stops when its
    standard input closes, which happens however this process ends."""

    def __init__(
        self, home: str | os.PathLike[str] | None, http: tuple[str, str] | None = None
    ) -> None:
        """`http` is an address at which to answer HTTP too, and the token that it then needs."""
        command = server_command()
        fits = len(os.fsencode(tempfile.gettempdir())) <= MAX_SOCKET_FOLDER
        # The server removes it too, so that it goes whichever of the two is killed.
        self._folder = tempfile.TemporaryDirectory(
            prefix="causecast-", dir=None if fits else "/tmp"
        )
        folder = self._folder.name
        self.address = f"unix:{folder}/socket"
        self._process = subprocess.Popen(
            [*command, "--private", folder, *(["--http", http[0]] if http else [])],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=FULL_PRIORITY
            | os.environ
            | ({"CAUSECAST_WRITE_TOKENS": http[1]} if http else {})
            | ({**NO_CLUSTER, "CAUSECAST_HOME": os.fspath(home)} if home else {}),
            start_new_session=True,
        )
        assert self._process.stdout
        greeting = self._process.stdout.readline().decode(errors="replace").strip()
        if self.address not in greeting or "listening" not in greeting:
            self.stop()
            message = f"The local server did not start. {greeting}"
            raise Error(grpc.StatusCode.UNAVAILABLE, "SERVER_NOT_STARTED", message.strip())
        self.url = greeting.partition(", with HTTP on ")[2]

    def wait(self) -> None:
        self._process.wait()

    def stop(self) -> None:
        self._process.terminate()
        try:
            self._process.communicate(timeout=STOP_SECONDS)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.communicate()
        self._folder.cleanup()
