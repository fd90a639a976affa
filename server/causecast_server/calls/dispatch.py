"""Which slot a call takes, and where it is answered."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import chain

from causecast_models.errors import InvalidInput
from causecast_server.calls.background import Background
from causecast_server.calls.call import LONG_SECONDS, Call
from causecast_server.calls.slots import Slots
from causecast_server.settings import Settings

WAIT = "/google.longrunning.Operations/WaitOperation"
MAX_WAITING = 512
"""Each is a sleeping thread, which costs about 30 kB."""
MAX_STALLED = 128
SPARE_THREADS = 64
"""For new calls and refusals, when every other thread is in use."""
GRACE_SECONDS = 1.0
"""A call that ends within this much computing need not queue behind calls that take minutes."""
MAX_REMEMBERED = 64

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
        self._express = Slots(1, "long calls")
        busy = settings.max_concurrent_calls + settings.max_concurrent_uploads + MAX_WAITING
        self.open_calls = Slots(busy + MAX_STALLED, "calls", patience=0)
        self.threads = busy + MAX_STALLED + SPARE_THREADS
        self._background = None if private else Background(settings.niceness)
        self._long_requests: dict[int, None] = {}
        self._remembering = threading.Lock()
        threading.Thread(target=self._sweep, args=[settings.stall_seconds], daemon=True).start()

    def replies(self, call: Call, request: bytes, answer: Answer) -> Iterator[bytes]:
        """Only computing takes one of the calls' slots. Waiting and sending do not."""
        if call.method == WAIT:
            with self._waits.held(call):
                yield from answer(request)
            return
        key = hash((call.method, request))
        was_long = key in self._long_requests
        try:
            with suppress(_Move):
                if was_long:  # The background has its model loaded, and perhaps its answer.
                    self._move_if_free(call)
                call.when_long = lambda: self._place_long(call, was_long)
                yield from self._answer_here(call, request, answer)
                return
            self._express.release(call)
            yield from self._answer_in_background(call, request, key)
        finally:
            self._express.release(call)
            self._long.release(call)

    def _answer_here(self, call: Call, request: bytes, answer: Answer) -> Iterator[bytes]:
        """A call can move only until its first reply is sent, so replies are held back until it
        has ended, or has proved long and been allowed to stay."""
        early = []
        with self._calls.held(call):
            for reply in (replies := answer(request)):
                early.append(reply)
                # A call with one reply has done all that it will, and may have stored something.
                if len(early) > 1:
                    if call.takes_arrow:  # Its rows are all made, and a move would redo them.
                        call.when_long = lambda: self._stay_or_queue(call, was_long=False)
                    call.checkpoint()
                    if call.is_long:
                        break
        call.when_long = lambda: None
        return chain(early, replies)

    def _place_long(self, call: Call, was_long: bool) -> None:
        """Until the background is ready, one call at a time may go on here. More would hold up
        the quick ones."""
        self._move_if_free(call)
        if self._background and not self._express.take(call):
            raise _Move
        self._stay_or_queue(call, was_long)

    def _stay_or_queue(self, call: Call, was_long: bool) -> None:
        """Without a slot it must queue, but one call at a time first gets the chance to finish."""
        if not self._background or self._long.take(call):
            return
        if was_long or call.seconds > GRACE_SECONDS or not self._express.take(call):
            raise _Move

    def _move_if_free(self, call: Call) -> None:
        is_ready = self._background and self._background.is_ready_for(call.method)
        if is_ready and self._long.take(call):
            raise _Move

    def _answer_in_background(self, call: Call, request: bytes, key: int) -> Iterator[bytes]:
        """A request goes straight there next time, unless it has now proved short."""
        assert self._background
        call.was_moved = True
        with self._remembering:
            self._long_requests[key] = None
            if len(self._long_requests) > MAX_REMEMBERED:
                del self._long_requests[next(iter(self._long_requests))]
        with self._waits.held(call):
            while not self._long.take(call, seconds=0.2):
                call.check()
        seconds = yield from self._background.answer(call, request)
        if seconds is not None and seconds <= LONG_SECONDS:
            with self._remembering:
                self._long_requests.pop(key, None)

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
