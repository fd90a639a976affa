"""Figures and names as people read them, on a terminal or a page."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    return _CONTROLS.sub(lambda match: ascii(match[0])[1:-1], text)


def cell(value: object, places: int = 3) -> str:
    if value is None:
        return "-"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        if 0 < abs(value) < 10**-places / 2 and places > 3:
            return f"{value:.2g}"
        return f"{value:z,.1f}" if abs(value) >= 1_000 else f"{value:z.{places}f}"
    return f"{value:,}" if isinstance(value, int) else printable(str(value))


def rounded(value: float, uncertainty: float) -> str:
    """To two digits of its uncertainty."""
    places = 1 - math.floor(math.log10(uncertainty)) if uncertainty > 0 else 2
    return f"{round(value, places):z,.{min(max(places, 0), 12)}f}"


def listed(names: Sequence[str], most: int = 6) -> str:
    if len(names) > most:
        names = [*names[: most - 1], f"{len(names) - most + 1:,} others"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def contrast(record: Mapping[str, Any]) -> str:
    """A treatment with the level that counts as having it, if one was named."""
    return " = ".join(filter(None, (record["treatment"], record["treated_level"])))


def count(value: float, sign: str = "") -> str:
    """An expected count or amount, to three digits."""
    if 1e-4 <= abs(value) < 0.1:
        return f"{value:{sign}.2g}"
    places = 2 - math.floor(math.log10(max(abs(value), 1)))
    return f"{round(value, places):{sign}z,.{max(places, 0)}f}"


def event(options: Mapping[str, Any]) -> str:
    """A forecaster's outcome, with its threshold."""
    outcome = "an event" if options["outcome"] == "event" else options["outcome"]
    threshold = options["threshold"]
    return str(outcome) if threshold == 1 else f"{outcome} ({threshold:,} events or more)"


def period_name(period: str) -> str:
    names = {
        "1h": "hour",
        "1d": "day",
        "1w": "week",
        "1mo": "month",
        "3mo": "quarter",
        "12mo": "year",
    }
    return names.get(period, f"period of {period}")


def when(period: str, date: str | int) -> str:
    if isinstance(date, int):
        return f"In period {date}"
    return f"On {date}" if period == "1d" else f"In the {period_name(period)} from {date}"
