"""What was sent for each period, place and type. A change copies only the periods it touches."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import DTypeLike

from causecast_models.arrays import Bools, Floats, Ints

BLANK, NO_ROW, STATED = -1, 0, 1
"""A cell's mark. A running total's is `STATED` plus the seconds from its period's start."""


def narrow(values: Ints) -> Ints:
    """In the smallest signed type that holds them: most counts need one byte. Amounts are kept to
    12 significant digits, so that their sums do not depend on the order of the rows."""
    if values.dtype.kind == "f":
        scale = 10 ** (11 - np.floor(np.log10(abs(values).clip(1))))
        return np.asarray(np.round(values * scale) / scale)
    largest = max(int(values.max(initial=0)), -int(values.min(initial=0)))
    return values.astype(np.min_scalar_type(-largest - 1), copy=False)


@dataclass(frozen=True)
class Block:
    """Two arrays of one shape, whose last axes are [place, type]. Values are floats in a log that
    has amounts."""

    values: Ints
    marks: Ints

    @classmethod
    def empty(cls, *shape: int, dtype: DTypeLike = np.int64) -> "Block":
        return cls(np.zeros(shape, dtype), np.zeros(shape, np.int32))

    def narrowed(self) -> "Block":
        return Block(narrow(self.values), narrow(self.marks))


@dataclass(frozen=True)
class Cells:
    """Any cell beyond the arrays' edges has no row, so new places and periods cost nothing."""

    base: Block = field(default_factory=lambda: Block.empty(0, 0, 0))
    """[period, place, type], shared between revisions."""
    patches: dict[str, Block] = field(default_factory=dict)
    """The periods that have changed since, by their row as text, which is what can be stored."""
    totals: Floats = field(default_factory=lambda: np.zeros(0))
    """[period]: the sum of its positive values."""

    @classmethod
    def of(cls, block: Block) -> "Cells":
        return cls(block.narrowed(), {}, _totals(block.values))

    @property
    def dtype(self) -> DTypeLike:
        """Wide enough for any sum: floats if the log has amounts."""
        return np.result_type(np.int64, self.base.values)

    def read(self, rows: Ints, places: Ints, types: int) -> Block:
        """[row, place, type], as a copy. `rows` and `places` ascend."""
        block = Block.empty(len(rows), len(places), types, dtype=self.dtype)
        length, width, depth = self.base.values.shape
        cells = np.ix_(held := rows[rows < length], among := places[places < width])
        block.values[: len(held), : len(among), :depth] = self.base.values[cells]
        block.marks[: len(held), : len(among), :depth] = self.base.marks[cells]
        for at, row in enumerate(rows.tolist() if self.patches else ()):
            if patch := self.patches.get(str(row)):
                width, depth = patch.values.shape
                among = places[places < width]
                block.values[at, : len(among), :depth] = patch.values[among]
                block.marks[at, : len(among), :depth] = patch.marks[among]
        return block

    def write(self, rows: Ints, places: Ints, block: Block, width: int) -> "Cells":
        """With `block` at these rows and places, of `width` places in all."""
        if not len(rows):
            return self
        length = max(len(self.totals), int(rows[-1]) + 1)
        # Rewriting all is then no more than twice the work that led to it.
        is_mostly_patched = 2 * (len(rows) + len(self.patches)) > length
        copied = np.arange(length) if is_mostly_patched else rows
        periods = self.read(copied, np.arange(width), block.values.shape[2])
        cells = np.ix_(np.searchsorted(copied, rows), places)
        periods.values[cells], periods.marks[cells] = block.values, block.marks
        if is_mostly_patched:
            return Cells.of(periods)
        totals = np.pad(self.totals, (0, length - len(self.totals)))
        totals[rows] = _totals(periods.values)
        periods = periods.narrowed()
        patches = zip(map(str, rows), map(Block, periods.values, periods.marks), strict=True)
        return replace(self, patches=self.patches | dict(patches), totals=totals)

    def is_stated(self, periods: int) -> Bools:
        """[period]: some count was sent for it, if only a 0."""
        stated = np.zeros(max(periods, len(self.totals)), bool)
        stated[: len(self.totals)] = self.totals > 0
        empty = np.flatnonzero(~stated[: len(self.base.marks)])
        stated[empty] = (self.base.marks[empty] > 0).any(axis=(1, 2))
        for row, patch in self.patches.items():
            stated[int(row)] = self.totals[int(row)] > 0 or (patch.marks > 0).any()
        return stated[:periods]

    @cached_property
    def nbytes(self) -> int:
        blocks = (self.base, *self.patches.values())
        return sum(block.values.nbytes + block.marks.nbytes for block in blocks)


def _totals(values: Ints) -> Floats:
    return np.asarray(values.sum(axis=(1, 2), dtype=np.float64, where=values > 0))
