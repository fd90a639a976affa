"""Causal graphs."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING, TypeVar

from google.protobuf.empty_pb2 import Empty
from grpc import ServicerContext

from causecast.v1 import graphs_pb2 as pb
from causecast.v1.common_pb2 import Chunk
from causecast.v1.graphs_pb2_grpc import GraphServiceServicer
from causecast_models.progress import checked_by
from causecast_server.cache import SMALL_SHARE
from causecast_server.interceptors import while_wanted
from causecast_server.messages import in_chunks
from causecast_server.services.service import Service

if TYPE_CHECKING:
    from causecast_server.graphs.answers import Answers

Request = TypeVar("Request")
Reply = TypeVar("Reply")


def _ask(answer: Callable[[Request], Reply], request: Request, context: ServicerContext) -> Reply:
    """Its work stops at the next checkpoint after the deadline, or after the caller leaves."""
    with checked_by(while_wanted(context)):
        return answer(request)


class GraphService(Service, GraphServiceServicer):
    @cached_property
    def _answers(self) -> "Answers":
        from causecast_server.graphs.answers import Answers

        return Answers(self._store, self._settings.cache_bytes // SMALL_SHARE)

    def ImportGraph(self, request: pb.ImportGraphRequest, context: ServicerContext) -> pb.Graph:
        return _ask(self._answers.store, request, context)

    def GetGraph(self, request: pb.GetGraphRequest, context: ServicerContext) -> pb.Graph:
        return self._store.graphs.describe(request.name)

    def ListGraphs(
        self, request: pb.ListGraphsRequest, context: ServicerContext
    ) -> pb.ListGraphsResponse:
        graphs, token = self._store.graphs.page(request.page_size, request.page_token)
        for graph in graphs:
            del graph.nodes[:], graph.edges[:]
        return pb.ListGraphsResponse(graphs=graphs, next_page_token=token)

    def DeleteGraph(self, request: pb.DeleteGraphRequest, context: ServicerContext) -> Empty:
        self._store.graphs.delete(request.name)
        return Empty()

    def ExportGraph(
        self, request: pb.ExportGraphRequest, context: ServicerContext
    ) -> Iterator[Chunk]:
        file = _ask(self._answers.export, request, context)
        return (Chunk(data=data) for data in in_chunks(file))

    def QueryGraph(self, request: pb.QueryGraphRequest, context: ServicerContext) -> pb.GraphAnswer:
        return _ask(self._answers.query, request, context)

    def QueryCounterfactual(
        self, request: pb.QueryCounterfactualRequest, context: ServicerContext
    ) -> pb.GraphAnswer:
        return _ask(self._answers.counterfactual, request, context)

    def Diagnose(self, request: pb.DiagnoseRequest, context: ServicerContext) -> pb.Diagnosis:
        return _ask(self._answers.diagnose, request, context)

    def QueryAdjustment(
        self, request: pb.QueryAdjustmentRequest, context: ServicerContext
    ) -> pb.Adjustment:
        return _ask(self._answers.adjustment, request, context)

    def CompareGraphs(
        self, request: pb.CompareGraphsRequest, context: ServicerContext
    ) -> pb.GraphComparison:
        return _ask(self._answers.compare, request, context)

    def SampleGraph(
        self, request: pb.SampleGraphRequest, context: ServicerContext
    ) -> Iterator[Chunk]:
        rows = _ask(self._answers.sample, request, context)
        return (Chunk(data=data) for data in in_chunks(rows))
