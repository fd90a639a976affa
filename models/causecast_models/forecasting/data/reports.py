"""When each event became known, so that a log can be read as it stood at an earlier time."""

from dataclasses import dataclass, field, replace

import numpy as np

from causecast_models.arrays import Bools, Floats, Ints
from causecast_models.forecasting.data.ids import Entries

# Judgements, not tuned.
MAX_DELAY = 60
MAX_VINTAGES = 26
"""How many earlier states of the log the delays are learned from: half a year of weeks."""
MIN_REVISED_SHARE = 0.25
"""Appends show a habit of late reports if this share of them, and at least three, brought some."""
MAX_SHARE_IGNORED = 0.005
"""A period is complete once less than this share of its events is usually still to come."""


@dataclass(frozen=True)
class Reports:
    """A vintage is the log as it stood when some row was its last complete one."""

    late: Entries = field(default_factory=lambda: Entries(*np.zeros((5, 0), np.int32)))
    """Changes to a cell after its own period. Each one's key is the first vintage that has it."""
    vintages: Ints = field(default_factory=lambda: np.zeros(0, np.int64))
    """Ascending, and the last is the present. With dates of reports, every row is one."""

    def join(self, later: "Reports", *, is_cut: bool = False) -> "Reports":
        """With `is_cut` the log was taken back, and its later vintages never were."""
        late, vintages = self.late, np.union1d(self.vintages, later.vintages)
        if len(later.late):
            late = Entries.joined([late, later.late])
        if is_cut:
            now = later.vintages[-1]
            late = replace(late, keys=np.minimum(late.keys, now))
            vintages = vintages[vintages <= now]
        return Reports(late, vintages)

    def until(self, vintage: int) -> "Reports":
        earlier = self.vintages[self.vintages < vintage]
        return Reports(self.late[self.late.keys <= vintage], np.append(earlier, vintage))

    def recent(self, cycle: int) -> Ints:
        """The earlier vintages to learn from: those on the same weekday, if there are enough."""
        earlier = self.vintages[:-1]
        alike = earlier[(self.vintages[-1:] - earlier) % cycle == 0]
        return (alike if len(alike) >= 4 else earlier)[-MAX_VINTAGES:]

    def reach(self, totals: Floats) -> int:
        """How many of the latest rows still await reports, given each row's total so far. A rare
        correction makes none do so."""
        vintages = self.vintages[-MAX_VINTAGES:]
        late = self.late[self.late.keys > vintages.min(initial=np.iinfo(np.int64).max)]
        if len(np.unique(late.keys)) < max(3, MIN_REVISED_SHARE * len(vintages)):
            return 0
        delays = np.clip(late.keys.astype(np.int64) - late.rows, 0, MAX_DELAY)
        to_come = late.counts.sum() - np.cumsum(np.bincount(delays, late.counts, MAX_DELAY + 1))
        recent = totals[vintages[0] + 1 : vintages[-1] + 1].sum()
        return int(np.argmax(abs(to_come) <= MAX_SHARE_IGNORED * recent + 1e-9 * abs(to_come[0])))

    def is_early(self, totals: Floats) -> Bools:
        """[row]: at this delay, under half of a period's events are usually in."""
        early, vintages = np.zeros(len(totals), bool), self.vintages[-MAX_VINTAGES:-1]
        late = self.late[self.late.keys > vintages.min(initial=np.iinfo(np.int64).max)]
        for delay in range(self.reach(totals)):
            rows = vintages[(vintages >= delay) & (vintages - delay < len(totals))] - delay
            waited = late.counts[(late.keys - delay > late.rows) & np.isin(late.rows, rows)]
            if 2 * waited.sum(dtype=np.float64) <= totals[rows].sum():
                break
            early[max(self.vintages[-1] - delay, 0) :] = True
        return early
