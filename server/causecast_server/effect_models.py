"""Stored effect models: describing them, and answering with them."""

from collections.abc import Iterator
from dataclasses import asdict

from causecast.v1 import effects_pb2 as pb
from causecast.v1.common_pb2 import PredictionChunk
from causecast_models.effects.individual.ensemble import EFFECT_LEARNERS
from causecast_models.effects.individual.model import EffectModel
from causecast_models.effects.individual.policy import PolicyOptions
from causecast_models.errors import Unanswerable
from causecast_models.progress import checkpoint
from causecast_server.messages import as_messages, to_options
from causecast_server.predictors import Predictors, heading, in_bulk, to_table
from causecast_server.store import Store
from causecast_server.store.models import Version

KIND = "effect_model"


def describe(version: Version, model: EffectModel) -> pb.EffectModel:
    return pb.EffectModel(
        **heading(version, model.notes),
        treatment=model.treatment,
        treated_level=model.treated_level,
        outcome=model.outcome,
        event_level=model.event_level,
        columns=model.columns,
        rows=model.rows,
        learners=dict(zip(EFFECT_LEARNERS, model.ensemble.effect_weights.tolist(), strict=True)),
        heterogeneity=pb.Heterogeneity(**asdict(model.heterogeneity)),
        drivers=as_messages(model.drivers),
    )


class EffectModels(Predictors[EffectModel]):
    def __init__(self, store: Store, cache_bytes: int) -> None:
        super().__init__(store, KIND, EffectModel, cache_bytes)

    def GetEffectModel(self, request: pb.GetEffectModelRequest) -> pb.EffectModel:
        return describe(*self.open(request.name))

    def ChoosePolicy(self, request: pb.ChoosePolicyRequest) -> pb.Policy:
        version, model = self.open(request.name)
        if model.gains is None:
            message = "This model was stored without its held-out rows' gains. Train it again, or "
            raise Unanswerable("RETRAIN_NEEDED", f"{message}evaluate it on a new table.")
        rule = model.gains.policy(to_options(PolicyOptions, request.options))
        return pb.Policy(**heading(version, model.notes), **asdict(rule))

    def PredictEffects(self, request: pb.PredictEffectsRequest) -> pb.PredictEffectsResponse:
        version, model = self.open(request.name)
        rows = model.predict(to_table(request.rows), request.extrapolate)
        return pb.PredictEffectsResponse(**heading(version, model.notes), rows=rows.to_pylist())

    def PredictEffectsInBulk(
        self, request: pb.PredictEffectsInBulkRequest
    ) -> Iterator[PredictionChunk]:
        version, model = self.open(request.name)
        table = self._store.datasets.open(request.dataset, "rows")
        rows = model.predict(table, request.extrapolate, lambda *_: checkpoint())
        return in_bulk(version, model.notes, rows)
