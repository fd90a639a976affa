"""Stored studies: those of one binary treatment, and those of every design."""

from collections.abc import Iterator

from google.protobuf.empty_pb2 import Empty

from causecast.v1 import effects_pb2 as binary
from causecast.v1 import studies_pb2 as pb
from causecast.v1.common_pb2 import Chunk
from causecast_server.messages import in_chunks
from causecast_server.services.service import Service


class Studies(Service):
    def GetStudy(self, request: binary.GetStudyRequest) -> binary.Study:
        return self._store.studies.get(request.name)

    def ListStudies(self, request: binary.ListStudiesRequest) -> binary.ListStudiesResponse:
        """Only the binary ones, so a page may be short or empty before the last."""
        found, token = self._store.studies.page(request.page_size, request.page_token)
        results = (one.result for one in found if one.result.Is(binary.Study.DESCRIPTOR))
        studies = [binary.Study.FromString(result.value) for result in results]
        for study in studies:
            del study.balance[:], study.overlap[:], study.adjustment.covariates[:]
        return binary.ListStudiesResponse(studies=studies, next_page_token=token)

    def ReadStudyRows(self, request: binary.ReadStudyRowsRequest) -> Iterator[Chunk]:
        rows = self._store.studies.read_rows(request.name, request.part or "rows")
        return (Chunk(data=data) for data in in_chunks(rows))

    def GetStoredStudy(self, request: pb.GetStoredStudyRequest) -> pb.StoredStudy:
        return self._store.studies.get_stored(request.name)

    def ListStoredStudies(
        self, request: pb.ListStoredStudiesRequest
    ) -> pb.ListStoredStudiesResponse:
        studies, token = self._store.studies.page(request.page_size, request.page_token)
        for study in studies:
            study.result.ClearField("value")
        return pb.ListStoredStudiesResponse(studies=studies, next_page_token=token)

    def DeleteStudy(self, request: binary.DeleteStudyRequest) -> Empty:
        self._store.studies.delete(request.name)
        return Empty()
