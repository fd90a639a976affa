"""pandas frames, to and from the wire. Importing this module costs half a second."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.message import Message

from causecast.errors import Error

_DATES = ("date", "treatment_date")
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
    if isinstance(values, pa.Table):
        return values
    try:
        frame = pd.DataFrame(values if isinstance(values, pd.DataFrame) else np.asarray(values))
    except (ValueError, TypeError) as error:
        raise Error.invalid("INVALID_TABLE", f"A block has rows and columns: {error}.") from None
    return frame.reset_index(drop=True)


def from_arrow_chunks(chunks: Iterable[bytes]) -> pd.DataFrame:
    frame: pd.DataFrame = pa.ipc.open_stream(b"".join(chunks)).read_pandas()
    return frame


def to_arrow_bytes(table: object) -> memoryview:
    if isinstance(table, pd.DataFrame):
        table = _from_pandas(table)
    if not isinstance(table, pa.Table):
        raise Error.invalid(
            "INVALID_TABLE",
            "A table is a pandas frame, an Arrow table, a file's path or a stored dataset, not "
            f"{type(table).__name__}.",
        )
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return memoryview(sink.getvalue()).cast("B")


def _from_pandas(frame: pd.DataFrame) -> pa.Table:
    if levels := [name for name in frame.index.names if name is not None and name not in frame]:
        frame = frame.reset_index(levels)
    columns = [_column(str(name), values) for name, values in frame.items()]
    return pa.table(
        [array for _, array in columns], schema=pa.schema(field for field, _ in columns)
    )


def _column(name: str, values: "pd.Series[Any]") -> tuple[pa.Field, pa.Array]:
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
    return pa.field(name, text.type, metadata={"causecast.mixed": ""}), text
