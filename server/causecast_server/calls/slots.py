"""Limits on how many calls may do one thing at once."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from causecast_models.errors import TooLarge
from causecast_server.calls.call import Call

PATIENCE_SECONDS = 5.0
"""A pause this long is more than a slow network's."""


class Slots:
    """When all are taken, the caller that has stalled for longest loses its slot to a newcomer."""

    def __init__(self, count: int, what: str, patience: float = PATIENCE_SECONDS) -> None:
        self._count, self._what, self._patience = count, what, patience
        self._holders: set[Call] = set()
        self._freed = threading.Condition()

    def take(self, call: Call, seconds: float = 0) -> bool:
        with self._freed:
            if call in self._holders or self._freed.wait_for(self._has_room, seconds):
                self._holders.add(call)
            return call in self._holders

    def release(self, call: Call) -> None:
        with self._freed:
            if call in self._holders:
                self._holders.remove(call)
                self._freed.notify_all()

    @contextmanager
    def held(self, call: Call) -> Iterator[None]:
        if not self.take(call):
            message = f"{self._count} {self._what} are in progress. Try again shortly."
            raise TooLarge("SERVER_BUSY", message)
        try:
            yield
        finally:
            self.release(call)

    def wait_for_holders(self, deadline: float, but_method: str) -> None:
        """Until the calls that hold a slot now have let go."""
        with self._freed:
            awaited = {call for call in self._holders if call.method != but_method}
            self._freed.wait_for(lambda: not awaited & self._holders, deadline - time.monotonic())

    def drop_stalled(self, seconds: float) -> None:
        with self._freed:
            for call in self._holders:
                if call.stalled_seconds > seconds and not call.has_timeout:
                    call.context.cancel()

    def _has_room(self) -> bool:
        if len(self._holders) >= self._count:
            slowest = max(self._holders, key=lambda call: call.stalled_seconds)
            if slowest.stalled_seconds > self._patience:
                slowest.context.cancel()
                self._holders.remove(slowest)
        return len(self._holders) < self._count
