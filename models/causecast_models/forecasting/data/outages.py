"""Finding periods in which the feed stopped. The thresholds are judgements, not tuned."""

from collections import deque
from collections.abc import Sequence

import numpy as np

from causecast_models.arrays import Bools, Floats, Ints
from causecast_models.errors import listing
from causecast_models.forecasting.data.periods import DAY, YEAR, Calendar
from causecast_models.notes import Note

LOOKBACK = 8
MIN_USUAL_TOTAL = 10
OUTAGE_SHARE = 0.05
MAX_LOW_RUN = 14
MAX_MISSED_EVENTS = 40
"""In a sparse log, silence is an outage once this many events would usually have come."""


def find_outages(
    totals: Floats, confirmed: Bools, written: Bools, calendar: Calendar, earlier: Bools
) -> Bools:
    """Mark the periods whose total over all places is at most 5% of a usual low. `earlier` holds
    the verdicts that are already known on the first ones.

    The usual low is the second smallest of the last eight totals at the same point of the week,
    or where a steady fall is heading. So a log that is empty every Sunday has no outages, and nor
    has one that fell as far at this time last year. Later events change no verdict.

    A low total that lasts becomes the new level, and silence never does. Zeros that were `written`
    are evidence: they are doubted only just after a busy period, and for a week or two periods.
    """
    # Resume after the last period that was clearly not low: the verdicts give the state there.
    cycle, past = calendar.cycle, totals[: len(earlier)]
    start = 1 + int(np.flatnonzero(past > OUTAGE_SHARE * past.max(initial=0)).max(initial=-1))
    outages, heard = np.zeros(len(totals), bool), np.flatnonzero(~earlier[:start])
    outages[:start], phases = earlier[:start], heard % cycle
    by_phase = (totals[heard[phases == phase][-LOOKBACK:]] for phase in range(cycle))
    recent = [deque(last.tolist(), LOOKBACK) for last in by_phase]
    latest = deque([0.0, *totals[heard[totals[heard] > 0][-max(2, cycle) :]]], max(2, cycle))
    span, run, missed = np.arange(start, len(totals)), 0, 0.0
    is_usual = confirmed[span] | _fell_last_year(totals, span, calendar)
    for at, total, is_written, is_expected in zip(
        span.tolist(), totals[span].tolist(), written[span], is_usual, strict=True
    ):
        peers = recent[at % cycle]
        ordered = sorted(peers) if len(peers) > 2 else [0, 0]
        low = ordered[1]
        if low and peers[-3] > peers[-2] > peers[-1]:
            low = min(low, peers[-1] ** 2 / peers[-2])
        is_low = low >= MIN_USUAL_TOTAL and total <= OUTAGE_SHARE * low
        run = run + 1 if is_low else 0
        if total or is_written or is_expected:
            missed = 0
        else:  # The tail of a wave is expected to stay as low as it has become.
            missed += min(ordered[len(ordered) // 2], max(latest))
        if total:
            is_out = is_low and run <= MAX_LOW_RUN
        elif is_written:
            is_out = is_low and run <= max(2, cycle) and peers[-1] >= MAX_MISSED_EVENTS
        else:
            is_out = is_low or missed >= MAX_MISSED_EVENTS
        outages[at] = is_out and not is_expected
        if not outages[at]:
            peers.append(total)
            latest.extend([total] if total else [])
    return outages


def _fell_last_year(totals: Floats, rows: Ints, calendar: Calendar) -> Bools:
    """Whether the log was all but empty a year before each row: on the same weekday or date or,
    as seasons shift, within two periods of a week."""
    cycle, per_day = calendar.cycle, DAY / YEAR / calendar.span(1)
    year = round(364 * per_day)
    shift = round(14 * per_day) if cycle == 1 else 0
    lags = {round(365 * per_day), round(366 * per_day), *range(year - shift, year + shift + 1)}
    fell = np.zeros(len(rows), bool)
    for lag in filter(lambda lag: lag > 2, lags):
        then, before = totals[(rows - lag).clip(0)], totals[(rows - lag - cycle).clip(0)]
        # On another weekday, an empty period after an empty one is only the weekly pattern.
        is_comparable = (rows >= lag + cycle) & ((before > 0) | (lag % cycle == 0))
        fell |= is_comparable & (then <= OUTAGE_SHARE * before)
    return fell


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
    is_longest = runs[-1] > np.max(runs * (periods < before), axis=0)
    return np.asarray(is_longest & (missed >= MAX_MISSED_EVENTS))


def spans(labels: Sequence[str], marked: Bools) -> list[str]:
    """Each run of marked periods, as `first` or `first to last`."""
    edges = np.flatnonzero(np.diff(np.pad(marked, 1).astype(int))).reshape(-1, 2)
    return [labels[a] if b == a + 1 else f"{labels[a]} to {labels[b - 1]}" for a, b in edges]
