"""Studies of a table, and models of individual effects."""

from typing import ClassVar, Unpack

from causecast.arguments import Names
from causecast.calls.base import Calls, Results
from causecast.connection import resource
from causecast.effect_model import EffectModel
from causecast.jobs import Job
from causecast.study import Study
from causecast.uploads import TableLike
from causecast.v1 import effects_pb2
from causecast.v1.effects_options import (
    ESTIMATE_EFFECT,
    TRAIN_EFFECT_MODEL,
    EstimateEffectOptions,
    TrainEffectModelOptions,
)


class EffectCalls(Calls):
    _RESULTS: ClassVar[Results] = {effects_pb2.Study: Study, effects_pb2.EffectModel: EffectModel}

    def estimate_effect(
        self,
        table: TableLike,
        *,
        treatment: str,
        outcome: str | None,
        covariates: Names = (),
        **options: Unpack[EstimateEffectOptions],
    ) -> Study:
        """What `treatment` did to `outcome`, among rows alike in `covariates`.

        With `outcome=None` the study gives balance alone, so a design can be settled blind.
        A `graph` chooses the covariates, and rejects any given that would bias the estimate.
        """
        job: Job[Study] = self._submit(
            self._connection.effects.EstimateEffect,
            ESTIMATE_EFFECT,
            options,
            dataset=table,
            treatment=treatment,
            outcome=outcome,
            covariates=covariates,
        )
        study = job.wait_or_cancel()
        return study if options.get("id_column") else study.labelled_by(table)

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

    def study(self, name: str) -> Study:
        request = effects_pb2.GetStudyRequest(name=resource("studies", name))
        return Study(
            self._connection, self._connection.call(self._connection.effects.GetStudy, request)
        )

    def studies(self) -> list[Study]:
        method, request = self._connection.effects.ListStudies, effects_pb2.ListStudiesRequest
        return [self.study(one.name) for one in self._connection.pages(method, request, "studies")]

    def delete_study(self, name: str) -> None:
        request = effects_pb2.DeleteStudyRequest(name=resource("studies", name))
        self._connection.delete(self._connection.effects.DeleteStudy, request)
