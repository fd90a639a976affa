"""A sample whose rows are either treated or controls."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from causecast_models.arrays import Bools, Ints
from causecast_models.effects.binary.options import Columns, StudyOptions
from causecast_models.effects.sample import Reading, Sample, select_rows
from causecast_models.errors import InvalidInput, Unanswerable, listing, quote
from causecast_models.tables import Table
from causecast_models.tables.names import locate

ARMS = ("control", "treated")
"""The order of every pair in this package."""
FEWEST_PER_ARM = 5
"""A judgement, not tuned."""


@dataclass(frozen=True)
class BinarySample(Sample):
    treatment: Bools
    strata: Ints
    """Rows are matched only within a stratum."""

    def __post_init__(self) -> None:
        _check_arms(self.treated)

    def take(self, rows: Ints) -> Self:
        _check_arms(self.treated[rows])
        return super().take(rows)

    @property
    def treated(self) -> Bools:
        return self.treatment

    @property
    def arms(self) -> tuple[Bools, Bools]:
        return ~self.treated, self.treated

    @property
    def groupings(self) -> tuple[Ints, ...]:
        return self.strata, *super().groupings


def read_sample(table: Table, columns: Columns) -> Reading[BinarySample]:
    """A study's options add weights and strata to the plain columns."""
    weights, by, exact = (
        (columns.weights, columns.by, columns.exact)
        if isinstance(columns, StudyOptions)
        else ("", "", ())
    )
    roles = {"treatment": columns.treatment, "outcome": columns.outcome}
    shared = {"weights": (weights,), "by": (by,), "exact": exact}
    selection = select_rows(table, columns, roles, shared)
    treated = read_treatment(selection.table, columns.treatment, columns.treated_level)
    strata = np.zeros(len(treated), np.int64)
    for name in exact:
        codes = selection.table.labels(name).codes
        strata = np.unique(strata * (codes.max() + 1) + codes, return_inverse=True)[1]
    return selection.read(
        BinarySample,
        outcome=columns.outcome,
        weights=weights,
        treatment=treated,
        strata=strata,
    )


def read_treatment(table: Table, name: str, treated_level: str) -> Bools:
    if not treated_level:
        return _check_arms(table.binary(name, "Recode it, or name the treated_level."))
    labels = table.labels(name)
    if len(labels.names) > 2:
        raise InvalidInput(
            "NOT_BINARY",
            f"{quote(name)} has {len(labels.names):,} levels: {listing(labels.names)}. Keep only "
            "the two to compare.",
            field="treatment",
        )
    (level,) = locate([treated_level], labels.names, "level", field="treated_level")
    return _check_arms(labels.codes == level)


def _check_arms(is_treated: Bools) -> Bools:
    treated, controls = int(is_treated.sum()), int((~is_treated).sum())
    if min(treated, controls) < FEWEST_PER_ARM:
        raise Unanswerable(
            "TOO_FEW_ROWS",
            f"There are {treated:,} treated and {controls:,} control rows, and an estimate needs "
            f"{FEWEST_PER_ARM} of each.",
            field="treatment",
        )
    return is_treated
