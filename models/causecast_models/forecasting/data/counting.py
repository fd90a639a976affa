"""From what a feed sent to each period's count. The thresholds are judgements, not tuned."""

from typing import NamedTuple

import numpy as np

from causecast_models.arrays import Bools, Floats, Ints
from causecast_models.forecasting.data.cells import BLANK, NO_ROW, STATED, Block
from causecast_models.forecasting.data.outages import LOOKBACK, MAX_LOW_RUN, MIN_USUAL_TOTAL

MAX_MISSING_PEERS = 3
MAX_OPENING_RATIO = 3
"""A first running total that is over this many times every count soon after holds older events."""
MIN_RESTART = 3


class Counted(NamedTuple):
    """Axes are [period, place, type]."""

    counts: Ints
    unreported: Bools
    is_corrected: bool
    """Some count was negative."""


def count(sent: Block, quiet: Bools, cycle: int, units: Floats, *, cumulative: bool) -> Counted:
    """`quiet` is [period]: a place with no row had no events. `units` is [type]: how much counts
    as one event. `sent` is overwritten."""
    counts, unreported = sent.values, sent.marks == BLANK
    if cumulative:
        for place, kind in np.argwhere((sent.marks >= STATED).any(axis=0)):
            series = np.s_[:, place, kind]
            counts[series], unreported[series] = _increments(
                counts[series], sent.marks[series], MIN_USUAL_TOTAL * units[kind]
            )
    for place, kind in (negative := np.argwhere((counts < 0).any(axis=0))):
        series = np.s_[:, place, kind]
        counts[series], lost = _take_back(counts[series], MIN_USUAL_TOTAL * units[kind])
        unreported[series] |= lost
    has_row = np.asarray((sent.marks != NO_ROW).any(axis=2))
    by_place = counts.sum(axis=2) if (units == 1).all() else counts @ (1 / units)
    is_known = has_row | (by_place > 0) | quiet[:, None]
    is_stated = is_known & ~unreported.any(axis=2)
    unreported |= _did_not_report(by_place, is_known, is_stated, cycle)[..., None]
    return Counted(counts, unreported, bool(negative.size))


def periods_consulted(cycle: int) -> int:
    """How far back `count` looks, to tell whether a place did not report."""
    return (LOOKBACK + 1) * cycle + _longest_silence(cycle)


def is_restart(totals: Ints, earlier: Ints) -> Bools:
    """A running total that falls by over half was reset, as at a new year, and not corrected."""
    return (2 * totals < earlier) & (earlier - totals >= MIN_RESTART)


def _increments(totals: Ints, marks: Ints, busy: float) -> tuple[Ints, Bools]:
    """One series' counts, negative where its running total was corrected, and which are unknown."""
    counts, unreported = np.zeros_like(totals), marks == BLANK
    at = np.flatnonzero(marks >= STATED)
    # A total that collapses and at once recovers was mistyped.
    before, own, after = totals[at[:-2]], totals[at[1:-1]], totals[at[2:]]
    mistyped = 1 + np.flatnonzero(is_restart(own, before) & (after >= before))
    unreported[at[mistyped]] = True
    at = np.delete(at, mistyped)

    stated = totals[at]
    rises = np.diff(stated, prepend=0)
    # A restart must be below both earlier totals: a fall after one high total only corrects it.
    padded = np.r_[stated[0], stated[0], stated]
    starts = [0, *np.flatnonzero(is_restart(stated, np.minimum(padded[:-2], padded[1:-1])))]
    rises[starts] = 0
    for start in starts:
        nearby = rises[max(start - LOOKBACK, 0) : start + LOOKBACK + 1].max()
        if stated[start] <= MAX_OPENING_RATIO * nearby + busy:
            counts[at[start]] = stated[start]
        else:
            unreported[at[start] if start else 0 : at[start] + 1] = True
    counts[at] += rises

    # A rise after missed reports is shared among them, unless it is so small that they may have
    # been left out for having no events.
    lengths, blanks = np.diff(at), np.diff(np.cumsum(unreported)[at])
    is_shared = (blanks > 0) | (rises[1:] >= busy * lengths)
    for gap in np.flatnonzero(is_shared & (lengths > 1) & (rises[1:] >= 0)):
        if gap + 1 not in starts:
            span, length = slice(at[gap] + 1, at[gap + 1] + 1), lengths[gap]
            so_far = rises[gap + 1] * np.arange(length + 1) / length
            counts[span] = np.diff(so_far.astype(counts.dtype))
            unreported[span] = False
    return counts, unreported


def _take_back(counts: Ints, busy: float) -> tuple[Ints, Bools]:
    """Take each negative count off the periods before it, latest first.

    In a busy series, a period that loses most of its count held events all the same, and how many
    is now unknown. The second result marks those.
    """
    totals = np.minimum.accumulate(np.cumsum(counts)[::-1])[::-1]
    corrected = np.diff(totals.clip(0), prepend=0)
    lost = (counts < 0) | (2 * corrected < counts)
    earlier = counts[(np.flatnonzero(lost)[:, None] - 1 - np.arange(LOOKBACK)).clip(0)]
    lost[lost.copy()] = np.median(earlier, axis=1) >= busy
    return corrected, lost


def _longest_silence(cycle: int) -> int:
    return max(MAX_LOW_RUN, 2 * cycle)


def _did_not_report(totals: Ints | Floats, is_known: Bools, is_stated: Bools, cycle: int) -> Bools:
    """[period, place]: the place has no row, and is too busy to have had no events.

    That is so if, in the eight periods at the same point of the week before it fell silent, it
    reported at least five times, and never under 10 events. Only earlier periods count. A silence
    that lasts is a closure, and so is one that follows a count of 0.
    """
    silent = np.zeros(totals.shape, bool)
    suspects = np.flatnonzero((totals >= MIN_USUAL_TOTAL).any(axis=0) & ~is_known.all(axis=0))
    totals, is_known, is_stated = totals[:, suspects], is_known[:, suspects], is_stated[:, suspects]
    periods = np.arange(len(totals), dtype=np.int32)[:, None]
    latest = np.maximum.accumulate(np.where(is_known, periods, -1), axis=0)
    is_recent = (latest >= 0) & (periods - latest <= _longest_silence(cycle))
    period, place = np.nonzero(~is_known & is_recent)
    heard = latest[period, place]
    peer, missing = period + (heard - period) // cycle * cycle, np.zeros(len(period), np.int8)
    is_busy = (totals[heard, place] > 0) | ~is_stated[heard, place]
    for _ in range(LOOKBACK):
        reported = (peer >= 0) & is_stated[peer.clip(0), place]
        is_busy &= ~reported | (totals[peer.clip(0), place] >= MIN_USUAL_TOTAL)
        peer, missing = peer - cycle, missing + ~reported
    silent[period, suspects[place]] = is_busy & (missing <= MAX_MISSING_PEERS)
    return silent
