"""Stored effect models: describing them, and answering with them."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict
from functools import lru_cache

import pyarrow as pa
from google.protobuf.struct_pb2 import Struct

from causecast.v1 import effects_pb2 as pb
from causecast_models import archive
from causecast_models.effects.individual.ensemble import EFFECT_LEARNERS
from causecast_models.effects.individual.model import EffectModel
from causecast_models.errors import InvalidInput, TooLarge, quote
from causecast_models.progress import Progress
from causecast_models.tables import Table
from causecast_models.tables.limits import MAX_COLUMNS
from causecast_server.messages import as_messages, in_chunks
from causecast_server.store import Store
from causecast_server.store.models import Version
from causecast_server.store.tables import encode_table

KIND = "effect_model"
MOST_TYPED_ROWS = 1_000


def describe(version: Version, model: EffectModel) -> pb.EffectModel:
    return pb.EffectModel(
        model=f"models/{version.model}",
        version=version.version,
        treatment=model.treatment,
        outcome=model.outcome,
        columns=dict.fromkeys(factor.column for term in model.encoding.terms for factor in term),
        rows=model.rows,
        learners=dict(zip(EFFECT_LEARNERS, model.ensemble.effect_weights.tolist(), strict=True)),
        heterogeneity=pb.Heterogeneity(**asdict(model.heterogeneity)),
        warnings=as_messages(model.notes),
    )


class EffectModels:
    def __init__(self, store: Store, cached_models: int) -> None:
        self._store = store
        self._load = lru_cache(cached_models)(
            lambda key: archive.load(EffectModel, store.files.read(key).to_pybytes())
        )

    def describe(self, name: str) -> pb.EffectModel:
        return describe(*self._open(name))

    def predict(self, request: pb.PredictEffectsRequest) -> pb.PredictEffectsResponse:
        version, model = self._open(request.name)
        predictions = model.predict(_to_table(request.rows), extrapolate=request.extrapolate)
        return pb.PredictEffectsResponse(
            model=f"models/{version.model}",
            version=version.version,
            rows=predictions.to_pylist(),
            warnings=as_messages(model.notes),
        )

    def predict_in_bulk(
        self, request: pb.PredictEffectsInBulkRequest, progress: Progress
    ) -> Iterator[pb.PredictEffectsInBulkResponse]:
        version, model = self._open(request.name)
        table = self._store.datasets.open(request.dataset, "rows")
        predictions = model.predict(table, extrapolate=request.extrapolate, progress=progress)
        yield pb.PredictEffectsInBulkResponse(
            model=f"models/{version.model}",
            version=version.version,
            warnings=as_messages(model.notes),
        )
        for chunk in in_chunks(encode_table(predictions)):
            yield pb.PredictEffectsInBulkResponse(data=chunk)

    def _open(self, name: str) -> tuple[Version, EffectModel]:
        return self._store.models.use(
            name, KIND, lambda version: (version, self._load(version.file))
        )


def _to_table(structs: Iterable[Struct]) -> Table:
    rows = [dict(struct.items()) for struct in structs]
    names = list(dict.fromkeys(name for row in rows for name in row))
    if len(rows) > MOST_TYPED_ROWS or len(names) > MAX_COLUMNS:
        raise TooLarge(
            "TOO_MANY_ROWS",
            f"The limits here are {MOST_TYPED_ROWS:,} rows and {MAX_COLUMNS:,} columns. "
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
