"""The rows of a study, read from the user's table and checked."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce

import numpy as np

from causecast_models.arrays import Bools, Floats, Ints
from causecast_models.effects.binary.options import Columns, StudyOptions
from causecast_models.effects.encoding import Encoding
from causecast_models.effects.terms import parse_term
from causecast_models.errors import InvalidInput, Unanswerable, invalid_option, listing, quote
from causecast_models.notes import Note
from causecast_models.stats.design import Design
from causecast_models.tables import Table
from causecast_models.tables.names import locate

FEWEST_PER_ARM = 5
FEWEST_CLUSTERS = 10


@dataclass(frozen=True)
class Sample:
    rows: Ints
    """Positions in the user's table."""
    treated: Bools
    outcome: Floats
    """Zeros, if the study has none."""
    design: Design
    sampling: Floats
    """Sampling weights with a mean of 1."""
    strata: Ints
    """Rows match only within one."""
    clusters: Ints | None = None

    def __post_init__(self) -> None:
        _check_arms(self.treated)

    def take(self, rows: Ints) -> "Sample":
        _check_arms(self.treated[rows])
        return Sample(
            self.rows[rows],
            self.treated[rows],
            self.outcome[rows],
            self.design.take(rows),
            self.sampling[rows] / self.sampling[rows].mean(),
            self.strata[rows],
            None if self.clusters is None else self.clusters[rows],
        )

    @property
    def arms(self) -> tuple[Bools, Bools]:
        """Controls, then treated: the order of every pair in this package."""
        return ~self.treated, self.treated

    @cached_property
    def is_binary(self) -> bool:
        return bool(((self.outcome == 0) | (self.outcome == 1)).all())


@dataclass(frozen=True)
class Reading:
    sample: Sample
    encoding: Encoding
    table: Table
    """The rows that were kept."""
    notes: tuple[Note, ...]


def _check_arms(is_treated: Bools) -> None:
    treated, controls = int(is_treated.sum()), int((~is_treated).sum())
    if min(treated, controls) < FEWEST_PER_ARM:
        raise Unanswerable(
            "TOO_FEW_ROWS",
            f"There are {treated:,} treated and {controls:,} control rows, and an estimate needs "
            f"{FEWEST_PER_ARM} of each.",
            field="treatment",
        )


def check_varies(outcome: Floats, name: str) -> None:
    if outcome.min() == outcome.max():
        raise Unanswerable(
            "OUTCOME_CONSTANT",
            f"{quote(name)} is {outcome[0]:g} in every row, so there is no effect to estimate.",
            field="outcome",
        )


def read_sample(table: Table, columns: Columns, others: Sequence[str] = ()) -> Reading:
    """`others` are further columns in which a missing value drops the row."""
    terms = list(dict.fromkeys(parse_term(text, table) for text in columns.covariates))
    categorical = [table.resolve(name, field="categorical") for name in columns.categorical]
    roles = {"treatment": columns.treatment, "outcome": columns.outcome}
    roles = {role: table.resolve(name, field=role) for role, name in roles.items() if name}
    used = [*roles.values(), *{f.column for term in terms for f in term}, *others]
    for role, name in roles.items():
        if used.count(name) > 1:
            raise invalid_option(role, f"is {quote(name)}, which cannot have another part too")

    rows, notes = np.arange(len(table)), []
    if columns.drop_missing and (gaps := reduce(np.logical_or, map(table.missing, used))).any():
        message = f"{gaps.sum():,} of {len(table):,} rows had missing values and were dropped."
        notes.append(Note("ROWS_DROPPED", f"{message} The estimate is for the rest."))
        table, rows = table.without(gaps), rows[~gaps]

    treated = _treatment(table, columns)
    _check_arms(treated)
    outcome = _outcome(table, columns.outcome) if columns.outcome else np.zeros(len(rows))
    encoding = Encoding.of(table, terms, categorical)
    design = Design.of(*encoding.encode(table))
    sample = Sample(
        rows, treated, outcome, design, np.ones(len(rows)), np.zeros(len(rows), np.int64)
    )
    return Reading(sample, encoding, table, (*notes, *dict.fromkeys(table.notes)))


def read_study_sample(table: Table, options: StudyOptions) -> Reading:
    named = {"cluster": [options.cluster], "weights": [options.weights], "by": [options.by]}
    named["exact"] = list(options.exact)
    others = [table.resolve(n, field=role) for role, names in named.items() for n in names if n]
    reading = read_sample(table, options, others)
    table, sample = reading.table, reading.sample
    for name in options.exact:
        codes = table.labels(name).codes
        strata = np.unique(sample.strata * (codes.max() + 1) + codes, return_inverse=True)[1]
        sample = replace(sample, strata=strata)
    if options.cluster:
        sample = replace(sample, clusters=table.labels(options.cluster).codes)
    if options.weights:
        weights = table.numbers(options.weights)
        complaint = "is not above zero. Drop rows that have no weight."
        table.refuse_rows(options.weights, weights <= 0, "INVALID_WEIGHT", complaint)
        sample = replace(sample, sampling=weights / weights.mean())
    return replace(reading, sample=sample)


def _treatment(table: Table, columns: Columns) -> Bools:
    if not columns.treated_level:
        return table.binary(columns.treatment, "Recode it, or name the treated_level.")
    labels = table.labels(columns.treatment)
    if len(labels.names) > 2:
        raise InvalidInput(
            "NOT_BINARY",
            f"{quote(columns.treatment)} has {len(labels.names):,} levels: "
            f"{listing(labels.names)}. Keep only the two to compare.",
            field="treatment",
        )
    (level,) = locate([columns.treated_level], labels.names, "level", field="treated_level")
    return np.asarray(labels.codes == level)


def _outcome(table: Table, name: str) -> Floats:
    advice = "An outcome is a number, or yes and no."
    values = table.binary(name, advice) * 1.0 if table.is_categorical(name) else table.numbers(name)
    check_varies(values, name)
    table.refuse_rows(name, np.abs(values) > 1e100, "NOT_A_NUMBER", "is too large; rescale it.")
    return values
