"""The event log: counts by period, place and type, and how far they can be trusted."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from causecast_models.arrays import Bools, Floats, Ints
from causecast_models.forecasting.data.cells import STATED, Block, Cells
from causecast_models.forecasting.data.counting import Counted, count
from causecast_models.forecasting.data.covariates import Covariates
from causecast_models.forecasting.data.events import EventColumns
from causecast_models.forecasting.data.ids import Entries, EventIds
from causecast_models.forecasting.data.outages import find_outages
from causecast_models.forecasting.data.periods import Calendar
from causecast_models.forecasting.data.regions import Regions
from causecast_models.forecasting.data.spells import Spells
from causecast_models.forecasting.data.upgrades import to_format_2, to_format_3
from causecast_models.tables.names import positions

MAX_PERIODS = 100_000


@dataclass(frozen=True)
class Change:
    """What one batch did to a log, and no larger than it. It holds results and not the batch, so
    that a later release rebuilds the same log from it."""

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


@dataclass(frozen=True)
class EventLog:
    """It keeps what was sent, and works out the counts from that when they are first needed."""

    UPGRADES = (to_format_2, to_format_3)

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

    def changed(self, change: Change) -> "EventLog":
        """The next revision, which shares with this one all that stays the same."""
        places = (*self.places, *change.new_places)
        listed_from = np.append(self.listed_from, np.full(len(change.new_places), MAX_PERIODS))
        listed_from[change.places] = change.listed_from
        confirmed, quiet = (
            resized(marks, change.periods) for marks in (self.confirmed, self.quiet)
        )
        confirmed[change.confirmed] = confirmed[change.quiet] = quiet[change.quiet] = True
        return replace(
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
        )

    def recounted(self, counts: Ints) -> "EventLog":
        """With these [period, place, type] counts, all reported. Fewer periods cut the log."""
        return replace(
            self,
            cells=Cells.of(Block(counts.astype(np.int64), np.full(counts.shape, STATED))),
            cumulative=False,
            confirmed=self.confirmed[: len(counts)],
            quiet=self.quiet[: len(counts)],
            last=min(self.last, self.first + len(counts) - 1),
        )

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
        """[period, place, type]. Read `reported` too."""
        return self._whole[0].counts

    @property
    def unreported(self) -> Bools:
        """[period, place, type]: the count is unknown, though the feed as a whole went on."""
        return self._whole[0].unreported

    @property
    def outages(self) -> Bools:
        """[period] over the complete periods: the feed stopped, so the counts are missing."""
        return self._whole[1]

    def select(self, places: Sequence[str], types: Sequence[str]) -> Floats:
        """[period, place, type] over the complete periods, with zeros for names never seen."""
        return self._take(self.counts, places, types).astype(np.float32)

    def exact(self, places: Sequence[str], event_type: str) -> Ints:
        """[period, place]: one type's counts, which `select` rounds past 16,777,216."""
        return self._take(self.counts, places, [event_type])[..., 0].astype(np.int64)

    def reported(self, places: Sequence[str], event_type: str) -> Bools:
        """[period, place] over the complete periods: false in an outage, and where the place did
        not report this type. The count there is unknown, whatever `select` gives."""
        unreported: Bools = self._take(self.unreported, places, [event_type])[..., 0]
        return ~(unreported | self.outages[:, None])

    def part(self, rows: Ints, places: Ints) -> Counted:
        """The events in a run of rows at some places, as if the log held nothing else."""
        was_empty = self.confirmed[rows] & (self.totals[rows] == 0)
        return count(
            self.cells.read(rows, places, len(self.types)),
            self.quiet[rows] | was_empty,
            self.calendar.cycle,
            cumulative=self.cumulative,
        )

    @cached_property
    def _whole(self) -> tuple[Counted, Bools]:
        whole = self.part(np.arange(self.periods), np.arange(len(self.places)))
        complete = self.last - self.first + 1
        totals = whole.counts[:complete].sum(axis=(1, 2), dtype=np.float64)
        outages = find_outages(totals, self.confirmed[:complete], self.calendar.cycle)
        whole.unreported[np.flatnonzero(outages)] = False
        span = range(self.first, self.first + self.periods)
        for name in self.spells.treatments:
            series = np.s_[..., positions([name], self.types)[0]]
            is_on = self.spells.is_on(name, self.places, span)
            whole.counts[series] = np.maximum(whole.counts[series], is_on)
            whole.unreported[series] = False
        return whole, outages

    def _take(
        self, cells: NDArray[Any], places: Sequence[str], types: Sequence[str]
    ) -> NDArray[Any]:
        rows, columns = positions(places, self.places), positions(types, self.types)
        taken = np.ascontiguousarray(cells[: self.last - self.first + 1, rows[:, None], columns])
        taken[:, rows < 0] = taken[:, :, columns < 0] = 0
        return taken


def resized(values: NDArray[Any], length: int) -> NDArray[Any]:
    """A copy, cut or filled with zeros."""
    return np.concatenate([values[:length], np.zeros(max(length - len(values), 0), values.dtype)])
