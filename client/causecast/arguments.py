"""Arguments as Python users write them, turned into what messages hold."""

import datetime
import os
from collections.abc import Collection, Iterable
from difflib import get_close_matches
from typing import Any

from causecast.errors import Error

Date = str | datetime.date
File = str | os.PathLike[str]
Names = str | Iterable[object]


def text(value: object) -> str:
    """Dates, times and numeric place codes all print as the server reads them."""
    return "" if value is None else str(value)


def texts(values: Names | Date | None) -> list[str]:
    """One name, or several."""
    if values is None:
        return []
    if isinstance(values, str) or not isinstance(values, Iterable):
        return [text(values)]
    return [text(value) for value in values]


def reject_unknown(given: Iterable[str], options: Collection[str]) -> None:
    """A misspelt option must not be ignored."""
    for name in given:
        if name not in options:
            close = get_close_matches(name, options, n=1)
            hint = f" Did you mean {close[0]!r}?" if close else ""
            raise Error.invalid("INVALID_OPTION", f"There is no option {name!r}.{hint}", name)


def settings(values: Any, option: str) -> dict[str, str]:
    """Variables with their values, from a mapping or a frame's row. A gap becomes empty text."""
    if values is not None and not hasattr(values, "items"):
        raise Error.invalid("INVALID_OPTION", f"{option} maps names to values.", option)
    pairs = () if values is None else values.items()
    return {
        text(name): "" if str(value) in ("nan", "<NA>") else text(value) for name, value in pairs
    }
