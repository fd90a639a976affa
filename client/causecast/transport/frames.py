"""pandas frames, to and from the wire. Importing this module costs half a second."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from google.protobuf.descriptor import FieldDescriptor

from causecast.errors import Error
from causecast.transport.columns import DATES, Columns

_UNTYPED = {"causecast.mixed": ""}
"""Marks a column of text that may stand for numbers."""
_TYPES = {
    FieldDescriptor.CPPTYPE_DOUBLE: "float64",
    FieldDescriptor.CPPTYPE_INT32: "int64",
    FieldDescriptor.CPPTYPE_INT64: "int64",
    FieldDescriptor.CPPTYPE_BOOL: "bool",
    FieldDescriptor.CPPTYPE_STRING: "str",
}


def from_columns(columns: Columns) -> pd.DataFrame:
    """Each has the type of its field, so that an empty or unset one has it too."""
    fields, found = columns.kind.DESCRIPTOR.fields_by_name, {}
    for name, values in columns.items():
        dtype = _TYPES.get(fields[name].cpp_type) if name in fields else None
        if name in DATES and not (values and isinstance(values[0], int)):
            found[name] = pd.to_datetime(pd.Series(values, dtype="str"), format="ISO8601")
        elif name in DATES or (dtype == "int64" and float in map(type, values)):
            found[name] = pd.Series(values)
        else:
            has_gaps = dtype == "int64" and fields[name].has_presence
            found[name] = pd.Series(values, dtype="Int64" if has_gaps else dtype)
    (frame := pd.DataFrame(found)).attrs.update(columns.attrs)
    return frame


def from_structs(columns: Sequence[str], rows: Iterable[Any]) -> pd.DataFrame:
    cells = [[np.nan if row[name] is None else row[name] for name in columns] for row in rows]
    return pd.DataFrame(cells, columns=list(columns))


def as_table(values: Any) -> pd.DataFrame | pa.Table:
    """An array, a list or a series, with a column for each of its own."""
    if hasattr(values, "fetchall") or (hasattr(values, "schema") and not hasattr(values, "iloc")):
        return _to_arrow(values)
    try:
        frame = pd.DataFrame(values if isinstance(values, pd.DataFrame) else np.asarray(values))
    except (ValueError, TypeError) as error:
        raise Error.invalid("INVALID_TABLE", f"A block has rows and columns: {error}.") from None
    return frame.reset_index(drop=True)


def from_arrow_chunks(chunks: Iterable[bytes]) -> pd.DataFrame:
    frame: pd.DataFrame = pa.ipc.open_stream(b"".join(chunks)).read_pandas()
    return frame


def to_arrow_bytes(source: object) -> memoryview:
    table = _to_arrow(source)
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return memoryview(sink.getvalue()).cast("B")


def _to_arrow(source: Any) -> pa.Table:
    if isinstance(source, pd.DataFrame):
        return _from_pandas(source)
    try:
        if hasattr(source, "__arrow_c_stream__"):
            return pa.table(source)
        if hasattr(source, "fetchall"):
            return _from_pandas(_from_cursor(source))
        if isinstance(source, Mapping):
            is_row = not any(map(pd.api.types.is_list_like, source.values()))
            return _from_pandas(pd.DataFrame([source] if is_row else source, dtype=object))
        rows = list(source) if isinstance(source, list | tuple | Iterator) else [None]
        if all(isinstance(row, Mapping) for row in rows):
            return _from_records(rows)
    except (TypeError, ValueError) as error:
        raise Error.invalid("INVALID_TABLE", f"This is not a table: {error}.") from None
    raise Error.invalid(
        "INVALID_TABLE",
        "A table is a data frame, an Arrow stream, a list of dicts, a cursor, a file, its path or "
        f"URL, or a stored dataset, not {type(source).__name__}.",
    )


def _from_records(rows: Sequence[Any]) -> pa.Table:
    """Records that hold only text, as csv.DictReader's do, are read as a file's cells are."""
    # As objects, since a gap would otherwise turn long codes into rounded floats.
    table = _from_pandas(pd.DataFrame(list(map(dict, rows)), dtype=object))
    if all(isinstance(cell, str | None) for row in rows for cell in row.values()):
        return table.cast(pa.schema(field.with_metadata(_UNTYPED) for field in table.schema))
    return table


def _from_cursor(cursor: Any) -> pd.DataFrame:
    """SQLAlchemy's results have `keys`, where a DB-API cursor has a `description`."""
    names = cursor.keys() if hasattr(cursor, "keys") else [c[0] for c in cursor.description or ()]
    if not names:
        raise ValueError("the cursor has not run a query")
    rows = [tuple(row.values() if isinstance(row, Mapping) else row) for row in cursor.fetchall()]
    return pd.DataFrame(rows, columns=list(names), dtype=object)


def _from_pandas(frame: pd.DataFrame) -> pa.Table:
    if levels := [name for name in frame.index.names if name is not None and name not in frame]:
        frame = frame.reset_index(levels)
    columns = [_column(str(name), values) for name, values in frame.items()]
    return pa.table(
        [array for _, array in columns], schema=pa.schema(field for field, _ in columns)
    )


def _column(name: str, values: "pd.Series[Any]") -> tuple[pa.Field, pa.Array]:
    if pd.api.types.infer_dtype(values) != "integer":  # With a gap, these would become floats.
        values = values.infer_objects()
    if isinstance(values.dtype, pd.SparseDtype):
        values = pd.Series(np.asarray(values))
    if isinstance(values.dtype, pd.PeriodDtype):
        values = values.dt.start_time
    if isinstance(values.dtype, pd.CategoricalDtype) and isinstance(
        values.cat.categories, pd.IntervalIndex
    ):
        values = values.cat.rename_categories(str)
    # Times that are still objects have several zones, or some have none; Arrow would guess.
    if pd.api.types.infer_dtype(values) != "datetime":
        with suppress(pa.ArrowException, TypeError, OverflowError):
            array = pa.array(values, from_pandas=True)
            return pa.field(name, array.type), array
    # It goes as text, which the server reads as it would a file's, naming any stray values.
    text = pa.array(values.map(str, na_action="ignore"), pa.string(), from_pandas=True)
    return pa.field(name, text.type, metadata=_UNTYPED), text
