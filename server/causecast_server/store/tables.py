"""Tables as stored: Arrow IPC streams, a format with a version of its own."""

import pyarrow as pa


def encode_table(table: pa.Table) -> memoryview:
    # Measured first, as a growing buffer would for a moment hold the table twice over.
    _write(table, size := pa.MockOutputStream())
    buffer = pa.allocate_buffer(size.size())
    _write(table, pa.FixedSizeBufferWriter(buffer))
    return memoryview(buffer)


def decode_table(data: pa.Buffer) -> pa.Table:
    return pa.ipc.open_stream(data).read_all()


def _write(table: pa.Table, sink: pa.NativeFile) -> None:
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
