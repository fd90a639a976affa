"""Causal graphs."""

from google.protobuf.empty_pb2 import Empty
from grpc import ServicerContext

from causecast.v1 import graphs_pb2 as pb
from causecast.v1.graphs_pb2_grpc import GraphServiceServicer
from causecast_server.services.service import Service


class GraphService(Service, GraphServiceServicer):
    ANSWERS = "causecast_server.graphs.answers.Answers"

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
