"""When each unit was treated, and the summaries of the effect that this timing allows.

A unit's gap in a period is its outcome less what it would have been untreated. Every summary is a
weighted mean of gaps, whatever the method. A cell has a part in at most four summaries, besides the
running totals, so their weights take memory in step with the cells.
"""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from causecast_models.arrays import Bools, Floats, Ints
from causecast_models.effects.panel.data import Panel, divide
from causecast_models.effects.panel.options import ImpactOptions

MAX_LAG = 60
"""The event study reaches this far each way. The overall effect uses every treated period."""
MAX_SPANS = 400
"""Room for a year of days. A longer panel's path and cohorts are given in spans of periods."""
OVERALL, TREND, AFTERMATH = range(3)
"""The first summaries: the mean effect, the slope of the gaps before treatment, and the mean gap
in the first period after a spell and its carryover."""


class Timing:
    """Its arrays of cells are [period, treated unit], and are false where nothing is observed."""

    def __init__(self, panel: Panel, options: ImpactOptions) -> None:
        self.panel = panel = panel.take(np.argsort(panel.starts, kind="stable"))
        """In order of first treatment, with the controls last."""
        self.options, self.treated_units = options, int(panel.is_ever_treated.sum())
        is_on, observed = self.own(panel.treated), self.own(panel.observed)
        # Neighbours with the same history share their summaries, so each such run is laid out once.
        is_first = np.diff(np.vstack([is_on, observed]), prepend=False).any(axis=0)
        self._runs = np.cumsum(is_first) - 1
        is_on, observed = is_on[:, is_first], observed[:, is_first]
        is_affected = _near(is_on, 0, options.carryover)
        affected, since = is_affected & observed, _periods_since(is_on, is_affected)
        untreated = observed & ~_near(is_on, options.anticipation, options.carryover)
        self.treated = self._each(is_on & observed)
        self.affected = self._each(affected)
        """Treated, or within the carryover of a spell."""
        self.untreated = self._each(untreated)
        """Neither affected nor anticipating a spell."""
        self.since = self._each(since)
        """Since the spell began, if affected. Otherwise negative, until the next spell, if any."""

        periods = np.arange(len(panel.times))
        self.span = -(-len(periods) // MAX_SPANS)
        self.spans = periods // self.span * self.span
        """[period]: the first period of its span."""
        is_shown = observed & (np.abs(since) <= MAX_LAG)
        if options.base_period == "varying":
            is_shown &= is_on | _previous(observed)
        is_leading = is_shown & untreated
        self._weights = affected + self._slope(since, is_leading)

        # Each family of summaries takes the next rows, one for each of its keys that occurs.
        self.rows: dict[str, Ints] = {}
        self.count = AFTERMATH + 1
        began = self.spans.take(periods[:, None] - since, mode="clip")
        lags, by_lag = self._add_family("lags", since + MAX_LAG, is_shown)
        self.cohorts, by_cohort = self._add_family("cohorts", began, affected)
        self.dates, by_date = self._add_family("dates", self.spans[:, None], affected)
        self.lags = lags - MAX_LAG
        self.rows["cumulative"] = self.rows["dates"] + len(self.dates)
        self.count += len(self.dates)
        by_cohort[untreated & _previous(affected)] = AFTERMATH
        first = np.where(affected, np.int16(OVERALL), np.where(is_leading, TREND, -1))
        self._slots = first.astype(np.int16), by_lag, by_cohort, by_date
        """[period, run]: a cell's summaries, or -1. Only the first has weights other than 1."""

    @staticmethod
    def untreated_cells(panel: Panel, options: ImpactOptions) -> Bools:
        """[period, unit]: observed, and beyond the reach of any spell."""
        return panel.observed & ~_near(panel.treated, options.anticipation, options.carryover)

    def own(self, values: Any) -> Any:
        """[..., unit] to [..., treated unit]."""
        return values[..., : self.treated_units]

    def each_cohort(self) -> Iterator[tuple[int, slice]]:
        """Each period in which units were first treated, with those units."""
        starts, firsts = np.unique(self.own(self.panel.starts), return_index=True)
        ends = [*firsts[1:].tolist(), self.treated_units]
        return zip(starts.tolist(), map(slice, firsts.tolist(), ends), strict=True)

    def mean(self, values: Floats) -> float:
        """Over the treated cells, by their weights."""
        return float(np.average(values, weights=self.treated * self.own(self.panel.weights)))

    def total(self, values: Floats, power: int = 1) -> Floats:
        """[summary]: each one's weighted sum of these values. Its weights are raised to `power`."""
        sums = self._by_run(values, self._runs)[1]
        return self._sum(sums, self._weights**power, self._slots, 1)[:, 0]

    def by_unit(self, values: Floats | float, *, signed: bool = True) -> Floats:
        """[summary, treated unit]: the same for each unit, or with the sizes of the weights."""
        weights = self._weights if signed else np.abs(self._weights)
        if np.ndim(values) < 2:
            sums: Floats = self._each(self._sum(1, weights, self._slots, weights.shape[1]))
            sums *= values
            return sums
        return self._sum(values, self._each(weights), map(self._each, self._slots), len(self._runs))

    def by_period(self, values: Floats, units: slice | Ints = slice(None)) -> Any:
        """A sparse [summary, period]: the same for each period, from these units' `values`. The
        rows of the running totals are empty, so `accumulate` whatever is made from it."""
        from scipy.sparse import csr_array

        runs, sums = self._by_run(values, self._runs[units])
        rows = np.stack([slot[:, runs] for slot in self._slots])
        terms, is_used = np.stack([self._weights[:, runs] * sums, *[sums] * 3]), rows >= 0
        periods = np.broadcast_to(np.arange(len(sums), dtype=np.int32)[:, None], rows.shape)
        entries = rows[is_used], periods[is_used]
        return csr_array((terms[is_used], entries), shape=(self.count, len(self.spans)))

    def accumulate(self, sums: Floats) -> Any:
        """Fills the running totals' rows of [summary, ...] from the dates' rows, in place."""
        so_far = 0
        for date, row in zip(self.rows["dates"], self.rows["cumulative"], strict=True):
            sums[row] = so_far = so_far + sums[date]
        return sums

    def cells(self) -> Floats:
        """[summary]: what its sum is divided by. For an effect, that is its weighted cells."""
        weights = self.own(self.panel.weights)
        cells = self.total(weights, power=2)
        if self.options.carryover:  # What a spell does then is credited to its treated periods.
            rows = [OVERALL, *self.rows["cohorts"]]
            cells[rows] = self.total(weights * self.treated)[rows]
        return cells

    def _each(self, values: Any) -> Any:
        """[..., run] to [..., treated unit]."""
        return values.repeat(np.bincount(self._runs), axis=-1)

    def _by_run(self, values: Floats | float, runs: Ints) -> tuple[Ints, Floats]:
        """From each unit's run: the distinct runs, and [period, run] the sums of their values."""
        firsts = np.flatnonzero(np.diff(runs, prepend=-1))
        values = np.broadcast_to(values, (len(self.spans), len(runs)))
        return runs[firsts], np.add.reduceat(values, firsts, axis=1, dtype=float)

    def _sum(self, values: Any, weights: Floats, slots: Iterable[Any], size: int) -> Floats:
        """[summary, size], where `size` is 1 or the number of columns."""
        plain = np.broadcast_to(values, weights.shape).astype(float, copy=False).ravel()
        sums = np.zeros((self.count + 1) * size)  # The last row takes the cells marked -1.
        for slot, terms in zip(slots, [weights.ravel() * plain, *[plain] * 3], strict=True):
            np.add.at(sums, (slot * np.int64(size) + np.arange(size)).ravel(), terms)
        return np.asarray(self.accumulate(sums.reshape(-1, size)[:-1]))

    def _add_family(self, name: str, keys: Ints, cells: Bools) -> tuple[Ints, Ints]:
        """The keys that occur in these cells, and each cell's row."""
        codes = (keys + 1) * cells
        is_found = np.bincount(codes.ravel())[1:] > 0
        self.rows[name] = self.count + np.arange(is_found.sum())
        lookup = np.r_[-1, self.count - 1 + np.cumsum(is_found)].astype(np.int16)
        self.count += len(self.rows[name])
        return np.flatnonzero(is_found), lookup[codes]

    def _slope(self, since: Ints, cells: Bools) -> Floats:
        """The weights of a least-squares slope within each unit."""
        if self.options.base_period == "varying":  # The gaps are then changes already.
            return 1.0 * cells
        return (since - divide(np.sum(since * cells, axis=0), cells.sum(axis=0))) * cells


def _periods_since(is_on: Bools, is_affected: Bools) -> Ints:
    periods, begins = np.arange(len(is_on), dtype=np.int32)[:, None], is_on & ~_previous(is_on)
    latest = np.maximum.accumulate(begins * periods)
    never = len(is_on) + MAX_LAG
    upcoming = np.minimum.accumulate(np.where(begins, periods, never)[::-1])[::-1]
    return np.asarray(periods - np.where(is_affected, latest, upcoming))


def _previous(cells: Bools) -> Bools:
    return np.vstack([np.zeros_like(cells[:1]), cells[:-1]])


def _near(treated: Bools, before: int, after: int) -> Bools:
    """The periods, on axis 0, from `before` ahead of a treated one to `after` past it."""
    if not (before or after):
        return treated
    totals = np.insert(np.cumsum(treated, axis=0), 0, 0, axis=0)
    periods = np.arange(len(treated))
    ahead, behind = np.minimum(periods + before + 1, len(treated)), np.maximum(periods - after, 0)
    return np.asarray(totals[ahead] > totals[behind])
