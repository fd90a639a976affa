"""Rows with missing values: refusing them, dropping them, or marking their gaps."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from causecast_models.arrays import Bools
from causecast_models.errors import Unanswerable, listing, quote
from causecast_models.notes import Note
from causecast_models.tables import Table
from causecast_models.tables.audit.columns import Column

NOTABLE_SMD = 0.1
"""The customary limit on a standardised mean difference (Austin 2009)."""
MAX_LEVELS = 20
MIN_KNOWN = 10
"""With fewer known values a column cannot be imputed. A judgement."""


@dataclass(frozen=True)
class Difference:
    """A column's mean, or a level's share, in the rows that were dropped and in those kept."""

    column: str
    dropped: float
    kept: float
    smd: float
    """Their difference, in standard deviations of all rows."""


def refuse_gaps(table: Table, covariates: Sequence[Column], others: Sequence[Column]) -> None:
    drop = "missing='drop' leaves those rows out."
    impute = "Say missing='impute' to keep every row, by multiple imputation;"
    for columns, advice in ((others, f"Fill them in; {drop}"), (covariates, f"{impute} {drop}")):
        for column in columns:
            if column.has_gaps:
                table.refuse_missing(column.name, column.gaps, advice)


def compare_dropped(columns: Sequence[Column], gaps: Bools) -> tuple[tuple[Difference, ...], Note]:
    """The differences, largest first, and a note that gives those beyond chance."""
    lacking = listing(column.name for column in columns if column.gaps[gaps].any())
    if gaps.all():
        message = f"Every row lacks a value of {lacking}."
        raise Unanswerable("TOO_FEW_ROWS", message, field="missing")
    found, notable = [], []
    for column in columns:
        is_known = ~column.gaps
        dropped, parts = gaps[is_known], {column.name: column.known}
        if column.levels is not None:
            levels = enumerate(column.levels if len(column.levels) <= MAX_LEVELS else ())
            parts = {f"{column.name}={name}": (column.known == code) * 1.0 for code, name in levels}
        for name, values in parts.items():
            if dropped.any() and (spread := values.std()):
                means = float(values[dropped].mean()), float(values[~dropped].mean())
                found.append(one := Difference(name, *means, float((means[0] - means[1]) / spread)))
                chance = 2 * np.sqrt(1 / dropped.sum() + 1 / (~dropped).sum())
                if abs(one.smd) > max(NOTABLE_SMD, chance):
                    notable.append(one)
    for differences in (found, notable):
        differences.sort(key=lambda one: -abs(one.smd))
    details = ", ".join(
        f"{quote(one.column)} ({one.dropped:.4g} against {one.kept:.4g})" for one in notable[:3]
    )
    comparison = "They are like the rows kept, in what is known of them."
    if notable:
        comparison = f"They differ from the rows kept, most in the mean of {details}."
    message = (
        f"{gaps.sum():,} of {len(gaps):,} rows lacked a value of {lacking} and were dropped. "
        f"{comparison} The result is for the rest."
    )
    return tuple(found), Note("ROWS_DROPPED", message)


def check_fillable(columns: Sequence[Column]) -> None:
    for column in columns:
        if len(column.known) < MIN_KNOWN:
            finding = f"{quote(column.name)} has only {len(column.known)} values"
            message = f"{finding}, too few to fill its gaps from. Leave it out."
            raise Unanswerable("MISSING_VALUES", message, field=column.name)


def mark_gaps(table: Table, columns: Sequence[Column]) -> tuple[Table, dict[str, str], Note]:
    """Fills each gap with the median or the commonest level, and adds a column that marks it."""
    filled, marks = {}, {}
    for column in columns:
        codes, counts = column.distinct
        middle = np.searchsorted(np.cumsum(counts), counts.sum() / 2)
        donor = np.argmax(codes == (middle if column.levels is None else counts.argmax()))
        rows = np.where(column.gaps, donor, np.arange(len(table)))
        filled[column.name], name = table.data[column.name].take(rows), f"{column.name} is missing"
        while table.has(name):
            name += "'"
        marks[name] = pa.array(column.gaps * 1.0)
    message = (
        f"Gaps in {listing(filled)} were marked and adjusted for as values of their own. That is "
        "sound if whoever chose the treatment did not know them either; otherwise use "
        "missing='impute'."
    )
    names = dict(zip(filled, marks, strict=True))
    return table.with_columns(filled | marks), names, Note("GAPS_MARKED", message)
