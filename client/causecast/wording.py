"""Figures and names as people read them, on a terminal or a page."""

import math
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any

_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_TIME_WORDS = re.compile(r"\B'[^']*'|\bperiod(?=s?\b(?!=))|\b\d{4}-\d\d-\d\d(?:[T ]\d\d:[\d:]*\d)?")
_UNITS = {"h": "hour", "d": "day", "w": "week", "mo": "month"}
_DAYS = {"hour": 1 / 24, "day": 1, "week": 7, "month": 30.44, "quarter": 91.31, "year": 365.25}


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


def signed(change: float) -> str:
    return count(change, "+")


def event(options: Mapping[str, Any]) -> str:
    """A forecaster's outcome, with its threshold."""
    outcome = "an event" if options["outcome"] == "event" else options["outcome"]
    threshold = options["threshold"]
    return str(outcome) if threshold == 1 else f"{outcome} ({threshold:,} events or more)"


def percent(share: float) -> str:
    """Never rounded to a certainty that it is not."""
    if 0 < share < 0.095:
        return f"{100 * share:.2g}%" if share >= 0.0001 else "<0.01%"
    return ">99%" if 0.995 <= share < 1 else f"{share:z.0%}"


def points(change: float) -> str:
    """A change in a chance, in percentage points."""
    return f"{100 * change:+z.1f}"


def p_value(value: float) -> str:
    return "<0.001" if value < 0.001 else f"{value:.3f}"


def plural(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def shortened(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most - 1]}…"


def sentences(text: str) -> list[str]:
    """A short word with a capital, as in "St. Ives", is taken for an abbreviation."""
    return re.split(r"(?<=[.?])(?<!\b[A-Z]\.)(?<!\b[A-Z][a-z]\.) ", text)


def capital(text: str) -> str:
    """Unlike `str.capitalize`, it leaves the other letters as they are."""
    return text[:1].upper() + text[1:]


def period_name(period: str) -> str:
    """What one period of a log is called, as in "day" or "6-hour period"."""
    length, unit = _length(period)
    return unit if length == 1 else f"{length}-{unit} period"


def in_units(message: str, period: str) -> str:
    """A message of the server's, with days or weeks where it says periods, and dates in words.
    Names, which are in quotation marks, stay as they are."""

    def reworded(found: re.Match[str]) -> str:
        with suppress(ValueError):
            return period_name(period) if found[0] == "period" else day(found[0], period)
        return found[0]

    return re.sub(r"\b([Aa]) hour\b", r"\1n hour", _TIME_WORDS.sub(reworded, message))


def span(periods: int, period: str) -> str:
    """So many periods, as in "14 days"."""
    length, unit = _length(period)
    return plural(periods * length, unit)


def duration(period: str) -> timedelta:
    """With months of mean length."""
    length, unit = _length(period)
    return timedelta(days=length * _DAYS[unit])


def day(date: str | int, period: str = "1d") -> str:
    """A period by its start, as in "17 Apr 2025" or "Apr 2025"."""
    if str(date).lstrip("-").isdigit():
        return f"{period_name(period)} {date}"
    start, unit = datetime.fromisoformat(str(date)), _length(period)[1]
    if unit in ("month", "quarter", "year"):
        return f"{start:%Y}" if unit == "year" and start.month == 1 else f"{start:%b %Y}"
    return f"{start.day} {start:%b %Y}" + f", {start:%H:%M}" * (unit == "hour")


def when(date: str | int, period: str) -> str:
    """As in "on 17 Apr 2025" or "in the week from 14 Apr 2025"."""
    name, start = period_name(period), day(date, period)
    if name in ("day", "month") or start.startswith(name):
        return f"{'on' if name == 'day' else 'in'} {start}"
    return f"in the {name} from {start}"


def _length(period: str) -> tuple[int, str]:
    """A period that is not given has no unit of time."""
    if not (match := re.fullmatch(r"(\d+)(h|d|w|mo)", period)):
        return 1, "period"
    named = {"3mo": (1, "quarter"), "12mo": (1, "year")}
    return named.get(period, (int(match[1]), _UNITS[match[2]]))
