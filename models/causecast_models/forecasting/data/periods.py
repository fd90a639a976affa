"""Time cut into numbered periods, each labelled by its start."""

import re
from dataclasses import dataclass
from zoneinfo import available_timezones

import numpy as np

from causecast_models.arrays import Floats, Ints, Times
from causecast_models.errors import InvalidInput, invalid_option, quote
from causecast_models.tables.dates import parse_date
from causecast_models.tables.names import find

WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
HOUR, DAY, WEEK, YEAR = 3_600, 86_400, 604_800, 31_556_952
_SECONDS = {"h": HOUR, "d": DAY, "w": WEEK}
_EPOCH_WEEKDAY = 3
_MONTH = re.compile(r"\d{4}\W(\d{1,2}|[A-Za-z]+)|[A-Za-z]+\W+\d{4}")


@dataclass(frozen=True)
class Calendar:
    """Periods follow the clock in `timezone` or, with none, as written. They count from 1970."""

    length: int
    unit: str
    timezone: str = ""
    week_start: int = 0

    @classmethod
    def choose(cls, times: Times, period: str, timezone: str, week_start: str) -> "Calendar":
        """Fill in what the user left open from the spacing of the log's own times."""
        days = np.unique(times.astype("datetime64[D]"))
        weekdays = (days.astype(int) + _EPOCH_WEEKDAY) % 7
        weekly = len(days) > 1 and np.ptp(weekdays) == 0 and len(days) == len(np.unique(times))
        if not period:
            monthly = 2 < len(np.unique(times)) == len(np.unique(times.astype("datetime64[M]")))
            period = "1w" if weekly else "1mo" if monthly else _daily(days)
        first_day = int(weekdays[0]) if weekly else 0
        if week_start:
            first_day = find(week_start, WEEKDAYS, "weekday", field="week_start")
        return cls(*_parse_period(period), timezone, first_day)

    def __str__(self) -> str:
        return f"{self.length}{self.unit}"

    def period_of(self, times: Times | np.datetime64) -> Ints:
        if self.unit == "mo":
            return np.asarray(times, "datetime64[M]").astype(np.int64) // self.length
        return (np.asarray(times, "datetime64[s]").astype(np.int64) - self._shift) // self._seconds

    def start(self, periods: Ints | int) -> Times:
        numbers = np.asarray(periods, np.int64)
        if self.unit == "mo":
            return (numbers * self.length).astype("datetime64[M]").astype("datetime64[s]")
        return (numbers * self._seconds + self._shift).astype("datetime64[s]")

    def labels(self, periods: Ints) -> list[str]:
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
        """Where an inclusive bound stops. A date includes its whole day, and so does a written
        midnight, as Python prints dates, unless the periods or the log have times of day."""
        time = self._time(date, option)
        is_moment = ":" in date and (times_matter or self.unit == "h")
        is_day = time == time.astype("datetime64[D]") and not is_moment
        return time + np.timedelta64(DAY if is_day else 1, "s")

    def is_label(self, date: str, option: str) -> bool:
        time = self._time(date, option)
        return bool(self.start(self.period_of(time)) == time)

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
        time = parse_date(date, option=option, timezone=self.timezone)
        if self.unit != "mo" and _MONTH.fullmatch(date.strip()):
            message = f"{option} is {quote(date)}, a whole month. Name days, such as {time!s:.10}."
            raise InvalidInput("INVALID_DATE", message, field=option)
        return time

    @property
    def _seconds(self) -> int:
        return self.length * _SECONDS[self.unit]

    @property
    def _shift(self) -> int:
        return (self.week_start - _EPOCH_WEEKDAY) * DAY if self.unit == "w" else 0


def check_timezone(name: str) -> None:
    if name and name not in available_timezones():
        raise invalid_option(
            "timezone", f"is a name such as 'Africa/Lagos' or 'UTC', not {quote(name)}"
        )


def _daily(days: Times) -> str:
    """Daily periods, unless the log looks weekly or monthly apart from a few odd dates."""
    gaps = np.diff(days).astype(int)
    for name, period, fits in (
        ("weekly", "1w", gaps == 7),
        ("monthly", "1mo", abs(gaps - 30) <= 2),
    ):
        if len(gaps) >= 10 and fits.mean() >= 0.8:
            raise InvalidInput(
                "AMBIGUOUS_PERIOD",
                f"The log looks {name}, but for dates such as {days[1 + fits.argmin()]}. Correct "
                f"them, or pass period, such as '{period}'.",
                field="period",
            )
    return "1d"


def _parse_period(text: str) -> tuple[int, str]:
    match = re.fullmatch(r"([1-9]\d?)? ?(h|d|w|mo)(?:ours?|ays?|eeks?|nths?)?", text.lower())
    length, unit = (int(match[1] or 1), match[2]) if match else (0, "")
    if not match or (unit == "h" and 24 % length):
        raise invalid_option(
            "period",
            f"is a number of hours that divides a day, or of days, weeks or months, "
            f"such as '6h', '1d', '1w' or '1mo', not {quote(text)}",
        )
    if (length, unit) == (24, "h"):
        return 1, "d"
    return (length // 7, "w") if unit == "d" and length % 7 == 0 else (length, unit)
