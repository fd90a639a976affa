"""When each unit was treated, and the summaries of the effect that this timing allows.

A unit's gap in a period is its outcome less what it would have been untreated. Every summary is a
weighted mean of gaps, so one matrix of weights describes them all, whatever the method.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from causecast_models.arrays import Bools, Floats, Ints
from causecast_models.effects.panel.data import Panel
from causecast_models.effects.panel.options import ImpactOptions

MAX_LAG = 60
"""The event study reaches this far each way. The overall effect uses every treated period."""
MAX_SPANS = 400
"""Room for a year of days. A longer panel's path and cohorts are given in spans of periods."""
OVERALL, TREND, AFTERMATH = range(3)
"""The first summaries: the mean effect, the slope of the gaps before treatment, and the mean gap
in the first period after a spell and its carryover."""


@dataclass(frozen=True)
class Group:
    """Units that were treated and observed in the same periods. Every array is [period]."""

    units: slice
    start: int
    treated: Bools
    affected: Bools
    """Treated, or within the carryover of a spell."""
    untreated: Bools
    """Neither affected nor anticipating a spell."""
    lags: Ints
    """Since the spell began, if affected. Otherwise negative, until the next spell."""
    leading: Bools
    """Unaffected, and before some spell."""

    @property
    def size(self) -> int:
        return int(self.units.stop - self.units.start)


class Weights(NamedTuple):
    """One group's part in the summaries. A summary is sum(matrix @ gaps) / sum(cells), over all
    units."""

    rows: Ints
    """The summaries in which it has a part."""
    matrix: Floats
    """[row, period]"""
    cells: Floats
    """[row]"""


@dataclass(frozen=True)
class Timing:
    panel: Panel
    """In order of first treatment, with the controls last."""
    groups: tuple[Group, ...]
    options: ImpactOptions

    @classmethod
    def of(cls, panel: Panel, options: ImpactOptions) -> "Timing":
        keys = [panel.starts]
        if panel.stops.any() or not panel.observed.all():
            patterns = np.packbits(np.vstack([panel.treated, panel.observed]), axis=0)
            keys.insert(0, np.unique(patterns, axis=1, return_inverse=True)[1])
        order = np.lexsort(keys)
        panel, ever = panel.take(order), int(panel.is_ever_treated.sum())
        firsts = np.flatnonzero(np.diff(keys[0][order][:ever], prepend=-1)).tolist()
        groups = map(slice, firsts, [*firsts[1:], ever])
        return cls(panel, tuple(_group(panel, units, options) for units in groups), options)

    @staticmethod
    def untreated_cells(panel: Panel, options: ImpactOptions) -> Bools:
        """[period, unit]: observed, and beyond the reach of any spell."""
        return panel.observed & ~_near(panel.treated, options.anticipation, options.carryover)

    @property
    def treated_units(self) -> int:
        return int(self.groups[-1].units.stop)

    @cached_property
    def span(self) -> int:
        return -(-len(self.panel.times) // MAX_SPANS)

    @cached_property
    def spans(self) -> Ints:
        """[period]: the first period of its span."""
        return np.asarray(np.arange(len(self.panel.times)) // self.span * self.span)

    @cached_property
    def lags(self) -> Ints:
        found = np.unique(np.concatenate([g.lags[g.affected | g.leading] for g in self.groups]))
        return np.asarray(found[np.abs(found) <= MAX_LAG])

    @cached_property
    def cohorts(self) -> Ints:
        """The spans in which spells began."""
        return np.unique(np.concatenate([self._cohort(g)[g.treated] for g in self.groups]))

    @cached_property
    def dates(self) -> Ints:
        """The spans in which some unit was affected."""
        return np.unique(self.spans[np.any([group.affected for group in self.groups], axis=0)])

    @cached_property
    def rows(self) -> dict[str, Ints]:
        """Where each family of summaries stands, after the first three."""
        sizes = {"lags": self.lags, "cohorts": self.cohorts, "dates": self.dates}
        sizes["cumulative"] = self.dates
        ends = np.cumsum([AFTERMATH + 1, *map(len, sizes.values())])
        return dict(zip(sizes, map(np.arange, ends, ends[1:]), strict=False))

    @property
    def count(self) -> int:
        return int(self.rows["cumulative"][-1]) + 1

    def bases(self, group: Group) -> Ints:
        """[period]: the period that difference in differences compares it with."""
        bases = np.full(len(group.lags), group.start - 1 - self.options.anticipation)
        if self.options.base_period == "varying":
            bases[: group.start] = np.maximum(np.arange(group.start) - 1, 0)
        return bases

    def first_controls(self, periods: Ints) -> Ints:
        """The controls for each period are all the units from this one on."""
        if self.options.controls == "never":
            return np.full_like(periods, self.treated_units)
        later = np.searchsorted(self.panel.starts, periods + self.options.anticipation, "right")
        return np.minimum(later, self.treated_units)

    def weights(self, group: Group) -> Weights:
        affected, is_shown = group.affected, group.affected | group.leading
        if self.options.base_period == "varying":
            is_shown = is_shown & (np.arange(len(affected)) > 0)
        slope, spread = self._slope(group, is_shown)
        by_cohort = affected & (self._cohort(group) == self.cohorts[:, None])
        so_far = affected & (self.spans <= self.dates[:, None])
        matrix = np.vstack(
            [
                affected,
                slope != 0,
                group.untreated & np.r_[False, affected[:-1]],
                is_shown & (group.lags == self.lags[:, None]),
                by_cohort,
                affected & (self.spans == self.dates[:, None]),
                so_far,
            ]
        )
        rows = np.flatnonzero(matrix.any(axis=1))
        cells = matrix.sum(axis=1).astype(float)
        # What a spell does in its carryover is credited to its treated periods.
        cells[OVERALL], cells[TREND] = group.treated.sum(), spread
        cells[self.rows["cohorts"]] = np.sum(by_cohort & group.treated, axis=1)
        weights = matrix[rows].astype(float)
        weights[rows == TREND] = slope
        return Weights(rows, weights, cells[rows])

    def _slope(self, group: Group, is_shown: Bools) -> tuple[Floats, float]:
        """The numerator's weights and the denominator of a least-squares slope."""
        is_used = is_shown & group.untreated & (group.lags >= -MAX_LAG)
        if self.options.base_period == "varying":  # The gaps are then changes already.
            return is_used.astype(float), float(is_used.sum())
        centred = np.where(is_used, group.lags - group.lags @ is_used / max(is_used.sum(), 1), 0.0)
        return centred, float(centred @ centred)

    def _cohort(self, group: Group) -> Ints:
        return (np.arange(len(group.lags)) - group.lags) // self.span * self.span


def _group(panel: Panel, units: slice, options: ImpactOptions) -> Group:
    treated, observed = panel.treated[:, units.start], panel.observed[:, units.start]
    periods = np.arange(len(treated))
    begins = periods[treated & ~np.r_[False, treated[:-1]]]
    upcoming = np.searchsorted(begins, periods, "right")
    affected = _near(treated, 0, options.carryover)
    return Group(
        units=units,
        start=int(begins[0]),
        treated=treated & observed,
        affected=affected & observed,
        untreated=observed & ~_near(treated, options.anticipation, options.carryover),
        lags=periods - begins[np.where(affected, upcoming - 1, upcoming % len(begins))],
        leading=observed & ~affected & (upcoming < len(begins)),
    )


def _near(treated: Bools, before: int, after: int) -> Bools:
    """The periods, on axis 0, from `before` ahead of a treated one to `after` past it."""
    totals = np.insert(np.cumsum(treated, axis=0), 0, 0, axis=0)
    periods = np.arange(len(treated))
    ahead, behind = np.minimum(periods + before + 1, len(treated)), np.maximum(periods - after, 0)
    return np.asarray(totals[ahead] > totals[behind])
