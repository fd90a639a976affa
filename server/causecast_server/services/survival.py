"""Studies of the time to an event."""

from google.longrunning.operations_proto_pb2 import Operation
from grpc import ServicerContext

from causecast.v1.survival_pb2 import EstimateSurvivalRequest
from causecast.v1.survival_pb2_grpc import SurvivalServiceServicer
from causecast_server.services.service import Service


class SurvivalService(Service, SurvivalServiceServicer):
    def EstimateSurvival(
        self, request: EstimateSurvivalRequest, context: ServicerContext
    ) -> Operation:
        return self._submit("survival", request, request.dataset)
