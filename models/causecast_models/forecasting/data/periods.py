"""Time cut into numbered periods, each labelled by its start."""

import re
from dataclasses import dataclass, replace
from zoneinfo import available_timezones

import numpy as np

from causecast_models.arrays import Floats, Ints, Times
from causecast_models.errors import InvalidInput, invalid_option, quote
from causecast_models.tables import Table
from causecast_models.tables.date_column import DateColumn
from causecast_models.tables.dates import parse_date
from causecast_models.tables.names import find

WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
HOUR, DAY, WEEK, YEAR = 3_600, 86_400, 604_800, 31_556_952
_SECONDS = {"h": HOUR, "d": DAY, "w": WEEK}
_EPOCH_WEEKDAY = 3
_UNITS = {"hour": "h", "day": "d", "week": "w", "month": "mo", "quarter": "q", "year": "y"}
_MONTHS_IN = {"q": 3, "y": 12}


@dataclass(frozen=True)
class Calendar:
    """Periods follow the clock in `timezone` or, with none, as written. They count from 1970."""

    length: int
    unit: str
    timezone: str = ""
    week_start: int = 0
    month_start: int = 0
    """The month, from 0, in which a period of several months begins."""
    has_52_weeks: bool = False
    """Weeks count from each 1 January, and the 52nd takes the spare days, as in Stata."""
    date_format: str = ""
    date_order: str = ""
    """How the training table wrote its dates. With the format `number`, periods have no dates, and
    are labelled by their numbers."""

    @classmethod
    def for_column(cls, column: DateColumn, period: str, timezone: str) -> "Calendar":
        """One that can read the column. Numbered periods are days, unless its name says more."""
        if column.date_format == "number" and not period:
            period = "".join(re.findall("hour|week|month|quarter|year", column.name.lower())[:1])
        plain = cls(*parse_period(period or "1d"), timezone or column.timezone)
        return replace(plain, date_format=column.date_format, date_order=column.date_order)

    def fitted(self, times: Times, period: str, week_start: str) -> "Calendar":
        """Fill in what the user left open from the spacing of the log's own times."""
        if self.is_numbered:
            return self
        distinct = np.unique(times)
        days, months = np.unique(distinct.astype("M8[D]")), np.unique(distinct.astype("M8[M]"))
        weekdays = (days.astype(int) + _EPOCH_WEEKDAY) % 7
        is_dated = len(distinct) == len(days) > 1
        weekly = is_dated and np.ptp(weekdays) == 0
        in_52_weeks = self.date_format == "week52" or bool(
            is_dated
            and not weekly
            and np.median(np.diff(days).astype(int)) == 7
            and (Calendar(1, "w", has_52_weeks=True).first_moments(days) == days).all()
        )
        monthly = 2 < len(distinct) == len(months)
        step = int(np.gcd.reduce([*np.diff(months).astype(int), 60])) if monthly else 0
        if not period:
            period = "1w" if weekly or in_52_weeks else f"{step}mo" if step else _daily(days)
        length, unit = parse_period(period)
        first_day = int(weekdays[0]) if weekly else 0
        if week_start:
            first_day = find(week_start, WEEKDAYS, "weekday", field="week_start")
        # A quarter or a year is dated by its first day or its last.
        begins = days + int(((days + 1).astype("M8[M]") == days + 1).all())
        is_aligned = step and not step % length and (begins.astype("M8[M]") == begins).all()
        return replace(
            self,
            length=length,
            unit=unit,
            week_start=first_day,
            month_start=int(begins[0].astype("M8[M]").astype(int) % length) if is_aligned else 0,
            has_52_weeks=in_52_weeks and unit == "w",
        )

    @property
    def is_numbered(self) -> bool:
        return self.date_format == "number"

    def column(self, table: Table, name: str) -> DateColumn:
        """A later table's dates, to be read as the training table's were."""
        return DateColumn(table, name, self.date_format, self.date_order)

    def read(self, table: Table, name: str) -> Times:
        column = self.column(table, name)
        return self.start(column.numbers()) if self.is_numbered else column.times(self.timezone)

    def __str__(self) -> str:
        return f"{self.length}{self.unit}"

    def period_of(self, times: Times | np.datetime64) -> Ints:
        if self.unit == "mo":
            return (np.asarray(times, "M8[M]").astype(np.int64) - self.month_start) // self.length
        if self.has_52_weeks:
            years = np.asarray(times, "M8[Y]")
            weeks = (np.asarray(times, "M8[D]") - years).astype(np.int64) // 7
            return np.asarray((52 * years.astype(np.int64) + weeks.clip(max=51)) // self.length)
        return (np.asarray(times, "M8[s]").astype(np.int64) - self._shift) // self._seconds

    def start(self, periods: Ints | int) -> Times:
        numbers = np.asarray(periods, np.int64)
        if self.unit == "mo":
            return (numbers * self.length + self.month_start).astype("M8[M]").astype("M8[s]")
        if self.has_52_weeks:
            years, weeks = np.divmod(numbers * self.length, 52)
            return np.asarray(years.astype("M8[Y]") + weeks * np.timedelta64(WEEK, "s"))
        return (numbers * self._seconds + self._shift).astype("M8[s]")

    def first_moments(self, times: Times | np.datetime64) -> Times:
        """The start of the period that holds each time."""
        return self.start(self.period_of(times))

    def labels(self, periods: Ints) -> list[str]:
        if self.is_numbered:
            return list(map(str, periods))
        start = self.start(periods)
        labels: list[str] = np.datetime_as_string(start, "m" if self.unit == "h" else "D").tolist()
        return labels

    def label(self, period: int) -> str:
        return self.labels(np.array([period]))[0]

    def parse(self, date: str, option: str) -> int:
        """The period that holds `date`."""
        return int(self.period_of(self._time(date, option)))

    def parse_end(self, date: str, option: str) -> int:
        """The last period that `date` reaches: with hourly periods, a bare day's last."""
        return int(self.period_of(self.moment_after(date, option) - np.timedelta64(1, "s")))

    def parse_span(self, date: str, option: str) -> range:
        """Every period that `date` reaches."""
        return range(self.parse(date, option), self.parse_end(date, option) + 1)

    def moment_after(self, date: str, option: str, *, times_matter: bool = False) -> np.datetime64:
        """The first moment after an inclusive bound. A date includes its whole day. So does a
        midnight, which is how Python prints dates, unless the log has times of day."""
        time = self._time(date, option)
        is_moment = self.is_numbered or (":" in date and (times_matter or self.unit == "h"))
        is_day = time == time.astype("datetime64[D]") and not is_moment
        return time + np.timedelta64(DAY if is_day else 1, "s")

    def is_label(self, date: str, option: str) -> bool:
        time = self._time(date, option)
        return bool(self.first_moments(time) == time)

    def parse_until(self, date: str, option: str) -> int:
        """The period that `date` labels or, failing that, the last one that ends within it."""
        ended = int(self.period_of(self.moment_after(date, option))) - 1
        return max(ended, self.parse(date, option)) if self.is_label(date, option) else ended

    @property
    def cycle(self) -> int:
        """How many periods pass before the same time of the same weekday comes round."""
        return WEEK // self._seconds if self.unit != "mo" and WEEK % self._seconds == 0 else 1

    def span(self, periods: int) -> float:
        """The length of so many periods, in years."""
        return periods * (self.length / 12 if self.unit == "mo" else self._seconds / YEAR)

    def seasons(self, periods: Ints, *, annual: bool) -> Floats:
        """[period, feature]: the weekday, the time of day and, if asked, the time of year."""
        seconds = self.start(periods).astype(np.int64)
        columns = [np.zeros((len(periods), 0))]
        if self.cycle > 1:
            columns.append(np.eye(7)[seconds // DAY % 7] * 2)
        for cycle, wanted in ((DAY, self.unit == "h"), (YEAR, annual)):
            if wanted:
                angles = np.outer(seconds % cycle / cycle, 2 * np.pi * np.array([1, 2]))
                columns += [np.sin(angles), np.cos(angles)]
        return np.hstack(columns)

    def _time(self, date: str, option: str) -> np.datetime64:
        if not self.is_numbered:
            days = round(self.span(1) * YEAR / DAY)
            return parse_date(date, option, self.timezone, self.date_format, days)
        column = DateColumn(Table.of_text({option: date}, "request"), option)
        return np.datetime64(self.start(column.numbers())[0], "s")

    @property
    def _seconds(self) -> int:
        return self.length * _SECONDS[self.unit]

    @property
    def _shift(self) -> int:
        return (self.week_start - _EPOCH_WEEKDAY) * DAY if self.unit == "w" else 0


def check_timezone(name: str) -> None:
    if name and name not in available_timezones():
        complaint = f"is a name such as 'Africa/Lagos' or 'UTC', not {quote(name)}"
        raise invalid_option("timezone", complaint)


def _daily(days: Times) -> str:
    """Daily periods, unless the log looks weekly or monthly apart from a few odd dates."""
    gaps = np.diff(days).astype(int)
    spacings = ("weekly", "1w", gaps == 7), ("monthly", "1mo", abs(gaps - 30) <= 2)
    for name, period, fits in spacings:
        if len(gaps) >= 10 and fits.mean() >= 0.8:
            raise InvalidInput(
                "AMBIGUOUS_PERIOD",
                f"The log looks {name}, but for dates such as {days[1 + fits.argmin()]}. Correct "
                f"them, or pass period, such as '{period}'.",
                field="period",
            )
    return "1d"


def parse_period(text: str) -> tuple[int, str]:
    match = re.fullmatch(r"([1-9]\d?)? ?([a-z]+?)s?", text.lower())
    length, unit = (int(match[1] or 1), _UNITS.get(match[2], match[2])) if match else (0, "")
    if unit not in _UNITS.values() or (unit == "h" and 24 % length):
        raise invalid_option(
            "period",
            "is a number of hours that divides a day, or of days, weeks, months, quarters or "
            f"years, such as '6h', '1d', '1w', '1mo', '1q' or '1y', not {quote(text)}",
        )
    if unit in _MONTHS_IN:
        return length * _MONTHS_IN[unit], "mo"
    if (length, unit) == (24, "h"):
        return 1, "d"
    return (length // 7, "w") if unit == "d" and length % 7 == 0 else (length, unit)
