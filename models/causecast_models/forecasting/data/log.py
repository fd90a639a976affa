"""The event log: counts by period, place and type, and how far they can be trusted."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from causecast_models.arrays import Bools, Floats, Ints, Times
from causecast_models.errors import InvalidInput, TooLarge, Unanswerable, quote
from causecast_models.forecasting.data.covariates import Covariates
from causecast_models.forecasting.data.events import EventColumns, Events
from causecast_models.forecasting.data.outages import find_outages
from causecast_models.forecasting.data.periods import DAY, HOUR, Calendar
from causecast_models.forecasting.data.upgrades import to_format_2
from causecast_models.tables.names import extend, positions

MAX_CELLS = 50_000_000
MAX_PERIODS = 100_000
MAX_TYPES = 100
WHOLE_PERIOD = 2**62
"""The resolution of a log that has one time stamp for each period."""


@dataclass(frozen=True)
class EventLog:
    UPGRADES = (to_format_2,)

    calendar: Calendar
    columns: EventColumns
    places: tuple[str, ...]
    types: tuple[str, ...]
    listed_from: Ints
    """[place]: the first row that names it, even with a count of 0."""
    first: int
    """The period that row 0 of `counts` stands for."""
    counts: Ints
    """[period, place, type]. Rows after `last` hold a period that is still open."""
    unreported: Bools
    """[period, place, type]: the count is unknown, and 0 stands in for it."""
    confirmed: Bools
    """[period]: the user said that it was observed, however quiet."""
    last: int
    """T, the last complete period."""
    resolution: int
    """The seconds that one time stamp stands for: a day, if the log has only dates."""
    covariates: Covariates

    @classmethod
    def begin(
        cls, calendar: Calendar, columns: EventColumns, events: Events, observed_until: str = ""
    ) -> "EventLog":
        periods = calendar.period_of(events.times)
        _refuse_stray_dates(calendar, np.unique(periods))
        resolution = _resolution(calendar, events.times)
        first = int(periods.min())
        # A log that starts within a period would make that period look quiet.
        first += resolution != WHOLE_PERIOD and events.times.min() != calendar.start(first)
        empty = cls(
            calendar=calendar,
            columns=columns,
            places=(),
            types=(),
            listed_from=np.zeros(0, np.int64),
            first=int(first),
            counts=np.zeros((0, 0, 0), np.int64),
            unreported=np.zeros((0, 0, 0), bool),
            confirmed=np.zeros(0, bool),
            last=int(first) - 1,
            resolution=resolution,
            covariates=Covariates(),
        )
        return empty._count(events, observed_until)

    def append(
        self, events: Events, *, observed_until: str = "", replacing: Sequence[str] = ()
    ) -> "EventLog":
        """Add events, each to its own period, after emptying the periods being replaced."""
        periods = np.unique(self.calendar.period_of(events.times))
        if periods.size and periods[0] < self.first:
            raise InvalidInput(
                "DATE_OUT_OF_RANGE",
                f"The batch has events in {self.calendar.label(periods[0])}, before the log "
                f"begins in {self.calendar.label(self.first)}. Correct the date, or train anew.",
            )
        declared_end = self._complete(events.times, observed_until) if observed_until else self.last
        self._refuse_jump(periods, max(self.last, declared_end))
        emptied = self._rows(replacing, "replace", len(self.counts))
        counts, confirmed = self.counts.copy(), self.confirmed.copy()
        counts[emptied], confirmed[emptied] = 0, True
        return replace(self, counts=counts, confirmed=confirmed)._count(events, observed_until)

    def confirm(self, dates: Sequence[str]) -> "EventLog":
        confirmed = self.confirmed.copy()
        confirmed[self._rows(dates, "quiet", self.last - self.first + 1)] = True
        return replace(self, confirmed=confirmed)

    def select(self, places: Sequence[str], types: Sequence[str]) -> Floats:
        """[period, place, type] over the complete periods, with zeros for names never seen."""
        return self._take(self.counts, places, types).astype(np.float32)

    def exact(self, places: Sequence[str], event_type: str) -> Ints:
        """[period, place]: one type's counts, which `select` rounds past 16,777,216."""
        return self._take(self.counts, places, [event_type])[..., 0]

    def reported(self, places: Sequence[str], event_type: str) -> Bools:
        """[period, place] over the complete periods: false in an outage, and where the place did
        not report this type. The count there is unknown, whatever `select` gives."""
        return ~(self._take(self.unreported, places, [event_type])[..., 0] | self.outages[:, None])

    def _take(
        self, cells: NDArray[Any], places: Sequence[str], types: Sequence[str]
    ) -> NDArray[Any]:
        padded = np.pad(cells[: self.last - self.first + 1], ((0, 0), (0, 1), (0, 1)))
        rows, columns = positions(places, self.places), positions(types, self.types)
        return np.ascontiguousarray(padded[:, rows[:, None], columns])

    @cached_property
    def outages(self) -> Bools:
        """[period] over the complete periods: the feed stopped, so the counts are missing."""
        complete = self.last - self.first + 1
        totals = self.counts[:complete].sum(axis=(1, 2), dtype=np.float64)
        return find_outages(totals, self.confirmed[:complete], self.calendar.cycle)

    @property
    def has_open_period(self) -> bool:
        return bool(self.counts[self.last - self.first + 1 :].any())

    def _count(self, events: Events, observed_until: str) -> "EventLog":
        rows = self.calendar.period_of(events.times) - self.first
        reached = max(
            int(rows.max(initial=-1)), *np.flatnonzero(self.counts.any(axis=(1, 2)))[-1:], -1
        )
        last = self._complete(events.times, observed_until)
        # An earlier observed_until takes back empty periods, which undoes a mistyped date.
        last = max(last, min(self.last, self.first + reached) if observed_until else self.last)
        places = extend(self.places, events.places.names)
        types = extend(self.types, events.types.names)
        shape = (max(last - self.first, reached) + 1, len(places), len(types))
        self._check_size(shape)

        counts, confirmed = _resize(self.counts, shape), _resize(self.confirmed, shape[:1])
        where = positions(events.places.names, places)[events.places.codes]
        kinds, kept = positions(events.types.names, types)[events.types.codes], rows >= 0
        cells = np.ravel_multi_index((rows[kept], where[kept], kinds[kept]), shape)
        np.add.at(counts.reshape(-1), cells, events.counts[kept])
        listed_from = np.append(
            self.listed_from, np.full(len(places) - len(self.places), MAX_PERIODS)
        )
        np.minimum.at(listed_from, where, rows)

        if observed_until:
            # The caller says that the empty periods at the end were observed: no outage.
            busy = np.flatnonzero(counts[: last - self.first + 1].any(axis=(1, 2)))
            newest = max(busy.max(initial=-1), self.last - self.first)
            confirmed[newest + 1 : last - self.first + 1] = True
        return replace(
            self,
            places=places,
            types=types,
            listed_from=listed_from,
            counts=counts,
            unreported=_resize(self.unreported, shape),
            confirmed=confirmed,
            last=last,
        )

    def _complete(self, times: Times, observed_until: str) -> int:
        """The last period that these times, or `observed_until`, show to have ended."""
        calendar = self.calendar
        resolution = min(self.resolution, _resolution(calendar, times, fewest_months=1))
        if observed_until and resolution == WHOLE_PERIOD:
            return calendar.parse_until(observed_until, "observed_until")
        if observed_until:
            end = calendar.moment_after(
                observed_until, "observed_until", times_matter=resolution < DAY
            )
        elif not times.size:
            return self.last
        elif resolution == WHOLE_PERIOD:
            return int(calendar.period_of(times.max()))
        else:
            end = times.max() + np.timedelta64(resolution, "s")
        return int(calendar.period_of(end)) - 1

    def _rows(self, dates: Sequence[str], option: str, limit: int) -> list[int]:
        calendar, rows = self.calendar, []
        for date in dates:
            span = calendar.parse_span(date, option)
            if not (calendar.is_label(date, option) or self.resolution == WHOLE_PERIOD):
                raise InvalidInput(
                    "INVALID_DATE",
                    f"{option} takes whole periods, and {quote(date)} is only part of the one that "
                    f"starts on {calendar.label(span[0])}. Name that, and send all of its events.",
                    field=option,
                )
            if not 0 <= span[0] - self.first < limit:
                raise InvalidInput(
                    "DATE_OUT_OF_RANGE",
                    f"{option} names {calendar.label(span[0])}, and the log runs from "
                    f"{calendar.label(self.first)} to {calendar.label(self.first + limit - 1)}. To "
                    "extend it, pass observed_until.",
                    field=option,
                )
            rows += [period - self.first for period in span if period - self.first < limit]
        return rows

    def _refuse_jump(self, periods: Ints, end: int) -> None:
        """Refuse a date far past the end of the log, which is usually a mistyped year."""
        busy = np.flatnonzero(self.counts.any(axis=(1, 2)))
        usual = int(np.quantile(np.diff(busy), 0.99)) if len(busy) > 1 else 0
        allowed = max(min(30, int(0.5 / self.calendar.span(1))), 3 * usual)
        ahead = np.append(end, periods[periods > end])
        if (jumps := np.flatnonzero(np.diff(ahead) > allowed)).size:
            before, after = self.calendar.labels(ahead[jumps[0] : jumps[0] + 2])
            raise InvalidInput(
                "DATE_OUT_OF_RANGE",
                f"The batch leaps from {before} to {after} with nothing between. Correct the "
                "date or, if it is right, pass it as observed_until.",
            )

    def _check_size(self, shape: tuple[int, int, int]) -> None:
        periods, places, types = shape
        if periods > MAX_PERIODS or types > MAX_TYPES or periods * places * types > MAX_CELLS:
            raise TooLarge(
                "PANEL_TOO_LARGE",
                f"The log spans {periods:,} periods from {self.calendar.label(self.first)}, "
                f"{places:,} places and {types:,} types. The limits are {MAX_PERIODS:,} periods, "
                f"{MAX_TYPES} types and {MAX_CELLS:,} cells. Check the dates, or use longer "
                "periods or larger places.",
            )


def _resolution(calendar: Calendar, times: Times, fewest_months: int = 3) -> int:
    if (times == calendar.start(calendar.period_of(times))).all():
        return WHOLE_PERIOD
    # Monthly totals are as often dated on the month's last day, or its 15th, as on its first.
    if calendar.unit == "mo" and fewest_months <= len(np.unique(times)) == len(
        set(calendar.period_of(times))
    ):
        return WHOLE_PERIOD
    seconds = times.astype(np.int64)
    return next(step for step in (DAY, HOUR, 1) if not (seconds % step).any())


def _resize(values: NDArray[Any], shape: tuple[int, ...]) -> NDArray[Any]:
    values = values[: shape[0]]
    return np.pad(values, [(0, new - old) for new, old in zip(shape, values.shape, strict=True)])


def _refuse_stray_dates(calendar: Calendar, periods: Ints) -> None:
    """Refuse a long gap that is most of the log, or isolates a few periods far from the rest."""
    gaps = np.diff(periods) - 1
    rest, usual = len(periods) + gaps.sum() - gaps, np.quantile(gaps, 0.9) if gaps.size else 0
    smaller_side = np.minimum(np.arange(1, len(periods)), np.arange(len(gaps), 0, -1))
    isolates = (smaller_side <= max(1, 0.03 * len(periods))) & (gaps > 20 * (usual + 1))
    is_long = gaps > min(60, 0.5 / calendar.span(1))
    for index in np.flatnonzero(is_long & (isolates | (gaps > rest)))[:1]:
        before, after = calendar.labels(periods[index : index + 2])
        raise Unanswerable(
            "GAP_IN_LOG",
            f"The log has nothing between {before} and {after}. Correct the date if one is "
            "mistyped, or keep only the events on one side of the gap.",
        )
