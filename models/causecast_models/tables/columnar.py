"""Parquet and Arrow IPC, refused before decoding if they would unpack past the limits."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from causecast_models.tables.limits import Limits

ROWS_PER_BATCH = 16_384
FRAME_MAGIC = (0xFD2FB528, 0x184D2204)
"""The first four bytes of a Zstandard frame, and of an LZ4 one."""
BEST_COMPRESSION = 40_000
"""Above the best ratio of Zstandard, which stores a block of 128 KiB in no less than 4 bytes."""
TEXTS = (pa.string(), pa.large_string(), pa.string_view(), pa.binary(), pa.large_binary())


def read_parquet(data: bytes, limits: Limits) -> pa.Table:
    import pyarrow.parquet as pq

    described = pq.read_metadata(pa.BufferReader(data))
    leaves = range(described.num_columns)
    limits.check(rows=described.num_rows, columns=len(leaves))
    groups = [described.row_group(index) for index in range(described.num_row_groups)]
    values = sum(group.column(leaf).num_values for group in groups for leaf in leaves)
    limits.check(size=max(values, sum(group.total_byte_size for group in groups)))
    # As a dictionary, a long text repeated in every row can be measured before it is expanded.
    file = pq.ParquetFile(pa.BufferReader(data), read_dictionary=list(leaves))
    table = _gather(file.iter_batches(ROWS_PER_BATCH), file.schema_arrow, limits)
    return table.cast(described.schema.to_arrow_schema())


def read_arrow(data: bytes, limits: Limits) -> pa.Table:
    limits.check(size=_unpacked_size(data))
    if data.startswith(b"ARROW1"):
        file = pa.ipc.open_file(data)
        return _gather(map(file.get_batch, range(file.num_record_batches)), file.schema, limits)
    stream = pa.ipc.open_stream(data)
    return _gather(stream, stream.schema, limits)


def _unpacked_size(data: bytes) -> int:
    """The sum of the lengths that compressed buffers declare, in the 8 bytes before each frame."""
    words = np.frombuffer(data, "<i8", len(data) // 8)
    marks = words.view("<u4")[2::2]
    lengths = words[:-1][(marks == FRAME_MAGIC[0]) | (marks == FRAME_MAGIC[1])]
    return int(lengths[(lengths > 0) & (lengths <= BEST_COMPRESSION * len(data))].sum())


def _gather(batches: Iterable[pa.RecordBatch], schema: pa.Schema, limits: Limits) -> pa.Table:
    limits.check(columns=len(schema))
    kept, size, rows = [], 0, 0
    for batch in batches:
        limits.check(rows=(rows := rows + batch.num_rows))
        batch.validate(full=True)
        limits.check(size=(size := size + sum(map(_plain_size, batch.columns))))
        kept.append(batch)
    return pa.Table.from_batches(kept, schema)


def _plain_size(column: pa.Array) -> int:
    """Its size in bytes once every dictionary is decoded."""
    kind = column.type
    if pa.types.is_struct(kind):
        return sum(map(_plain_size, column.flatten()))
    if hasattr(column, "offsets"):
        return _plain_size(column.values)
    if not pa.types.is_dictionary(kind):
        return int(column.nbytes)
    if kind.value_type not in TEXTS:
        return int(len(column) * column.dictionary.nbytes // max(len(column.dictionary), 1))
    lengths = pc.binary_length(column.dictionary.cast(pa.large_binary())).take(column.indices)
    return int(column.indices.nbytes + (pc.sum(lengths).as_py() or 0))
