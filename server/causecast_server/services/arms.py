"""Comparing several treatments with a control."""

from google.longrunning.operations_proto_pb2 import Operation
from grpc import ServicerContext

from causecast.v1 import arms_pb2 as pb
from causecast.v1.arms_pb2_grpc import ArmsServiceServicer
from causecast_server.services.service import Service


class ArmsService(Service, ArmsServiceServicer):
    def EstimateArms(self, request: pb.EstimateArmsRequest, context: ServicerContext) -> Operation:
        return self._submit("arms", request, request.dataset)
