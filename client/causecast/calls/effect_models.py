"""Models of individual effects."""

from typing import Unpack

from causecast.arguments import Names
from causecast.calls.base import Calls
from causecast.results.effect_model import EffectModel
from causecast.transport.connection import resource
from causecast.transport.generated.effects import (
    TRAIN_EFFECT_MODEL,
    TrainEffectModelOptions,
)
from causecast.transport.jobs import Job
from causecast.transport.uploads import TableLike
from causecast.v1 import effects_pb2


class EffectModelCalls(Calls):
    def train_effect_model(
        self,
        table: TableLike,
        *,
        treatment: str,
        outcome: str,
        covariates: Names,
        **options: Unpack[TrainEffectModelOptions],
    ) -> EffectModel:
        """Train the next version of the model `name`, which predicts each row's effect."""
        job: Job[EffectModel] = self._submit(
            self._connection.effects.TrainEffectModel,
            TRAIN_EFFECT_MODEL,
            options,
            dataset=table,
            treatment=treatment,
            outcome=outcome,
            covariates=covariates,
        )
        return job.wait_or_cancel()

    def effect_model(self, name: str) -> EffectModel:
        request = effects_pb2.GetEffectModelRequest(name=resource("models", name))
        message = self._connection.call(self._connection.effects.GetEffectModel, request)
        return EffectModel(self._connection, message, request.name)
