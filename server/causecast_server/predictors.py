"""What stored models that answer row by row share: loading them, and reading a request's rows."""

from collections.abc import Iterable, Iterator
from typing import Any, Generic, TypeVar

import pyarrow as pa
from google.protobuf.struct_pb2 import Struct

from causecast.v1.common_pb2 import PredictionChunk
from causecast_models import archive
from causecast_models.errors import InvalidInput, TooLarge, quote
from causecast_models.notes import Note
from causecast_models.tables import Table
from causecast_models.tables.limits import MAX_COLUMNS
from causecast_server.cache import SMALL_SHARE, SizedCache
from causecast_server.messages import as_messages, in_chunks
from causecast_server.store import Store
from causecast_server.store.models import Version
from causecast_server.store.tables import encode_table

MAX_TYPED_ROWS = 1_000

Model = TypeVar("Model")


class Predictors(Generic[Model]):
    def __init__(self, store: Store, kind: str, model: type[Model], cache_bytes: int) -> None:
        self._store, self._kind, self._model = store, kind, model
        self._models = SizedCache[Model](cache_bytes // SMALL_SHARE)

    def open(self, name: str) -> tuple[Version, Model]:
        return self._store.models.use(name, self._kind, lambda v: (v, self._load(v.file)))

    def _load(self, file: str) -> Model:
        read = self._store.files.read
        return self._models.load(file, lambda: archive.load(self._model, read(file).to_pybytes()))


def heading(version: Version, notes: Iterable[Note]) -> dict[str, Any]:
    """The fields that begin every reply: the model, its version and its warnings."""
    warnings = as_messages(notes)
    return {"model": f"models/{version.model}", "version": version.version, "warnings": warnings}


def in_bulk(version: Version, notes: Iterable[Note], rows: pa.Table) -> Iterator[PredictionChunk]:
    yield PredictionChunk(**heading(version, notes))
    for chunk in in_chunks(encode_table(rows)):
        yield PredictionChunk(data=chunk)


def to_table(structs: Iterable[Struct]) -> Table:
    rows = [dict(struct.items()) for struct in structs]
    names = list(dict.fromkeys(name for row in rows for name in row))
    if len(rows) > MAX_TYPED_ROWS or len(names) > MAX_COLUMNS:
        raise TooLarge(
            "TOO_MANY_ROWS",
            f"The limits here are {MAX_TYPED_ROWS:,} rows and {MAX_COLUMNS:,} columns. "
            "Predict in bulk.",
        )
    columns = {}
    for name in names:
        values = [row.get(name) for row in rows]
        if not all(isinstance(value, str | float | int | None) for value in values):
            raise InvalidInput(
                "UNSUPPORTED_COLUMN", f"{quote(name)} holds lists or objects.", field="rows"
            )
        if len(set(map(type, values)) - {type(None)}) > 1:
            values = [None if value is None else str(value) for value in values]
        columns[name] = pa.array(values)
    return Table(pa.table(columns), "rows")
