"""The audit's entry point: apply what the user said, then look for what would mislead a fit."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from causecast_models.arrays import Ints
from causecast_models.errors import InvalidInput, listing, quote
from causecast_models.notes import Note
from causecast_models.tables.audit import gaps, missing_codes
from causecast_models.tables.audit.categories import find_categories
from causecast_models.tables.audit.columns import Column
from causecast_models.tables.audit.imputation import IMPUTATIONS, impute
from causecast_models.tables.audit.leakage import refuse_leaks
from causecast_models.tables.audit.missing_codes import find_codes, has_remote_zero, uncorroborated
from causecast_models.tables.audit.options import TableOptions
from causecast_models.tables.audit.units import find_units
from causecast_models.tables.audit.view import View
from causecast_models.tables.table import Table

MIN_INFORMATION = 0.4  # A judgement.
MIN_ROWS = 20
"""In a smaller table no check has the evidence to act on."""


@dataclass(frozen=True)
class Audit:
    table: Table
    """The rows that were kept, with gaps in place of `na_values`."""
    rows: Ints
    """Their positions in the user's table."""
    categorical: tuple[str, ...]
    """The columns of numbers to read as categories, whether named or found."""
    clusters: Ints | None
    """[row]: each row's unit, from 0, whether named or found. None if rows are independent."""
    notes: tuple[Note, ...]
    cluster: str = ""
    """The column that names those units, if one does. It is no variable of a graph."""
    marks: Mapping[str, str] = field(default_factory=dict)
    """For each column whose gaps `missing="indicator"` filled, the name of its indicator."""
    imputed_share: float = 0.0
    """Of the rows, those with a gap to impute."""
    dropped: tuple[gaps.Difference, ...] = ()
    donors: Callable[[], Iterator[dict[str, Ints]]] | None = None
    """If there are gaps to impute: for each imputation, the rows whose values fill each column."""

    @property
    def indicators(self) -> tuple[str, ...]:
        """The columns that were added to `table`, to be fitted with the rest."""
        return tuple(self.marks.values())

    @property
    def imputations(self) -> int:
        """How many tables `completed` gives."""
        return IMPUTATIONS if self.donors else 1

    @property
    def variance_inflation(self) -> float:
        """For a fit that takes one imputation as data. At worst, rows with gaps say nothing."""
        return 1 / max(1 - self.imputed_share, MIN_INFORMATION)

    def completed(self) -> Iterator[Table]:
        """`table` once or, if it has gaps to impute, each of its seeded imputations."""
        for donors in self.donors() if self.donors else [{}]:
            filled = {name: self.table.data[name].take(rows) for name, rows in donors.items()}
            yield self.table.with_columns(filled)


def audit_table(
    table: Table,
    options: TableOptions,
    columns: Sequence[str],
    *,
    treatment: str = "",
    outcome: str = "",
    others: Sequence[str] = (),
    labels: Sequence[str] = (),
    amounts: Sequence[str] = (),
    keep_gaps: bool = False,
    keep_outcome_gaps: bool = False,
    fill: str = "",
) -> Audit:
    """Names are in the table's own spelling.

    `columns` are the covariates or, for a graph, all the variables. `amounts` are those of them
    that must stay numbers. `others` are any further columns that the fit reads, such as weights or
    instruments, and `labels` those that it only groups rows by. Only gaps in `columns` are ever
    filled. If the user does not say what to do about those, they are refused, unless the fit
    handles them itself (`keep_gaps`) or has a default of its own (`fill`). A panel also handles
    the outcome's (`keep_outcome_gaps`).
    """
    named = {
        option: {table.resolve(name, field=option) for name in getattr(options, option)}
        for option in ("categorical", "numeric", "baseline")
    }
    codes = {table.resolve(name, field="na_values"): one for name, one in options.na_values.items()}
    table = missing_codes.without_codes(table, {name: one for name, one in codes.items() if one})
    cluster = options.cluster and table.resolve(options.cluster, field="cluster")
    columns = [name for name in columns if name not in (treatment, outcome)]
    read = {n: Column.read(table, n, as_labels=n in named["categorical"]) for n in columns}
    for name in filter(None, (treatment, outcome, *others, *labels, cluster)):
        as_labels = name in (*labels, cluster, *named["categorical"])
        read[name] = read.get(name) or Column.read_leniently(table, name, as_labels=as_labels)
    fillable = [name for name in columns if name not in (*others, *labels, cluster)]

    audit = Audit(table, np.arange(len(table)), tuple(sorted(named["categorical"])), None, ())
    policy = options.missing or (options.gaps if options.drop_missing else fill or "refuse")
    keep_gaps = keep_gaps or policy != "refuse"
    kept_gaps = (fillable if keep_gaps else []) + ([outcome] if keep_outcome_gaps else [])
    audit, read = _drop_rows(audit, read, fillable, options.gaps, kept_gaps)
    if cluster:
        audit = replace(audit, clusters=audit.table.labels(cluster).codes, cluster=cluster)
    view = View(tuple(read[name] for name in columns), read.get(treatment), read.get(outcome))
    if view.columns and len(view) >= MIN_ROWS:
        # A study of balance alone has no estimate for units or categories to change.
        if view.outcome or not view.treatment:
            kept = {*amounts, *named["numeric"]}
            audit = _add_structure(audit, view, set(read), kept, options)
        settled = {name for name, one in codes.items() if not one or name in named["numeric"]}
        suspects = _suspects(view, [read[name] for name in others], audit.clusters, settled)
        if view.outcome and view.treatment:
            real = {*settled, *amounts, *named["numeric"], *audit.categorical}
            zeros = (one.name for one in view.screen.covariates if has_remote_zero(one))
            suspects = {name: [0.0] for name in zeros if name not in real} | suspects
        notes = _judge_codes(view, read, uncorroborated(view, suspects), codes)
        audit = replace(audit, notes=(*audit.notes, *notes))
        if view.outcome:
            refuse_leaks(view, named["baseline"])
    predictors = [one for name, one in read.items() if name != audit.cluster or name in columns]
    return _fill_gaps(audit, predictors, view.treatment, policy)


def _drop_rows(
    audit: Audit, read: dict[str, Column], fillable: Sequence[str], policy: str, kept: Sequence[str]
) -> tuple[Audit, dict[str, Column]]:
    gappy = [column for column in read.values() if column.has_gaps]
    needed = [column for column in gappy if column.name not in (*fillable, *kept)]
    if policy == "refuse":
        gaps.refuse_gaps(audit.table, [one for one in gappy if one.name not in kept], needed)
    if not (lacking := gappy if policy == "drop" else needed):
        return audit, read
    is_dropped = np.any([column.gaps for column in lacking], axis=0)
    differences, note = gaps.compare_dropped(list(read.values()), is_dropped)
    table, rows = audit.table.without(is_dropped), audit.rows[~is_dropped]
    audit = replace(audit, table=table, rows=rows, dropped=differences, notes=(note,))
    return audit, {name: column.take(rows) for name, column in read.items()}


def _add_structure(
    audit: Audit, view: View, used: set[str], amounts: set[str], options: TableOptions
) -> Audit:
    """Codes may be clusters' ids or a category's levels, so each is tested given the other."""
    may_repeat = not (options.cluster or options.independent)
    units = find_units(audit.table, view, used) if may_repeat else None
    amounts = amounts | {units.column} if units else amounts
    found = find_categories(view, amounts, units.codes if units else audit.clusters)
    if found and units:
        units = find_units(audit.table, view.with_categories(tuple(found)), used)
    notes = (*audit.notes, *found.values(), *([units.note] if units else []))
    audit = replace(audit, categorical=(*audit.categorical, *found), notes=notes)
    if units is None or not units.precede_treatment:
        return audit
    return replace(audit, clusters=units.codes, cluster=units.column)


def _suspects(
    view: View, others: Sequence[Column], clusters: Ints | None, settled: set[str]
) -> dict[str, list[float]]:
    rows = view.screen.rows
    screened = [*view.screen.columns, *(one if rows is None else one.take(rows) for one in others)]
    return {
        column.name: codes
        for column, sample in zip([*view.columns, *others], screened, strict=True)
        if column.name not in settled and (codes := find_codes(column, sample, clusters))
    }


def _judge_codes(
    view: View,
    read: Mapping[str, Column],
    suspects: Mapping[str, list[float]],
    given: Mapping[str, Sequence[str]],
) -> list[Note]:
    """If any suspect matters, all are refused together, so that one call can settle them."""
    is_refused = any(missing_codes.matters(view, read[n], codes) for n, codes in suspects.items())
    if not (found := {name: one for name, one in suspects.items() if is_refused or one != [0]}):
        return []
    findings = " ".join([missing_codes.describe_codes(read[n], found[n]) for n in found][:5])
    missing = ", ".join(
        f"{quote(name)}: [{', '.join([*given.get(name, ()), *(f'{one:.12g}' for one in codes)])}]"
        for name, codes in found.items()
    )
    real = f"na_values={{{', '.join(f'{quote(name)}: []' for name in found)}}}"
    if declared := [name for name in found if name in given]:
        real = f"numeric=[{listing(declared)}]"
    if zeros := [f"{name}==0" for name, codes in found.items() if codes == [0]]:
        real += f", and with a named method the further covariate {listing(zeros)}"
    advice = f"If it is, say na_values={{{missing}}}; if the values are real, {real}."
    if is_refused:
        message = f"{findings} That looks like a code for a missing value. {advice}"
        raise InvalidInput("MISSING_CODES", message, field="na_values")
    doubt = "That may be a code for a missing value, though it hardly moves the answer."
    return [Note("MISSING_CODES", f"{findings} {doubt} {advice}")]


def _fill_gaps(audit: Audit, columns: list[Column], treatment: Column | None, policy: str) -> Audit:
    gappy = [column for column in columns if column.has_gaps]
    if not gappy or policy == "refuse":
        return audit
    gaps.check_fillable(gappy)
    columns = [one.as_category() if one.name in audit.categorical else one for one in columns]
    if policy == "indicator":
        table, added, note = gaps.mark_gaps(audit.table, [one for one in columns if one.has_gaps])
        return replace(audit, table=table, marks=added, notes=(*audit.notes, note))
    rows = np.any([column.gaps for column in gappy], axis=0).sum()
    message = (
        f"{rows:,} of {len(audit.rows):,} rows had gaps in {listing(one.name for one in gappy)}, "
        "which were imputed. This assumes that the other columns explain why a value is missing."
    )
    donors = partial(impute, columns, treatment, audit.clusters)
    notes = (*audit.notes, Note("GAPS_IMPUTED", message))
    return replace(audit, donors=donors, imputed_share=float(rows / len(audit.rows)), notes=notes)
