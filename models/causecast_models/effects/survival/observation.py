"""The weights that undo who is under observation when, for a cohort of start-stop rows.

Each way out of view has a Cox model on the histories' own time scale and current covariates:
leaving, and for the untreated, starting the treatment (Robins and Finkelstein 2000). With late
entry, those in view at any time are also tilted to have the hazards that the whole cohort's
survivors would.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from causecast_models.arrays import Bools, Floats, Ints
from causecast_models.effects.survival.cohort import Cohort
from causecast_models.effects.survival.hazards import HazardModel, RiskSets
from causecast_models.effects.survival.sample import INSTANT
from causecast_models.stats.design import Matrix

MAX_LOG_WEIGHT = np.log(100)
"""Over the median at the time. Beyond it one row could decide a curve. A judgement."""
TILT_STEPS = 8
"""Newton's, on one or two scores."""
ALL_FAIL = 10
"""A larger jump in a cumulative hazard is a step that nobody survived."""


class Process(NamedTuple):
    """For each of the histories' rows."""

    entries: Floats
    times: Floats
    failed: Bools


def processes(cohort: Cohort) -> dict[str, Process]:
    """Up to the last horizon. Those that never happen are left out, except leaving."""
    rows, end = cohort.histories, cohort.origins.max() + cohort.span
    entries, times = np.minimum(rows.entry, end), np.minimum(rows.outcome, end)
    goes_on = ~np.roll(rows.is_first, -1) & (np.roll(rows.entry, -1) <= rows.outcome + INSTANT)
    starts = goes_on & ~rows.treated & np.roll(rows.treated, -1)
    ended, is_early = rows.had_event | rows.competed, rows.outcome < end - INSTANT
    # At one time, events come before leaving, and that before starting.
    found = {
        "event": Process(entries, times, rows.had_event & (rows.outcome <= end)),
        "competing": Process(entries, times, rows.competed & (rows.outcome <= end)),
        "leaving": Process(entries, _before(times, entries, ended), ~ended & ~goes_on & is_early),
        "starting": Process(entries, _before(times, entries, ~goes_on), starts & is_early),
    }
    return {name: one for name, one in found.items() if one.failed.any() or name == "leaving"}


def _before(times: Floats, entries: Floats, rows: Bools) -> Floats:
    return np.maximum(times - rows * INSTANT / 2, entries)


@dataclass(frozen=True)
class Hazard:
    """A Cox model of one arm's rows."""

    model: HazardModel
    ratios: Floats
    """For all of the histories' rows."""

    @classmethod
    def fit(cls, process: Process, arm: Bools, columns: Floats, weights: Floats) -> "Hazard":
        sets = RiskSets.of(process.times[arm], process.failed[arm], entries=process.entries[arm])
        model = HazardModel.fit(sets, Matrix(columns[:, arm]), weights[arm])
        return cls(model, model.ratios_of(Matrix(columns)))

    def between(self, rows: Ints, starts: Floats, ends: Floats | float) -> Floats:
        """These rows' cumulative hazards, without the steps that would make a weight infinite."""
        totals, steps = self._totals, self.model.sets.steps
        ends, starts = (totals[steps.searchsorted(one, "right")] for one in (ends, starts))
        return np.asarray(self.ratios[rows] * (ends - starts))

    @cached_property
    def _totals(self) -> Floats:
        jumps = self.model.jumps
        return np.asarray(np.r_[0, np.cumsum(jumps * (jumps < ALL_FAIL))])


@dataclass(frozen=True)
class Observation:
    """One arm's models."""

    cohort: Cohort
    spells: Bools
    exits: list[Hazard]
    events: list[Hazard]
    """With late entry only: of the event, and of any that compete."""

    @classmethod
    def fit(
        cls, cohort: Cohort, index: int, columns: Floats, *, is_independent: bool
    ) -> "Observation":
        """For the arm with this index. With `is_independent`, leaving ignores the covariates."""
        rows, found = cohort.histories, processes(cohort)

        def models(*names: str) -> list[Hazard]:
            return [
                Hazard.fit(found[name], rows.arms[index], own, rows.sampling)
                for name in names
                if name in found
                for own in [columns[:0] if is_independent and name == "leaving" else columns]
            ]

        events = models("event", "competing") if cohort.sample.entry.any() else []
        return cls(cohort, cohort.sample.arms[index], models("leaving", "starting"), events)

    @cached_property
    def unseen(self) -> Floats:
        """[spell]: how many units like it there were at the origin, for each that came to enter."""
        entries = np.maximum(self.cohort.histories.entry[self.cohort.firsts], self.cohort.origins)
        return np.asarray(np.exp(np.minimum(self._failing(entries), MAX_LOG_WEIGHT)))

    def weigh(self, weights: Floats, episodes: Ints, time: float) -> Floats:
        """These episodes' weights just before this share of the span, from their spells'."""
        cohort, (spells, rows) = self.cohort, (one[episodes] for one in self.cohort.episodes)
        now, found = cohort.origins + time * cohort.span - INSTANT / 2, weights[spells]
        # Otherwise all leave alike, or the tilt makes up for whatever they leave by.
        is_tilted = self.events and cohort.histories.is_first.all()
        if cohort.is_emulated or (self.exits[0].model.has_covariates and not is_tilted):
            starts, earlier = (one[episodes] for one in self._starts)
            logs = earlier + sum(one.between(rows, starts, now[spells]) for one in self.exits)
            found = found * np.exp(np.clip(logs - np.median(logs), -30, MAX_LOG_WEIGHT))
        if scores := [one.ratios for one in self.events if one.model.has_covariates]:
            survivors = self.spells * weights * self.unseen * np.exp(-self._failing(now))
            logs = np.log([one[cohort.firsts] for one in scores])
            found = _tilt(found, logs[:, spells] - np.c_[logs @ survivors / survivors.sum()])
        return np.asarray(found)

    def _failing(self, times: Floats) -> Floats:
        """[spell]: the hazard of any event from its origin to these times."""
        firsts, origins = self.cohort.firsts, self.cohort.origins
        return sum((one.between(firsts, origins, times) for one in self.events), 0 * origins)

    def hazards(self, time: float) -> Floats:
        """Of passing out of view by this share of the span, with the covariates at the origin.
        Late entrants replace those who leave, so then only a step that nobody survived counts."""
        cohort, spells, total = self.cohort, self.spells, np.zeros(self.spells.sum())
        firsts, origins = cohort.firsts[spells], cohort.origins[spells]
        starts = np.maximum(cohort.histories.entry[firsts], origins)
        ends = np.maximum(origins + time * cohort.span, starts)
        if self.events:
            model = self.exits[0].model
            is_within = (origins[0] < model.sets.steps) & (model.sets.steps <= ends.min())
            return np.asarray(total + model.jumps[is_within & (model.jumps >= ALL_FAIL)].sum())
        for one in self.exits:
            total += one.ratios[firsts] * (one.model.baseline(ends) - one.model.baseline(starts))
        return total

    @cached_property
    def _starts(self) -> tuple[Floats, Floats]:
        """[episode]: when it starts, and the hazard of its spell's earlier episodes."""
        histories, (spells, rows) = self.cohort.histories, self.cohort.episodes
        starts = np.maximum(histories.entry[rows], self.cohort.origins[spells])
        own = np.sum([one.between(rows, starts, histories.outcome[rows]) for one in self.exits], 0)
        own = np.minimum(own, ALL_FAIL)
        before = np.cumsum(own) - own
        return starts, before - before[spells.searchsorted(spells)]


def _tilt(weights: Floats, gaps: Floats) -> Floats:
    """The weights times exp(b'gaps), so that the gaps' mean is zero (Hainmueller 2012), as far as
    so few rows can show it: b has a standard normal prior."""
    slopes, ridge = np.zeros(len(gaps)), np.eye(len(gaps)) / len(weights)
    for _ in range(TILT_STEPS):
        shares = weights * np.exp(np.minimum(slopes @ gaps, MAX_LOG_WEIGHT))
        shares /= shares.sum()
        mean = gaps @ shares
        covariance = (gaps * shares) @ gaps.T - np.outer(mean, mean)
        slopes -= np.clip(np.linalg.solve(covariance + ridge, mean + ridge @ slopes), -1, 1)
    return np.asarray(shares)
