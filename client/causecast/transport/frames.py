"""pandas frames, to and from the wire. Importing this module costs half a second."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.message import Message

from causecast.errors import Error

_DATES = ("date", "treatment_date")
_UNTYPED = {"causecast.mixed": ""}
"""Marks a column of text that may stand for numbers."""
_TYPES = {
    FieldDescriptor.CPPTYPE_DOUBLE: "float64",
    FieldDescriptor.CPPTYPE_INT32: "int64",
    FieldDescriptor.CPPTYPE_INT64: "int64",
    FieldDescriptor.CPPTYPE_BOOL: "bool",
    FieldDescriptor.CPPTYPE_STRING: "str",
}


def from_messages(kind: type[Message], rows: Iterable[Message]) -> pd.DataFrame:
    """A column for each plain field of `kind`, with NaN where one is unset. A field exact_NAME
    that is set takes the place of NAME."""
    rows, columns = list(rows), {}
    for field in kind.DESCRIPTOR.fields:
        name = field.name
        if field.cpp_type in _TYPES and not field.is_repeated:
            values = [getattr(row, name) for row in rows]
            if field.has_presence:
                values = [
                    v if row.HasField(name) else np.nan for v, row in zip(values, rows, strict=True)
                ]
            dtype = _TYPES[field.cpp_type]
            column = pd.Series(
                values, dtype=dtype.title() if dtype == "int64" and field.has_presence else dtype
            )
            columns[name] = as_dates(column) if name in _DATES else column
    for name in [name for name in columns if name.startswith("exact_")]:
        if (exact := columns.pop(name)).notna().any():
            columns[name.removeprefix("exact_")] = exact
    return pd.DataFrame(columns)


def as_dates(labels: "pd.Series[Any]") -> "pd.Series[Any]":
    """Periods' labels as dates or, if the periods are only numbered, as whole numbers."""
    if len(labels) and labels.iloc[0].lstrip("-").isdigit():
        return labels.astype("int64")
    return pd.to_datetime(labels, format="ISO8601")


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
