"""Finding periods in which the feed stopped. The thresholds are judgements, not tuned."""

from collections import defaultdict, deque
from collections.abc import Sequence

import numpy as np

from causecast_models.arrays import Bools, Floats, Ints
from causecast_models.errors import listing
from causecast_models.notes import Note

LOOKBACK = 8
SMALLEST_USUAL_TOTAL = 10
OUTAGE_SHARE = 0.05
MAX_LOW_RUN = 14
MAX_MISSED_EVENTS = 40
"""In a sparse log, silence is an outage once this many events would usually have come."""


def find_outages(totals: Floats, confirmed: Bools, cycle: int) -> Bools:
    """Mark periods whose total over all places is at most 5% of a usual low.

    The usual low is the second smallest of the last eight totals at the same point of the week,
    so a log that is empty every Sunday has no outages. Only earlier periods count, and later
    events change no verdict. Low totals that last become the new level; zeros never do.
    """
    recent: dict[int, deque[float]] = defaultdict(lambda: deque(maxlen=LOOKBACK))
    outages = np.zeros(len(totals), bool)
    run, missed = 0, 0.0
    for period, total in enumerate(totals.tolist()):
        peers = recent[period % cycle]
        ordered = sorted(peers) if len(peers) > 2 else [0, 0]
        is_low = ordered[1] >= SMALLEST_USUAL_TOTAL and total <= OUTAGE_SHARE * ordered[1]
        run = run + 1 if is_low else 0
        missed = 0 if total or confirmed[period] else missed + ordered[len(ordered) // 2]
        is_out = missed >= MAX_MISSED_EVENTS or (is_low and (total == 0 or run <= MAX_LOW_RUN))
        if is_out and not confirmed[period]:
            outages[period] = True
        else:
            peers.append(total)
    return outages


def latest_outages(totals: Floats, confirmed: Bools, cycle: int, rows: Ints) -> Bools:
    """`find_outages` for a run of rows, from only the periods that lead up to them."""
    lead_in = 2 * LOOKBACK * cycle + MAX_LOW_RUN
    span = slice(np.flatnonzero(totals[: rows[0]])[-lead_in:].min(initial=rows[0]), rows[-1] + 1)
    return find_outages(totals[span], confirmed[span], cycle)[-len(rows) :]


def outage_notes(labels: Sequence[str], outages: Bools) -> list[Note]:
    message = (
        f"The log all but stops in {listing(spans(labels, outages)[::-1], 4)}. Those periods count "
        "as missing. If they really were quiet, say so with quiet."
    )
    return [Note("OUTAGE", message)] if outages.any() else []


def unreported_notes(places: Sequence[str], period: str) -> list[Note]:
    message = (
        f"The count for {period} is unknown in {listing(places)}, and is not read as 0. Append it "
        "when it comes. If there were no events, send a count of 0, or name the period in quiet."
    )
    return [Note("UNREPORTED", message)] if places else []


def gone_silent(totals: Floats) -> Bools:
    """[period, source] -> [source]: its last run of zeros is its longest, and improbably long."""
    periods = np.arange(len(totals))[:, None]
    runs = periods - np.maximum.accumulate(np.where(totals > 0, periods, -1), axis=0)
    before = len(totals) - runs[-1]
    recent = (periods < before) & (periods >= before - 4 * LOOKBACK)
    missed = runs[-1] * np.sum(totals * recent, axis=0) / np.maximum(recent.sum(axis=0), 1)
    return np.asarray(
        (missed >= MAX_MISSED_EVENTS) & (runs[-1] > np.max(runs * (periods < before), axis=0))
    )


def spans(labels: Sequence[str], marked: Bools) -> list[str]:
    """Each run of marked periods, as `first` or `first to last`."""
    edges = np.flatnonzero(np.diff(np.pad(marked, 1).astype(int))).reshape(-1, 2)
    return [
        labels[start] if stop == start + 1 else f"{labels[start]} to {labels[stop - 1]}"
        for start, stop in edges
    ]
