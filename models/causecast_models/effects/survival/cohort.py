"""Who is compared with whom, and from when, given each unit's history.

A spell is a unit's follow-up in one arm from one origin. If no unit starts the treatment late, each
has one spell. Otherwise a trial is emulated at each of several times (Hernan and others 2008):
those who start about then are followed from their own start, and those still untreated are followed
from that time until they start too. So no time before a start counts as the treatment's.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from causecast_models.arrays import Bools, Floats, Ints
from causecast_models.effects.inference import FEW_EVENTS
from causecast_models.effects.survival.sample import DECIMALS, INSTANT, Histories, SurvivalSample
from causecast_models.errors import Unanswerable
from causecast_models.notes import Note

MAX_TRIALS, MAX_SPELLS = 20, 1_000_000
"""More trials would match the times of starting little better. Their spells take about 1 GB."""
MIN_AT_RISK = FEW_EVENTS
"""Among fewer, one event moves a curve by over a tenth."""


@dataclass(frozen=True)
class Cohort:
    """The arrays are [spell]. An episode is one of the histories' rows within one spell."""

    histories: Histories
    firsts: Ints
    lasts: Ints
    origins: Floats
    trials: Ints
    span: float = 1
    """From an origin to the horizon."""
    is_emulated: bool = False

    @cached_property
    def episodes(self) -> tuple[Ints, Ints]:
        """Each one's spell and row."""
        sizes = self.lasts - self.firsts + 1
        spells = np.repeat(np.arange(len(sizes)), sizes)
        return spells, np.arange(len(spells)) - (np.cumsum(sizes) - sizes - self.firsts)[spells]

    def since_origin(self, times: Floats, spells: Ints | slice = slice(None)) -> Floats:
        """As a share of the span."""
        return np.round((times - self.origins[spells]) / self.span, DECIMALS)

    @cached_property
    def sample(self) -> SurvivalSample:
        """A row for each spell, with the covariates that it had at its origin."""
        rows, first = self.histories, self.histories.take(self.firsts)
        ends = self.since_origin(rows.outcome[self.lasts])
        return replace(
            first,
            outcome=np.minimum(ends, 1),
            had_event=rows.had_event[self.lasts] & (ends <= 1),
            competed=rows.competed[self.lasts] & (ends <= 1),
            entry=self.since_origin(first.entry).clip(min=0),
        )


def form_cohort(rows: Histories, horizon: float) -> tuple[Cohort, list[Note]]:
    starts = rows.treated & (rows.is_first | ~np.roll(rows.treated, 1))
    # Each row's last row in the same unit and arm.
    runs = np.cumsum(rows.is_first | starts) - 1
    lasts = (np.cumsum(np.bincount(runs)) - 1)[runs]
    if not (starts & ~rows.is_first).any():
        origin = max(_first_full(rows, arm) for arm in rows.arms)
        if origin >= 1:
            message = f"An arm never has {MIN_AT_RISK} rows in follow-up before time {horizon:g}."
            raise Unanswerable(
                "TOO_FEW_ROWS", f"{message} Choose a later horizon.", field="horizon"
            )
        is_open = (rows.outcome > origin) & (rows.entry < 1)
        firsts = np.flatnonzero(is_open & (rows.is_first | ~np.roll(is_open, 1)))
        origins = np.full(len(firsts), origin)
        return Cohort(rows, firsts, lasts[firsts], origins, 0 * firsts, 1 - origin), []

    notes, is_prevalent = [], starts & rows.is_first & (rows.entry > rows.entry.min())
    if count := int(is_prevalent.sum()):
        message = f"{count:,} units were already treated when first seen, so they were left out."
        notes.append(Note("ESTIMAND_CHANGED", message))
    end = np.sort(rows.outcome[np.roll(rows.is_first, -1)])[-MIN_AT_RISK:][0]
    starts &= ~is_prevalent
    if len(starters := np.flatnonzero(starts & (rows.entry + 1 <= end + INSTANT))) < MIN_AT_RISK:
        raise Unanswerable(
            "HORIZON_BEYOND_FOLLOW_UP",
            f"Only {len(starters)} units start the treatment {horizon:g} or more before follow-up "
            f"runs out, at about {horizon * end:g}. The horizon counts from each start.",
            field="horizon",
        )
    times, parts = rows.entry[starters], []
    for index, group in enumerate(_group_starts(times, int(rows.is_first.sum()))):
        time = np.quantile(times[group], 0.5, method="lower")
        waiting = np.flatnonzero(~rows.treated & (rows.entry <= time) & (time < rows.outcome))
        if len(waiting):
            firsts = np.r_[starters[group], waiting]
            origins = np.r_[times[group], np.full(len(waiting), time)]
            parts.append((firsts, origins, np.full(len(firsts), index)))
    if not parts:
        message = "All units start the treatment together, so none is left to compare with."
        raise Unanswerable("NO_OVERLAP", message, field="treatment")
    firsts, origins, trials = map(np.concatenate, zip(*parts, strict=True))
    return Cohort(rows, firsts, lasts[firsts], origins, trials, is_emulated=True), notes


def _first_full(rows: Histories, arm: Bools) -> float:
    """The first time at which the arm has enough rows in follow-up, or all that it ever has."""
    entries, exits = np.sort(rows.entry[arm]), np.sort(rows.outcome[arm])
    counts = entries.searchsorted(entries, "right") - exits.searchsorted(entries, "right")
    is_full = counts >= min(MIN_AT_RISK, int(np.sum(arm & rows.is_first)))
    return float(entries[is_full.argmax()]) if is_full.any() else np.inf


def _group_starts(times: Floats, units: int) -> list[Bools]:
    """Groups of about equal size, which keep equal times together."""
    count = max(min(MAX_TRIALS, len(times) // MIN_AT_RISK, MAX_SPELLS // units), 1)
    groups = np.sort(times).searchsorted(times) * count // len(times)
    return [groups == one for one in np.unique(groups)]
