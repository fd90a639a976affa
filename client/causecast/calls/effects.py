"""Studies of a table, and models of individual effects."""

from typing import ClassVar, Unpack

from causecast.arguments import Names
from causecast.calls.base import Results
from causecast.calls.studies import StudyCalls
from causecast.connection import resource
from causecast.effect_model import EffectModel
from causecast.jobs import Job
from causecast.study import Study
from causecast.study_group import StudyGroup
from causecast.uploads import TableLike
from causecast.v1 import effects_pb2
from causecast.v1.effects_options import (
    ESTIMATE_EFFECT,
    TRAIN_EFFECT_MODEL,
    EstimateEffectOptions,
    TrainEffectModelOptions,
)


class EffectCalls(StudyCalls):
    _RESULTS: ClassVar[Results] = {effects_pb2.EffectModel: EffectModel}

    def estimate_effect(
        self,
        table: TableLike,
        *,
        treatment: str,
        outcome: str | list[str] | None,
        covariates: Names = (),
        **options: Unpack[EstimateEffectOptions],
    ) -> Study | StudyGroup:
        """What `treatment` did to `outcome`, among rows alike in `covariates`.

        With `outcome=None` the study gives balance alone, so a design can be settled blind.
        A list of outcomes gives a study of each, with p-values adjusted for their number.
        A `graph` chooses the covariates, and rejects any given that would bias the estimate.
        """
        study: Study | StudyGroup = self._study(
            self._connection.effects.EstimateEffect,
            ESTIMATE_EFFECT,
            options,
            dataset=table,
            treatment=treatment,
            outcome=outcome,
            covariates=covariates,
        )
        if isinstance(study, StudyGroup) or options.get("id_column"):
            return study
        return study.labelled_by(table)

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
