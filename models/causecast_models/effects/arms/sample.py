"""A sample whose rows each belong to one of several arms."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from causecast_models.arrays import Bools, Ints
from causecast_models.effects.binary.sample import MIN_PER_ARM
from causecast_models.effects.sample import Sample
from causecast_models.errors import InvalidInput, Unanswerable, invalid_option, listing, quote
from causecast_models.stats.encoding import indicators
from causecast_models.tables import Table
from causecast_models.tables.labels import Labels
from causecast_models.tables.names import locate

MAX_ARMS = 30
"""Each arm has a model of its own, and more levels are usually an amount. A judgement."""


@dataclass(frozen=True)
class ArmsSample(Sample):
    treatment: Ints
    """The control is 0."""

    @cached_property
    def members(self) -> Bools:
        """[arm, row]"""
        return indicators(self.treatment, int(self.treatment.max()) + 1).T

    @property
    def arms(self) -> tuple[Bools, ...]:
        return tuple(self.members)


def read_arms(table: Table, name: str, control: str) -> Labels:
    """The control comes first, and then the other arms by name or by number."""
    labels = table.labels(name)
    sizes = np.bincount(labels.codes)
    if not 2 <= len(sizes) <= MAX_ARMS:
        advice = " For an amount, use estimate_dose_response." * (len(sizes) > MAX_ARMS)
        message = f"A study compares 2 to {MAX_ARMS} arms, and {quote(name)} has {len(sizes):,}."
        raise InvalidInput("NOT_ARMS", message + advice, field="treatment")
    if not control:
        raise invalid_option("control", f"must name one of the arms: {listing(labels.names)}")
    (first,) = locate([control], labels.names, "level", field="control")
    if small := [labels.names[arm] for arm in np.flatnonzero(sizes < MIN_PER_ARM)]:
        raise Unanswerable(
            "TOO_FEW_ROWS",
            f"Each arm needs {MIN_PER_ARM} rows, and there are fewer in {listing(small)}. "
            "Merge such an arm with another, or leave its rows out.",
            field="treatment",
        )
    keys = np.arange(len(sizes), dtype=float)
    if not table.is_categorical(name):
        keys[labels.codes] = table.numbers(name)
    keys[first] = -np.inf
    order = np.argsort(keys)
    return Labels(np.argsort(order)[labels.codes], tuple(labels.names[arm] for arm in order))
