"""What a past intervention did."""

from google.longrunning.operations_proto_pb2 import Operation
from grpc import ServicerContext

from causecast.v1 import impacts_pb2 as pb
from causecast.v1.impacts_pb2_grpc import ImpactServiceServicer
from causecast_server.forecasters import KIND
from causecast_server.services.service import Service


class ImpactService(Service, ImpactServiceServicer):
    def EstimateLogImpact(
        self, request: pb.EstimateLogImpactRequest, context: ServicerContext
    ) -> Operation:
        self._store.models.resolve(request.name, KIND)
        return self._submit("log_impact", request)
