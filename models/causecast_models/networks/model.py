"""A trained network, and its predictions."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import torch
from scipy.special import softmax

from causecast_models.arrays import Bools, Floats, Weights
from causecast_models.errors import invalid_option, quote
from causecast_models.networks import upgrades
from causecast_models.networks.castle import Castle
from causecast_models.networks.constraints import Violation
from causecast_models.networks.intervals import ErrorModel
from causecast_models.networks.layout import Column, Layout
from causecast_models.notes import Note
from causecast_models.progress import checkpoint
from causecast_models.tables import Table
from causecast_models.tables.names import loosen
from causecast_models.training import restore, seeded

ROWS_PER_BLOCK = 16_384


@dataclass(frozen=True)
class Scores:
    """On the held-out rows."""

    loss: float
    """The root mean squared error of a number, or the log loss of a class."""
    baseline_loss: float
    """The loss of always predicting the training mean, or the training shares of the classes."""
    accuracy: float | None = None


@dataclass(frozen=True)
class RefinementPoint:
    threshold: float
    edges: int
    inputs: int
    loss: float


@dataclass(frozen=True)
class WhatIfSettings:
    """The first two allow for error that all refits share. They were chosen for 95% coverage on
    other worlds than those of `benchmarks/network_what_if.py`. The third is a judgement."""

    se_inflation: float = 1.3
    relative_bias: float = 0.05
    """The smoothing bias of a network, as a share of the effect."""
    positivity: float = 0.04
    """A state may be set only where its probability exceeds this over the number of states."""


@dataclass(frozen=True)
class Network:
    UPGRADES = (upgrades.to_format_2,)

    layout: Layout
    target: int
    permitted: Bools
    guidance: str
    hidden_width: int
    weights: Weights
    strengths: Floats
    rows: int
    held_out_rows: int
    scores: Scores
    error_quantiles: tuple[float, ...]
    """The 2.5% and 97.5% quantiles of a numeric target's held-out errors, each over its own
    standard deviation from `errors`."""
    residual_quantiles: Floats
    """[2, column]: the 0.5% and 99.5% quantiles of each standardised variable's residuals."""
    refits: tuple[Weights, ...] = ()
    """Bootstrap refits, which give a what-if its interval."""
    what_if: WhatIfSettings = field(default_factory=WhatIfSettings)
    violations: tuple[Violation, ...] = ()
    refinement: tuple[RefinementPoint, ...] = ()
    augmented: bool = False
    notes: tuple[Note, ...] = ()
    errors: ErrorModel | None = None
    """None for a class, and in format 1, where every row has the same interval."""

    def __post_init__(self) -> None:
        expected = Castle.weight_shapes(self.layout, self.hidden_width)
        for weights in (self.weights, *self.refits):
            if {name: value.shape for name, value in weights.items()} != expected:
                raise ValueError("The weights do not have the network's sizes.")

    @property
    def column(self) -> Column:
        return self.layout.columns[self.target]

    @property
    def inputs(self) -> list[int]:
        return list(np.flatnonzero(self.permitted[:, self.target]).tolist())

    @cached_property
    def _castle(self) -> Castle:
        with seeded(0):
            return restore(Castle(self.layout, self.permitted, self.hidden_width), self.weights)

    @cached_property
    def refitted(self) -> list["Network"]:
        return [replace(self, weights=weights) for weights in self.refits]

    def outputs(self, rows: Floats, node: int) -> Floats:
        checkpoint()
        return np.asarray(self._castle.predict(torch.from_numpy(rows), node), np.float64)

    def expect(self, rows: Floats) -> Floats:
        """[row, 1] of means, or [row, state] of probabilities."""
        outputs, column = self.outputs(rows, self.target), self.column
        return softmax(outputs, axis=1) if column.states else outputs * column.sd + column.mean

    def predict(self, table: Table) -> pa.Table:
        """Only the permitted inputs are read, so nothing else can change a bit of the answer."""
        rows, column = self.layout.read(table, self.inputs, allow_unseen=True), self.column
        expected = np.concatenate([self.expect(block) for block in in_blocks(rows)])
        if column.states:
            answer = {"prediction": pa.array(column.states).take(expected.argmax(axis=1))}
            if len(column.states) == 2:
                answer["probability"] = expected[:, column.positive]
            answer |= {f"p_{state}": p for state, p in zip(column.states, expected.T, strict=True)}
        else:
            sds = np.concatenate([self._error_sds(block) for block in in_blocks(rows)])
            low, high = (expected[:, 0] + error * sds for error in self.error_quantiles)
            answer = {"prediction": expected[:, 0], "low": low, "high": high}
        answer["supported"] = self.layout.covers(rows, self.inputs)
        return self.layout.withhold_unseen(pa.table(answer), rows, self.inputs)

    def _error_sds(self, rows: Floats) -> Floats:
        if self.errors is None:
            return np.ones(len(rows))
        return self.errors.sd(self._castle, self.target, rows)

    def point_predictions(self, table: Table, target: str) -> Floats:
        """Each row's mean, or its probability of the positive class, for ranking predictors."""
        if loosen(target) != loosen(self.column.name) or len(self.column.states) > 2:
            complaint = f"must each predict {quote(target)}, a number or two classes"
            raise invalid_option("candidates", complaint)
        blocks = in_blocks(self.layout.read(table, self.inputs))
        index = self.column.positive if self.column.states else 0
        return np.concatenate([self.expect(block)[:, index] for block in blocks])


def in_blocks(rows: Floats, size: int = ROWS_PER_BLOCK) -> Iterator[Floats]:
    for start in range(0, max(len(rows), 1), size):
        checkpoint()
        yield rows[start : start + size]
