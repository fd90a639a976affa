"""Weeks, months, quarters and years as text, and dates and times written as bare numbers.

A period is read as its first day. One spelling must fit most of a column, so a stray `2024` among
days is an error, not the first of January.
"""

import re
from collections.abc import Callable, Sequence
from datetime import UTC, date, datetime, timedelta

import numpy as np

from causecast_models.errors import InvalidInput, quote

YEARS_AHEAD = 10
"""How far into the future a two-digit year may lie. A judgement, not tuned."""
EXCEL_DAYS = (29_221, 58_440)
UNIX_SECONDS = (315_532_800, 2_840_140_800)
"""1980 to 2059: where a bare number is taken for a spreadsheet's date, or a Unix time."""

_YEAR, _MONTH, _DAY = r"(?:19|20)\d\d", r"(?:0[1-9]|1[012])", r"(?:[012]\d|3[01])"
_NAMES = "january february march april may june july august september october november december"
_MONTHS = {key: n for n, name in enumerate(_NAMES.split(), 1) for key in (name, name[:3], name[:4])}
_NAME = f"(?P<name>{'|'.join(_MONTHS)})"
_PERIODS = {
    "week": [r"(?P<year>\d{4})[-/ ]?W(?P<week>\d\d?)", r"W(?P<week>\d\d?)[-/ ](?P<year>\d{4})"],
    "quarter": [
        r"(?P<year>\d{4})[-/:_ ]?Q(?P<quarter>[1-4])",
        r"Q(?P<quarter>[1-4])[-/ ]?(?P<year>\d{4})",
    ],
    "month": [
        r"(?P<year>\d{4})(?:[-/]|[- ]?M)(?P<month>\d\d?)",
        r"(?P<month>\d\d?)[-/.](?P<year>\d{4})",
        rf"(?P<year>{_YEAR})(?P<month>{_MONTH})(?:\.0)?",
        rf"{_NAME}\.?[-/ ]?(?P<year>\d{{4}})",
        rf"(?P<year>\d{{4}})[-/ ]{_NAME}",
        rf"{_NAME}[-/ ]?'?(?P<short>\d\d)",
    ],
    "year": [r"(?P<year>1[5-9]\d\d|2[01]\d\d)(?:\.0)?"],
    "day": [r"(?P<year>\d{4})-?W(?P<week>\d\d)-?(?P<weekday>[1-7])"],
}
_SPELLINGS = [(unit, re.compile(p, re.I)) for unit, group in _PERIODS.items() for p in group]
_NUMBER = re.compile(r"\d+([.,]\d+)?(e\+?\d+)?", re.I)
_COMPACT = re.compile(rf"{_YEAR}{_MONTH}{_DAY}(\d\d){{0,3}}")


def period_unit(value: str) -> str:
    """`day`, `week`, `month`, `quarter` or `year` if the text names a period, or else empty."""
    return _match(value)[0]


def _match(value: str) -> tuple[str, dict[str, str]]:
    for unit, pattern in _SPELLINGS:
        if match := pattern.fullmatch(value):
            return unit, {key: part for key, part in match.groupdict().items() if part}
    return "", {}


def respell(values: list[str], column: str, date_format: str) -> list[str] | None:
    """ISO 8601 text, empty for a value that does not fit. None if these are ordinary dates."""
    if date_format:
        return _by_format(values, date_format)
    sample = values[:: max(len(values) // 500, 1)]
    numbers = [value for value in sample if _NUMBER.fullmatch(value)]
    units = [unit for unit in map(period_unit, sample) if unit]
    unit = max(sorted(set(units)), key=units.count, default="")
    if 2 * units.count(unit) > len(sample) and not _are_week_codes(values):
        return _period_starts(values, unit, column)
    if 2 * len(numbers) <= len(sample) or _most(lambda v: len(v) == 8, numbers):
        return None
    is_compact = _most(_COMPACT.fullmatch, numbers)
    if is_compact and _most(lambda value: len(value) > 10, numbers):
        return [f"{value[:8]}T{value[8:]}" if value.isdigit() else "" for value in values]
    if _most(lambda value: EXCEL_DAYS[0] <= _number(value) <= EXCEL_DAYS[1], numbers):
        return _each(lambda value: _from_excel(value, *EXCEL_DAYS), values)
    in_range = _most(lambda value: UNIX_SECONDS[0] <= _seconds(value) <= UNIX_SECONDS[1], numbers)
    if in_range and not all(map(_COMPACT.fullmatch, numbers)):
        return _each(lambda value: _from_unix(value, *UNIX_SECONDS), values)
    raise _ambiguous(column, numbers[0], "'excel', 'unix', or a pattern such as '%y%m%d' or '%G%V'")


def full_years(short: Sequence[int]) -> list[int]:
    """Two-digit years in the century that keeps them closest together, and not far ahead."""
    now, distinct = datetime.now(UTC).year, np.unique(short)
    latest = min(
        range(now + YEARS_AHEAD, now - 1, -1),
        key=lambda last: int(np.ptp((last - distinct) % 100)) if len(distinct) else 0,
    )
    return [latest - (latest - year) % 100 for year in short]


def _are_week_codes(values: list[str]) -> bool:
    """202305 is not May if 202313 is in the same column."""
    return any(re.fullmatch(rf"{_YEAR}(1[3-9]|[2-5]\d)", value) for value in values)


def _period_starts(values: list[str], unit: str, column: str) -> list[str]:
    found = zip(values, map(_match, values), strict=True)
    matches = {value: parts for value, (its_unit, parts) in found if its_unit == unit}
    short = {value: parts for value, parts in matches.items() if "short" in parts}
    if short:
        years = np.array(full_years([int(parts["short"]) for parts in short.values()]))
        months = np.array([_MONTHS[parts["name"].lower()] for parts in short.values()])
        # Jan-23 may be a day with no year. It is a month if that leaves no more gaps.
        days = years % 100
        is_closer = np.ptp(30.5 * months + days) < np.ptp(12 * years + months)
        if is_closer and days.min() >= 1 and days.max() <= 31:
            raise _ambiguous(column, next(iter(short)), "such as '%b-%y', if it holds a year")
        for parts, year in zip(short.values(), years, strict=True):
            parts["year"] = str(year)
    return _each(lambda value: _start(matches.get(value, {"year": "0"})), values)


def _start(parts: dict[str, str]) -> date:
    year = int(parts["year"])
    if "week" in parts:
        return date.fromisocalendar(year, int(parts["week"]), int(parts.get("weekday", 1)))
    if "name" in parts:
        return date(year, _MONTHS[parts["name"].lower()], 1)
    return date(year, int(parts.get("month", 3 * int(parts.get("quarter", 1)) - 2)), 1)


def _by_format(values: list[str], date_format: str) -> list[str]:
    if date_format in ("excel", "unix"):
        return _each(_from_excel if date_format == "excel" else _from_unix, values)
    # strptime ignores a week that has no weekday.
    has_weekday = re.search("%[uwaAd]", date_format) or not re.search("%[VUW]", date_format)
    weekday, pattern = ("", "") if has_weekday else (" 7" if "%U" in date_format else " 1", " %u")
    texts = _each(lambda value: datetime.strptime(value + weekday, date_format + pattern), values)
    if "%y" not in date_format:
        return texts
    years = iter(full_years([int(text[2:4]) for text in texts if text]))
    return [text and f"{next(years)}{text[4:]}" for text in texts]


def _from_excel(value: str, least: float = 61, most: float = np.inf) -> date:
    """Days since 30 December 1899. Before day 61, Excel counts a 29 February that never was."""
    if not least <= (days := _number(value)) <= most:
        raise ValueError(value)
    moment = datetime(1899, 12, 30) + timedelta(seconds=round(days * 86_400))
    return moment.date() if days.is_integer() else moment


def _from_unix(value: str, least: float = -np.inf, most: float = np.inf) -> date:
    if not least <= (seconds := _seconds(value)) <= most:
        raise ValueError(value)
    return datetime(1970, 1, 1, tzinfo=UTC) + timedelta(seconds=seconds // 1)


def _seconds(value: str) -> float:
    """From seconds, or from milliseconds, microseconds or nanoseconds, told apart by their size."""
    number = _number(value)
    return next((n for n in (number, number / 1e3, number / 1e6) if abs(n) < 1e10), number / 1e9)


def _number(value: str) -> float:
    return float(value.replace(",", "."))


def _most(test: Callable[[str], object], values: list[str]) -> bool:
    return 2 * sum(bool(test(value)) for value in values) > len(values)


def _each(read: Callable[[str], date], values: list[str]) -> list[str]:
    texts = []
    for value in values:
        try:
            texts.append(read(value).isoformat())
        except (ValueError, OverflowError, re.error):
            texts.append("")
    return texts


def _ambiguous(column: str, value: str, choices: str) -> InvalidInput:
    return InvalidInput(
        "AMBIGUOUS_DATE",
        f"In {quote(column)}, {quote(value)} could be read as a date in several ways. Write dates "
        f"as YYYY-MM-DD, or give the option date_format: {choices}.",
        field="date_format",
    )
