"""The generated stubs on one channel, with failures raised as `Error`."""

import os
import random
import time
from collections.abc import Callable, Iterator, Mapping
from itertools import count
from typing import Any, TypeVar

import grpc
from google.longrunning.operations_pb2_grpc import OperationsStub
from google.protobuf.message import Message

from causecast.errors import Error
from causecast.transport.progress import waiting
from causecast.v1.stubs import Stubs

FIRST_PAUSE, MAX_PAUSE = 0.1, 2.0

Request = TypeVar("Request")
Response = TypeVar("Response")
Built = TypeVar("Built", bound=Message)


class Connection(Stubs):
    """Every call is safe to repeat, as each that changes something carries an id."""

    def __init__(
        self,
        address: str,
        channel: grpc.Channel,
        *,
        token: str,
        timeout: float,
        retry_for: float,
        progress: bool,
        file_options: Mapping[str, str | None],
    ) -> None:
        if not (token.isascii() and token.isprintable()):
            raise Error.invalid("INVALID_OPTION", "A token is printable ASCII.", "token")
        self.address, self.shows_progress, self.file_options = address, progress, file_options
        self._channel, self.timeout, self._retry_for = channel, timeout, retry_for
        # A scheduler that traces its jobs hands each its span in TRACEPARENT.
        trace = os.environ.get("TRACEPARENT", "")
        headers = {"authorization": token and f"Bearer {token}", "traceparent": trace}
        headers["causecast-rows"] = "arrow"  # A long answer then comes as `data`.
        self._metadata = tuple(
            (name, text) for name, text in headers.items() if text.isascii() and text.strip()
        )
        self._is_closed = self._has_answered = False
        super().__init__(channel)
        self.operations = OperationsStub(channel)

    def call(
        self, method: "grpc.UnaryUnaryMultiCallable[Request, Response]", request: Request
    ) -> Response:
        # A job's own bar is showing while it is waited for.
        with waiting(self.shows_progress and method is not self.operations.WaitOperation):
            return self._retrying(lambda options: method(request, **options))

    def stream(
        self, method: "grpc.UnaryStreamMultiCallable[Request, Response]", request: Request
    ) -> list[Response]:
        with waiting(self.shows_progress):
            return self._retrying(lambda options: list(method(request, **options)))

    def send(
        self,
        method: "grpc.StreamUnaryMultiCallable[Request, Response]",
        parts: Callable[[], Iterator[Request]],
    ) -> Response:
        return self._retrying(lambda options: method(parts(), **options))

    def delete(self, method: Any, request: Message) -> None:
        tries = count()

        def attempt(options: dict[str, Any]) -> None:
            is_repeat = next(tries) > 0
            try:
                method(request, **options)
            except grpc.RpcError as error:
                # An earlier try may have worked, and lost only its answer.
                if not (is_repeat and error.code() == grpc.StatusCode.NOT_FOUND):
                    raise

        self._retrying(attempt)

    def pages(self, method: Any, request: Callable[..., Message], field: str) -> Iterator[Any]:
        token = ""
        while True:
            page = self.call(method, request(page_token=token))
            yield from getattr(page, field)
            if not (token := page.next_page_token):
                return

    def _retrying(self, attempt: Callable[[dict[str, Any]], Response]) -> Response:
        """Retry with exponential backoff while the server is unavailable or busy. If it has never
        answered, the address is probably wrong, so the call fails at once."""
        if self._is_closed:
            message = "The connection is closed. Use models and jobs inside the `with` block."
            raise Error(grpc.StatusCode.FAILED_PRECONDITION, "CONNECTION_CLOSED", message)
        pause, give_up = FIRST_PAUSE, None
        while True:
            try:
                response = attempt({"timeout": self.timeout, "metadata": self._metadata})
            except grpc.RpcError as failure:
                error = Error.from_call(failure, self.address)
            else:
                self._has_answered = True
                return response
            is_away = error.code == grpc.StatusCode.UNAVAILABLE and self._has_answered
            give_up = give_up or time.monotonic() + self._retry_for
            if not (is_away or error.reason == "SERVER_BUSY") or time.monotonic() + pause > give_up:
                raise error
            time.sleep(pause * random.uniform(0.5, 1))
            pause = min(2 * pause, MAX_PAUSE)

    def close(self) -> None:
        self._is_closed = True
        self._channel.close()


def build(kind: type[Built], **fields: object) -> Built:
    """A message, naming any argument of the wrong type. None leaves a field unset."""
    message = kind()
    for name, value in fields.items():
        try:
            message.MergeFrom(kind(**{name: value}))
        except (TypeError, ValueError, OverflowError) as error:
            raise Error.invalid(
                "INVALID_OPTION", f"{name} cannot be {value!r}: {error}", name
            ) from None
    return message


def resource(collection: str, name: str) -> str:
    """Users may leave out the collection: `unrest` is `models/unrest`."""
    return f"{collection}/{str(name).removeprefix(f'{collection}/')}"
