"""A stated range for the prediction and signs for its inputs: a loss, and a count of violations."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from causecast_models.arrays import Bools, Floats
from causecast_models.errors import invalid_option, listing, quote
from causecast_models.networks.castle import Castle
from causecast_models.networks.layout import Layout
from causecast_models.networks.options import NetworkOptions
from causecast_models.tables.names import find, meaning

WEIGHT = 5
STEP = 0.1
"""In standard deviations: how far a number is moved to see which way the prediction goes."""
MARGIN = 0.01


@dataclass(frozen=True)
class Violation:
    statement: str
    share: float
    """Of the held-out rows."""


@dataclass(frozen=True)
class _Sign:
    statement: str
    direction: int
    block: slice
    ends: Floats | None
    """For two states, their indicators: the other and then the positive one."""


class Beliefs:
    def __init__(self, options: NetworkOptions, layout: Layout, target: int, inputs: Bools) -> None:
        self._target, self._column = target, layout.columns[target]
        states, subject = self._column.states, self._column.name
        if states and (options.signs or {options.lowest, options.highest} != {None}):
            if len(states) > 2:
                raise invalid_option(
                    "signs", "and ranges need a number or two classes as the target"
                )
            if not options.positive and meaning(states[self._column.positive]) != 1:
                raise invalid_option(
                    "positive",
                    f"must say which of {listing(states)} the signs and ranges are about",
                )
            subject = f"P({subject} = {states[self._column.positive]})"
        centre, spread = self._column.centre, self._column.spread
        self._limits = {
            f"{subject} {relation} {limit:g}": (side, (limit - centre) / spread)
            for relation, side, limit in ((">=", -1, options.lowest), ("<=", 1, options.highest))
            if limit is not None
        }
        self._signs = []
        for name, sign in sorted(options.signs.items()):
            column = layout.columns[node := find(name, layout.names, "column", field="signs")]
            if not inputs[node] or len(column.states) > 2:
                why = "has over two states" if inputs[node] else "is not a permitted input"
                raise invalid_option("signs", f"names {quote(name)}, which {why}")
            ends = (
                column.encode(np.array([1 - column.positive, column.positive]))
                if column.states
                else None
            )
            statement = f"{subject} never {'falls' if sign == '+' else 'rises'} with {column.name}"
            statement += f" = {column.states[column.positive]}" if column.states else ""
            self._signs.append(_Sign(statement, 1 if sign == "+" else -1, layout.block(node), ends))

    def __bool__(self) -> bool:
        return bool(self._limits or self._signs)

    def penalty(self, network: Castle, x: Tensor) -> Tensor:
        """Also on rows shaken a little, so that it holds beyond the training rows themselves."""
        x = torch.cat([x, x + 0.3 * torch.randn_like(x)])
        excesses = self._excesses(network, x).values()
        return WEIGHT * torch.stack([(excess + MARGIN).relu().mean() for excess in excesses]).sum()

    def violations(self, network: Castle, x: Tensor) -> tuple[Violation, ...]:
        excesses = self._excesses(network, x).items()
        return tuple(Violation(text, float((e > 0).float().mean())) for text, e in excesses)

    def _excesses(self, network: Castle, x: Tensor) -> dict[str, Tensor]:
        value = self._value(network, x)
        found = {text: side * (value - limit) for text, (side, limit) in self._limits.items()}
        for sign in self._signs:
            low, high = x.clone(), x.clone()
            if sign.ends is None:
                high[:, sign.block] += STEP
            else:
                low[:, sign.block], high[:, sign.block] = x.new_tensor(sign.ends)
            rise = self._value(network, high, odds=True) - self._value(network, low, odds=True)
            found[sign.statement] = -sign.direction * rise / (STEP if sign.ends is None else 1)
        return found

    def _value(self, network: Castle, x: Tensor, *, odds: bool = False) -> Tensor:
        outputs = network.predict(x, self._target)
        if not self._column.states:
            return outputs[:, 0]
        logit = outputs[:, self._column.positive] - outputs[:, 1 - self._column.positive]
        return logit if odds else logit.sigmoid()
