"""The treatments: when an event type counts as applied, or how much of it there was."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, replace

import numpy as np

from causecast_models.arrays import Bools, Floats
from causecast_models.errors import InvalidInput, invalid_option, quote
from causecast_models.tables.names import find

KINDS = ("occurs", "surge", "amount")
TIMINGS = ("immediate", "lagged")
MIN_PERSISTENCE = 0.5  # A judgement: spells that end at random then last over two periods.
RARE_ZEROS = 0.01
"""An amount that is 0 less often than this, such as a price, is taken to be missing there."""


@dataclass(frozen=True)
class Treatment:
    event_type: str
    kind: str
    timing: str = ""
    """`immediate` is set before its period's events, and may act on them. `lagged` may react to
    them. If the user has not said, it is read as lagged."""
    floor: float = 0.0
    """Added to an amount that can be 0, before its logarithm is taken."""

    @property
    def is_amount(self) -> bool:
        return self.kind == "amount"

    @property
    def first_lead(self) -> int:
        return int(self.timing != "immediate")

    def applied(self, counts: Floats, usual: Floats, surge_ratio: float) -> Bools:
        """To the networks, an amount is applied while it is above its `usual` recent level."""
        if self.is_amount:
            return counts > usual * (1 + 1e-6)
        if self.kind == "occurs":
            return counts >= 1
        # The margin keeps rounding from deciding a count that is exactly at the limit.
        return (counts >= 1) & (counts >= surge_ratio * usual * (1 - 1e-6))

    def is_given(self, values: Floats) -> Bools:
        """False for the rare 0 of an amount such as a price."""
        return np.asarray((values + self.floor > 0) | (not self.is_amount))

    def dose(self, values: Floats) -> Floats:
        """The scale on which effects are nearly linear: an amount's logarithm, or else 0 and 1."""
        return np.log(np.maximum(values + self.floor, 1e-30)) if self.is_amount else values

    def value(self, doses: Floats) -> Floats:
        """The reverse of `dose`."""
        return np.maximum(np.exp(doses) - self.floor, 0) if self.is_amount else doses


def stays_on(applied: Bools) -> bool:
    """Whether a treatment comes in spells, from [period, place].

    Once applied it is then far likelier to go on than, once lifted, to come straight back. Events
    that merely bunch in hot places and times do both alike.
    """
    before, last, now = applied[:-2], applied[1:-1], applied[2:]
    going_on = np.sum(last & now) / max(int(last.sum()), 1)
    coming_back = np.sum(before & ~last & now) / max(int(np.sum(before & ~last)), 1)
    return bool(going_on - coming_back > MIN_PERSISTENCE and not applied.all())


def choose_treatments(
    asked: Mapping[str, str] | None,
    timing: Mapping[str, str],
    types: Sequence[str],
    outcome: str,
    counts: Floats,
    amounts: Set[str],
) -> tuple[Treatment, ...]:
    """From [period, place, type], with NaN where nothing was reported. A type that has fractions,
    one of the `amounts`, is a treatment only if it is asked for."""
    if asked is None:
        asked = dict.fromkeys((name for name in types if name not in {outcome, *amounts}), "")
    chosen = {}
    for name, kind in asked.items():
        index = find(name, types, "event type", field="treatments")
        if types[index] == outcome:
            message = f"{quote(name)} is the outcome, so it cannot be a treatment too."
            raise InvalidInput("INVALID_OPTION", message, field="treatments")
        stated = KINDS[find(kind, KINDS, "treatment kind", field="treatments")] if kind else ""
        if types[index] in amounts and stated not in ("", "amount"):
            problem = f"has {quote(name)}, which has fractions. Give it the kind 'amount', or give"
            raise invalid_option("treatments", f"{problem} its column as 0 and 1")
        stated = "amount" if types[index] in amounts else stated
        chosen[index] = _treatment(types[index], stated, counts[..., index])
    for name, when in timing.items():
        names = [one.event_type for one in chosen.values()]
        index = list(chosen)[find(name, names, "treatment", field="timing")]
        chosen[index] = replace(
            chosen[index], timing=TIMINGS[find(when, TIMINGS, "timing", field="timing")]
        )
    return tuple(chosen[index] for index in sorted(chosen))


def _treatment(name: str, kind: str, values: Floats) -> Treatment:
    """A column of 0 and 1 `occurs`. With no `kind` given, so does one that is usually absent, or is
    one event in each period of a spell. Any other must `surge`."""
    present = values > 0
    if np.all(values[present] == 1):
        return Treatment(name, "occurs")
    if kind == "amount":
        floor = np.median(values[present]) / 2 if np.mean(values <= 0) > RARE_ZEROS else 0
        return Treatment(name, kind, floor=float(floor))
    is_state = stays_on(present) and np.median(values[present]) == 1
    return Treatment(name, kind or ("occurs" if present.mean() < 0.5 or is_state else "surge"))
