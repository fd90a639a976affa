"""When an event type counts as a treatment having been applied."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from causecast_models.arrays import Bools, Floats
from causecast_models.errors import InvalidInput, quote
from causecast_models.tables.names import find

KINDS = ("occurs", "surge")


@dataclass(frozen=True)
class Treatment:
    event_type: str
    kind: str

    def applied(self, counts: Floats, surge: Floats) -> Bools:
        """`surge` is the count at which a surge begins."""
        if self.kind == "occurs":
            return counts >= 1
        # The margin keeps rounding from deciding a count that is exactly at the limit.
        return (counts >= 1) & (counts >= surge * (1 - 1e-6))


def choose_treatments(
    asked: Mapping[str, str] | None, types: Sequence[str], outcome: str, counts: Floats
) -> tuple[Treatment, ...]:
    """With no kind given, a type that is usually absent `occurs`, and any other must `surge`."""
    if asked is None:
        asked = dict.fromkeys((name for name in types if name != outcome), "")
    chosen = {}
    for name, kind in asked.items():
        index = find(name, types, "event type", field="treatments")
        if types[index] == outcome:
            message = f"{quote(name)} is the outcome, so it cannot be a treatment too."
            raise InvalidInput("INVALID_OPTION", message, field="treatments")
        inferred = "occurs" if np.mean(counts[..., index] > 0) < 0.5 else "surge"
        stated = KINDS[find(kind, KINDS, "treatment kind", field="treatments")] if kind else ""
        chosen[index] = Treatment(types[index], stated or inferred)
    return tuple(chosen[index] for index in sorted(chosen))
