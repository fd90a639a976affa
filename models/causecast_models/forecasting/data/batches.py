"""A batch of news for a log that exists."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from causecast_models.arrays import Times
from causecast_models.errors import InvalidInput, listing, quote
from causecast_models.forecasting.data.amounts import refuse_new_amounts
from causecast_models.forecasting.data.counting import periods_consulted
from causecast_models.forecasting.data.covariates import Covariates
from causecast_models.forecasting.data.events import Events, dates_of, read_events
from causecast_models.forecasting.data.extent import refuse_stray_batch, refuse_stray_reports
from causecast_models.forecasting.data.layout import count_notes
from causecast_models.forecasting.data.log import Change, EventLog
from causecast_models.forecasting.data.outages import (
    MIN_USUAL_TOTAL,
    outage_notes,
    spans,
    unreported_notes,
)
from causecast_models.forecasting.data.regions import Regions
from causecast_models.forecasting.data.spells import Spells
from causecast_models.forecasting.data.tally import Tally
from causecast_models.notes import Note
from causecast_models.tables import Table
from causecast_models.tables.names import extend
from causecast_models.tables.periods import last_moments


class Applied(NamedTuple):
    log: EventLog
    events: int
    """How many the batch added."""
    notes: list[Note]
    change: Change


@dataclass(frozen=True)
class Batch:
    events: Table | None = None
    covariates: Sequence[Table] = ()
    observed_until: str = ""
    replace: Sequence[str] = ()
    quiet: Sequence[str] = ()
    interventions: Table | None = None
    locations: Table | None = None

    def apply(self, log: EventLog, places: Sequence[str]) -> Applied:
        """`places` are those that the model knows, which may include some with no events."""
        if all(isinstance(given, Sequence | None) and not given for given in vars(self).values()):
            raise InvalidInput("EMPTY_BATCH", "Send events, covariates, or word of a period.")
        events = read_events(self.events, log.columns, log.calendar, cumulative=log.cumulative)
        if self.events is not None and events.times.size:
            _refuse_longer_periods(self.events, events.times, log)
            self.events.notes += count_notes(self.events, log.columns)
        refuse_new_amounts(events, list(log.columns.amounts), cumulative=log.cumulative)
        refuse_stray_batch(log, events.times, self.observed_until)
        after, added, notes, change = self.count(log, events, places)
        tables = (self.events, self.interventions, self.locations, *self.covariates)
        notes = [note for table in tables if table is not None for note in table.notes] + notes
        return Applied(after, added, notes + _new_period_notes(log, after), change)

    def count(self, log: EventLog, events: Events, places: Sequence[str]) -> Applied:
        """Take in the events, which have been read, and the other tables."""
        calendar, location = log.calendar, log.columns.location
        spells, covariates, expected = Spells(), Covariates(), places if log.periods else ()
        refuse_stray_reports(log, events)
        if self.covariates or self.interventions:
            places = extend(extend(log.places, places), events.places.names)
        if self.interventions:
            spells = Spells.read(self.interventions, calendar, location, places)
        for table in self.covariates:
            covariates = covariates.join(Covariates.read(table, calendar, log.columns, places))
        tally = Tally(log, events, spells, self.observed_until, self.replace, self.quiet, expected)
        regions = Regions.read(self.locations, location) if self.locations else None
        change = replace(tally.change, covariates=covariates, regions=regions)
        return Applied(log.changed(change), tally.events, tally.notes, change)


def _refuse_longer_periods(table: Table, times: Times, log: EventLog) -> None:
    """A whole day's events would otherwise land in its first hour, or a month's in one week."""
    calendar, column = log.calendar, dates_of(table, log.columns, log.calendar.date_format)
    ends = last_moments(times, column.date_format)
    is_week_in_month = calendar.unit == "mo" and ends[0] - times[0] < np.timedelta64(7, "D")
    if calendar.is_numbered or is_week_in_month or not column.has_only_days:
        return
    if calendar.unit == "h":
        problem, advice = "has only dates", "Give each event its time, even if that is 00:00."
    elif (overlaps := calendar.period_of(ends) != calendar.period_of(times)).any():
        problem = f"has a period from {times[overlaps][0]!s:.10} to {ends[overlaps][0]!s:.10}"
        advice = "Write each period as its first day, or give the option date_format."
    else:
        return
    message = f"The batch {problem}, and this log has periods of {quote(calendar)}. {advice}"
    raise InvalidInput("INVALID_DATE", message, field="events")


def _new_period_notes(before: EventLog, log: EventLog) -> list[Note]:
    """What is missing from the periods that a batch completed."""
    rows = np.arange(before.last + 1, log.last + 1) - log.first
    if not rows.size:
        return []
    labels, totals, cycle = log.calendar.labels(log.first + rows), log.totals, log.calendar.cycle
    # Earlier verdicts would take a pass over the log, so those periods are taken to be sound.
    events = totals[: rows[-1] + 1] / log.units.max(initial=1e-12)
    outages = log.outages_by(events, np.zeros(rows[0], bool))[rows]
    if log.cumulative:
        outages &= totals[rows] == 0
    is_excused = log.cells.is_stated(log.periods) | log.confirmed | log.awaiting
    notes = outage_notes(labels, outages)
    if (is_empty := ~(is_excused[rows] | outages)).any():
        empty = listing(spans(labels, is_empty), 4)
        message = f"Nothing was sent for {empty}, which is taken to have been quiet."
        notes.append(Note("TAKEN_AS_QUIET", message))
    if outages[-1]:
        return notes

    # Only a place that has just fallen silent, or sent a blank, needs its history read.
    pair = np.arange(max(rows[-1] - 1, 0), rows[-1] + 1)
    sent = log.cells.read(pair, np.arange(len(log.places)), len(log.types))
    was_busy = sent.values[0] @ (1 / log.units) >= MIN_USUAL_TOTAL
    marks = sent.marks[-1]
    suspects = np.flatnonzero((was_busy & ~marks.any(axis=1)) | (marks < 0).any(axis=1))
    if suspects.size:
        recent = np.arange(max(rows[-1] - periods_consulted(cycle), 0), rows[-1] + 1)
        suspects = suspects[log.part(recent, suspects).unreported[-1].any(axis=1)]
    return notes + unreported_notes([log.places[place] for place in suspects], labels[-1])
