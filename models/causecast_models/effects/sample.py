"""The rows that a design analyses, read from the user's table and checked."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, fields, replace
from functools import cached_property
from typing import Any, Generic, Self, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from causecast_models.arrays import Bools, Floats, Ints
from causecast_models.effects.encoding import Encoding
from causecast_models.effects.terms import Factor, Term, columns_of, parse_term
from causecast_models.effects.trials.assignment import Assignment
from causecast_models.errors import (
    InvalidInput,
    Unanswerable,
    invalid_option,
    listing,
    quote,
    unknown,
)
from causecast_models.notes import Note
from causecast_models.stats.design import Design
from causecast_models.tables import Table
from causecast_models.tables.audit import Audit, TableOptions, audit_table
from causecast_models.tables.names import match_levels

LABELS = ("by", "exact", "strata", "unit")
"""The options whose columns only group the rows."""
DAY = r"^(?P<day>\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4})(?:$|[ T])"


@dataclass(frozen=True)
class CovariateOptions(TableOptions):
    """What `select_rows` needs. Each design's options inherit from this."""

    treatment: str = ""
    covariates: tuple[str, ...] = ()
    outcome: str = ""
    _: KW_ONLY
    event_level: str = ""
    """Which of the outcome's two levels is the event."""


@dataclass(frozen=True)
class Sample:
    """Every array has one value for each row. A design may subclass this to add its own."""

    rows: Ints
    """Positions in the user's table."""
    treatment: NDArray[Any]
    """Whatever the design takes it to be: yes and no, an arm's code, or a dose."""
    outcome: Floats
    """Zeros, if the study has none."""
    design: Design
    sampling: Floats
    """Sampling weights with a mean of 1."""
    clusters: Ints | None
    _: KW_ONLY
    trial: Assignment | None = None

    def count(self, rows: Bools) -> int:
        """The units that these rows stand for."""
        return round(self.trial.units[rows].sum()) if self.trial else int(rows.sum())

    def plain_mean(self, rows: Bools) -> float:
        """Of the outcome or, for a ratio metric, the ratio of totals."""
        weights, amounts = self.sampling * rows, self.trial.denominator if self.trial else None
        total = weights.sum() if amounts is None else weights @ amounts
        return float(weights @ self.outcome / total)

    def take(self, rows: Ints) -> Self:
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        parts = {name: one.take(rows) for name, one in values.items() if one is not None}
        parts["sampling"] /= parts["sampling"].mean()
        return replace(self, **parts)

    @property
    def arms(self) -> tuple[Bools, ...]:
        """The rows of each arm that is compared. A design with no arms has one of all rows."""
        return (np.ones(len(self.rows), bool),)

    @property
    def groupings(self) -> tuple[Ints, ...]:
        """Codes that tie rows together, and whose labels must not matter."""
        return () if self.clusters is None else (self.clusters,)

    @cached_property
    def has_binary_outcome(self) -> bool:
        is_ratio = self.trial is not None and self.trial.denominator is not None
        return not is_ratio and bool(((self.outcome == 0) | (self.outcome == 1)).all())


AnySample = TypeVar("AnySample", bound=Sample)


@dataclass(frozen=True)
class Reading(Generic[AnySample]):
    sample: AnySample
    encoding: Encoding
    table: Table
    """The rows that were kept."""
    notes: tuple[Note, ...]


@dataclass(frozen=True)
class Selection:
    table: Table
    """The rows that were kept."""
    terms: Sequence[Term]
    audit: Audit
    event_level: str = ""
    roles: frozenset[str] = frozenset()
    """The columns that have a part other than as covariates."""
    frequency_weights: str = ""

    @property
    def rows(self) -> Ints:
        return self.audit.rows

    @property
    def units(self) -> Floats | None:
        """[row]: with frequency weights, the units that it stands for. See `repeat_rows`."""
        return self.table.numbers(self.frequency_weights) if self.frequency_weights else None

    def count(self) -> int:
        return len(self.rows) if (units := self.units) is None else round(units.sum())

    @property
    def notes(self) -> tuple[Note, ...]:
        """What the audit found, and what was assumed in reading the columns so far."""
        return (*self.audit.notes, *dict.fromkeys(self.table.notes))

    def imputations(self) -> Iterator["Selection"]:
        """This selection or, if it has gaps to impute, a completed one for each imputation."""
        return (replace(self, table=table) for table in self.audit.completed())

    def read(
        self, kind: type[AnySample], *, outcome: str = "", weights: str = "", **arrays: Any
    ) -> Reading[AnySample]:
        """`outcome` and `weights` name columns. `arrays` are the `treatment` and any
        fields that `kind` adds."""
        table = self.table
        outcomes = (
            read_outcome(table, outcome, self.event_level) if outcome else np.zeros(len(table))
        )
        encoding = Encoding.of(table, self.terms, self.audit.categorical)
        sampling = _read_weights(table, weights) if weights else np.ones(len(table))
        sampling = sampling if (units := self.units) is None else sampling * units
        sample = kind(
            rows=self.rows,
            outcome=outcomes,
            design=Design.of(*encoding.encode(table)),
            clusters=self.audit.clusters,
            sampling=sampling / sampling.mean(),
            **arrays,
        )
        return Reading(sample, encoding, table, self.notes)


def scores_design(*scores: Floats) -> Design:
    """A design whose columns are a few learned scores, which stand for all the covariates."""
    names = tuple(f"score {index}" for index in range(len(scores)))
    return Design.of(names, np.vstack([np.ones(len(scores[0])), *scores]))


def select_rows(
    table: Table,
    options: CovariateOptions,
    roles: Mapping[str, str],
    shared: Mapping[str, Sequence[str]] | None = None,
    *,
    fill: str = "",
) -> Selection:
    """Checks the columns' names, and audits the table.

    Both mappings go from an option's name to the columns that it names. A column in `roles` may
    have no other use, and one in `shared` may also be a covariate. Empty names are skipped. The
    audit judges the covariates against the roles called `treatment` and `outcome`. `fill` is what
    to do about the covariates' gaps if the user does not say.
    """
    named = {
        option: [table.resolve(name, field=option) for name in filter(None, names)]
        for option, names in (shared or {}).items()
    }
    labels = [name for option in LABELS for name in named.pop(option, [])]
    others = [name for names in named.values() for name in names]
    terms = list(dict.fromkeys(parse_term(text, table) for text in options.covariates))
    roles = {**roles, "frequency_weights": vars(options).get("frequency_weights", "")}
    roles = {role: table.resolve(name, field=role) for role, name in roles.items() if name}
    covariates = columns_of(terms)
    cluster = options.cluster and table.resolve(options.cluster, field="cluster")
    used = [*roles.values(), *covariates, *others, *labels, cluster]
    for role, name in roles.items():
        if used.count(name) > 1:
            raise invalid_option(role, f"is {quote(name)}, which cannot have another part too")

    parts = frozenset({*roles.values(), *others, *labels, cluster} - {*covariates})
    counts = roles.pop("frequency_weights", "")
    treatment, outcome = roles.pop("treatment", ""), roles.pop("outcome", "")
    others += roles.values()
    audit = audit_table(
        table,
        options,
        covariates,
        treatment=treatment,
        outcome=outcome,
        others=others,
        labels=labels,
        amounts=[factor.column for term in terms for factor in term if factor.operation],
        fill=fill,
    )
    terms += [(Factor(name),) for name in audit.indicators]
    return Selection(audit.table, terms, audit, options.event_level, parts, counts)


def read_level(table: Table, name: str, level: str, role: str, option: str) -> Bools:
    """Which rows have this one of the column's two levels."""
    labels = table.labels(name)
    if len(labels.names) > 2:
        raise InvalidInput(
            "NOT_BINARY",
            f"{quote(name)} has {len(labels.names):,} levels: {listing(labels.names)}. Keep only "
            "the two to compare.",
            field=role,
        )
    if (code := match_levels([level], labels.names)[0]) < 0:
        raise unknown("level", level, labels.names, field=option)
    return np.asarray(labels.codes == code)


def read_outcome(table: Table, name: str, event_level: str = "") -> Floats:
    if event_level:
        values = read_level(table, name, event_level, "outcome", "event_level") * 1.0
    elif table.is_categorical(name):
        advice = "An outcome is a number, yes and no, or two words with one named as event_level."
        values = table.binary(name, advice) * 1.0
    else:
        values = read_amounts(table, name)
    check_varies(values, name)
    return values


def read_amounts(table: Table, name: str) -> Floats:
    """Numbers whose squares cannot overflow."""
    values = table.numbers(name)
    table.refuse_rows(name, np.abs(values) > 1e100, "NOT_A_NUMBER", "is too large; rescale it.")
    return values


def read_denominator(table: Table, name: str) -> Floats | None:
    if not name:
        return None
    amounts = read_amounts(table, name)
    is_wrong = (amounts < 0) | (not amounts.any())
    table.refuse_rows(name, is_wrong, "INVALID_WEIGHT", "is no amount to divide by.")
    return amounts


def read_strata(table: Table, names: Sequence[str]) -> Ints:
    """A code for each combination of the columns' levels. A date and time counts as its day."""
    strata = np.zeros(len(table), np.int64)
    for name in names:
        days = read_days(table, name)
        codes = table.labels(name).codes if days is None or np.isnan(days).any() else days
        strata = np.unique(strata * (codes.max() + 1) + codes, return_inverse=True)[1]
    return strata


def read_days(table: Table, name: str) -> Floats | None:
    """A code for each day, or NaN for a gap, if every other cell is a date. The codes rise with the
    day's spelling."""
    values = table.values(name)
    first = values.drop_null()[:1].cast(pa.large_string())
    if not pc.any(pc.match_substring_regex(first, DAY)).as_py():
        return None
    days = pc.struct_field(pc.extract_regex(values.cast(pa.large_string()), DAY), "day")
    codes = np.where(days.is_null(), np.nan, np.asarray(pc.rank(days, tiebreaker="dense")))
    return codes if days.null_count == values.null_count else None


def check_varies(outcome: Floats, name: str) -> None:
    if outcome.min() == outcome.max():
        raise Unanswerable(
            "OUTCOME_CONSTANT",
            f"{quote(name)} is {outcome[0]:g} in every row, so there is no effect to estimate.",
            field="outcome",
        )


def _read_weights(table: Table, name: str) -> Floats:
    weights = table.numbers(name)
    complaint = "is not above zero. Drop rows that have no weight."
    table.refuse_rows(name, weights <= 0, "INVALID_WEIGHT", complaint)
    return weights
