"""How a table's variables become a network's columns. A model keeps this, to read new rows."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from causecast_models.arrays import Bools, Floats, Ints
from causecast_models.errors import invalid_option, quote, unknown
from causecast_models.graphs.variables import Variable
from causecast_models.progress import checkpoint
from causecast_models.stats.encoding import indicators
from causecast_models.tables import Table
from causecast_models.tables.names import match_levels

MARGIN = 0.1
"""Supported values extend past the training range by this share of its central 90%. A judgement."""


@dataclass(frozen=True)
class Column:
    name: str
    states: tuple[str, ...] = ()
    """A category is one-hot encoded. A number has no states, and is standardised."""
    mean: float = 0
    sd: float = 1
    low: float = 0
    high: float = 0
    positive: int = 1
    """Of two states, the one that probabilities, signs and ranges refer to."""

    @classmethod
    def of(cls, variable: Variable, positive: str = "") -> "Column":
        name, values, states = variable.name, variable.values, variable.states
        if positive and len(states) != 2:
            raise invalid_option("positive", "is for a target of two classes")
        if positive and match_levels([positive], states)[0] < 0:
            raise unknown("class", positive, states, field="positive")
        if states:
            return cls(name, states, positive=abs(int(match_levels([positive or "1"], states)[0])))
        margin = MARGIN * np.ptp(np.quantile(values, [0.05, 0.95]))
        low, high = float(values.min() - margin), float(values.max() + margin)
        return cls(name, (), float(values.mean()), float(values.std()), low, high)

    def encode(self, values: Floats | Ints) -> Floats:
        if self.states:
            return indicators(values, len(self.states)).astype(np.float32, order="C")
        return np.clip((values[:, None] - self.mean) / self.sd, -1e6, 1e6).astype(np.float32)

    def read(self, table: Table) -> Floats | Ints:
        return table.codes(self.name, self.states) if self.states else table.numbers(self.name)

    def read_any(self, table: Table) -> Floats | Ints:
        """As `read`, with -1 for a level that was not seen in training."""
        if not self.states:
            return self.read(table)
        labels = table.labels(self.name, na_is_label="NA" in self.states, as_spelled=True)
        return np.asarray(match_levels(labels.names, self.states)[labels.codes])

    def covers(self, encoded: Floats) -> Bools:
        if self.states:
            return np.asarray(encoded.any(axis=1))
        distance = np.abs(encoded[:, 0] * self.sd + self.mean - (self.low + self.high) / 2)
        return np.asarray(distance <= 0.50001 * (self.high - self.low))


@dataclass(frozen=True)
class Layout:
    columns: tuple[Column, ...]

    @cached_property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @cached_property
    def variable_of(self) -> Ints:
        """[column]: the variable that each encoded column belongs to."""
        return np.repeat(np.arange(len(self.columns)), [len(c.states) or 1 for c in self.columns])

    @property
    def width(self) -> int:
        return len(self.variable_of)

    def block(self, node: int) -> slice:
        return slice(*np.searchsorted(self.variable_of, [node, node + 1]).tolist())

    def encode(self, values: Sequence[Floats | Ints]) -> Floats:
        return np.hstack([column.encode(v) for column, v in zip(self.columns, values, strict=True)])

    def read(self, table: Table, nodes: Iterable[int], *, allow_unseen: bool = False) -> Floats:
        """Only these variables are read. The rest stay zero, whatever the table holds, and so
        does an unseen level."""
        rows = np.zeros((len(table), self.width), np.float32)
        for node in nodes:
            checkpoint()
            column = self.columns[node]
            values = column.read_any(table) if allow_unseen else column.read(table)
            rows[:, self.block(node)] = column.encode(values)
        return rows

    def withhold_unseen(self, answer: pa.Table, rows: Floats, nodes: Iterable[int]) -> pa.Table:
        """Rows with an unseen level get NaN, and a last column says why."""
        reasons = np.full(len(rows), "", object)
        for node in nodes:
            if (column := self.columns[node]).states:
                unseen = ~column.covers(rows[:, self.block(node)])
                reasons[unseen] = f"This level of {quote(column.name)} was not seen in training."
        if not (unseen := reasons != "").any():
            return answer
        kept = pa.array(np.arange(len(rows)), mask=unseen)
        figures = answer.drop_columns("supported").take(kept)
        figures = figures.append_column("supported", answer["supported"])
        return figures.append_column("reason", pa.array(reasons, pa.string()))

    def covers(self, rows: Floats, nodes: Iterable[int]) -> Bools:
        inside = [self.columns[node].covers(rows[:, self.block(node)]) for node in nodes]
        return np.asarray(np.all(inside, axis=0))
