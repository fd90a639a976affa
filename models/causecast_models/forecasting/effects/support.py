"""Positivity for plans: which lengths, widths and places the log has cases of.

A treatment that stays on has a propensity near 0 or 1 in every period, given the last. That is no
lack of overlap: the information is in its starts, and in how long and how widely it then ran.
"""

from dataclasses import dataclass

import numpy as np

from causecast_models.arrays import Bools
from causecast_models.forecasting.effects.patterns import is_applied_jointly, moves_jointly
from causecast_models.forecasting.effects.signals import Signals
from causecast_models.forecasting.inputs.treatments import stays_on

# Judgements, not tuned.
MIN_STARTS = 6
MISSED_STARTS = 7
"""A place with no start is unsupported if the average place has at least this many."""
STRETCH = 2
"""A plan may be this many times as long, or as wide, as anything in the log."""
REPEATS = 28
"""A treatment that is one period's event may always be repeated for this many periods."""


@dataclass(frozen=True)
class Support:
    stays_on: bool
    is_joint: bool
    starts: int
    """The periods in which it began somewhere or, for an amount, changed."""
    longest: int
    """The most periods in a row at one place."""
    widest: int
    """The most places at once."""
    places: Bools

    @classmethod
    def of(cls, history: Signals, treatment: int) -> "Support":
        task = history.task
        applied = history.applied[treatment, : task.train_periods]
        if task.treatments[treatment].is_amount:
            steps = np.diff(history.doses[treatment, : task.train_periods], axis=0)
            is_joint, starts = moves_jointly(steps, task.graph), int(steps.any(axis=1).sum())
            periods, places = applied.shape
            return cls(False, is_joint, starts, periods, places, np.ones(places, bool))
        begun, changes = applied[1:] & ~applied[:-1], np.sum(applied[1:] != applied[:-1], axis=0)
        return cls(
            stays_on=stays_on(applied),
            is_joint=is_applied_jointly(applied, task.graph),
            starts=int(begun.any(axis=1).sum()),
            longest=int(history.ages[treatment, : task.train_periods].max()),
            widest=int(applied.sum(axis=1).max()),
            places=(changes > 0) | (begun.sum(axis=0).mean() < MISSED_STARTS),
        )

    @property
    def max_periods(self) -> int:
        return max(STRETCH * self.longest, 0 if self.stays_on else REPEATS)

    @property
    def max_places(self) -> int:
        return STRETCH * self.widest
