"""The one reader of a table's dates and periods, for logs and panels alike."""

import re
from functools import cached_property
from typing import cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from causecast_models.arrays import Floats, Ints, Times
from causecast_models.errors import InvalidInput, quote
from causecast_models.tables.cells import distinct_text, whole_as_integers
from causecast_models.tables.dates import infer_order, parse_dates
from causecast_models.tables.names import loosen
from causecast_models.tables.periods import ISO_DAY, NUMBER, ambiguous, infer_format, respell
from causecast_models.tables.table import Table

_YEAR, _CLOCK = "(current)?(mmwr|epi|iso|calendar)?(year|yr)", "(hour|hr|time)(ofday|ending)?"
_WEEK = "(mmwr|epi|iso|calendar|year)?(week|wk)(number|num|no|ofyear)?"
_LAYOUTS = (
    (_YEAR, "month", "day"),
    (_YEAR, _WEEK),
    (_YEAR, "month"),
    (f"{_YEAR}|fiscalyear|fy", "(fiscal)?(quarter|qtr)"),
    ("datetime|timestamp|week(ending|starting|end|start)(date)?",),
    *((name,) for name in ("day", _WEEK, "(year)?month", "quarter", "period", "time", _YEAR)),
    ("fiscalyear|fy",),
)
"""The names of the columns that may give the date, from the finest to the coarsest."""


def date_parts(table: Table, name: str) -> list[str]:
    """The columns that `name` stands for: itself, or several, as in `year,week`. None if absent."""
    parts = [name] if table.has(name) else name.split(",")
    return list(map(table.resolve, parts)) if all(map(table.has, parts)) else []


def find_dates(table: Table) -> str:
    """The name of the dates in a table with no `date`, such as `year,week`, or else empty."""
    layouts = ([_named(table, pattern) for pattern in layout] for layout in _LAYOUTS)
    if not (names := next(filter(all, layouts), None)):
        return ""
    # A week or a month that holds its own year needs no other column.
    is_whole = re.search(r"\d{4}", str(table.data[names[-1]][0]))
    return names[-1] if is_whole else ",".join(names)


def with_clock(table: Table, name: str) -> str:
    """`name` and the table's column of hours, if it has one and the dates have no times."""
    clock = _named(table, _CLOCK)
    is_unused = clock and clock not in date_parts(table, name)
    return f"{name},{clock}" if is_unused and DateColumn(table, name).has_only_days else name


class DateColumn:
    """One column of dates, periods or period numbers, or several that make one up.

    `date_format` and `date_order` say how an earlier table from the same source was read. They
    settle what this one leaves open, unless it was uploaded with options of its own.
    """

    def __init__(
        self, table: Table, name: str, date_format: str = "", date_order: str = ""
    ) -> None:
        parts = date_parts(table, name) or [table.resolve(name)]
        for part in parts:
            table.refuse_missing(part, table.missing(part))
        has_clock = re.fullmatch(_CLOCK, loosen(parts[-1])) or table.is_temporal(parts[0])
        self._clock = parts.pop() if has_clock and len(parts) > 1 else ""
        self.name, self._recalled = ",".join(parts), (date_format, date_order)
        if len(parts) > 1:
            texts = (_plain_text(table.values(part)) for part in parts)
            table = table.with_columns({self.name: pc.binary_join_element_wise(*texts, "-")})
        self._table, self._values = table, table.values(self.name)
        self._texts, self._codes = _distinct(self._values)

    @cached_property
    def date_format(self) -> str:
        """A stated format yields to ISO dates that it cannot read, as another column may have."""
        stated, texts = self._table.spelling.date_format, self._texts
        if stated and not (all(map(ISO_DAY.fullmatch, texts)) and not any(respell(texts, stated))):
            return stated
        return infer_format(texts, self.name, self._recalled[0])

    @cached_property
    def date_order(self) -> str:
        stated = self._table.spelling.date_order
        return stated or infer_order(self._respelled, self.name, self._recalled[1])

    @property
    def has_only_days(self) -> bool:
        """Whether it is written with no time of day."""
        has_times = any(re.search(r":|\dT\d", text) for text in self._respelled)
        return not (has_times or self._clock or pa.types.is_timestamp(self._values.type))

    @property
    def timezone(self) -> str:
        """The zone that a typed column carries, or UTC if the text says so throughout."""
        if pa.types.is_temporal(self._values.type):
            return str(getattr(self._values.type, "tz", None) or "")
        utc = re.compile(r"[\dMm] ?(Z|UTC|GMT|\+00(:?00)?)$|^$")
        return "UTC" if all(map(utc.search, self._respelled)) else ""

    def times(self, timezone: str = "") -> Times:
        """Clock times in `timezone`, to the second. A period gives its first moment."""
        values, kind = self._values, self._values.type
        if self.date_format == "number":
            raise ambiguous(self.name, self._texts[0])
        if pa.types.is_timestamp(kind) and kind.tz:
            # Through pandas, as Arrow knows of no daylight saving after 2037.
            zoned = values.to_pandas().dt.tz_convert(timezone or kind.tz)
            times = zoned.dt.tz_localize(None).to_numpy().astype("M8[s]")
        elif pa.types.is_timestamp(kind) or pa.types.is_date(kind):
            times = np.asarray(values).astype("M8[s]")
        elif pa.types.is_temporal(kind):  # A time of day, or a duration.
            times = np.full(len(values), "NaT", "M8[s]")
        else:
            times = parse_dates(self._respelled, self.name, self.date_order, timezone)[self._codes]
        self._refuse(np.isnat(times), "a date like 2024-01-31")
        return cast(Times, times + self._times_of_day() if self._clock else times)

    def numbers(self) -> Ints:
        """Each row's period number, as in `7` or `Week 7`."""
        texts = [text if len(text) < 7 else "" for text in respell(self._texts, "number")]
        unread = np.array([not text for text in texts or [""]])[self._codes]
        self._refuse(unread, "a period's number, as this log's dates are")
        return np.array(texts, np.int64)[self._codes]

    def periods(self) -> tuple[Ints, tuple[str, ...], Floats]:
        """Each row's period, and in time order the periods' labels and their positions in time."""
        texts, codes = self._texts, self._codes
        are_numbers = bool(texts) and all(map(NUMBER.fullmatch, texts))
        if are_numbers and not self._are_dates():
            moments = np.array([float(text.replace(",", ".")) for text in texts])
        elif self.date_format == "number":
            moments = np.empty(len(texts))
            moments[codes] = self.numbers()
        else:
            times, rows, codes = np.unique(self.times(), return_index=True, return_inverse=True)
            if self._clock or not (are_numbers or self.date_format not in ("", "month")):
                has_clock = (times != times.astype("M8[D]")).any()
                texts = np.datetime_as_string(times, "s" if has_clock else "D").tolist()
            else:
                texts = [texts[code] for code in self._codes[rows]]
            moments = times.astype(float)
        moments, firsts, ranks = np.unique(moments, return_index=True, return_inverse=True)
        return ranks[codes], tuple(texts[first] for first in firsts), moments

    def _are_dates(self) -> bool:
        """Whether numbers are dates. Others, such as 202313, are in time order as they stand."""
        try:
            return self.date_format not in ("number", "year") and bool(self.times().size)
        except InvalidInput:
            # With the year last, the order of the numbers is not that of time.
            year_last = re.compile(r"(\d\d?[.,]|\d{1,4})(19|20)\d\d")
            is_stated = self._table.spelling.date_format
            if is_stated or np.mean([bool(year_last.fullmatch(t)) for t in self._texts]) > 0.5:
                raise
            return False

    @cached_property
    def _respelled(self) -> list[str]:
        return respell(self._texts, self.date_format)

    def _times_of_day(self) -> np.ndarray:
        """From hours such as `7` or `24:00`, which count from midnight, or times of day."""
        texts, codes = distinct_text(_plain_text(self._table.values(self._clock)))
        times = parse_dates(list(map(_on_first_day, texts)), self._clock, "", "")[np.asarray(codes)]
        complaint = "is not an hour from 0 to 24, nor a time like 13:30."
        self._table.refuse_rows(self._clock, np.isnat(times), "INVALID_DATE", complaint)
        return np.asarray(times - np.datetime64(0, "s"))

    def _refuse(self, unread: np.ndarray, expected: str) -> None:
        complaint = f"is not {expected}. Correct it, or give the option date_format."
        if self.date_format == "week" or re.search("%[VUW]", self.date_format):
            complaint = "is no week of that year. For the CDC's weeks, give date_format 'mmwr'."
        elif stated := self._table.spelling.date_format:
            complaint = f"does not fit the date_format {quote(stated)}."
        self._table.refuse_rows(self.name, unread, "INVALID_DATE", complaint)


def _on_first_day(clock: str) -> str:
    if hour := re.fullmatch(r"([01]?\d|2[0-4])(:00)*", clock):
        return f"1970-01-{1 + int(hour[1]) // 24:02} {int(hour[1]) % 24:02}:00"
    return "" if clock.isdigit() else f"1970-01-01 {clock}"


def _named(table: Table, pattern: str) -> str:
    return next((name for name in table.names if re.fullmatch(pattern, loosen(name))), "")


def _plain_text(values: pa.ChunkedArray) -> pa.ChunkedArray:
    """A spreadsheet may save 2023 as 2023.0."""
    text = whole_as_integers(values).cast(pa.string())
    return pc.replace_substring_regex(text, r"^(\d+)[.,]0$", r"\1")


def _distinct(values: pa.ChunkedArray) -> tuple[list[str], Ints]:
    """The distinct values as text, and each row's position among them. Typed dates need none."""
    if pa.types.is_temporal(values.type):
        return [], np.zeros(len(values), np.int64)
    encoded = whole_as_integers(values).combine_chunks().dictionary_encode()
    texts = _plain_text(pa.chunked_array([encoded.dictionary])).to_pylist()
    return texts, np.asarray(encoded.indices)
