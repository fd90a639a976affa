"""Studies of a treatment's effect, and models of individual effects."""

from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING

from google.longrunning.operations_proto_pb2 import Operation
from google.protobuf.empty_pb2 import Empty
from grpc import ServicerContext

from causecast.v1 import effects_pb2 as pb
from causecast.v1.common_pb2 import Chunk, PredictionChunk
from causecast.v1.effects_pb2_grpc import EffectServiceServicer
from causecast_server.interceptors import while_wanted
from causecast_server.messages import in_chunks
from causecast_server.services.service import Service

if TYPE_CHECKING:
    from causecast_server.effect_models import EffectModels


class EffectService(Service, EffectServiceServicer):
    @cached_property
    def _models(self) -> "EffectModels":
        from causecast_server.effect_models import EffectModels

        return EffectModels(self._store, self._settings.cache_bytes)

    def GetStudy(self, request: pb.GetStudyRequest, context: ServicerContext) -> pb.Study:
        return self._store.studies.get(request.name)

    def ListStudies(
        self, request: pb.ListStudiesRequest, context: ServicerContext
    ) -> pb.ListStudiesResponse:
        studies, token = self._store.studies.page(request.page_size, request.page_token)
        for study in studies:
            del study.balance[:], study.overlap[:], study.adjustment.covariates[:]
        return pb.ListStudiesResponse(studies=studies, next_page_token=token)

    def DeleteStudy(self, request: pb.DeleteStudyRequest, context: ServicerContext) -> Empty:
        self._store.studies.delete(request.name)
        return Empty()

    def ReadStudyRows(
        self, request: pb.ReadStudyRowsRequest, context: ServicerContext
    ) -> Iterator[Chunk]:
        for chunk in in_chunks(self._store.studies.read_rows(request.name, request.part or "rows")):
            yield Chunk(data=chunk)

    def TrainEffectModel(
        self, request: pb.TrainEffectModelRequest, context: ServicerContext
    ) -> Operation:
        self._store.models.check_name(request.model_id, "effect_model")
        return self._submit("effect_model", request, request.dataset)

    def GetEffectModel(
        self, request: pb.GetEffectModelRequest, context: ServicerContext
    ) -> pb.EffectModel:
        return self._models.describe(request.name)

    def ChoosePolicy(self, request: pb.ChoosePolicyRequest, context: ServicerContext) -> pb.Policy:
        return self._models.policy(request)

    def EvaluateEffectModel(
        self, request: pb.EvaluateEffectModelRequest, context: ServicerContext
    ) -> Operation:
        self._store.models.resolve(request.name, "effect_model")
        return self._submit("effect_evaluation", request, request.dataset)

    def PredictEffects(
        self, request: pb.PredictEffectsRequest, context: ServicerContext
    ) -> pb.PredictEffectsResponse:
        return self._models.predict(request)

    def PredictEffectsInBulk(
        self, request: pb.PredictEffectsInBulkRequest, context: ServicerContext
    ) -> Iterator[PredictionChunk]:
        return self._models.predict_in_bulk(request, while_wanted(context))
