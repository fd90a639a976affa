"""Dates from text, without guessing between the day and the month."""

import re
import unicodedata
from contextlib import suppress
from typing import cast

import numpy as np
import pandas as pd
import pyarrow as pa

from causecast_models.arrays import Times
from causecast_models.errors import InvalidInput, quote
from causecast_models.tables.cells import distinct_text, whole_as_integers
from causecast_models.tables.periods import full_years, period_unit, respell
from causecast_models.tables.spelling import Spelling
from causecast_models.tables.zones import replace_abbreviations

_SHORT_YEAR = re.compile(r"(\d\d?[./]\d\d?[./-]|\d\d?[- ][A-Za-z]{3,9}[- ])(\d\d)((?:[T ,].*)?)")
_YEAR_LAST = re.compile(r"(\d{1,2})(?:[./]|-(?=\d{1,2}-\d{4}))(\d{1,2})[./-](\d{4}|\d{2})\b(.*)")
_YEAR_FIRST = re.compile(r"\d{4}([./-]\d{1,2}([./-]\d{1,2}([T ].*)?)?|\d{4}(T.*)?)")
_MONTH_NAMED = re.compile(r"(?=.*[A-Za-z]{3}).*\b\d{4}\b.*|\d{1,2}[- ][A-Za-z]{3,9}[- ]\d{2}")
_OFFSET = re.compile(
    r"(?::\d\d|T\d{4,6})(?:\.\d+)?(?: ?[AaPp][Mm])? ?(Z|UTC|GMT|[+-]\d\d(?::?\d\d)?)(?: \d{4})?$"
)
_MONTHS = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
_UTC = {"Z", "UTC", "GMT", "+00", "+0000", "+00:00"}


def read_times(values: pa.ChunkedArray, column: str, spelling: Spelling, timezone: str) -> Times:
    """A column without gaps as clock times in `timezone`."""
    if pa.types.is_timestamp(values.type) and values.type.tz:
        # Through pandas, as Arrow knows of no daylight saving after 2037.
        zoned = values.to_pandas().dt.tz_convert(timezone) if timezone else values.to_pandas()
        return cast(Times, zoned.dt.tz_localize(None).to_numpy().astype("datetime64[s]"))
    if pa.types.is_timestamp(values.type) or pa.types.is_date(values.type):
        return np.asarray(values).astype("datetime64[s]")
    if pa.types.is_temporal(values.type):  # A time of day, or a duration.
        return np.full(len(values), "NaT", "datetime64[s]")
    texts, indices = distinct_text(whole_as_integers(values))
    texts = respell(texts, column, spelling.date_format) or texts
    times = parse_dates(texts, column=column, date_order=spelling.date_order, timezone=timezone)
    return cast(Times, times[np.asarray(indices)])


def as_written(values: pa.ChunkedArray, column: str, spelling: Spelling) -> pa.Array:
    """The distinct dates as text, with periods and bare numbers in ISO 8601."""
    texts, _ = distinct_text(whole_as_integers(values).drop_null())
    return pa.array(respell(texts, column, spelling.date_format) or texts, pa.large_string())


def parse_dates(values: list[str], *, column: str, date_order: str, timezone: str) -> Times:
    """Clock times in `timezone`; NaT stands for a value that is no date.

    A value without an offset is taken to be in that zone already.
    """
    # dateutil would read GMT-0500 as POSIX does, five hours east.
    values = [
        re.sub(r"(GMT|UTC) ?(?=[+-])", "", unicodedata.normalize("NFKC", v)).strip() for v in values
    ]
    values = _with_centuries(replace_abbreviations(values, column, timezone))
    text = pd.Series(_year_first(values, column, date_order), dtype="str")
    offsets = text.str.extract(_OFFSET, expand=False)
    if not timezone and (foreign := text[offsets.notna() & ~offsets.isin(_UTC)]).size:
        raise InvalidInput(
            "AMBIGUOUS_TIMEZONE",
            f"Column {quote(column)} has times such as {quote(foreign.iloc[0])}. Pass timezone, "
            "for example 'Africa/Lagos' or 'UTC', to say where a day begins.",
            field="timezone",
        )
    times = pd.to_datetime(text, format="ISO8601", errors="coerce", utc=True).dt.as_unit("us")
    spelled = text[times.isna() & text.notna()]
    times[spelled.index] = pd.to_datetime(
        spelled, format="mixed", errors="coerce", utc=True
    ).dt.as_unit("us")
    local = times.dt.tz_convert(timezone or "UTC").dt.tz_localize(None)
    clock = local.where(offsets.notna(), times.dt.tz_localize(None))
    return cast(Times, clock.to_numpy().astype("datetime64[s]"))


def _with_centuries(values: list[str]) -> list[str]:
    matches = [_SHORT_YEAR.fullmatch(value) for value in values]
    years = iter(full_years([int(match[2]) for match in matches if match]))
    return [
        f"{match[1]}{next(years)}{match[3]}" if match else value
        for value, match in zip(values, matches, strict=True)
    ]


def _year_first(values: list[str], column: str, date_order: str) -> list[str | None]:
    """Rewrite `31/01/2024` as `2024-01-31`, and blank what is not a whole date."""
    matches = [_YEAR_LAST.fullmatch(value) for value in values]
    day_first = (date_order or _infer_order([m for m in matches if m], column)) == "dmy"
    rewritten: list[str | None] = []
    for value, match in zip(values, matches, strict=True):
        text = value
        if match:
            first, second, year, rest = match.groups()
            day, month = (first, second) if day_first else (second, first)
            text = f"{year}-{month:0>2}-{day:0>2}{rest}" if int(month) <= 12 else ""
        rewritten.append(text if _is_whole_date(text) else None)
    return rewritten


def looks_like_date(value: str) -> bool:
    """Eight bare digits could be any code, so they count only as a day from 1900 to 2099."""
    if value.isdigit():
        return bool(re.fullmatch(r"(19|20)\d\d(0\d|1[012])[0-3]\d", value))
    if period_unit(value) and not re.fullmatch(r"[\d.]+", value):
        return True
    is_named = _MONTH_NAMED.fullmatch(value) and re.search(f"(?i)(?<![a-z])({_MONTHS})", value)
    is_numeric = _YEAR_FIRST.fullmatch(value) and not re.fullmatch(r"\d+\.\d+", value)
    return bool(is_named or is_numeric or _YEAR_LAST.fullmatch(value))


def _is_whole_date(value: str) -> bool:
    if _YEAR_FIRST.fullmatch(value):
        # Given 2024-13-01, dateutil would swap the day and the month.
        return int(re.findall(r"\d{1,2}", value[4:])[0]) <= 12
    return bool(_MONTH_NAMED.fullmatch(value))


def _infer_order(matches: list[re.Match[str]], column: str) -> str:
    day_first = any(int(match[1]) > 12 for match in matches)
    month_first = any(int(match[2]) > 12 for match in matches)
    ambiguous = [match[0] for match in matches if int(match[1]) != int(match[2])]
    if day_first == month_first and ambiguous:
        raise InvalidInput(
            "AMBIGUOUS_DATE",
            f"In {quote(column)}, {quote(ambiguous[0])} could be day first or month first. Write "
            "dates as YYYY-MM-DD, or give the option date_order 'dmy' or 'mdy'.",
            field="date_order",
        )
    return "dmy" if day_first else "mdy"


def parse_date(
    value: str, *, option: str, timezone: str = "UTC", periods: bool = False
) -> np.datetime64:
    """One date given as an option. With `periods`, `2020Q1` and the like give their first day."""
    # The usual spelling skips the full reader, which takes longer than a whole what-if.
    if re.fullmatch(r"[12]\d{3}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d)?)?", value):
        with suppress(ValueError):
            return np.datetime64(value, "s")
    if (
        periods
        and period_unit(value.strip())
        and not re.fullmatch(r"(?i)[a-z]+\W*\d\d", value.strip())
    ):
        value = "".join(respell([value.strip()], option, "") or []) or value
    times = [
        parse_dates([value], column=option, date_order=order, timezone=timezone)[0]
        for order in ("dmy", "mdy")
    ]
    if len(readings := {time for time in times if not np.isnat(time)}) > 1:
        message = f"{option} is {quote(value)}, which could be day or month first. Use YYYY-MM-DD."
        raise InvalidInput("AMBIGUOUS_DATE", message, field=option)
    if not readings:
        raise InvalidInput(
            "INVALID_DATE", f"{option} is {quote(value)}, not a date like 2024-01-31.", field=option
        )
    return np.datetime64(readings.pop(), "s")
