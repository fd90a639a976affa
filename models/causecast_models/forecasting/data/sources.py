"""The user's tables, turned into a log and a graph."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from causecast_models.errors import InvalidInput, invalid_option, listing, quote
from causecast_models.forecasting.data.events import ONLY_TYPE, EventColumns, read_events
from causecast_models.forecasting.data.graph import PlaceGraph, grid_graph, read_graph
from causecast_models.forecasting.data.grid import Grid, has_coordinates
from causecast_models.forecasting.data.log import EventLog
from causecast_models.forecasting.data.outages import spans
from causecast_models.forecasting.data.periods import Calendar, check_timezone
from causecast_models.notes import Note
from causecast_models.tables import Table
from causecast_models.tables.names import extend, fold


@dataclass(frozen=True)
class Sources:
    events: Table
    edges: Table | None = None
    locations: Table | None = None
    covariates: Sequence[Table] = ()
    columns: EventColumns = EventColumns()  # noqa: RUF009
    period: str = ""
    timezone: str = ""
    week_start: str = ""
    observed_until: str = ""
    quiet: Sequence[str] = ()
    grid: str = ""
    lat: str = ""
    lon: str = ""
    outcome: str = ""
    """If it is `event`, a log needs no column of types."""

    def read(self) -> tuple[EventLog, PlaceGraph]:
        check_timezone(self.timezone)
        if len(self.events) == 0:
            raise InvalidInput("EMPTY_TABLE", "The events have no rows.", field="events")
        timezone = self.timezone or self.events.timezone(self.columns.date)
        events = read_events(self.events, columns := self._settle_columns(), timezone)
        calendar = Calendar.choose(events.times, self.period, timezone, self.week_start)
        log = EventLog.begin(calendar, columns, events, self.observed_until)
        _check_spacing(log)
        if columns.grid:
            graph = grid_graph(columns.grid, log.places)
        else:
            graph = read_graph(self.edges, self.locations, log.places, columns.location)
        return with_covariates(log.confirm(self.quiet), self.covariates, graph.places), graph

    def _settle_columns(self) -> EventColumns:
        columns, events = self.columns, self.events
        if self.grid:
            if self.edges is not None or self.locations is not None:
                raise invalid_option(
                    "grid", "makes its own places, so it takes no edges or locations"
                )
            columns = replace(columns, grid=Grid.of(self.grid, events, self.lat, self.lon))
        elif not events.has(columns.location) and has_coordinates(events):
            message = "The events have coordinates and no location. Give a grid, such as '10km'."
            raise InvalidInput("UNKNOWN_COLUMN", message, field="grid")
        if columns.event_type == EventColumns.event_type and not events.has(columns.event_type):
            if fold(self.outcome) != ONLY_TYPE:
                raise InvalidInput(
                    "UNKNOWN_COLUMN",
                    f"The events have no 'event_type' among {listing(events.names)}. Name it with "
                    "event_type_column or, if all are of one type, make the outcome "
                    f"'{ONLY_TYPE}'.",
                    field="events",
                )
            columns = replace(columns, event_type="")
        return columns

    @property
    def notes(self) -> list[Note]:
        tables = (self.events, self.edges, self.locations, *self.covariates)
        return [note for table in tables if table is not None for note in table.notes]


@dataclass(frozen=True)
class Batch:
    """Events and covariates to append to an existing log."""

    events: Table | None = None
    covariates: Sequence[Table] = ()
    observed_until: str = ""
    replace: Sequence[str] = ()
    quiet: Sequence[str] = ()

    def apply(self, log: EventLog, places: Sequence[str]) -> tuple[EventLog, int, list[Note]]:
        """The new log, the number of events added, and what the caller should know."""
        if self.events is None and not any(vars(self).values()):
            raise InvalidInput("EMPTY_BATCH", "Send events, covariates, or word of a period.")
        events = read_events(self.events, log.columns, log.calendar.timezone)
        if self.events is not None and log.calendar.unit == "h" and events.times.size:
            _check_times_of_day(self.events, log)
        after = log.append(events, observed_until=self.observed_until, replacing=self.replace)
        after = with_covariates(after.confirm(self.quiet), self.covariates, places)
        notes = [n for t in (self.events, *self.covariates) if t is not None for n in t.notes]

        if self.replace:
            dropped = (
                log.counts.sum(dtype=float) + events.counts.sum() - after.counts.sum(dtype=float)
            )
            notes.append(Note("EVENTS_REPLACED", f"{dropped:,.0f} earlier events were dropped."))
        skipped = np.arange(log.last + 1, after.last + 1)
        rows = skipped - log.first
        silent = ~(
            after.counts[rows].any(axis=(1, 2)) | after.confirmed[rows] | after.outages[rows]
        )
        if silent.any():
            empty = listing(spans(log.calendar.labels(skipped), silent), 4)
            message = f"Nothing was sent for {empty}, which is taken to have been quiet."
            notes.append(Note("TAKEN_AS_QUIET", message))
        return after, int(events.counts.sum()), notes


def with_covariates(log: EventLog, tables: Sequence[Table], places: Sequence[str]) -> EventLog:
    covariates = log.covariates
    for table in tables:
        covariates = covariates.add(table, log.calendar, log.columns, extend(log.places, places))
    return replace(log, covariates=covariates)


def _check_times_of_day(events: Table, log: EventLog) -> None:
    """A whole day's events would otherwise land in its first hour."""
    if log.calendar.length < 24 and events.has_only_days(log.columns.date):
        raise InvalidInput(
            "INVALID_DATE",
            f"The batch has only dates, and this log has periods of {quote(log.calendar)}. Give "
            "each event its time, even if that is 00:00.",
            field="events",
        )


def _check_spacing(log: EventLog) -> None:
    """Refuse periods finer than the data: daily totals would give 23 quiet hours a day."""
    busy = np.flatnonzero(log.counts.any(axis=(1, 2)))
    if len(busy) > 20 and (step := int(np.gcd.reduce(np.diff(busy)))) > 1:
        raise InvalidInput(
            "INVALID_OPTION",
            f"The log has events only once in every {step} periods of {quote(log.calendar)}. "
            "Choose a longer period.",
            field="period",
        )
