"""Dates from text, without guessing between the day and the month."""

import re
import unicodedata
from contextlib import suppress
from typing import cast

import numpy as np
import pandas as pd

from causecast_models.arrays import Times
from causecast_models.errors import InvalidInput, quote
from causecast_models.tables import periods
from causecast_models.tables.periods import ISO_DAY, full_years, period_unit, respell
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


def parse_dates(values: list[str], column: str, date_order: str, timezone: str) -> Times:
    """Clock times in `timezone`; NaT stands for a value that is no date.

    A value without an offset is taken to be in that zone already.
    """
    values = _with_centuries(replace_abbreviations(list(map(_plain, values)), column, timezone))
    text = pd.Series([_year_first(value, date_order) for value in values], dtype="str")
    offsets = text.str.extract(_OFFSET, expand=False)
    if not timezone and (foreign := text[offsets.notna() & ~offsets.isin(_UTC)]).size:
        raise InvalidInput(
            "AMBIGUOUS_TIMEZONE",
            f"Column {quote(column)} has times such as {quote(foreign.iloc[0])}. Pass timezone, "
            "for example 'Africa/Lagos' or 'UTC', to say where a day begins.",
            field="timezone",
        )
    times = _in_utc(text, "ISO8601")
    spelled = text[times.isna() & text.notna()]
    times[spelled.index] = _in_utc(spelled, "mixed")
    local = times.dt.tz_convert(timezone or "UTC").dt.tz_localize(None)
    clock = local.where(offsets.notna(), times.dt.tz_localize(None))
    return cast(Times, clock.to_numpy().astype("datetime64[s]"))


def _in_utc(text: "pd.Series[str]", form: str) -> "pd.Series[pd.Timestamp]":
    return pd.to_datetime(text, format=form, errors="coerce", utc=True).dt.as_unit("us")


def _plain(value: str) -> str:
    # dateutil would read GMT-0500 as POSIX does, five hours east.
    value = re.sub(r"(GMT|UTC) ?(?=[+-])", "", unicodedata.normalize("NFKC", value)).strip()
    # SAS and Stata write 31JAN2024, and SAS puts a colon before the time.
    return re.sub(r"^(\d\d?)([A-Za-z]{3})(\d{4}|\d\d)\b:?", r"\1 \2 \3 ", value).strip()


def _with_centuries(values: list[str]) -> list[str]:
    matches = [_SHORT_YEAR.fullmatch(value) for value in values]
    years = iter(full_years([int(match[2]) for match in matches if match]))
    return [
        f"{match[1]}{next(years)}{match[3]}" if match else value
        for value, match in zip(values, matches, strict=True)
    ]


def _year_first(value: str, date_order: str) -> str | None:
    """Rewrite `31/01/2024` as `2024-01-31`, and blank what is not a whole date."""
    if match := _YEAR_LAST.fullmatch(value):
        first, second, year, rest = match.groups()
        day, month = (first, second) if date_order == "dmy" else (second, first)
        value = f"{year}-{month:0>2}-{day:0>2}{rest}" if int(month) <= 12 else ""
    if _YEAR_FIRST.fullmatch(value):
        # Given 2024-13-01, dateutil would swap the day and the month.
        return value if int(re.findall(r"\d{1,2}", value[4:])[0]) <= 12 else None
    return value if _MONTH_NAMED.fullmatch(value) else None


def looks_like_date(value: str) -> bool:
    """Eight bare digits could be any code, so they count only as a day from 1900 to 2099."""
    if value.isdigit():
        return bool(re.fullmatch(r"(19|20)\d\d(0\d|1[012])[0-3]\d", value))
    if period_unit(value) and not re.fullmatch(r"[\d.]+|\D*\d\d\W\d\d", value):
        return True  # But 18-19 is as likely to be an age.
    has_month = re.search(f"(?i)(?<![a-z])({_MONTHS})", value)
    is_named = has_month and _MONTH_NAMED.fullmatch(_plain(value))
    is_numeric = _YEAR_FIRST.fullmatch(value) and not re.fullmatch(r"\d+\.\d+", value)
    return bool(is_named or is_numeric or _YEAR_LAST.fullmatch(value))


def infer_order(values: list[str], column: str, recalled: str = "") -> str:
    """`dmy` or `mdy`, as the values show or else as `recalled`. Empty if it makes no difference."""
    matches = [m for value in values if (m := _YEAR_LAST.fullmatch(_plain(value)))]
    day_first = any(int(match[1]) > 12 for match in matches)
    month_first = any(int(match[2]) > 12 for match in matches)
    ambiguous = [match[0] for match in matches if int(match[1]) != int(match[2])]
    if day_first != month_first:
        return "dmy" if day_first else "mdy"
    if ambiguous and not recalled:
        raise InvalidInput(
            "AMBIGUOUS_DATE",
            f"In {quote(column)}, {quote(ambiguous[0])} could be day first or month first. Write "
            "dates as YYYY-MM-DD, or give the option date_order 'dmy' or 'mdy'.",
            field="date_order",
        )
    return recalled


def parse_date(
    value: str, option: str, timezone: str = "UTC", date_format: str = "", days: int = 1
) -> np.datetime64:
    """One date given as an option, perhaps in the `date_format` of the table that it is about.

    A period such as `2020Q1` gives its first day, unless it is clearly longer than `days`.
    """
    # The usual spelling skips the full reader, which takes longer than a whole what-if.
    if ISO_DAY.fullmatch(text := value.strip()):
        with suppress(ValueError):
            return np.datetime64(text, "s")
    is_plain_period = period_unit(text) and not re.fullmatch(r"(?i)[a-z]{3,}\W*\d\d", text)
    if is_plain_period or (date_format and respell([text], date_format)[0]):
        date_format = periods.infer_format([text], option, date_format)
        (text,) = respell([text], date_format)
        day = np.array([text[:10]], "M8[D]")
        if periods.last_moments(day, date_format) - day > np.timedelta64(days + 3, "D"):
            message = f"{option} is {quote(value)}, which spans several periods. Name one, as in"
            raise InvalidInput("INVALID_DATE", f"{message} {text:.10}.", field=option)
    times = [parse_dates([text], option, order, timezone)[0] for order in ("dmy", "mdy")]
    if len(readings := {time for time in times if not np.isnat(time)}) > 1:
        message = f"{option} is {quote(value)}, which could be day or month first. Use YYYY-MM-DD."
        raise InvalidInput("AMBIGUOUS_DATE", message, field=option)
    if not readings:
        message = f"{option} is {quote(value)}, not a date like 2024-01-31."
        raise InvalidInput("INVALID_DATE", message, field=option)
    return np.datetime64(readings.pop(), "s")
