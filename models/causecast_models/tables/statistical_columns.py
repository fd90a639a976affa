"""A script that turns a Stata, SPSS or SAS file on its input into an Arrow IPC stream.

It runs as a process of its own, under a memory limit, because ReadStat is a C parser that trusts
the sizes in a file's header. It imports nothing of ours. Declared missing codes become nulls.
"""

import contextlib
import json
import re
import resource
import sys
from datetime import date, timedelta
from typing import Any

import pyarrow as pa
import pyreadstat

CELLS_PER_BATCH = 8_000_000
"""Each cell is a Python object for a moment, so this is about 400 MB."""
STATA_PERIODS = {"tw": 52, "tm": 12, "tq": 4, "th": 2}
"""How many make a year. Stata counts them from 1960, and pyreadstat leaves them as numbers."""


def period_start(number: float, per_year: int) -> date:
    years, period = divmod(int(number), per_year)
    if per_year == 52:
        return date(1960 + years, 1, 1) + timedelta(weeks=period)
    return date(1960 + years, 1 + period * 12 // per_year, 1)


def to_array(cells: list[Any], name: str, meta: Any) -> pa.Array:
    display = re.match(r"%-?(t[wmqh])", meta.original_variable_types.get(name) or "")
    if display and meta.readstat_variable_types[name] != "string":
        per_year = STATA_PERIODS[display[1]]
        cells = [None if c is None or c != c else period_start(c, per_year) for c in cells]
    return pa.array(cells, from_pandas=True)


def to_field(name: str, kind: pa.DataType, meta: Any) -> pa.Field:
    marks = {"causecast.label": meta.column_names_to_labels.get(name) or ""}
    if labels := meta.variable_value_labels.get(name):
        marks["causecast.value_labels"] = json.dumps(list(labels.items()))
    return pa.field(name, kind, metadata=marks)


def main(
    kind: str, encoding: str, most_rows: int, most_columns: int, most_bytes: int, memory: int
) -> None:
    """It stops just past a limit, for the caller to refuse what was written."""
    with contextlib.suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_AS, (memory, memory))

    def read(**options: object) -> Any:
        sys.stdin.buffer.seek(0)
        reader = getattr(pyreadstat, f"read_{kind}")
        return reader(sys.stdin.buffer, encoding=encoding or None, output_format="dict", **options)

    _, meta = read(metadataonly=True)
    names = meta.column_names
    step = CELLS_PER_BATCH // len(names) if len(names) <= most_columns else 1
    parts, rows, size = [], 0, 0
    while rows <= most_rows and size <= most_bytes:
        columns, _ = read(row_offset=rows, row_limit=step)
        parts.append(pa.table({name: to_array(columns[name], name, meta) for name in names}))
        rows, size = rows + len(parts[-1]), size + parts[-1].nbytes
        if len(parts[-1]) < step or len(names) > most_columns:
            break
    # A column that is all missing in one part has no type there.
    table = pa.concat_tables(parts, promote_options="permissive")
    schema = pa.schema(to_field(field.name, field.type, meta) for field in table.schema)
    with pa.ipc.new_stream(sys.stdout.buffer, schema) as writer:
        writer.write_table(table)


if __name__ == "__main__":
    main(*json.loads(sys.argv[1]))
