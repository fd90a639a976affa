"""Studies with instruments."""

from google.longrunning.operations_proto_pb2 import Operation
from grpc import ServicerContext

from causecast.v1.instruments_pb2 import EstimateWithInstrumentRequest
from causecast.v1.instruments_pb2_grpc import InstrumentServiceServicer
from causecast_server.services.service import Service


class InstrumentService(Service, InstrumentServiceServicer):
    def EstimateWithInstrument(
        self, request: EstimateWithInstrumentRequest, context: ServicerContext
    ) -> Operation:
        return self._submit("instrument", request, request.dataset)
