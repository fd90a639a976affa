"""The ways a question can fail, each with a stable reason that programs can test."""

import math
from collections.abc import Iterable
from difflib import get_close_matches


class Refusal(Exception):
    """A failure that the caller can understand and act on."""

    def __init__(self, reason: str, message: str, *, field: str = "") -> None:
        super().__init__(message)
        self.reason = reason
        self.field = field


class InvalidInput(Refusal):
    """An argument, column or value is malformed or unknown."""


class Unanswerable(Refusal):
    """The input is well formed, but the data cannot answer the question."""


class TooLarge(Refusal):
    """The input is past a stated limit."""


def quote(text: object) -> str:
    """A user's text, short and free of control characters, for use in a message."""
    plain = str(text)
    return repr(plain if len(plain) <= 60 else plain[:57] + "...")


def listing(names: Iterable[object], most: int = 8) -> str:
    quoted = [quote(name) for name in names]
    rest = f" and {len(quoted) - most:,} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest


def unknown(kind: str, name: str, known: Iterable[str], *, field: str = "") -> InvalidInput:
    """The error for a name that is not among `known`, with the likeliest fix."""
    choices = list(known)
    close = get_close_matches(name[:200], choices, n=1)
    hint = f"Did you mean {quote(close[0])}?" if close else f"Choose from {listing(choices)}."
    return InvalidInput(
        f"UNKNOWN_{kind.upper().replace(' ', '_')}",
        f"There is no {kind} {quote(name)}. {hint if choices else 'There are none.'}",
        field=field,
    )


def invalid_option(option: str, complaint: str) -> InvalidInput:
    return InvalidInput("INVALID_OPTION", f"{option} {complaint}.", field=option)


def check_range(option: str, value: float | None, low: float, high: float = math.inf) -> None:
    """Both ends are allowed, and so is None."""
    if value is not None and not low <= value <= high:
        allowed = f"{low:,} or more" if math.isinf(high) else f"from {low:,} to {high:,}"
        raise invalid_option(option, f"is {allowed}")


def check_choice(option: str, value: str, choices: Iterable[str], context: str = "") -> None:
    if value not in (allowed := list(choices)):
        raise invalid_option(option, f"{context}is one of {listing(allowed)}, not {quote(value)}")
