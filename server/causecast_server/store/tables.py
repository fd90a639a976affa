"""Tables as stored: Arrow IPC streams, a format with a version of its own."""

from collections.abc import Iterable
from itertools import chain
from typing import IO

import pyarrow as pa

from causecast_models.tables.limits import as_buffer


def encode_table(table: pa.Table) -> memoryview:
    # Measured first, as a growing buffer would for a moment hold the table twice over.
    _write(table, size := pa.MockOutputStream())
    buffer = pa.allocate_buffer(size.size())
    _write(table, pa.FixedSizeBufferWriter(buffer))
    return memoryview(buffer)


def decode_table(data: pa.Buffer) -> pa.Table:
    return pa.ipc.open_stream(data).read_all()


def write_batches(batches: Iterable[pa.RecordBatch], file: IO[bytes]) -> tuple[int, list[str]]:
    """Encode a table that need not fit in memory. Returns its number of rows and its columns."""
    first, rows = next(rest := iter(batches)), 0
    with pa.ipc.new_stream(pa.PythonFile(file, "w"), first.schema) as writer:
        for batch in chain([first], rest):
            writer.write_batch(batch)
            rows += len(batch)
    return rows, first.schema.names


def as_one_cell(file: IO[bytes], column: str) -> pa.RecordBatch:
    """A file as a table of one cell, without copying it into memory."""
    data = as_buffer(file)
    offsets = pa.array([0, len(data)], pa.int64()).buffers()[1]
    cell = pa.Array.from_buffers(pa.large_binary(), 1, [None, offsets, data])
    return pa.record_batch({column: cell})


def _write(table: pa.Table, sink: pa.NativeFile) -> None:
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
