"""Networks that obey a graph, and causal direction."""

from google.longrunning.operations_proto_pb2 import Operation
from grpc import ServicerContext

from causecast.v1 import networks_pb2 as pb
from causecast.v1.networks_pb2_grpc import NetworkServiceServicer
from causecast_server.services.service import Service


class NetworkService(Service, NetworkServiceServicer):
    ANSWERS = "causecast_server.networks.Networks"

    def TrainNetwork(self, request: pb.TrainNetworkRequest, context: ServicerContext) -> Operation:
        self._store.models.check_name(request.model_id, "network")
        return self._submit("network", request, request.dataset)
