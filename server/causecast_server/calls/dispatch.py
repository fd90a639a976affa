"""Which slot a call takes, and where it is answered."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import chain

from causecast_models.errors import InvalidInput
from causecast_server.calls.background import Background
from causecast_server.calls.call import Call
from causecast_server.calls.slots import Slots
from causecast_server.settings import Settings

WAIT = "/google.longrunning.Operations/WaitOperation"
MAX_WAITING = 512
"""Each is a sleeping thread, which costs about 30 kB."""
MAX_STALLED = 128
SPARE_THREADS = 64
"""For new calls and refusals, when every other thread is in use."""
GRACE_SECONDS = 1.0
"""A call that ends within this much computing does not wait for the background to start."""

Answer = Callable[[bytes], Iterator[bytes]]


class _Move(BaseException):
    """Raised at a checkpoint to abandon a long call here, releasing its locks, and start it again
    in the background server. That is safe wherever cancelling the call is."""


class Dispatcher:
    def __init__(self, settings: Settings, *, private: bool) -> None:
        """A private server has one user, and so no one to protect from a long call."""
        self.uploads = Slots(settings.max_concurrent_uploads, "uploads")
        self._calls = Slots(settings.max_concurrent_calls, "calls")
        self._waits = Slots(MAX_WAITING, "waits")
        self._long = Slots(settings.max_long_calls, "long calls")
        busy = settings.max_concurrent_calls + settings.max_concurrent_uploads + MAX_WAITING
        self.open_calls = Slots(busy + MAX_STALLED, "calls", patience=0)
        self.threads = busy + MAX_STALLED + SPARE_THREADS
        self._background = None if private else Background(settings.niceness)
        self._moved: deque[int] = deque(maxlen=64)
        threading.Thread(target=self._sweep, args=[settings.stall_seconds], daemon=True).start()

    def replies(self, call: Call, request: bytes, answer: Answer) -> Iterator[bytes]:
        """Only computing takes one of the calls' slots. Waiting and sending do not."""
        if call.method == WAIT:
            with self._waits.held(call):
                yield from answer(request)
            return
        try:
            with suppress(_Move):
                # The background has this request's model loaded, and perhaps its answer.
                if (key := hash((call.method, request))) not in self._moved:
                    yield from self._answer_here(call, request, answer)
                    return
            assert self._background
            if key not in self._moved:
                self._moved.append(key)
            with self._waits.held(call):
                while not self._long.take(call, seconds=0.2):
                    call.check()
            yield from self._background.answer(call, request)
        finally:
            self._long.release(call)

    def _answer_here(self, call: Call, request: bytes, answer: Answer) -> Iterator[bytes]:
        """A call can move only until its first reply is sent, so replies are held back until it
        has ended. Those of a long call are sent as they come, by the background."""
        call.when_long = lambda: self._place_long(call)
        early = []
        with self._calls.held(call):
            for reply in (replies := answer(request)):
                early.append(reply)
                # A call with one reply has done all that it will, and may have stored something.
                if len(early) > 1:
                    call.checkpoint()
                    if call.is_long:
                        if self._background:
                            raise _Move
                        break
        call.when_long = lambda: None
        return chain(early, replies)

    def _place_long(self, call: Call) -> None:
        if self._background and (
            self._background.is_ready_for(call.method)
            or call.seconds > GRACE_SECONDS
            or not self._long.take(call)
        ):
            raise _Move

    def _sweep(self, stall_seconds: float) -> None:
        while True:
            time.sleep(min(stall_seconds, 1))
            self.open_calls.drop_stalled(stall_seconds)


def only_request(call: Call, messages: Iterator[bytes]) -> bytes:
    with call.on_caller():
        request = next(messages, None)
    call.check()
    if request is None:
        raise InvalidInput("MALFORMED_REQUEST", "The call ended without a request.")
    return request
