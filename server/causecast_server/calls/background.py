"""A second server at low priority, on the same store, which answers the calls that take long.

Python runs one thread at a time, so a long computation on any thread slows every other call.
"""

import logging
import os
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import grpc
from grpc_status import rpc_status

from causecast_server.calls.call import Call
from causecast_server.errors import Aborted, Relayed
from causecast_server.priority import lower_priority

MAX_SOCKET_FOLDER = 70
"""A socket's whole path is limited to about 100 bytes."""
OPTIONS = [("grpc.enable_http_proxy", 0), ("grpc.max_receive_message_length", -1)]
FAR_DEADLINE_SECONDS = 1e6
"""gRPC gives a call with no deadline one that is too far off to pass on."""

logger = logging.getLogger(__name__)


class Background:
    """It starts when first needed, and ends with this process, as every private server does."""

    def __init__(self, niceness: int) -> None:
        self._niceness, self._lock = niceness, threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None
        self._channel: grpc.Channel | None = None
        self._ready: dict[str, bool] = {}

    def is_ready_for(self, method: str) -> bool:
        """Whether it could answer at once. If not, it now gets ready."""
        if method not in self._ready:
            self._ready[method] = False
            threading.Thread(target=self._prepare, args=[method], daemon=True).start()
        return self._ready.get(method, False)

    def answer(self, call: Call, request: bytes) -> Iterator[bytes]:
        left = min(call.context.time_remaining(), FAR_DEADLINE_SECONDS)
        replies = self._call(call.method, request, left)
        if not call.context.add_callback(replies.cancel):
            replies.cancel()
        try:
            yield from replies
        except grpc.RpcError as error:
            call.check()
            if status := rpc_status.from_call(error):
                raise Relayed(status) from None
            message = "The process that was answering ended, perhaps for lack of memory."
            raise Aborted("ANSWER_INTERRUPTED", message) from None

    def _prepare(self, method: str) -> None:
        """An empty request is refused, but only after the method's libraries have been loaded."""
        try:
            with suppress(grpc.RpcError):
                list(self._call(method, b"", FAR_DEADLINE_SECONDS))
            self._ready[method] = True
        except OSError:
            logger.exception("The server for long calls did not start")

    def _call(self, method: str, request: bytes, seconds: float) -> Any:
        stub: grpc.UnaryStreamMultiCallable[bytes, bytes] = self._connect().unary_stream(method)
        return stub(request, timeout=seconds)

    def _connect(self) -> grpc.Channel:
        with self._lock:
            if not (self._channel and self._process and self._process.poll() is None):
                self._channel = None
                fits = len(os.fsencode(tempfile.gettempdir())) <= MAX_SOCKET_FOLDER
                # Replacing this removes the folder of a server that was killed.
                self._folder = tempfile.TemporaryDirectory(
                    "", "causecast-", None if fits else "/tmp"
                )
                folder = self._folder.name
                self._process = subprocess.Popen(
                    [sys.executable, "-P", "-m", "causecast_server", "--private", folder],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    start_new_session=True,
                )
                lower_priority(self._process.pid, self._niceness)
                if not (self._process.stdout and b"listening" in self._process.stdout.readline()):
                    raise OSError("The server for long calls did not start.")
                self._channel = grpc.insecure_channel(f"unix:{folder}/socket", OPTIONS)
            return self._channel
