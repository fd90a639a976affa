"""A script that turns a Stata, SPSS or SAS file on its input into an Arrow IPC stream.

It runs as a process of its own, under a memory limit, because ReadStat is a C parser that trusts
the sizes in a file's header. It imports nothing of ours. Declared missing codes become nulls.
"""

import contextlib
import json
import re
import resource
import sys
from typing import Any

import numpy as np
import pyarrow as pa
import pyreadstat

CELLS_PER_BATCH = 8_000_000
"""Each cell is a Python object for a moment, so this is about 400 MB."""
STATA_MONTHS = {"%tm": 1, "%tq": 3, "%th": 6}
SAS_MOMENTS = (
    r"(DATETIME|DATEAMPM|MDYAMPM|NLDATM[A-Z]*|EURDFDT|DT(DATE|MONYY|WKDATX|YEAR|YYQC)"
    r"|([BE]|IS)8601D[TNZX])[\d.]*$"
)
SAS_DAYS = (
    r"((DDMMYY|MMDDYY|YYMMDD|YYMM|MMYY|YYQR?)[BCDNPS]?|DATE|MONYY|YYMON|JULIAN|YEAR|WEEK[UVW]"
    r"|W(EEK|ORD)DAT[EX]|NLDATE[A-Z]*|EURDF(DD|DE|MY|WDX|WKX)|([BE]|IS)8601DA)[\d.]*$"
)
FAMILIES = {
    "dta": [("%t[cC]", "1960", "ms", "s"), ("%t?d", "1960", "D", "D")],
    "sav": [
        ("DATETIME|YMDHMS", "1582-10-14", "s", "s"),
        ("[AEJS]?DATE|MOYR|QYR|WKYR", "1582-10-14", "s", "D"),
    ],
    "sas7bdat": [(SAS_MOMENTS, "1960", "s", "s"), (SAS_DAYS, "1960", "D", "D")],
}
"""How a display format begins, the epoch and unit of its numbers, and the unit that it shows.
pyreadstat converts only a few formats, by their exact spelling, so its conversion is not used."""
TIME_OF_DAY = r"(D?TIME|HHMM|TOD|([BE]|IS)8601TM)(AMPM)?[\d.]*$|%t[cC][Hh][Hh][^CYyNnDd]*$"


def to_array(cells: list[Any], display: str, kind: str) -> pa.Array:
    values = pa.array(cells, from_pandas=True)
    if not (pa.types.is_floating(values.type) or pa.types.is_integer(values.type)):
        return values
    display, gaps = display.replace("%-", "%"), np.asarray(values.is_null())
    numbers = np.asarray(values.fill_null(0), np.float64)
    if re.match(TIME_OF_DAY, display):
        seconds = numbers / (1000 if kind == "dta" else 1)
        return pa.array((seconds.round() % 86_400).astype(np.int32), pa.time32("s"), mask=gaps)
    if display.startswith("%tw"):  # Every year has 52 weeks.
        years, weeks = np.divmod(numbers.astype(np.int64), 52)
        return pa.array((np.datetime64("1960") + years).astype("M8[D]") + 7 * weeks, mask=gaps)
    if months := STATA_MONTHS.get(display[:3]):
        starts = np.datetime64("1960-01") + months * numbers.astype(np.int64)
        return pa.array(starts.astype("M8[D]"), mask=gaps)
    for pattern, epoch, unit, shown in FAMILIES.get(kind, FAMILIES["sas7bdat"]):
        if re.match(pattern, display):
            times = np.datetime64(epoch) + np.floor(numbers).astype(f"m8[{unit}]")
            return pa.array(times.astype(f"M8[{shown}]"), mask=gaps)
    return values


def to_field(name: str, kind: pa.DataType, meta: Any) -> pa.Field:
    labels = meta.variable_value_labels.get(name)
    marks = {"causecast.value_labels": json.dumps(list(labels.items()))} if labels else None
    return pa.field(name, kind, metadata=marks)


def main(
    kind: str, encoding: str, max_rows: int, max_columns: int, max_bytes: int, memory: int
) -> None:
    """It stops just past a limit, for the caller to refuse what was written."""
    with contextlib.suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_AS, (memory, memory))

    def read(**options: object) -> Any:
        sys.stdin.buffer.seek(0)
        reader = getattr(pyreadstat, f"read_{kind}")
        return reader(sys.stdin.buffer, encoding=encoding or None, output_format="dict", **options)

    _, meta = read(metadataonly=True)
    names, displays = meta.column_names, meta.original_variable_types
    step = CELLS_PER_BATCH // len(names) if len(names) <= max_columns else 1
    parts, rows, size = [], 0, 0
    while rows <= max_rows and size <= max_bytes:
        columns, _ = read(row_offset=rows, row_limit=step, disable_datetime_conversion=True)
        parts.append(pa.table({n: to_array(columns[n], displays[n] or "", kind) for n in names}))
        rows, size = rows + len(parts[-1]), size + parts[-1].nbytes
        if len(parts[-1]) < step or len(names) > max_columns:
            break
    # A column that is all missing in one part has no type there.
    table = pa.concat_tables(parts, promote_options="permissive")
    schema = pa.schema(to_field(field.name, field.type, meta) for field in table.schema)
    with pa.ipc.new_stream(sys.stdout.buffer, schema) as writer:
        writer.write_table(table)


if __name__ == "__main__":
    main(*json.loads(sys.argv[1]))
