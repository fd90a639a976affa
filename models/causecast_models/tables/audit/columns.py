"""The columns that the audit looks at."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from causecast_models.arrays import Bools, Floats, Ints
from causecast_models.errors import InvalidInput
from causecast_models.tables.table import Table


@dataclass(frozen=True)
class Column:
    name: str
    values: Floats
    """[row]: the numbers, or the categories' codes from 0. NaN is a gap."""
    levels: tuple[str, ...] | None = None
    """A category's names. None for numbers."""

    @classmethod
    def read(cls, table: Table, name: str, *, as_labels: bool = False) -> "Column":
        if not (as_labels or table.is_categorical(name) or table.is_temporal(name)):
            return cls(name, table.numbers(name, allow_missing=True, remember=True))
        labels = table.labels(name, allow_missing=True, remember=True)
        return cls(name, np.where(labels.codes < 0, np.nan, labels.codes), labels.names)

    @classmethod
    def read_leniently(cls, table: Table, name: str, *, as_labels: bool = False) -> "Column":
        """For a column that the fit may read as labels, though most of it looks like numbers."""
        try:
            return cls.read(table, name, as_labels=as_labels)
        except InvalidInput:
            return cls.read(table, name, as_labels=True)

    def take(self, rows: Ints | Bools) -> "Column":
        return replace(self, values=self.values[rows])

    def without(self, codes: Sequence[float]) -> "Column":
        """With gaps in place of these values."""
        return replace(self, values=np.where(np.isin(self.values, codes), np.nan, self.values))

    def as_category(self) -> "Column":
        codes, counts = self.distinct
        names = tuple(map(str, range(len(counts))))
        return Column(self.name, np.where(codes < 0, np.nan, codes), names)

    @cached_property
    def lowest(self) -> float:
        """NaN if there is a gap."""
        return float(self.values.min(initial=np.inf))

    @property
    def has_gaps(self) -> bool:
        return bool(np.isnan(self.lowest))

    @property
    def gaps(self) -> Bools:
        return np.isnan(self.values)

    @property
    def known(self) -> Floats:
        return self.values[~self.gaps] if self.has_gaps else self.values

    @cached_property
    def is_whole(self) -> bool:
        return all((part == part.round()).all() for part in (self.known[:50], self.known))

    @cached_property
    def has_repeats(self) -> bool:
        return bool((np.diff(np.sort(self.values)) == 0).any())

    @cached_property
    def distinct(self) -> tuple[Ints, Ints]:
        """Each row's rank among the distinct values, or -1 for a gap, and each value's count."""
        codes, is_known = np.full(len(self.values), -1), ~self.gaps
        _, codes[is_known], counts = np.unique(self.known, return_inverse=True, return_counts=True)
        return codes, counts

    def features(self, most: int) -> Floats:
        """[feature, row], standardised, with 0 for a gap: the numbers, or else indicators of the
        `most` commonest levels."""
        if not len(self.known):
            return np.empty((0, len(self.values)))
        if self.levels is None:
            matrix = self.values[None] / (np.abs(self.known).max() or 1)
        else:
            codes, counts = self.distinct
            commonest = np.argsort(-counts, kind="stable")[: 1 if len(counts) == 2 else most]
            matrix = np.equal.outer(commonest, codes) * 1.0
        if self.has_gaps:
            matrix[:, self.gaps] = matrix[:, ~self.gaps].mean(axis=1, keepdims=True)
        matrix -= matrix.mean(axis=1, keepdims=True)
        spreads = np.sqrt(np.einsum("fr,fr->f", matrix, matrix) / len(self.values))[:, None]
        matrix *= (spreads > 1e-12) / (spreads + 1e-300)
        return matrix
