"""When an event type counts as a treatment having been applied."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass

import numpy as np

from causecast_models.arrays import Bools, Floats
from causecast_models.errors import InvalidInput, invalid_option, quote
from causecast_models.tables.names import find

KINDS = ("occurs", "surge")
LEAST_PERSISTENCE = 0.5  # A judgement: spells that end at random then last over two periods.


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


def stays_on(applied: Bools) -> bool:
    """Whether a treatment comes in spells, from [period, place].

    Once applied it is then far likelier to go on than, once lifted, to come straight back. Events
    that merely bunch in hot places and times do both alike.
    """
    before, last, now = applied[:-2], applied[1:-1], applied[2:]
    going_on = np.sum(last & now) / max(int(last.sum()), 1)
    coming_back = np.sum(before & ~last & now) / max(int(np.sum(before & ~last)), 1)
    return bool(going_on - coming_back > LEAST_PERSISTENCE and not applied.all())


def choose_treatments(
    asked: Mapping[str, str] | None,
    types: Sequence[str],
    outcome: str,
    counts: Floats,
    amounts: Set[str],
) -> tuple[Treatment, ...]:
    """With no kind given, a type `occurs` if it is usually absent, or is one event in each period
    of a spell. Any other must `surge`. An amount is no treatment."""
    if asked is None:
        asked = dict.fromkeys((name for name in types if name not in {outcome, *amounts}), "")
    chosen = {}
    for name, kind in asked.items():
        index = find(name, types, "event type", field="treatments")
        if types[index] == outcome:
            message = f"{quote(name)} is the outcome, so it cannot be a treatment too."
            raise InvalidInput("INVALID_OPTION", message, field="treatments")
        if types[index] in amounts:
            raise invalid_option(
                "treatments",
                f"has {quote(name)}, which is an amount. A treatment is applied or not: give it as "
                "0 and 1, or give the amount as a covariate and use forecast(covariates=...)",
            )
        present = counts[..., index] > 0
        is_state = stays_on(present) and np.median(counts[..., index][present]) == 1
        inferred = "occurs" if present.mean() < 0.5 or is_state else "surge"
        stated = KINDS[find(kind, KINDS, "treatment kind", field="treatments")] if kind else ""
        chosen[index] = Treatment(types[index], stated or inferred)
    return tuple(chosen[index] for index in sorted(chosen))
