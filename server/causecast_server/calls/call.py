"""One call in progress: whether its caller still waits, and whether it has grown long."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import grpc

from causecast_server.errors import Cancelled

LONG_SECONDS = 0.1
"""Of computing. An everyday forecast or what-if takes a tenth of this."""
ARROW_HEADER = "causecast-rows", "arrow"
"""A caller that sends it may be given a long answer's rows as an Arrow stream."""


class Call:
    """Made on the thread that answers it."""

    def __init__(self, method: str, context: grpc.ServicerContext) -> None:
        self.method, self.context = method, context
        self.may_write = self.was_moved = False
        self.stalled_since: float | None = None
        self.has_timeout = False
        """Whether the present wait ends by itself, with an error that says why."""
        self.seconds = 0.0
        """Of computing, up to the last checkpoint."""
        self.when_long: Callable[[], None] = lambda: None
        """Called at each checkpoint of a long call. It may raise, to end the work here."""
        self._thread = threading.get_ident()
        self._first_checkpoint: float | None = None
        self._is_sharing = False

    def check(self) -> None:
        if not self.context.is_active():
            raise Cancelled("The call was cancelled, or its deadline passed.")

    def checkpoint(self, stage: str = "", fraction: float = 0) -> None:
        """The models' progress callback. Time before the first one is not counted, as it goes to
        loading libraries and models, which later calls find ready."""
        self.check()
        if self._is_sharing:
            return
        if threading.get_ident() == self._thread:
            now = time.thread_time()
            self._first_checkpoint = self._first_checkpoint or now
            self.seconds = now - self._first_checkpoint
        if self.is_long:
            self.when_long()

    @contextmanager
    def sharing(self) -> Iterator[None]:
        """Around work that later calls reuse, such as catching up with an append. It does not make
        this call long, as moving the call would leave the work undone here."""
        before, self._is_sharing = self._is_sharing, True
        try:
            yield
        finally:
            self._is_sharing = before

    @property
    def takes_arrow(self) -> bool:
        return ARROW_HEADER in self.context.invocation_metadata()

    @property
    def has_computed(self) -> bool:
        return self._first_checkpoint is not None

    @property
    def is_long(self) -> bool:
        return self.seconds > LONG_SECONDS

    @contextmanager
    def on_caller(self, *, has_timeout: bool = False) -> Iterator[None]:
        """Around a wait for the caller to send or to read."""
        self.stalled_since, self.has_timeout = time.monotonic(), has_timeout
        try:
            yield
        finally:
            self.stalled_since = None

    @property
    def stalled_seconds(self) -> float:
        since = self.stalled_since
        return 0 if since is None else time.monotonic() - since


class _Current(threading.local):
    call: Call


current = _Current()
