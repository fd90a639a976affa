"""Any Arrow column as one of the few types that `Table` reads, and its size once decoded."""

import json
from uuid import UUID

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

ORIGINAL_TYPE = b"causecast.type"
"""Field metadata on a column of lists or records, whose values are not kept."""
_EXTENSION = b"ARROW:extension:name"
_VIEWS = (pa.string_view(), pa.binary_view())
_TEXTS = (pa.string(), pa.large_string(), pa.binary(), pa.large_binary(), *_VIEWS)


def simplify(batch: pa.RecordBatch) -> pa.RecordBatch:
    """The types that come out depend only on those that go in, never on the values."""
    fields, columns = [], []
    for field, column in zip(batch.schema, batch.columns, strict=True):
        marks = dict(field.metadata or {})
        extension = marks.pop(_EXTENSION, b"").decode(), marks.pop(b"ARROW:extension:metadata", b"")
        columns.append(simple := _simple(column, *extension))
        if pa.types.is_struct(simple.type):
            marks[ORIGINAL_TYPE] = str(field.type)[:200].encode()
        fields.append(pa.field(field.name, simple.type, metadata=marks))
    return pa.RecordBatch.from_arrays(columns, schema=pa.schema(fields))


def _simple(column: pa.Array, extension: str = "", settings: bytes = b"") -> pa.Array:
    kind = column.type
    if isinstance(kind, pa.BaseExtensionType):
        settings = kind.__arrow_ext_serialize__() if isinstance(kind, pa.ExtensionType) else b""
        return _simple(column.storage, kind.extension_name, settings)
    if extension == "pandas.period":
        return _period_starts(column, json.loads(settings)["freq"])
    if extension == "arrow.uuid":
        return pa.array([b and str(UUID(bytes=b)) for b in column.to_pylist()], pa.large_string())
    if pa.types.is_run_end_encoded(kind):
        runs = np.searchsorted(column.run_ends, column.offset + np.arange(len(column)), "right")
        return _simple(column.values).take(runs)
    if pa.types.is_dictionary(kind):
        if pa.types.is_nested((values := _simple(column.dictionary)).type):
            return pa.nulls(len(column), pa.struct([]))
        return pa.DictionaryArray.from_arrays(column.indices.cast(pa.int32()), values)
    if pa.types.is_nested(kind) or pa.types.is_interval(kind):
        return pa.nulls(len(column), pa.struct([]))
    if kind in _VIEWS:
        return column.cast(pa.large_string() if kind == pa.string_view() else pa.large_binary())
    if pa.types.is_decimal(kind) and kind.bit_width < 128:
        return column.cast(pa.decimal128(kind.precision, kind.scale))
    return column.cast(pa.float32()) if pa.types.is_float16(kind) else column


def _period_starts(ordinals: pa.Array, frequency: str) -> pa.Array:
    import pandas as pd

    numbers = np.asarray(ordinals.fill_null(np.iinfo(np.int64).min))  # pandas' NaT.
    starts = pd.PeriodIndex.from_ordinals(numbers, freq=frequency).start_time
    return pa.array(starts.as_unit("us"))


def decoded_size(column: pa.Array) -> int:
    """Its bytes once every dictionary, run and view is decoded."""
    kind = column.type
    if isinstance(kind, pa.BaseExtensionType):
        return decoded_size(column.storage)
    if pa.types.is_dictionary(kind):
        sizes = _value_sizes(column.dictionary)
        return int(column.indices.nbytes + (pc.sum(sizes.take(column.indices)).as_py() or 0))
    if pa.types.is_run_end_encoded(kind):
        lengths = np.diff(column.run_ends, prepend=0)
        return int(lengths @ np.asarray(_value_sizes(column.values), float)[: len(lengths)])
    if pa.types.is_struct(kind):
        return sum(map(decoded_size, column.flatten()))
    if pa.types.is_nested(kind) and hasattr(column, "values"):
        return decoded_size(column.values)
    if kind in _VIEWS:
        return int(pc.sum(_value_sizes(column)).as_py() or 0)
    return int(column.get_total_buffer_size() if pa.types.is_nested(kind) else column.nbytes)


def _value_sizes(values: pa.Array) -> pa.Array:
    if isinstance(values.type, pa.BaseExtensionType):
        return _value_sizes(values.storage)
    if values.type in _VIEWS and len(values):
        # A view is 16 bytes, of which the first four are its length.
        views = np.frombuffer(values.buffers()[1], "<u4", 4 * len(values), 16 * values.offset)
        return pa.array(views[::4] * np.asarray(values.is_valid()) + np.int64(8))
    if values.type in _TEXTS and len(values):
        return pc.binary_length(values).fill_null(0)
    return pa.array(np.full(len(values), decoded_size(values) // len(values) if len(values) else 0))
