"""Studies of a treatment's effect, and models of individual effects."""

from collections.abc import Iterator

from google.longrunning.operations_proto_pb2 import Operation
from google.protobuf.empty_pb2 import Empty
from grpc import ServicerContext

from causecast.v1 import effects_pb2 as pb
from causecast.v1.common_pb2 import Chunk
from causecast.v1.effects_pb2_grpc import EffectServiceServicer
from causecast_server.messages import in_chunks
from causecast_server.services.service import Service


class EffectService(Service, EffectServiceServicer):
    ANSWERS = "causecast_server.effect_models.EffectModels"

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

    def EvaluateEffectModel(
        self, request: pb.EvaluateEffectModelRequest, context: ServicerContext
    ) -> Operation:
        self._store.models.resolve(request.name, "effect_model")
        return self._submit("effect_evaluation", request, request.dataset)
