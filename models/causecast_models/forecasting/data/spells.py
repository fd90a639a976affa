"""Treatments that stay on, given as a table of treatment, location, start and end."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from causecast_models.arrays import Bools, Ints
from causecast_models.forecasting.data.periods import Calendar
from causecast_models.tables import Labels, Table
from causecast_models.tables.names import extend, locate, positions
from causecast_models.tables.periods import last_moments

ONGOING = 2**62


@dataclass(frozen=True)
class Spells:
    treatments: tuple[str, ...] = ()
    places: tuple[str, ...] = ()
    rows: Ints = field(default_factory=lambda: np.zeros((0, 4), np.int64))
    """[spell, 4]: positions in `treatments` and `places`, its first period and its last."""

    @classmethod
    def read(
        cls, table: Table, calendar: Calendar, location: str, known: Sequence[str]
    ) -> "Spells":
        """A spell covers every period that it touches. Its end is inclusive and, if blank, has not
        come yet."""
        treatments = table.labels("treatment", any_text=True)
        places = Labels(np.zeros(len(table), np.int64), tuple(known))
        if location or table.has("location"):
            places = table.labels(location if table.has(location) else "location", any_text=True)
        found = locate(places.names, known, "location", field="interventions")
        starts = calendar.read(table, "start")
        lasts, is_open = np.full(len(table), ONGOING), table.missing("end")
        if not is_open.all():
            ended = table.without(is_open)
            ends, written = calendar.read(ended, "end"), calendar.column(ended, "end")
            if (written.has_only_days or calendar.unit != "h") and not calendar.is_numbered:
                ends = last_moments(ends, written.date_format)
            is_early = ends < starts[~is_open]
            ended.refuse_rows("end", is_early, "INVALID_DATE", "is before its start.")
            lasts[~is_open] = calendar.period_of(ends)
        rows = np.column_stack([treatments.codes, places.codes, calendar.period_of(starts), lasts])
        return cls(treatments.names, tuple(known[at] for at in found), np.unique(rows, axis=0))

    def join(self, later: "Spells") -> "Spells":
        """A later spell with the same treatment, place and first period replaces the earlier."""
        if not len(later.rows):
            return self
        treatments = extend(self.treatments, later.treatments)
        places, rows = extend(self.places, later.places), later.rows.copy()
        rows[:, 0] = positions(later.treatments, treatments)[rows[:, 0]]
        rows[:, 1] = positions(later.places, places)[rows[:, 1]]
        resent = set(map(tuple, rows[:, :3].tolist()))
        kept = [tuple(key) not in resent for key in self.rows[:, :3].tolist()]
        return Spells(treatments, places, np.r_[self.rows[np.array(kept, bool)], rows])

    def is_on(self, treatment: str, places: Sequence[str], periods: range) -> Bools:
        """[period, place]. `places` include every spell's."""
        _, place, first, last = self.rows[self.rows[:, 0] == self.treatments.index(treatment)].T
        where = positions(self.places, places)[place]
        changes = np.zeros((len(periods) + 1, len(places)), np.int32)
        for period, step in ((first, 1), (last + 1, -1)):
            np.add.at(changes, ((period - periods.start).clip(0, len(periods)), where), step)
        return np.cumsum(changes[:-1], axis=0) > 0
