"""Counting a batch of events into a log, in time that follows the batch and not the log."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from causecast_models.arrays import Floats, Ints
from causecast_models.errors import InvalidInput, listing, quote
from causecast_models.forecasting.data import extent
from causecast_models.forecasting.data.cells import BLANK, NO_ROW, STATED, Block, narrow
from causecast_models.forecasting.data.counting import is_restart, periods_consulted
from causecast_models.forecasting.data.delays import dated_reports, revisions
from causecast_models.forecasting.data.events import Events
from causecast_models.forecasting.data.ids import NO_ID, Entries, is_last
from causecast_models.forecasting.data.log import MAX_PERIODS, Change, EventLog, resized
from causecast_models.forecasting.data.outages import LOOKBACK, MIN_USUAL_TOTAL
from causecast_models.forecasting.data.spells import Spells
from causecast_models.notes import Note
from causecast_models.tables.names import absent, extend, positions


class Tally:
    """Works out one batch's `change`, the number of `events` that it adds, and `notes` on it."""

    def __init__(
        self,
        log: EventLog,
        events: Events,
        spells: Spells,
        observed_until: str,
        replacing: Sequence[str],
        quiet: Sequence[str],
        expected: Sequence[str],
    ) -> None:
        """`expected` are places whose lack of rows so far was read as a lack of events."""
        self.log, self.events = log, 0
        self.notes: list[Note] = []
        self._places = extend(extend(log.places, events.places.names), spells.places)
        self._types = extend(extend(log.types, events.types.names), spells.treatments)
        last = extent.last_complete(log, events.times, observed_until)
        now = extent.last_reported(log, events.reported)
        if now == max(last, log.last) + 1 and not observed_until:
            last = now  # Often none of the latest period's events has been reported yet.
        sent = Entries(
            events.ids,
            log.calendar.period_of(events.times) - log.first,
            positions(events.places.names, self._places)[events.places.codes],
            positions(events.types.names, self._types)[events.types.codes],
            events.counts.astype(log.cells.dtype),
        )
        reach = max(log.periods, last - log.first + 1, int(sent.rows.max(initial=-1)) + 1)
        extent.check_size(log, reach, len(self._places), len(self._types))
        emptied = extent.named_rows(log, replacing, "replace", reach)

        kept = sent.rows >= 0
        if log.columns.id:
            kept &= is_last(sent.keys)
        undone, ids = self._match_ids(sent, emptied)
        counted, events = (sent, events) if kept.all() else (sent[kept], events[kept])
        rows = np.unique(np.r_[counted.rows, undone.rows, emptied])
        places = np.unique(np.r_[sent.places, undone.places])
        places = np.arange(len(self._places)) if emptied.size else places
        self._rows, self._where = rows, places
        cells = log.cells.read(rows, places, len(self._types))
        others = resized(log.totals, reach)[rows] - _positive_totals(cells)

        is_emptied = np.isin(rows, emptied)
        dropped = round(self._events_in(cells.values[is_emptied], np.arange(len(self._types))))
        cells.values[is_emptied], cells.marks[is_emptied] = 0, NO_ROW
        if log.cumulative:
            self._set_totals(cells, counted, events)
        else:
            self._add_counts(cells, counted, events, undone)
        if emptied.size and not log.cumulative:
            self.notes.append(Note("EVENTS_REPLACED", f"{dropped:,} earlier events were dropped."))

        totals = resized(log.totals, reach)
        totals[rows] = others + _positive_totals(cells)
        busy = np.flatnonzero(totals)
        reached = int(max(sent.rows.max(initial=-1), busy.max(initial=-1)))
        # An earlier observed_until takes back empty periods, which undoes a mistyped date.
        last = max(last, min(log.last, log.first + reached) if observed_until else log.last)
        complete = last - log.first + 1
        confirmed = emptied[emptied < max(complete, reached + 1)]
        if observed_until:
            # The caller says that the empty periods at the end were observed: no outage.
            newest = max(busy[busy < complete].max(initial=-1), log.last - log.first)
            confirmed = np.r_[confirmed, np.arange(newest + 1, complete)]

        unlisted = np.full(len(self._places) - len(log.places), MAX_PERIODS)
        listed_from = np.append(log.listed_from, unlisted)
        np.minimum.at(listed_from, sent.places, sent.rows)
        cells, now = cells.narrowed(), max(now, last) - log.first
        if log.columns.reported:
            reports = dated_reports(log, counted, events.reported, undone, emptied, now)
        else:
            reports = revisions(log, rows, places, cells.values, complete - 1)
        self.change = Change(
            new_places=self._places[len(log.places) :],
            new_types=self._types[len(log.types) :],
            rows=rows,
            places=places,
            cells=cells,
            listed_from=listed_from[places],
            periods=max(complete, reached + 1),
            last=last,
            confirmed=confirmed,
            quiet=extent.named_rows(log, quiet, "quiet", complete),
            ids=ids,
            spells=spells,
            reports=reports,
            newcomers=self._newcomers(cells, listed_from[places], expected),
        )

    def _newcomers(self, cells: Block, starts: Ints, expected: Sequence[str]) -> tuple[str, ...]:
        """New places with a row in each of their first periods, and too many events in them for
        the periods before to have had none."""
        found, units = [], np.array(list(map(self.log.unit, self._types)))
        for at in np.flatnonzero((self._where >= len(self.log.places)) & (starts > 0)):
            first = np.arange(starts[at], min(starts[at] + LOOKBACK, self._rows.max(initial=0) + 1))
            rows = np.isin(self._rows, first)
            has_rows = cells.marks[rows, at].any(axis=1).sum() == len(first)
            if has_rows and np.sum(cells.values[rows, at] / units) >= MIN_USUAL_TOTAL:
                found.append(self._places[self._where[at]])
        return absent(found, expected)

    def _match_ids(self, sent: Entries, emptied: Ints) -> tuple[Entries, Entries]:
        """The earlier events that these take the place of, and what the log's ids must record."""
        columns, named = self.log.columns, sent[(sent.keys != NO_ID) & (sent.rows >= 0)]
        latest, gone = Entries.merged([named]), self.log.ids.in_rows(emptied)
        earlier = self.log.ids.find(latest.keys)
        earlier = earlier[~np.isin(earlier.rows, emptied)]
        if (repeats := len(named) - len(latest) + len(earlier)) and columns.id:
            message = (
                f"{repeats:,} rows repeat an id in {quote(columns.id)}. Each event counts once, as "
                "its latest row gives it."
            )
            self.notes.append(Note("REPEATS_DROPPED", message))
        elif repeats and not self.log.cumulative:
            message = (
                f"{repeats:,} rows repeat an id in {quote(columns.likely_id)}, and all were "
                "counted. If they are the same events, train with "
                f"id_column={quote(columns.likely_id)}."
            )
            self.notes.append(Note("REPEATED_IDS", message))
        if self.log.cumulative:
            return earlier, earlier
        recorded = Entries.merged([replace(gone, counts=0 * gone.counts), latest])
        recorded = Entries(*map(narrow, vars(recorded).values()))
        return earlier if columns.id else Entries.merged([]), recorded

    def _index(self, entries: Entries) -> Ints:
        """Each one's position among the cells that the batch touches, laid flat."""
        rows = np.searchsorted(self._rows, entries.rows)
        places = np.searchsorted(self._where, entries.places)
        return np.asarray((rows * len(self._where) + places) * len(self._types) + entries.types)

    def _add_counts(self, cells: Block, sent: Entries, events: Events, undone: Entries) -> None:
        values, marks, at = cells.values.reshape(-1), cells.marks.reshape(-1), self._index(sent)
        # A level's cell holds the mean of its rows, and its mark how many they are.
        levels = np.s_[..., positions(self.log.columns.levels, self._types)]
        numbers = cells.marks[levels].clip(0)
        cells.values[levels] *= numbers
        np.subtract.at(values, self._index(undone), undone.counts)
        np.add.at(values, at, sent.counts)
        # A period is unknown if any part of it is, until a later batch gives a count for it.
        marks[at], marks[at[events.blank]] = STATED, BLANK
        if numbers.size:
            added = np.bincount(at[~events.blank], minlength=len(values))
            added -= np.bincount(self._index(undone), minlength=len(values))
            numbers = numbers + added.reshape(cells.values.shape)[levels]
            cells.values[levels] = cells.values[levels] / numbers.clip(1)
            cells.marks[levels] = np.where(numbers > 0, numbers, cells.marks[levels])
        self.events = round(
            self._events_in(sent.counts, sent.types) - self._events_in(undone.counts, undone.types)
        )
        self._note_corrections(sent.counts[sent.counts < 0], sent.places[sent.counts < 0])

    def _events_in(self, values: Floats | Ints, types: Ints) -> float:
        """An amount, such as a day's revenue, is one event however large it is."""
        is_amount = np.isin(types, positions(list(self.log.columns.amounts), self._types))
        return float(np.where(is_amount, values != 0, values).sum())

    def _set_totals(self, cells: Block, sent: Entries, events: Events) -> None:
        """A cell keeps the total with the latest time in its period, so resending does no harm."""
        values, marks, at = cells.values.reshape(-1), cells.marks.reshape(-1), self._index(sent)
        blank = at[events.blank]
        marks[blank[marks[blank] == NO_ROW]] = BLANK
        begun = self.log.calendar.start(self.log.first + sent.rows)
        stamps = STATED + (events.times - begun).astype(np.int64)
        order = np.lexsort((stamps, at))
        order = order[~events.blank[order]]
        at, stamps, totals = at[order], stamps[order], sent.counts[order]
        if (differs := (np.diff(at) == 0) & (np.diff(stamps) == 0) & (np.diff(totals) != 0)).any():
            row = order[1 + differs.argmax()]
            raise InvalidInput(
                "CONFLICTING_TOTALS",
                f"{quote(self._places[sent.places[row]])} has two different running totals for "
                f"{events.times[row].astype('datetime64[D]')}. Keep the newer one or, if they are "
                "parts of the place, add them up.",
                field="events",
            )
        wins = (np.diff(at, append=-1) != 0) & (stamps >= marks[at])
        values[at[wins]], marks[at[wins]] = totals[wins], stamps[wins]
        if self._rows.size:
            self._compare_totals(cells)

    def _compare_totals(self, cells: Block) -> None:
        """Compare the new totals with those before and after, to report events and corrections."""
        start = max(self._rows[0] - periods_consulted(self.log.calendar.cycle), 0)
        span = np.arange(start, max(self.log.periods, self._rows[-1] + 1))
        nearby = self.log.cells.read(span, self._where, len(self._types))
        before, touched = _carried_forward(nearby), self._rows - start
        nearby.values[touched], nearby.marks[touched] = cells.values, cells.marks
        after = _carried_forward(nearby)
        steps = np.diff(after, axis=0)
        is_new = steps != np.diff(before, axis=0)
        restarts = is_new & is_restart(after[1:], after[:-1])
        falls = is_new & (steps < 0) & ~restarts
        added = steps - np.diff(before, axis=0) + after[:-1] * restarts
        self.events = round(self._events_in(added, np.arange(len(self._types))))
        self._note_corrections(steps[falls], self._where[np.nonzero(falls)[1]])
        if restarts.any():
            names = listing(self._places[at] for at in self._where[restarts.any(axis=(0, 2))])
            message = (
                f"The running total falls by over half in {names}, so it is taken to have started "
                "again. If these are one period's counts, send the totals for the same dates."
            )
            self.notes.append(Note("TOTALS_RESTARTED", message))

    def _note_corrections(self, amounts: Ints, places: Ints) -> None:
        if amounts.size:
            message = (
                f"{amounts.size:,} negative corrections, of {-amounts.sum():,.0f} events in all, "
                f"were taken off the periods before them in "
                f"{listing(self._places[at] for at in np.unique(places))}."
            )
            self.notes.append(Note("NEGATIVE_CORRECTIONS", message))


def _positive_totals(cells: Block) -> Ints:
    return np.asarray(cells.values.clip(0).sum(axis=(1, 2)))


def _carried_forward(cells: Block) -> Ints:
    """[period, place, type]: the latest total stated by then, or 0."""
    periods = np.arange(len(cells.values))[:, None, None]
    latest = np.maximum.accumulate(np.where(cells.marks >= STATED, periods, 0), axis=0)
    return np.take_along_axis(cells.values, latest, axis=0)
