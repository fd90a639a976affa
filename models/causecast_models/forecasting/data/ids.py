"""The ids of a log's events, so that one which is sent again can be recognised."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from causecast_models.arrays import Bools, Ints
from causecast_models.tables import Table, cells

NO_ID = 0


def read_ids(table: Table, name: str) -> Ints:
    """64-bit hashes, the same for 7, 7.0 and '7', and `NO_ID` for a blank. Among 50 million ids,
    any two share a hash with a chance of 1 in 15,000."""
    from pandas.util import hash_array

    values = cells.decoded(table.data[table.resolve(name, field="id_column")])
    text = pc.utf8_trim_whitespace(cells.whole_as_integers(values).cast(pa.large_string()))
    text = pc.replace_substring_regex(text, r"^(\d+)\.0$", r"\1").fill_null("")
    keys = hash_array(np.asarray(text, object), categorize=False).view(np.int64)
    return np.where(np.asarray(pc.equal(text, "")), NO_ID, keys)


def is_last(keys: Ints) -> Bools:
    """Whether each row is the last with its id, or has none."""
    last: Bools = keys == NO_ID
    last[len(keys) - 1 - np.unique(keys[::-1], return_index=True)[1]] = True
    return last


@dataclass(frozen=True)
class Entries:
    """Counts in cells of the log, each under a key: an event's id, or when it was reported."""

    keys: Ints
    rows: Ints
    places: Ints
    types: Ints
    counts: Ints

    @classmethod
    def joined(cls, parts: Sequence["Entries"]) -> "Entries":
        columns = ([getattr(part, field.name) for part in parts] for field in fields(cls))
        return cls(*(np.concatenate([np.zeros(0, np.int8), *column]) for column in columns))

    @classmethod
    def merged(cls, parts: Sequence["Entries"]) -> "Entries":
        """In order of key. An id's last entry stands."""
        joined = cls.joined(parts)
        firsts = np.unique(joined.keys[::-1], return_index=True)[1]
        return joined[len(joined) - 1 - firsts]

    def __len__(self) -> int:
        return len(self.keys)

    def __getitem__(self, which: Ints | Bools) -> "Entries":
        return Entries(*(getattr(self, field.name)[which] for field in fields(self)))


@dataclass(frozen=True)
class EventIds:
    """Sorted runs, oldest first and each over twice the next. Adding a batch and looking one up
    both take time in proportion to it, times a logarithm (Bentley and Saxe 1980)."""

    runs: tuple[Entries, ...] = ()

    def find(self, keys: Ints) -> Entries:
        """Those of these ids that are counted now."""
        found = []
        for run in self.runs:
            at = np.searchsorted(run.keys, keys).clip(max=len(run) - 1)
            found.append(run[at[run.keys[at] == keys]])
        latest = Entries.merged(found)
        return latest[latest.counts != 0]

    def in_rows(self, rows: Ints) -> Entries:
        ever = Entries.merged([run[np.isin(run.rows, rows)] for run in self.runs if len(rows)])
        latest = self.find(ever.keys)
        return latest[np.isin(latest.rows, rows)]

    def add(self, run: Entries) -> "EventIds":
        runs = [*self.runs, run] if len(run) else list(self.runs)
        while len(runs) > 1 and len(runs[-2]) <= 2 * len(runs[-1]):
            runs[-2:] = [Entries.merged(runs[-2:])]
        return EventIds(tuple(runs))
