"""A sample whose rows are either treated or controls."""

from dataclasses import dataclass, replace
from typing import Self

from causecast_models.arrays import Bools, Ints
from causecast_models.effects.binary.options import Columns, StudyOptions
from causecast_models.effects.sample import (
    Reading,
    Sample,
    Selection,
    read_level,
    read_strata,
    select_rows,
)
from causecast_models.errors import Unanswerable
from causecast_models.tables import Table
from causecast_models.tables.audit.categories import has_tails
from causecast_models.tables.audit.columns import Column

ARMS = ("control", "treated")
"""The order of every pair in this package."""
MIN_PER_ARM = 5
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
    shared |= study.trial_columns
    selection = select_rows(table, columns, roles, shared, fill=fill)
    if study is columns and study.is_learned and (amounts := _rough_amounts(selection, columns)):
        columns = replace(columns, numeric=(*columns.numeric, *amounts))
        selection = select_rows(table, columns, roles, shared, fill=fill)
    return selection


def _rough_amounts(selection: Selection, columns: Columns) -> list[str]:
    """Numbers that the audit read as categories since no line fits them, but that thin out at the
    ends as amounts do. A learned model follows their steps, and gains from their order."""
    table = selection.table
    declared = {table.resolve(name, field="categorical") for name in columns.categorical}
    found = [name for name in selection.audit.categorical if name not in declared]
    return [name for name in found if has_tails(Column.read(table, name))]


def _as_study(columns: Columns) -> StudyOptions:
    return columns if isinstance(columns, StudyOptions) else StudyOptions(columns.treatment)


def read_sample(selection: Selection, columns: Columns) -> Reading[BinarySample]:
    study = _as_study(columns)
    treated = read_treatment(selection.table, columns.treatment, columns.treated_level)
    return selection.read(
        BinarySample,
        outcome=columns.outcome,
        weights=study.weights,
        treatment=treated,
        strata=read_strata(selection.table, study.exact),
    )


def read_treatment(table: Table, name: str, treated_level: str) -> Bools:
    if not treated_level:
        return _check_arms(table.binary(name, "Recode it, or name the treated_level."))
    return _check_arms(read_level(table, name, treated_level, "treatment", "treated_level"))


def _check_arms(is_treated: Bools) -> Bools:
    treated, controls = int(is_treated.sum()), int((~is_treated).sum())
    if min(treated, controls) < MIN_PER_ARM:
        raise Unanswerable(
            "TOO_FEW_ROWS",
            f"There are {treated:,} treated and {controls:,} control rows, and an estimate needs "
            f"{MIN_PER_ARM} of each.",
            field="treatment",
        )
    return is_treated
