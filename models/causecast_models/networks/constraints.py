"""Range and monotonicity constraints on the prediction, as hinge penalties."""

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

# Judgements. Lengths are in standard deviations.
WEIGHT, HINGE_MARGIN = 5, 0.01
STEP = 0.1
"""The finite difference that measures a slope."""
JITTER = 0.3
"""The noise in a second copy of each batch, so that constraints also hold between its rows."""


@dataclass(frozen=True)
class Violation:
    statement: str
    share: float
    """The share of held-out rows that break the statement."""


@dataclass(frozen=True)
class _Sign:
    statement: str
    direction: int
    block: slice
    ends: Floats | None
    """For a binary input, the encodings of its negative and its positive state."""


class Constraints:
    def __init__(self, options: NetworkOptions, layout: Layout, target: int, inputs: Bools) -> None:
        self._target, self._column = target, layout.columns[target]
        states, subject = self._column.states, self._column.name
        if states and (options.signs or {options.lowest, options.highest} != {None}):
            if len(states) > 2:
                complaint = "and ranges need a number or two classes as the target"
                raise invalid_option("signs", complaint)
            if not options.positive and meaning(states[self._column.positive]) != 1:
                complaint = f"must say which of {listing(states)} the signs and ranges are about"
                raise invalid_option("positive", complaint)
            subject = f"P({subject} = {states[self._column.positive]})"
        self._limits = {
            f"{subject} {relation} {limit:g}": (side, (limit - self._column.mean) / self._column.sd)
            for relation, side, limit in ((">=", -1, options.lowest), ("<=", 1, options.highest))
            if limit is not None
        }
        self._signs = []
        for name, sign in sorted(options.signs.items()):
            column = layout.columns[node := find(name, layout.names, "column", field="signs")]
            if not inputs[node] or len(column.states) > 2:
                why = "has over two states" if inputs[node] else "is not a permitted input"
                raise invalid_option("signs", f"names {quote(name)}, which {why}")
            both = np.array([1 - column.positive, column.positive])
            ends = column.encode(both) if column.states else None
            statement = f"{subject} never {'falls' if sign == '+' else 'rises'} with {column.name}"
            statement += f" = {column.states[column.positive]}" if column.states else ""
            self._signs.append(_Sign(statement, 1 if sign == "+" else -1, layout.block(node), ends))

    def __bool__(self) -> bool:
        return bool(self._limits or self._signs)

    def penalty(self, network: Castle, x: Tensor) -> Tensor:
        x = torch.cat([x, x + JITTER * torch.randn_like(x)])
        excesses = self._excesses(network, x).values()
        return WEIGHT * torch.stack([(e + HINGE_MARGIN).relu().mean() for e in excesses]).sum()

    def violations(self, network: Castle, x: Tensor) -> tuple[Violation, ...]:
        excesses = self._excesses(network, x).items()
        return tuple(Violation(text, float((e > 0).float().mean())) for text, e in excesses)

    def _excesses(self, network: Castle, x: Tensor) -> dict[str, Tensor]:
        """For each statement, how far each row is past it: positive where it is broken."""
        value = self._value(network, x)
        found = {text: side * (value - limit) for text, (side, limit) in self._limits.items()}
        for sign in self._signs:
            low, high = x.clone(), x.clone()
            if sign.ends is None:
                high[:, sign.block] += STEP
            else:
                low[:, sign.block], high[:, sign.block] = x.new_tensor(sign.ends)
            after, before = (self._value(network, end, as_logit=True) for end in (high, low))
            rise = after - before
            found[sign.statement] = -sign.direction * rise / (STEP if sign.ends is None else 1)
        return found

    def _value(self, network: Castle, x: Tensor, *, as_logit: bool = False) -> Tensor:
        outputs = network.predict(x, self._target)
        if not self._column.states:
            return outputs[:, 0]
        logit = outputs[:, self._column.positive] - outputs[:, 1 - self._column.positive]
        return logit if as_logit else logit.sigmoid()
