"""What a batch shows about late reports: by their dates, or by the periods that it revises."""

from dataclasses import replace

import numpy as np

from causecast_models.arrays import Ints, Times
from causecast_models.forecasting.data.cells import narrow
from causecast_models.forecasting.data.ids import Entries
from causecast_models.forecasting.data.log import EventLog
from causecast_models.forecasting.data.reports import Reports


def dated_reports(
    log: EventLog, sent: Entries, reported: Times, undone: Entries, emptied: Ints, now: int
) -> Reports:
    """`undone` are the events that `sent` repeats, `emptied` the rows that it replaces, and `now`
    the row of the present. An undated report was on time or, for a complete period, came now."""
    is_dated = ~np.isnat(reported)
    known = np.where(sent.rows <= log.last - log.first, now, sent.rows)
    known[is_dated] = log.calendar.period_of(reported[is_dated]) - log.first
    # An event that is sent again is taken back at the time of its new report.
    order = np.argsort(sent.keys)
    again = known[order[np.searchsorted(sent.keys, undone.keys, sorter=order)]]
    dropped = log.reports.late[np.isin(log.reports.late.rows, emptied)]
    taken_back = Entries.joined([replace(undone, keys=again), dropped])
    entries = [replace(sent, keys=known), replace(taken_back, counts=-1 * taken_back.counts)]
    first = min(int(log.reports.vintages.max(initial=0)), now)
    return Reports(_late(Entries.joined(entries)), np.arange(first, now + 1))


def revisions(log: EventLog, rows: Ints, places: Ints, after: Ints, now: int) -> Reports:
    """`after` is [row, place, type]: what those cells hold with the batch. The history of a new
    place or type is no late report, nor is a period that batches out of order had skipped. Running
    totals are left to their corrections."""
    rows = rows[(rows <= log.last - log.first) & (not log.cumulative)]
    places = places[places < len(log.places)]
    before = log.cells.read(rows, places, len(log.types)).values
    changes = after[: len(rows), : len(places), : len(log.types)] - before
    was_seen = log.confirmed[rows] | np.isin(rows, log.reports.vintages)
    changes[(log.totals[rows] == 0) & ~was_seen] = 0
    row, place, kind = at = np.nonzero(changes)
    entries = Entries(np.full(len(row), now), rows[row], places[place], kind, changes[at])
    return Reports(_late(entries), np.array([now]))


def _late(entries: Entries) -> Entries:
    """Those that came after their own periods, summed by vintage and cell."""
    entries = entries[(entries.keys > entries.rows) & (entries.counts != 0)]
    keys = np.column_stack([entries.keys, entries.rows, entries.places, entries.types])
    cells, cell = np.unique(keys.astype(np.int32), axis=0, return_inverse=True)
    sums = np.zeros(len(cells), np.result_type(np.int64, entries.counts))
    np.add.at(sums, cell, entries.counts)
    vintages, rows, places, types = cells.T
    return Entries(vintages, rows, places, types, sums)[narrow(sums) != 0]
