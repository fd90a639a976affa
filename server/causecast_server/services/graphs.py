"""Causal graphs."""

from google.protobuf.empty_pb2 import Empty

from causecast.v1 import graphs_pb2 as pb
from causecast_server.services.service import Service


class Graphs(Service):
    def GetGraph(self, request: pb.GetGraphRequest) -> pb.Graph:
        return self._store.graphs.describe(request.name)

    def ListGraphs(self, request: pb.ListGraphsRequest) -> pb.ListGraphsResponse:
        graphs, token = self._store.graphs.page(request.page_size, request.page_token)
        for graph in graphs:
            del graph.nodes[:], graph.edges[:]
        return pb.ListGraphsResponse(graphs=graphs, next_page_token=token)

    def DeleteGraph(self, request: pb.DeleteGraphRequest) -> Empty:
        self._store.graphs.delete(request.name)
        return Empty()
