"""Networks that obey a graph, and causal direction."""

from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING

from google.longrunning.operations_proto_pb2 import Operation
from grpc import ServicerContext

from causecast.v1 import networks_pb2 as pb
from causecast.v1.common_pb2 import PredictionChunk
from causecast.v1.graphs_pb2 import Graph
from causecast.v1.networks_pb2_grpc import NetworkServiceServicer
from causecast_server.interceptors import while_wanted
from causecast_server.services.service import Service

if TYPE_CHECKING:
    from causecast_server.networks import Networks


class NetworkService(Service, NetworkServiceServicer):
    @cached_property
    def _networks(self) -> "Networks":
        from causecast_server.networks import Networks

        return Networks(self._store, self._settings.cache_bytes)

    def TrainNetwork(self, request: pb.TrainNetworkRequest, context: ServicerContext) -> Operation:
        self._store.models.check_name(request.model_id, "network")
        return self._submit("network", request, request.dataset)

    def GetNetwork(self, request: pb.GetNetworkRequest, context: ServicerContext) -> pb.Network:
        return self._networks.describe(request.name)

    def GetRefinedGraph(
        self, request: pb.GetRefinedGraphRequest, context: ServicerContext
    ) -> Graph:
        return self._networks.refined_graph(request)

    def PredictTarget(
        self, request: pb.PredictTargetRequest, context: ServicerContext
    ) -> pb.PredictTargetResponse:
        return self._networks.predict(request, while_wanted(context))

    def PredictTargetInBulk(
        self, request: pb.PredictTargetInBulkRequest, context: ServicerContext
    ) -> Iterator[PredictionChunk]:
        return self._networks.predict_in_bulk(request, while_wanted(context))
