"""A second server at low priority, on the same store, which answers the calls that take long.

Python runs one thread at a time, so a long computation on any thread slows every other call.
"""

import logging
import os
import subprocess
import sys
import tempfile
import threading
from collections.abc import Generator
from contextlib import suppress
from typing import Any

import grpc
from grpc_status import rpc_status

from causecast_server import tracing
from causecast_server.access import is_read_only
from causecast_server.calls.call import ARROW_HEADER, Call
from causecast_server.errors import Aborted, Relayed
from causecast_server.priority import lower_priority

MAX_SOCKET_FOLDER = 70
"""A socket's whole path is limited to about 100 bytes."""
OPTIONS = [
    ("grpc.enable_http_proxy", 0),
    ("grpc.max_receive_message_length", -1),
    ("grpc.http2.bdp_probe", 0),  # Or gRPC buffers here all that a slow reader leaves unread.
]
FAR_DEADLINE_SECONDS = 1e6
"""gRPC gives a call with no deadline one that is too far off to pass on."""
SECONDS_HEADER = "causecast-seconds"
"""A call that sends it is told, in a trailer of the same name, how long its answer took."""
EXIT_SECONDS = 5

logger = logging.getLogger(__name__)


class Background:
    """It starts when first needed, and ends with this process, as every private server does."""

    def __init__(self, niceness: int) -> None:
        self._niceness, self._lock = niceness, threading.Lock()
        self._server: _Server | None = None
        self._ready: dict[str, bool] = {}

    def is_ready_for(self, method: str) -> bool:
        """Whether it could answer at once. If not, it now gets ready."""
        if method not in (ready := self._ready):
            ready[method] = False
            threading.Thread(target=self._prepare, args=[method, ready], daemon=True).start()
        return ready[method]

    def answer(self, call: Call, request: bytes) -> Generator[bytes, None, float | None]:
        """Returns the seconds that it computed for, or None if the answer was at hand.

        If the process ends before its first reply, a call that only reads goes to a new one.
        """
        may_repeat = is_read_only(call.method)
        while True:
            server = self._running()
            seconds, headers = call.context.time_remaining(), [ARROW_HEADER] * call.takes_arrow
            replies = server.call(call.method, request, seconds, *headers)
            if not call.context.add_callback(replies.cancel):
                replies.cancel()
            try:
                for reply in replies:
                    may_repeat = False
                    yield reply
                took = dict(replies.trailing_metadata()).get(SECONDS_HEADER)
                return float(took) if took else None
            except grpc.RpcError as error:
                call.check()
                if status := rpc_status.from_call(error):
                    raise Relayed(status) from None
                if not (may_repeat and server.ended.wait(EXIT_SECONDS)):
                    message = "The process that was answering ended, perhaps for lack of memory."
                    raise Aborted("ANSWER_INTERRUPTED", message) from None
                may_repeat = False

    def _prepare(self, method: str, ready: dict[str, bool]) -> None:
        """An empty request is refused, but only after the method's libraries have been loaded."""
        try:
            with suppress(grpc.RpcError):
                list(self._running().call(method, b"", FAR_DEADLINE_SECONDS))
            ready[method] = True
        except OSError:
            logger.exception("The server for long calls did not start")
            del ready[method]

    def _running(self) -> "_Server":
        with self._lock:
            if not self._server or self._server.ended.is_set():
                self._server = _Server(self._niceness)
                threading.Thread(target=self._watch, args=[self._server], daemon=True).start()
            return self._server

    def _watch(self, server: "_Server") -> None:
        status = server.process.wait()
        logger.error("The server for long calls ended", extra={"fields": {"exit_status": status}})
        self._ready = {}
        server.ended.set()


class _Server:
    def __init__(self, niceness: int) -> None:
        fits = len(os.fsencode(tempfile.gettempdir())) <= MAX_SOCKET_FOLDER
        # Letting go of this removes the folder of a server that was killed.
        self._folder = tempfile.TemporaryDirectory("", "causecast-", None if fits else "/tmp")
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", "causecast_server", "--private", self._folder.name],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,
        )
        lower_priority(self.process.pid, niceness)
        if not (self.process.stdout and b"listening" in self.process.stdout.readline()):
            raise OSError("The server for long calls did not start.")
        self._channel = grpc.insecure_channel(f"unix:{self._folder.name}/socket", OPTIONS)
        self.ended = threading.Event()

    def call(self, method: str, request: bytes, seconds: float, *headers: tuple[str, str]) -> Any:
        stub: grpc.UnaryStreamMultiCallable[bytes, bytes] = self._channel.unary_stream(method)
        metadata = (tracing.HEADER, tracing.traceparent.get()), (SECONDS_HEADER, "wanted"), *headers
        return stub(request, timeout=min(seconds, FAR_DEADLINE_SECONDS), metadata=metadata)
