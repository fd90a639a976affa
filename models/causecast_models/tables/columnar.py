"""Parquet and Arrow IPC, refused before decoding if they would unpack past the limits."""

from collections.abc import Iterable, Iterator
from typing import Any
from urllib.parse import unquote

import numpy as np
import pyarrow as pa

from causecast_models.errors import InvalidInput, listing, quote
from causecast_models.tables.arrow_types import decoded_size, simplify
from causecast_models.tables.limits import BLOCK_BYTES, Limits
from causecast_models.tables.spelling import UNTYPED

ROWS_PER_BATCH = 16_384
FRAME_MAGIC = (0xFD2FB528, 0x184D2204)
"""The first four bytes of a Zstandard frame, and of an LZ4 one."""
MAX_COMPRESSION = 40_000
"""Above the best ratio of Zstandard, which stores a block of 128 KiB in no less than 4 bytes."""
NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"

Batches = Iterator[pa.RecordBatch]


def read_arrow(data: pa.Buffer, limits: Limits) -> Batches:
    limits.check(size=(unpacked := _unpacked_size(data)))
    limits.reserve(unpacked)
    if data[:6].to_pybytes() == b"ARROW1":
        file = pa.ipc.open_file(data)
        batches = map(file.get_batch, range(file.num_record_batches))
    else:
        batches = file = pa.ipc.open_stream(data)
    return _merged(map(simplify, map(_Tally(limits).add, _or_empty(batches, file.schema))))


def read_parquet(files: dict[str, pa.Buffer], limits: Limits) -> Batches:
    """One table from files by path. A folder called `year=2020` adds a column, as in Hive."""
    import pyarrow.parquet as pq

    metadata = {path: pq.read_metadata(pa.BufferReader(data)) for path, data in files.items()}
    limits.check(rows=sum(described.num_rows for described in metadata.values()))
    empties = {
        path: _add_partitions(simplify(_empty(described.schema.to_arrow_schema())), path)
        for path, described in metadata.items()
    }
    schema, tally = _common_schema(empties), _Tally(limits)

    def batches() -> Batches:
        for path, data in files.items():
            for batch in map(tally.add, _parquet_batches(data, metadata[path], limits)):
                whole = _add_partitions(simplify(batch), path)
                # The cast also decodes the columns that were only read as dictionaries.
                yield (whole if len(files) == 1 else whole.select(schema.names)).cast(schema)

    return _merged(_or_empty(batches(), schema))


def _parquet_batches(data: pa.Buffer, described: Any, limits: Limits) -> Batches:
    import pyarrow.parquet as pq

    limits.check(columns=described.num_columns)
    groups = [described.row_group(index) for index in range(described.num_row_groups)]
    values, repeated, as_dictionary = 0, 0, []
    for leaf in range(described.num_columns):
        chunks, column = [group.column(leaf) for group in groups], described.schema.column(leaf)
        values += sum(chunk.num_values for chunk in chunks) * max(column.length, 1)
        if column.physical_type != "BYTE_ARRAY":
            continue
        # A long text that every row repeats takes no room in the file. As a dictionary it can be
        # measured before it is expanded, but Arrow cannot read the delta encodings that way.
        encodings = {encoding for chunk in chunks for encoding in chunk.encodings}
        has_dictionary = bool(encodings & {"RLE_DICTIONARY", "PLAIN_DICTIONARY"})
        if has_dictionary and not encodings & {"DELTA_BYTE_ARRAY", "DELTA_LENGTH_BYTE_ARRAY"}:
            as_dictionary.append(leaf)
        elif has_dictionary or "DELTA_BYTE_ARRAY" in encodings:
            repeated += max(chunk.total_uncompressed_size for chunk in chunks)
    sizes = [group.total_byte_size for group in groups]
    limits.check(size=max(values, sum(sizes)))
    # No text is longer than its column chunk, so this many rows cannot pass the limit.
    rows = min(ROWS_PER_BATCH, max(limits.size // max(repeated, 1), 1))
    limits.reserve(max(*sizes, repeated * min(rows, described.num_rows), 0))
    file = pq.ParquetFile(pa.BufferReader(data), metadata=described, read_dictionary=as_dictionary)
    yield from file.iter_batches(rows, use_threads=False)


def _add_partitions(batch: pa.RecordBatch, path: str) -> pa.RecordBatch:
    for folder in path.split("/")[:-1]:
        name, mark, value = map(unquote, folder.partition("="))
        if name and mark and name not in batch.schema.names:
            cells = pa.repeat("" if value == NULL_PARTITION else value, len(batch))
            batch = batch.append_column(pa.field(name, cells.type, metadata={UNTYPED: ""}), cells)
    return batch


def _common_schema(files: dict[str, pa.RecordBatch]) -> pa.Schema:
    (first_path, first), *others = files.items()
    for path, other in others:
        if differing := set(first.schema.names) ^ set(other.schema.names):
            raise InvalidInput(
                "AMBIGUOUS_FILE",
                f"{quote(first_path)} and {quote(path)} are not parts of one table: only one of "
                f"them has {listing(sorted(differing))}. Name one file.",
            )
    schemas = [batch.schema for batch in files.values()]
    try:
        return pa.unify_schemas(schemas, promote_options="permissive") if others else first.schema
    except pa.ArrowTypeError as error:
        raise InvalidInput("UNREADABLE_FILE", f"The files' types differ. {error}") from error


def _unpacked_size(data: pa.Buffer) -> int:
    """The sum of the lengths that compressed buffers declare, in the 8 bytes before each frame."""
    words = np.frombuffer(data, "<i8", len(data) // 8)
    marks = words.view("<u4")[2::2]
    lengths = words[:-1][(marks == FRAME_MAGIC[0]) | (marks == FRAME_MAGIC[1])]
    return int(lengths[(lengths > 0) & (lengths <= MAX_COMPRESSION * len(data))].sum())


class _Tally:
    """Holds the batches read so far to the limits."""

    def __init__(self, limits: Limits) -> None:
        self._limits, self._rows, self._size = limits, 0, 0

    def add(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        self._rows += batch.num_rows
        self._limits.check(rows=self._rows, columns=batch.num_columns)
        batch.validate(full=True)
        # Even a column of nulls takes a bit for each row once it is stored.
        size = sum(max(decoded_size(column), len(column) // 8) for column in batch.columns)
        self._size += size
        self._limits.check(size=self._size)
        self._limits.reserve(size)
        return batch


def _empty(schema: pa.Schema) -> pa.RecordBatch:
    return pa.RecordBatch.from_arrays([pa.nulls(0, field.type) for field in schema], schema=schema)


def _or_empty(batches: Iterable[pa.RecordBatch], schema: pa.Schema) -> Batches:
    rest = iter(batches)
    first = next(rest, None)
    yield _empty(schema) if first is None else first
    yield from rest


def _merged(batches: Batches) -> Batches:
    """Join short batches, as every later step pays for each."""
    for first in batches:
        parts, rows, size = [first], len(first), first.get_total_buffer_size()
        while rows < ROWS_PER_BATCH and size < BLOCK_BYTES:
            if (batch := next(batches, None)) is None:
                break
            parts.append(batch)
            rows, size = rows + len(batch), size + batch.get_total_buffer_size()
        yield pa.concat_batches(parts) if len(parts) > 1 else first
