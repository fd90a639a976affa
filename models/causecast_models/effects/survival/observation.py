"""The weights that undo who is under observation when, for a cohort of start-stop rows.

Each way out of view has a Cox model on the histories' own time scale and current covariates:
leaving, and for the untreated, starting the treatment (Robins and Finkelstein 2000). Late entry is
leaving in reversed time (Cheng and Wang 2012), so it has one too.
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
    if not cohort.is_emulated:
        is_late = rows.is_first & (entries > cohort.origins[0]) & (entries < end)
        found["entering"] = Process(-times, -entries, is_late)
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
    exits: list[Hazard]
    entering: Hazard | None = None
    failing: Hazard | None = None
    """Of any event, which is what keeps a unit from entering late."""

    @classmethod
    def fit(
        cls, cohort: Cohort, arm: Bools, columns: Floats, *, is_independent: bool
    ) -> "Observation":
        """With `is_independent`, leaving does not depend on the covariates."""
        rows, found = cohort.histories, processes(cohort)
        exits = [
            Hazard.fit(found[name], arm, own, rows.sampling)
            for name, own in (
                ("leaving", columns[:0] if is_independent else columns),
                ("starting", columns),
            )
            if name in found
        ]
        if "entering" not in found:
            return cls(cohort, exits)
        # Early entrants have had longer to leave, which these weights make up for.
        entries = rows.entry[rows.is_first][rows.units]
        staying = np.exp(-exits[0].between(np.arange(len(arm)), 0 * entries, entries))
        entering = Hazard.fit(found["entering"], arm, columns, rows.sampling * staying)
        ends = found["event"].failed | found.get("competing", found["event"]).failed
        failing = Hazard.fit(found["event"]._replace(failed=ends), arm, columns, rows.sampling)
        return cls(cohort, exits, entering, failing)

    def unseen(self) -> Floats:
        """[spell]: how many units like it there were at the origin, for each that came to enter."""
        cohort = self.cohort
        if not self.failing:
            return np.ones(len(cohort.firsts))
        entries = np.maximum(cohort.histories.entry[cohort.firsts], cohort.origins)
        logs = self.failing.between(cohort.firsts, cohort.origins, entries)
        return np.asarray(np.exp(np.minimum(logs, MAX_LOG_WEIGHT)))

    def weights(self, episodes: Ints, time: float) -> Floats:
        """The inverse of their chances of being observed just before this share of the span."""
        cohort, (spells, rows) = self.cohort, (one[episodes] for one in self.cohort.episodes)
        models = (one.model for one in (*self.exits, self.entering) if one)
        if not (cohort.is_emulated or any(one.has_covariates for one in models)):
            return np.ones(len(episodes))  # All are observed alike.
        now = cohort.origins[spells] + time * cohort.span - INSTANT / 2
        starts, earlier = (one[episodes] for one in self._starts)
        logs = earlier + sum(one.between(rows, starts, now) for one in self.exits)
        if self.entering:
            logs += self.entering.between(rows, np.full(1, -np.inf), -now)
        return np.exp(np.clip(logs - np.median(logs), -30, MAX_LOG_WEIGHT))

    def hazards(self, spells: Bools, time: float) -> Floats:
        """Of passing out of view by this share of the span, with the covariates at the origin.
        Late entrants replace those who leave, so then only a step that nobody survived counts."""
        cohort, total = self.cohort, np.zeros(spells.sum())
        firsts, origins = cohort.firsts[spells], cohort.origins[spells]
        starts = np.maximum(cohort.histories.entry[firsts], origins)
        ends = np.maximum(origins + time * cohort.span, starts)
        if self.entering:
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
