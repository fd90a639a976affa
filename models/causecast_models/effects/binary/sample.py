"""A sample whose rows are either treated or controls."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from causecast_models.arrays import Bools, Ints
from causecast_models.effects.binary.options import Columns, StudyOptions
from causecast_models.effects.sample import Reading, Sample, Selection, read_level, select_rows
from causecast_models.errors import Unanswerable
from causecast_models.tables import Table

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


def select_columns(table: Table, columns: Columns, *, fill: str = "") -> Selection:
    """A study's options add weights, subgroups and strata to the plain columns."""
    study = _as_study(columns)
    roles = {"treatment": columns.treatment, "outcome": columns.outcome}
    shared = {"weights": (study.weights,), "by": (study.by,), "exact": study.exact}
    return select_rows(table, columns, roles, shared, fill=fill)


def _as_study(columns: Columns) -> StudyOptions:
    return columns if isinstance(columns, StudyOptions) else StudyOptions(columns.treatment)


def read_sample(selection: Selection, columns: Columns) -> Reading[BinarySample]:
    study = _as_study(columns)
    treated = read_treatment(selection.table, columns.treatment, columns.treated_level)
    strata = np.zeros(len(treated), np.int64)
    for name in study.exact:
        codes = selection.table.labels(name).codes
        strata = np.unique(strata * (codes.max() + 1) + codes, return_inverse=True)[1]
    return selection.read(
        BinarySample,
        outcome=columns.outcome,
        weights=study.weights,
        treatment=treated,
        strata=strata,
    )


def read_treatment(table: Table, name: str, treated_level: str) -> Bools:
    if not treated_level:
        return _check_arms(table.binary(name, "Recode it, or name the treated_level."))
    return _check_arms(read_level(table, name, treated_level, "treatment", "treated_level"))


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
