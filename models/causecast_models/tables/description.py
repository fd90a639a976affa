"""What each column of a table is taken to be, and what would stop it being used."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from causecast_models.errors import InvalidInput, listing
from causecast_models.progress import Progress, silent
from causecast_models.tables.date_column import DateColumn
from causecast_models.tables.dates import looks_like_date
from causecast_models.tables.table import Table

SAMPLE_CELLS = 500  # They decide whether a column holds dates. A judgement.


@dataclass(frozen=True)
class ColumnDescription:
    name: str
    type: str
    """`number`, `yes or no`, `category`, `date`, `empty` or `unusable`."""
    missing: int = 0
    distinct: int | None = None
    summary: str = ""
    problem: str = ""


def describe_columns(table: Table, progress: Progress = silent) -> list[ColumnDescription]:
    described = []
    for position, name in enumerate(table.names):
        progress("Reading the columns", position / len(table.names))
        kind, missing, known = "unusable", 0, table
        try:
            gaps = table.missing(name)
            known, missing = table.without(gaps) if gaps.any() else table, int(gaps.sum())
            kind = _kind(known, name)
            described.append(ColumnDescription(name, kind, missing, *_summarise(known, name, kind)))
        except InvalidInput as error:
            described.append(ColumnDescription(name, kind, missing, problem=str(error)))
        if known is not table:
            table.notes += known.notes
    return described


def _kind(table: Table, name: str) -> str:
    if not len(table):
        return "empty"
    if table.is_temporal(name) or _looks_like_dates(table.data[name]):
        return "date"
    try:
        table.binary(name)
    except InvalidInput:
        return "category" if table.is_categorical(name) else "number"
    return "yes or no"


def _looks_like_dates(values: pa.ChunkedArray) -> bool:

    sample = values[:SAMPLE_CELLS].cast(pa.large_string()).to_pylist()
    return 2 * sum(map(looks_like_date, sample)) > len(sample)


def _summarise(table: Table, name: str, kind: str) -> tuple[int, str]:
    if kind == "empty":
        return 0, ""
    if kind == "yes or no":
        truths = table.binary(name)
        return len(np.unique(truths)), f"{truths.mean():.1%} yes"
    if kind == "category":
        labels = table.labels(name)
        commonest = np.argsort(-np.bincount(labels.codes), kind="stable")
        return len(labels.names), listing(labels.names[code] for code in commonest)
    if kind == "date":
        column = DateColumn(table, name)
        times = np.unique(column.times(column.timezone))
        first, last = (str(time).removesuffix("T00:00:00") for time in times[[0, -1]])
        return len(times), f"{first} to {last}"
    numbers = table.numbers(name)
    summary = f"{numbers.min():.10g} to {numbers.max():.10g}, mean {numbers.mean():.4g}"
    text = table.data[name].cast(pa.large_string())
    if pc.any(pc.match_substring_regex(text, r"^0\d+$")).as_py():
        summary += "; as a place or category it keeps its leading zeros"
    return len(np.unique(numbers)), summary
