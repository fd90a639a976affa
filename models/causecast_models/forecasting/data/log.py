"""The event log: counts and amounts by period, place and type, and how far they can be trusted."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from causecast_models.arrays import Bools, Floats, Ints
from causecast_models.forecasting.data import upgrades
from causecast_models.forecasting.data.cells import NO_ROW, Block, Cells
from causecast_models.forecasting.data.counting import Counted, count, periods_consulted
from causecast_models.forecasting.data.covariates import Covariates
from causecast_models.forecasting.data.events import EventColumns
from causecast_models.forecasting.data.ids import Entries, EventIds
from causecast_models.forecasting.data.outages import find_outages
from causecast_models.forecasting.data.periods import Calendar
from causecast_models.forecasting.data.regions import Regions
from causecast_models.forecasting.data.reports import Reports
from causecast_models.forecasting.data.spells import Spells
from causecast_models.tables.names import positions

MAX_PERIODS = 100_000


@dataclass(frozen=True)
class Change:
    """What one batch did to a log, and no larger than it. It holds results and not the batch, so
    that a later release rebuilds the same log from it."""

    UPGRADES = (upgrades.change_to_format_2,)

    new_places: tuple[str, ...]
    new_types: tuple[str, ...]
    rows: Ints
    places: Ints
    cells: Block
    """[row, place, type]: what those rows and places now hold."""
    listed_from: Ints
    """For each of `places`."""
    periods: int
    last: int
    confirmed: Ints
    """Rows."""
    quiet: Ints
    ids: Entries
    covariates: Covariates = field(default_factory=Covariates)
    spells: Spells = field(default_factory=Spells)
    regions: Regions | None = None
    reports: Reports = field(default_factory=Reports)
    newcomers: tuple[str, ...] = ()


class _Rows(NamedTuple):
    """What has been worked out for a run of periods."""

    counts: Ints
    unreported: Bools
    events: Floats
    """[period]: over all places and types, with amounts in their units."""
    outages: Bools
    """The verdicts that an earlier revision reached, on as many of the first periods as it had."""


@dataclass(frozen=True)
class EventLog:
    """It keeps what was sent, and works out the counts from that when they are first needed."""

    UPGRADES = (upgrades.to_format_2, upgrades.to_format_3)

    calendar: Calendar
    columns: EventColumns
    first: int
    """The period that row 0 stands for."""
    last: int
    """T, the last complete period. Rows after it hold a period that is still open."""
    resolution: int
    """The seconds that one time stamp stands for: a day, if the log has only dates."""
    cumulative: bool = False
    """The cells hold running totals."""
    places: tuple[str, ...] = ()
    types: tuple[str, ...] = ()
    listed_from: Ints = field(default_factory=lambda: np.zeros(0, np.int64))
    """[place]: the first row that names it, even with a count of 0."""
    cells: Cells = field(default_factory=Cells)
    confirmed: Bools = field(default_factory=lambda: np.zeros(0, bool))
    """[period]: the user said that it was observed, so it is no outage."""
    quiet: Bools = field(default_factory=lambda: np.zeros(0, bool))
    """[period]: the user said that a place with no row in it had no events."""
    ids: EventIds = field(default_factory=EventIds)
    covariates: Covariates = field(default_factory=Covariates)
    spells: Spells = field(default_factory=Spells)
    regions: Regions = field(default_factory=Regions)
    reports: Reports = field(default_factory=Reports)
    closing: int = 0
    """The seconds into a period at which its last reports are usually dated."""
    newcomers: tuple[str, ...] = ()
    """Places that were busy from their first row on. Before it they had not joined the feed."""

    def changed(self, change: Change) -> "EventLog":
        """The next revision, which shares with this one all that stays the same."""
        places = (*self.places, *change.new_places)
        listed_from = np.append(self.listed_from, np.full(len(change.new_places), MAX_PERIODS))
        listed_from[change.places] = change.listed_from
        confirmed, quiet = (resized(one, change.periods) for one in (self.confirmed, self.quiet))
        is_cut = change.last < self.last and bool(change.reports.vintages.size)
        confirmed[change.confirmed] = confirmed[change.quiet] = quiet[change.quiet] = True
        later = replace(
            self,
            last=change.last,
            places=places,
            types=(*self.types, *change.new_types),
            listed_from=listed_from,
            cells=self.cells.write(change.rows, change.places, change.cells, len(places)),
            confirmed=confirmed,
            quiet=quiet,
            ids=self.ids.add(change.ids),
            covariates=self.covariates.join(change.covariates),
            spells=self.spells.join(change.spells),
            regions=change.regions or self.regions,
            reports=self.reports.join(change.reports, is_cut=is_cut),
            newcomers=(*self.newcomers, *change.newcomers),
        )
        # Most batches change only the latest periods, so the others need not be counted again.
        done = vars(self).get("_rows") or vars(self).get("_unchanged")
        done = done and done._replace(outages=vars(self).get("outages", done.outages))
        is_local = not (self.cumulative or change.new_places or change.new_types)
        if done and is_local and not (len(change.spells.rows) or self.has_late_reports):
            touched = np.r_[change.rows, change.confirmed, change.quiet, change.periods]
            kept = min(int(touched.min()), self.last - self.first + 1)
            vars(later)["_unchanged"] = _Rows._make(values[:kept] for values in done)
        return later

    def recounted(self, counts: Ints) -> "EventLog":
        """With these [period, place, type] counts, all reported. Fewer periods cut the log."""
        values = counts.astype(self.cells.dtype)
        marks = np.broadcast_to(counts.any(axis=(1, 2), keepdims=True), counts.shape)
        cut = self._cut(Block(values, marks.astype(np.int8)))
        return replace(cut, cumulative=False, reports=Reports(), newcomers=())

    def as_known(self, row: int) -> "EventLog":
        """The log as it stood when `row` was its last complete period."""
        if row >= self.last - self.first:
            return self
        block = self.cells.read(np.arange(row + 1), np.arange(len(self.places)), len(self.types))
        late = self.reports.late
        adds_up = ~np.isin(late.types, positions(self.columns.levels, self.types))
        late = late[(late.keys > row) & (late.rows <= row) & adds_up]
        np.subtract.at(block.values, cells := (late.rows, late.places, late.types), late.counts)
        block.marks[cells] = np.where(abs(block.values[cells]) < 1e-9, NO_ROW, block.marks[cells])
        return replace(self._cut(block), reports=self.reports.until(row))

    def _cut(self, block: Block) -> "EventLog":
        periods = len(block.values)
        return replace(
            self,
            cells=Cells.of(block),
            confirmed=self.confirmed[:periods],
            quiet=self.quiet[:periods],
            last=min(self.last, self.first + periods - 1),
        )

    def is_amount(self, event_type: str) -> bool:
        """Whether it is measured, as revenue and rates are, and not counted."""
        return bool(positions([event_type], list(self.columns.amounts))[0] >= 0)

    def unit(self, event_type: str) -> float:
        """How much of it is like one event, which for a count is 1."""
        amounts = self.columns.amounts
        return float([*amounts.values(), 1][positions([event_type], list(amounts))[0]])

    @property
    def units(self) -> Floats:
        """[type]"""
        return np.array(list(map(self.unit, self.types)))

    @cached_property
    def has_late_reports(self) -> bool:
        return self.reports.reach(self.totals) > 0

    @cached_property
    def awaiting(self) -> Bools:
        """[period]: most of its events are yet to be reported, so a low count is no outage."""
        return self.reports.is_early(self.totals)

    @property
    def periods(self) -> int:
        """How many rows there are, complete or open."""
        return len(self.confirmed)

    @property
    def totals(self) -> Floats:
        """[period]: the sum of what was sent, which takes no pass over the cells."""
        return resized(self.cells.totals, self.periods)

    @property
    def has_open_period(self) -> bool:
        return bool(self.totals[self.last - self.first + 1 :].any())

    @property
    def spell_types(self) -> tuple[str, ...]:
        """The types that were given as spells. Their count is 1 while one is on."""
        return tuple(self.types[at] for at in positions(self.spells.treatments, self.types))

    @property
    def counts(self) -> Ints:
        """[period, place, type], as floats if any type is an amount. Read `reported` too."""
        return self._rows.counts

    @cached_property
    def unreported(self) -> Bools:
        """[period, place, type]: the count is unknown, though the feed as a whole went on."""
        is_outage: Bools = resized(self.outages, self.periods)
        return self._rows.unreported & ~is_outage[:, None, None]

    @cached_property
    def outages(self) -> Bools:
        """[period] over the complete periods: the feed stopped, so the counts are missing."""
        return self.outages_by(self._rows.events[: self.last - self.first + 1], self._rows.outages)

    def select(self, places: Sequence[str], types: Sequence[str]) -> Floats:
        """[period, place, type] over the complete periods, with zeros for names never seen."""
        return self._take(self.counts, places, types).astype(np.float32)

    def exact(self, places: Sequence[str], event_type: str) -> Ints:
        """[period, place]: one type's counts, or an amount's floats, which `select` rounds."""
        values = self._take(self.counts, places, [event_type])[..., 0]
        return values.astype(np.float64 if self.is_amount(event_type) else np.int64)

    def reported(self, places: Sequence[str], event_type: str) -> Bools:
        """[period, place] over the complete periods: false in an outage, and where the place did
        not report this type. The count there is unknown, whatever `select` gives."""
        unreported: Bools = self._take(self._rows.unreported, places, [event_type])[..., 0]
        return ~(unreported | self.outages[:, None])

    def part(self, rows: Ints, places: Ints) -> Counted:
        """The events in a run of rows at some places, as if the log held nothing else."""
        was_empty = self.confirmed[rows] & (self.totals[rows] == 0)
        sent = self.cells.read(rows, places, len(self.types))
        quiet = self.quiet[rows] | was_empty | self.awaiting[rows]
        counted = count(sent, quiet, self.calendar.cycle, self.units, cumulative=self.cumulative)
        levels = positions(self.columns.levels, self.types)  # A price with no row is not 0.
        counted.unreported[..., levels] |= sent.marks[..., levels] == NO_ROW
        return counted

    def outages_by(self, totals: Floats, earlier: Bools) -> Bools:
        """Given each period's number of events, and the verdicts on the first ones."""
        written, excused = self.cells.is_stated(self.periods), self.confirmed | self.awaiting
        return find_outages(totals, excused, written, self.calendar, earlier)

    @cached_property
    def _rows(self) -> _Rows:
        unchanged: _Rows | None = vars(self).pop("_unchanged", None)
        start = len(unchanged.events) if unchanged and not self.has_late_reports else 0
        rows = np.arange(max(start - periods_consulted(self.calendar.cycle), 0), self.periods)
        counts, unreported, is_corrected = self.part(rows, places := np.arange(len(self.places)))
        if start and is_corrected:  # A negative count may be taken off any earlier period.
            start, rows = 0, np.arange(self.periods)
            counts, unreported, _ = self.part(rows, places)
        events = counts.sum(axis=1, dtype=np.float64) @ (1 / self.units)
        for place in positions(self.newcomers, self.places):
            unreported[rows < self.listed_from[place], place] = True
        span = range(self.first + self.periods - len(rows), self.first + self.periods)
        for name in self.spells.treatments:
            series = np.s_[..., positions([name], self.types)[0]]
            counts[series] = np.maximum(counts[series], self.spells.is_on(name, self.places, span))
            unreported[series] = False
        latest = _Rows(counts, unreported, events, np.zeros(0, bool))
        if not (unchanged and start):
            return latest
        parts = zip(unchanged[:-1], latest[:-1], strict=True)
        joined = [np.concatenate([old, new[rows >= start]]) for old, new in parts]
        return _Rows._make([*joined, unchanged.outages])

    def _take(
        self, cells: NDArray[Any], places: Sequence[str], types: Sequence[str]
    ) -> NDArray[Any]:
        rows, columns = positions(places, self.places), positions(types, self.types)
        taken = cells[: self.last - self.first + 1].take(columns, axis=2).take(rows, axis=1)
        taken[:, rows < 0] = taken[:, :, columns < 0] = 0
        return taken


def resized(values: NDArray[Any], length: int) -> NDArray[Any]:
    """A copy, cut or filled with zeros."""
    return np.concatenate([values[:length], np.zeros(max(length - len(values), 0), values.dtype)])
