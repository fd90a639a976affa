"""The user's tables, turned into a log and a graph."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from causecast_models.errors import InvalidInput, invalid_option, listing, quote
from causecast_models.forecasting.data import layout
from causecast_models.forecasting.data.amounts import find_amounts, find_levels
from causecast_models.forecasting.data.batches import Batch
from causecast_models.forecasting.data.events import EventColumns, dates_of, read_events
from causecast_models.forecasting.data.extent import empty_log
from causecast_models.forecasting.data.graph import PlaceGraph, grid_graph, read_graph
from causecast_models.forecasting.data.grid import Grid, has_coordinates
from causecast_models.forecasting.data.log import EventLog
from causecast_models.forecasting.data.periods import Calendar, check_timezone, parse_period
from causecast_models.notes import Note
from causecast_models.tables import Table
from causecast_models.tables.names import fold


@dataclass(frozen=True)
class Sources:
    events: Table
    edges: Table | None = None
    locations: Table | None = None
    covariates: Sequence[Table] = ()
    interventions: Table | None = None
    columns: EventColumns = EventColumns()  # noqa: RUF009
    cumulative: bool | None = None
    """If it is not said, counts that look like running totals are refused."""
    amounts: Sequence[str] = ()
    """Types to treat as amounts, besides those with fractions."""
    period: str = ""
    timezone: str = ""
    week_start: str = ""
    observed_until: str = ""
    quiet: Sequence[str] = ()
    grid: str = ""
    lat: str = ""
    lon: str = ""
    outcome: str = ""
    other_types: Sequence[str] = ()
    """With no column of types, the outcome and these may each name a column of counts."""
    treatments: Mapping[str, str] = field(default_factory=dict)
    """By name, their kinds. Each may name such a column too."""

    def read(self) -> tuple[EventLog, PlaceGraph]:
        check_timezone(self.timezone)
        if len(table := self.events) == 0:
            raise InvalidInput("EMPTY_TABLE", "The events have no rows.", field="events")
        columns, cumulative = self._settle_columns(), bool(self.cumulative)
        calendar = Calendar.for_column(dates_of(table, columns), self.period, self.timezone)
        events = read_events(table, columns, calendar, cumulative=cumulative)
        if events.blank.all():
            raise InvalidInput("MISSING_VALUES", "Every count is blank.", field="events")
        if self.cumulative is None:
            layout.refuse_running_totals(events)
        table.notes += layout.count_notes(table, columns)
        if columns.grid:
            graph = grid_graph(columns.grid, events.places.names)
        else:
            graph = read_graph(self.edges, self.locations, events.places.names, columns.location)

        calendar = calendar.fitted(events.times, self.period, self.week_start)
        kinds = {fold(name): fold(kind) for name, kind in self.treatments.items()}
        named = [*self.amounts, *(n for n in events.types.names if kinds.get(fold(n)) == "amount")]
        amounts = find_amounts(events, calendar, named, cumulative=cumulative)
        levels = find_levels(events, calendar, [name for name in amounts if fold(name) in kinds])
        columns = replace(columns, ignored=tuple(table.names), amounts=amounts, levels=levels)
        batch = Batch(
            covariates=self.covariates,
            observed_until=self.observed_until,
            quiet=self.quiet,
            interventions=self.interventions,
            locations=self.locations,
        )
        empty = empty_log(calendar, columns, events, cumulative=cumulative)
        log, _, notes, _ = batch.count(empty, events, graph.places)
        _check_spacing(log)
        if fold(self.outcome) in map(fold, log.spell_types):
            raise invalid_option("interventions", f"name the outcome, {quote(self.outcome)}")
        table.notes += notes + _unreported_notes(log) + _week_notes(log, table)
        return log, graph

    def _settle_columns(self) -> EventColumns:
        columns, events = self.columns, self.events
        if self.cumulative and columns.reported:
            raise invalid_option("reported_column", "is for counts, not for running totals")
        if self.grid:
            if self.edges is not None or self.locations is not None:
                complaint = "makes its own places, so it takes no edges or locations"
                raise invalid_option("grid", complaint)
            columns = replace(columns, grid=Grid.of(self.grid, events, self.lat, self.lon))
        elif not events.has(columns.location) and has_coordinates(events):
            message = "The events have coordinates and no location. Give a grid, such as '10km'."
            raise InvalidInput("UNKNOWN_COLUMN", message, field="grid")
        types = (self.outcome, *sorted(self.treatments), *self.other_types)
        _, unit = parse_period(self.period or "1d")
        return layout.settle_columns(events, columns, types, is_hourly=unit == "h")

    @property
    def notes(self) -> list[Note]:
        tables = (self.events, self.edges, self.locations, self.interventions, *self.covariates)
        notes = (note for table in tables if table is not None for note in table.notes)
        return list(dict.fromkeys(notes))


def _check_spacing(log: EventLog) -> None:
    """Refuse periods finer than the data: daily totals would give 23 quiet hours a day."""
    busy = np.flatnonzero(log.totals)
    if len(busy) > 20 and (step := int(np.gcd.reduce(np.diff(busy)))) > 1:
        message = f"The log has events only once in every {step} periods of {quote(log.calendar)}."
        raise InvalidInput("INVALID_OPTION", f"{message} Choose a longer period.", field="period")


def _week_notes(log: EventLog, table: Table) -> list[Note]:
    is_assumed = "," in log.columns.date and "iso" not in log.columns.date.lower()
    is_assumed = is_assumed and not table.spelling.date_format
    message = (
        f"{quote(log.columns.date)} were read as ISO weeks, which begin on Monday. For the CDC's "
        "weeks, which begin on Sunday, give the option date_format 'mmwr'."
    )
    return [Note("ISO_WEEKS", message)] if is_assumed and log.calendar.date_format == "week" else []


def _unreported_notes(log: EventLog) -> list[Note]:
    unreported = np.asarray(log.unreported[: log.last - log.first + 1].any(axis=2))
    missing = np.sum(unreported & (np.arange(len(unreported))[:, None] >= log.listed_from), axis=0)
    worst = np.argsort(-missing, kind="stable")[: np.count_nonzero(missing)]
    message = (
        f"{missing.sum():,} counts in the training table are unknown, in "
        f"{listing((log.places[place] for place in worst), 4)}: blank, lost to a correction, or "
        "with no row at a busy place. They are left out, and not read as 0."
    )
    return [Note("COUNTS_LEFT_OUT", message)] if worst.size else []
