"""Studies of a table, and models of individual effects."""

from typing import Unpack

from causecast.arguments import Names, reject_unknown, text
from causecast.calls.base import Calls
from causecast.connection import resource
from causecast.effect_model import EffectModel
from causecast.graph_options import GraphLike, graph_source
from causecast.study import Study
from causecast.study_options import ColumnOptions, StudyOptions, columns, study_options
from causecast.uploads import TableLike
from causecast.v1 import effects_pb2


class EffectCalls(Calls):
    def estimate_effect(
        self,
        table: TableLike,
        *,
        treatment: str,
        outcome: str | None,
        covariates: Names = (),
        graph: GraphLike | None = None,
        **options: Unpack[StudyOptions],
    ) -> Study:
        """What `treatment` did to `outcome`, among rows alike in `covariates`.

        With `outcome=None` the study gives balance alone, so a design can be settled blind.
        A `graph` chooses the covariates, and rejects any given that would bias the estimate.
        """
        reject_unknown(options, StudyOptions)
        request = effects_pb2.EstimateEffectRequest(
            columns=columns(treatment, outcome, covariates, options),
            options=study_options(options),
            graph=None if graph is None else graph_source(graph),
        )
        study: Study = self._run(self._connection.effects.EstimateEffect, request, table)
        return study if options.get("id_column") else study.labelled_by(table)

    def train_effect_model(
        self,
        table: TableLike,
        *,
        treatment: str,
        outcome: str,
        covariates: Names,
        name: str | None = None,
        **options: Unpack[ColumnOptions],
    ) -> EffectModel:
        """Train the next version of the model `name`, which predicts each row's effect."""
        reject_unknown(options, ColumnOptions)
        request = effects_pb2.TrainEffectModelRequest(
            model_id=text(name), columns=columns(treatment, outcome, covariates, options)
        )
        model: EffectModel = self._run(self._connection.effects.TrainEffectModel, request, table)
        return model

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
