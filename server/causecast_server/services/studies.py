"""Stored studies of every design."""

from grpc import ServicerContext

from causecast.v1 import studies_pb2 as pb
from causecast.v1.studies_pb2_grpc import StudyServiceServicer
from causecast_server.services.service import Service


class StudyService(Service, StudyServiceServicer):
    def GetStoredStudy(
        self, request: pb.GetStoredStudyRequest, context: ServicerContext
    ) -> pb.StoredStudy:
        return self._store.studies.get_stored(request.name)

    def ListStoredStudies(
        self, request: pb.ListStoredStudiesRequest, context: ServicerContext
    ) -> pb.ListStoredStudiesResponse:
        studies, token = self._store.studies.page_stored(request.page_size, request.page_token)
        for study in studies:
            study.result.ClearField("value")
        return pb.ListStoredStudiesResponse(studies=studies, next_page_token=token)
