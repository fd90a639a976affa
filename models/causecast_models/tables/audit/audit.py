"""The audit's entry point: apply what the user said, then look for what would mislead a fit."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from causecast_models.arrays import Ints
from causecast_models.notes import Note
from causecast_models.tables.audit.columns import with_columns
from causecast_models.tables.audit.missing_codes import blank_codes
from causecast_models.tables.audit.options import TableOptions
from causecast_models.tables.table import Table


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

    def completed(self) -> Iterator[Table]:
        """`table` once or, if it has gaps to impute, each of its seeded imputations."""
        yield self.table


def audit_table(
    table: Table,
    options: TableOptions,
    columns: Sequence[str],
    *,
    treatment: str = "",
    outcome: str = "",
    others: Sequence[str] = (),
) -> Audit:
    """`columns` are the covariates or, for a graph, all the variables. `others` are any further
    columns that the fit reads, such as weights; their gaps are never filled."""
    codes = {table.resolve(name, field="na_values"): one for name, one in options.na_values.items()}
    table = with_columns(
        table, {name: blank_codes(table, name, one) for name, one in codes.items() if one}
    )
    categorical = tuple(table.resolve(name, field="categorical") for name in options.categorical)
    cluster = options.cluster and table.resolve(options.cluster, field="cluster")
    used = [name for name in (*columns, treatment, outcome, *others, cluster) if name]
    rows, notes = np.arange(len(table)), []
    if options.gaps == "drop" and (gaps := np.any([table.missing(n) for n in used], axis=0)).any():
        message = f"{gaps.sum():,} of {len(table):,} rows had missing values and were dropped."
        notes.append(Note("ROWS_DROPPED", f"{message} The estimate is for the rest."))
        table, rows = table.without(gaps), rows[~gaps]
    clusters = table.labels(cluster).codes if cluster else None
    return Audit(table, rows, categorical, clusters, tuple(notes))
