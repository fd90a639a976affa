"""Numbers that describe a place, a period or both: population, holidays, weather."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import chain

import numpy as np

from causecast_models.arrays import Floats, Ints
from causecast_models.errors import InvalidInput, TooLarge, listing, quote
from causecast_models.forecasting.data.events import EventColumns
from causecast_models.forecasting.data.frequency import Frequency
from causecast_models.forecasting.data.periods import Calendar
from causecast_models.tables import Table
from causecast_models.tables.date_column import date_parts
from causecast_models.tables.names import extend, locate, positions

MAX_COVARIATES = 50
EVERY = np.iinfo(np.int64).min
"""Stands for the time of a value that never changes, or the place of one that all share."""


@dataclass(frozen=True)
class Covariate:
    name: str
    times: Ints
    """In seconds."""
    places: Ints
    """Positions in `Covariates.places`."""
    values: Floats


@dataclass(frozen=True)
class Covariates:
    places: tuple[str, ...] = ()
    columns: tuple[Covariate, ...] = ()
    """A name may come in several parts. Values in a later one replace earlier ones."""

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(column.name for column in self.columns))

    @classmethod
    def read(
        cls, table: Table, calendar: Calendar, keys: EventColumns, known_places: Sequence[str]
    ) -> "Covariates":
        """From a table keyed by date, location or both."""
        date = next((name for name in (keys.date, "date") if date_parts(table, name)), "")
        location = next(iter(table.present(keys.location, "location")), "")
        names = [name for name in table.names if name not in (*date_parts(table, date), location)]
        if not names or not (date or location):
            raise InvalidInput(
                "UNKNOWN_COLUMN",
                f"Covariates need a {quote(keys.date)} or {quote(keys.location or 'location')} "
                f"column, and one of values. This table has {listing(table.names)}.",
                field="covariates",
            )
        places: tuple[str, ...] = ()
        times, where = np.full((2, len(table)), EVERY)
        if date:
            times = calendar.read(table, date).astype(np.int64)
        if location:
            labels = table.labels(location, any_text=True)
            locate(labels.names, known_places, "location", field="covariates")
            places, where = labels.names, labels.codes
        _check_number(names)
        columns = []
        for name in names:
            values = table.numbers(name, allow_missing=True)
            given = ~np.isnan(values)
            columns.append(_average(Covariate(name, times[given], where[given], values[given])))
        return cls(places, tuple(columns))

    def join(self, later: "Covariates") -> "Covariates":
        """Parts are merged once one is half as long as the one before, so that a short part costs
        little however long the rest (Bentley and Saxe 1980)."""
        if not later.columns:
            return self
        places, names = extend(self.places, later.places), extend(self.names, later.names)
        _check_number(names)
        moved = np.append(positions(later.places, places), EVERY)
        parts = {name: [one for one in self.columns if one.name == name] for name in names}
        for column in later.columns:
            own = parts[name := names[positions([column.name], names)[0]]]
            where = moved[np.where(column.places == EVERY, -1, column.places)]
            own.append(Covariate(name, column.times, where, column.values))
            while len(own) > 1 and len(own[-2].values) <= 2 * len(own[-1].values):
                own[-2:] = [_join(*own[-2:])]
        return Covariates(places, tuple(chain.from_iterable(parts.values())))

    def _column(self, name: str) -> Covariate:
        parts = [column for column in self.columns if column.name == name]
        return reduce(lambda later, earlier: _join(earlier, later), reversed(parts))

    def frequency(self, name: str) -> Frequency:
        column = self._column(name)
        varies = len(np.unique(column.values)) > 1
        return Frequency.of(np.unique(column.times[column.times != EVERY]), varies=varies)

    def grid(
        self,
        name: str,
        places: Sequence[str],
        calendar: Calendar,
        span: range,
        *,
        known_ahead: bool,
        frequency: Frequency,
    ) -> Floats:
        """[period, place]: the mean of the values in each period, or NaN."""
        column = self._column(name)
        at = np.append(positions(self.places, places), EVERY)
        where = at[np.where(column.places == EVERY, -1, column.places)]
        grid = np.full((len(span), len(places)), np.nan, np.float32)
        fixed = (column.times == EVERY) & (where != -1)
        grid[:, where[fixed]] = column.values[fixed]

        dated = np.flatnonzero((column.times != EVERY) & (where != -1))
        starts, stops = frequency.periods_covered(column.times[dated], calendar, known_ahead)
        starts, stops = np.clip([starts, stops], span.start, span.stop) - span.start
        source = np.repeat(dated, stops - starts)
        rows = np.repeat(stops - np.cumsum(stops - starts), stops - starts) + np.arange(len(source))
        # The last column gathers the values for all places, which a place's own overwrite.
        cells = rows, np.where(where == EVERY, -1, where)[source]
        counts, sums = np.zeros((2, len(span), len(places) + 1))
        np.add.at(counts, cells, 1)
        np.add.at(sums, cells, column.values[source])
        means = sums / np.maximum(counts, 1)
        for part in (slice(-1, None), slice(-1)):
            grid = np.where(counts[:, part] > 0, means[:, part], grid)
        return grid


def gaps_are_usual(grid: Floats) -> bool:
    """In a list of holidays or school days, the absence of a value is itself the information."""
    values = grid[~np.isnan(grid)]
    return bool(values.size < (1 if values.size and not np.ptp(values) else 0.75) * grid.size)


def _check_number(names: Sequence[str]) -> None:
    if len(names) > MAX_COVARIATES:
        message = f"{len(names)} covariates; the limit is {MAX_COVARIATES}."
        raise TooLarge("TOO_MANY_COLUMNS", message)


def _cells(column: Covariate) -> Ints:
    return np.column_stack([column.times, column.places])


def _average(column: Covariate) -> Covariate:
    cells, cell = np.unique(_cells(column), axis=0, return_inverse=True)
    means = np.bincount(cell, column.values) / np.bincount(cell)
    return Covariate(column.name, cells[:, 0], cells[:, 1], means)


def _join(old: Covariate, new: Covariate) -> Covariate:
    cells, kept = np.unique(np.r_[_cells(new), _cells(old)], axis=0, return_index=True)
    return Covariate(old.name, cells[:, 0], cells[:, 1], np.r_[new.values, old.values][kept])
