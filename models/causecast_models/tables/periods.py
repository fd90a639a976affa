"""The formats in which a column writes its periods, and dates written as bare numbers.

A period is read as its first day. One format must fit most of a column, so a stray `2024` among
days is an error, not the first of January.
"""

import re
from collections.abc import Callable, Sequence
from datetime import UTC, date, datetime, timedelta
from functools import partial

import numpy as np
from epiweeks import Week

from causecast_models.arrays import Times
from causecast_models.errors import InvalidInput, quote

MAX_YEARS_AHEAD = 10
"""How far into the future a two-digit year may lie. A judgement, not tuned."""
EXCEL_DAYS = (29_221, 58_440)
UNIX_SECONDS = (315_532_800, 2_840_140_800)
"""1980 to 2059: where a bare number is taken for a spreadsheet's date, or a Unix time."""
WEEK_SYSTEMS = ("week", "mmwr", "week52")
"""ISO 8601's weeks, the CDC's, and Stata's, whose 52nd takes the year's spare days."""
NUMBER = re.compile(r"-?\d{1,30}([.,]\d+)?(e\+?\d\d?)?", re.I)
ISO_DAY = re.compile(r"[12]\d{3}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d)?)?")

_MONTHS_IN = {"month": 1, "quarter": 3, "half": 6, "year": 12, "fiscal": 12}
_NAMES = "january february march april may june july august september october november december"
_MONTHS = {key: n for n, name in enumerate(_NAMES.split(), 1) for key in (name, name[:3], name[:4])}
_NAME = f"(?P<name>{'|'.join(_MONTHS)})"
_YEAR, _SHORT, _PART = r"(?P<year>\d{4})", r"'?(?P<year>\d\d)", r"(?P<part>\d\d?)"
_RECENT = r"(?P<year>(?:19|20)\d\d)"
_NEXT = r"[-/\u2013](?P<next>\d\d|\d{4})"
_FISCAL = [rf"FY ?'?(?P<year>\d\d|\d{{4}})(?:{_NEXT})?", rf"[a-z ]*(?P<year>\d{{4}}|\d\d){_NEXT}"]
_BARE = [rf"{_YEAR}[-/:_ ]{_PART}", rf"{_RECENT}(?P<part>\d\d)", rf"{_PART}[-/.]{_RECENT}"]
"""A year and a number within it: a month, unless something says otherwise."""
_COMPACT = re.compile(r"(?:19|20)\d\d(?:0[1-9]|1[012])(?:[012]\d|3[01])(\d\d){0,3}")
_NUMBERED = re.compile(r"(?P<word>(?:[^\W\d]+[-_ .]*?)?)(?P<number>(?<![^\W\d])-\d+|\d+)")


def _lettered(letter: str, *years: str) -> list[str]:
    """Such as `2020Q1` and `Q1 2020`."""
    part = f"(?:{letter}){_PART}"
    return [p for y in years for p in (f"{y}[-/:_ ]?{part}", rf"{part}(?:[-/ ]|(?=\d{{4}}$)){y}")]


_SPELLINGS = {
    "day": [rf"{_YEAR}-?W(?P<part>\d\d)-?(?P<weekday>[1-7])"],
    "week": _lettered("K?W ?|Wk ?|Week ?", _YEAR),
    "quarter": [
        *_lettered("Q|Qtr ?|Quarter ?", _YEAR, _SHORT, *_FISCAL),
        r"(?P<part>\d)Q ?(?P<year>\d{4}|\d\d)",
    ],
    "half": _lettered("H", _YEAR, *_FISCAL),
    "month": [
        *_lettered("M", _YEAR),
        *(rf"{_NAME}\.?[-/ ]?{year}" for year in (_YEAR, _SHORT)),
        rf"{_YEAR}[-/ ]{_NAME}",
    ],
    "year": [r"(?:CY ?|Year )?(?P<year>1[5-9]\d\d|2[01]\d\d)"],
    "bare": _BARE,
    "fiscal": _FISCAL,
}
_PATTERNS = {unit: [re.compile(p, re.I) for p in group] for unit, group in _SPELLINGS.items()}


def period_unit(value: str) -> str:
    """The key of `_SPELLINGS` under which the text names a period, or else empty."""
    return next((unit for unit in _PATTERNS if _parts(value, unit)), "")


def last_moments(starts: Times, date_format: str) -> Times:
    """The last second of each day, or of each period that is written in this format."""
    if "%" in date_format and not re.search("%[djuwaAxcVUW]", date_format):
        date_format = "month" if re.search("%[mbB]", date_format) else "year"
    following = starts.astype("M8[D]") + (7 if _is_weekly(date_format) else 1)
    if date_format in _MONTHS_IN:
        following = starts.astype("M8[M]") + _MONTHS_IN[date_format]
    return np.asarray(following.astype("M8[s]") - 1)


def infer_format(values: list[str], column: str, recalled: str = "") -> str:
    """The format of a column's distinct values, which is empty for ordinary dates.

    `recalled` is that of an earlier table from the same source. It holds if these values fit it.
    """
    sample = values[:: max(len(values) // 500, 1)]
    if _most(ISO_DAY.fullmatch, sample) or not values:
        return ""
    fits = recalled and _most(bool, respell(sample, recalled))
    if fits and not (_is_weekly(recalled) and _rolls_over(values, 12)):
        return recalled
    is_fiscal = all(_parts(value, "fiscal") for value in sample)
    if is_fiscal and (len(values) > 1 or not _most(bool, respell(values, "month"))):
        return "fiscal"
    units = list(map(period_unit, sample))
    unit = max(sorted(set(units)), key=units.count)
    if not unit or 2 * units.count(unit) <= len(sample):
        return _format_of_numbers(sample, column, len(values))
    if unit == "bare":
        return _format_of_bare(values, column)
    if unit == "month":
        _refuse_days_without_years(values, column)
    return _week_system(values, column, WEEK_SYSTEMS[:2]) if unit == "week" else unit


def respell(values: list[str], date_format: str) -> list[str]:
    """As ISO 8601 text or, for the format `number`, as digits. Empty where a value does not fit."""
    if date_format in _READERS:
        return _each(_READERS[date_format], values)
    if "%" in date_format:
        texts = _each(partial(_by_pattern, date_format), values)
        if "%y" not in date_format:
            return texts
        years = iter(full_years([int(text[2:4]) for text in texts if text]))
        return [text and f"{next(years)}{text[4:]}" for text in texts]
    if date_format == "number":
        return [m["number"] if (m := _NUMBERED.fullmatch(value)) else "" for value in values]
    if not date_format:
        return values
    unit = "week" if date_format in WEEK_SYSTEMS else date_format
    has_parts = unit not in ("year", "fiscal", "day")
    found = {v: _parts(v, unit) or (_parts(v, "bare") if has_parts else {}) for v in values}
    short = [parts for parts in found.values() if len(parts.get("year", "")) == 2]
    for parts, year in zip(short, full_years([int(p["year"]) for p in short]), strict=True):
        parts["year"] = str(year)
    return _each(lambda value: _start(found[value], date_format), values)


def full_years(short: Sequence[int]) -> list[int]:
    """Two-digit years in the century that keeps them closest together, and not far ahead."""
    now, distinct = datetime.now(UTC).year, np.unique(short)
    latest = min(
        range(now + MAX_YEARS_AHEAD, now - 1, -1),
        key=lambda last: int(np.ptp((last - distinct) % 100)) if len(distinct) else 0,
    )
    return [latest - (latest - year) % 100 for year in short]


def ambiguous(column: str, value: str, choices: str = "") -> InvalidInput:
    choices = choices or "'excel', 'unix', 'number', or a pattern such as '%y%m%d'"
    return InvalidInput(
        "AMBIGUOUS_DATE",
        f"In {quote(column)}, {quote(value)} could be read as a date in several ways. Write dates "
        f"as YYYY-MM-DD, or give the option date_format: {choices}.",
        field="date_format",
    )


def _parts(value: str, unit: str) -> dict[str, str]:
    for pattern in _PATTERNS[unit]:
        if match := pattern.fullmatch(value):
            parts = {key: part for key, part in match.groupdict().items() if part}
            if "next" not in parts or (int(parts["next"]) - int(parts["year"])) % 100 == 1:
                return parts
    return {}


def _start(parts: dict[str, str], date_format: str) -> date:
    """A fiscal year's real start is not written, so it is read as the calendar year it names."""
    year = int(parts["year"])
    part = _MONTHS[parts["name"].lower()] if "name" in parts else int(parts.get("part", 1))
    if date_format == "mmwr":
        return Week(year, part).startdate()
    if date_format == "week52" and 1 <= part <= 52:
        return date(year, 1, 1) + timedelta(weeks=part - 1)
    if date_format in ("week", "day"):
        return date.fromisocalendar(year, part, int(parts.get("weekday", 1)))
    return date(year, (part - 1) * _MONTHS_IN.get(date_format, 1) + 1, 1)


def _bare_numbers(values: list[str]) -> np.ndarray:
    """[value, 2]: the year and the number within it, of those that are written so."""
    found = filter(None, (_parts(value, "bare") for value in values))
    return np.array([(int(parts["year"]), int(parts["part"])) for parts in found]).reshape(-1, 2)


def _rolls_over(values: list[str], last: int) -> bool:
    """Whether bare numbers within a year reach `last`, never pass it, and go on next year."""
    years, parts = _bare_numbers(values).T
    return bool(parts.max(initial=0) == last and years[parts == last].min() < years.max())


def _format_of_bare(values: list[str], column: str) -> str:
    """The column's name decides what 202305 is or, failing that, the largest part."""
    parts = _bare_numbers(values)[:, 1]
    if re.search("(?i)week|wk|mmwr", column) or (np.sum(parts > 13) > 1 and parts.max() <= 53):
        return _week_system(values, column, WEEK_SYSTEMS)
    is_unpadded = all(len(_parts(value, "bare").get("part", "")) == 1 for value in values)
    is_named = re.search("(?i)quarter|qtr", column) and parts.max() <= 4
    if is_named or (is_unpadded and _rolls_over(values, 4)):
        return "quarter"
    if parts.max() > 12 and NUMBER.fullmatch(values[0]) and "month" not in column.lower():
        raise ambiguous(column, values[0], "'week', 'mmwr', or a pattern such as '%y%m%d'")
    return "month"


def _week_system(values: list[str], column: str, systems: Sequence[str]) -> str:
    """The first system in which every week exists. Where the letter W does not suggest ISO weeks,
    one in which no week is skipped comes first."""
    if re.search("(?i)mmwr|epi", column):
        return "mmwr"
    starts = {system: respell(values, system) for system in systems}
    valid = [system for system in systems if all(starts[system])]
    for system in valid if "week52" in systems else ():
        if (np.diff(np.unique(np.array(starts[system], "M8[D]"))).astype(int) < 14).all():
            return system
    return valid[0] if valid else "week"


def _refuse_days_without_years(values: list[str], column: str) -> None:
    """Jan-23 may be a day with no year. It is a month if that leaves no more gaps."""
    found = {value: _parts(value, "month") for value in values}
    if short := {value: p for value, p in found.items() if len(p.get("year", "")) == 2}:
        days = np.array([int(parts["year"]) for parts in short.values()])
        months = np.array([_MONTHS[parts["name"].lower()] for parts in short.values()])
        years = np.array(full_years(days.tolist()))
        is_closer = np.ptp(30.5 * months + days) < np.ptp(12 * years + months)
        if is_closer and days.min() >= 1 and days.max() <= 31:
            raise ambiguous(column, next(iter(short)), "such as '%b-%y', if it holds a year")


def _format_of_numbers(values: list[str], column: str, distinct: int) -> str:
    """`values` are a sample of so many `distinct` ones."""
    numbers = [value for value in values if NUMBER.fullmatch(value)]
    if 2 * len(numbers) <= len(values):
        words = {match and match["word"] for match in map(_NUMBERED.fullmatch, values)}
        return "number" if len(words) == 1 and None not in words else ""
    is_compact = _most(_COMPACT.fullmatch, numbers)
    if is_compact and not _most(lambda value: len(value) == 10, numbers):
        return "compact" if _most(lambda value: len(value) > 10, numbers) else ""
    if all(re.fullmatch(r"\d{1,4}(19|20)\d\d", value) for value in numbers):
        patterns = {6: ["%m%Y"], 7: ["%d%m%Y", "%m%d%Y"], 8: ["%d%m%Y", "%m%d%Y"]}
        fitting = [p for p in patterns.get(max(map(len, numbers)), ()) if all(respell(numbers, p))]
        if len(fitting) > 1:
            raise ambiguous(column, numbers[0], "'%d%m%Y' or '%m%d%Y'")
        if fitting:
            return fitting[0]
    width = max(map(len, numbers))
    years, pattern = {value.zfill(width)[:2] for value in numbers}, "%y%m%d"[:width]
    if {"99", "00"} <= years and "50" not in years and all(respell(numbers, pattern)):
        return pattern
    for guess in ("likely excel", "likely unix"):
        if _most(bool, respell(numbers, guess)) and not all(map(_COMPACT.fullmatch, numbers)):
            return guess
    if width == 8:
        return ""
    # Long numbers that leap, as 20204 to 20211 does, are dates in some form.
    if width > 4 and np.ptp([float(one.replace(",", ".")) for one in numbers]) >= 1.1 * distinct:
        raise ambiguous(column, numbers[0])
    return "number"


def _is_weekly(date_format: str) -> bool:
    names_week = re.search("%[VUW]", date_format) and not re.search("%[uwaAd]", date_format)
    return bool(names_week) or date_format in WEEK_SYSTEMS


def _by_pattern(pattern: str, value: str) -> date:
    if value.isdigit() and re.fullmatch("%[dmy](%[dmyYHM])*", pattern):
        value = value.zfill(len(date(2000, 1, 1).strftime(pattern)))  # A leading 0 may be lost.
    if not _is_weekly(pattern):
        moment = datetime.strptime(value, pattern)
        return moment if re.search("%[HIMSXc]", pattern) else moment.date()
    # strptime needs a weekday, and rolls a week that the year lacks over into the next year.
    start = datetime.strptime(f"{value} {7 if '%U' in pattern else 1}", f"{pattern} %u")
    named = datetime.strptime(value, re.sub("%[VUW]", "%M", pattern.replace("%G", "%Y"))).year
    if (start.isocalendar().year if "%V" in pattern else start.year) > named:
        raise ValueError(value)
    return start.date()


def _from_excel(value: str, least: float = 61, most: float = np.inf) -> date:
    """Days since 30 December 1899. Before day 61, Excel counts a 29 February that never was."""
    if not least <= (days := float(value.replace(",", "."))) <= most:
        raise ValueError(value)
    moment = datetime(1899, 12, 30) + timedelta(seconds=round(days * 86_400))
    return moment.date() if days.is_integer() else moment


def _from_unix(value: str, least: float = -np.inf, most: float = np.inf) -> date:
    """From seconds, or from milliseconds, microseconds or nanoseconds, told apart by their size."""
    number = float(value.replace(",", "."))
    seconds = next((n for n in (number, number / 1e3, number / 1e6) if abs(n) < 1e10), number / 1e9)
    if not least <= seconds <= most:
        raise ValueError(value)
    return datetime(1970, 1, 1, tzinfo=UTC) + timedelta(seconds=seconds // 1)


_READERS: dict[str, Callable[[str], date]] = {
    "excel": _from_excel,
    "unix": _from_unix,
    "likely excel": lambda value: _from_excel(value, *EXCEL_DAYS),
    "likely unix": lambda value: _from_unix(value, *UNIX_SECONDS),
    "compact": lambda value: datetime.fromisoformat(f"{value[:8]}T{value[8:]}"),
}


def _most(test: Callable[[str], object], values: list[str]) -> bool:
    return 2 * sum(bool(test(value)) for value in values) > len(values)


def _each(read: Callable[[str], date], values: list[str]) -> list[str]:
    texts = []
    for value in values:
        try:
            texts.append(read(value).isoformat())
        except (KeyError, ValueError, OverflowError, re.error):
            texts.append("")
    return texts
