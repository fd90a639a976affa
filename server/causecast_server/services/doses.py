"""Estimating a dose-response curve."""

from google.longrunning.operations_proto_pb2 import Operation
from grpc import ServicerContext

from causecast.v1 import doses_pb2 as pb
from causecast.v1.doses_pb2_grpc import DoseServiceServicer
from causecast_server.services.service import Service


class DoseService(Service, DoseServiceServicer):
    def EstimateDoseResponse(
        self, request: pb.EstimateDoseResponseRequest, context: ServicerContext
    ) -> Operation:
        return self._submit("dose", request, request.dataset)
