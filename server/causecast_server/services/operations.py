"""Jobs, as standard long-running operations (AIP-151)."""

from google.longrunning import operations_proto_pb2 as pb
from google.longrunning.operations_pb2_grpc import OperationsServicer
from google.protobuf.empty_pb2 import Empty
from grpc import ServicerContext

from causecast_models.errors import InvalidInput
from causecast_server.interceptors import while_wanted
from causecast_server.services.service import Service, to_operation
from causecast_server.store.names import parse_name

MAX_WAIT_SECONDS = 10.0
"""A wait holds one of the server's threads."""


class OperationService(Service, OperationsServicer):  # type: ignore[misc]
    def GetOperation(
        self, request: pb.GetOperationRequest, context: ServicerContext
    ) -> pb.Operation:
        return self._describe(self._store.jobs.get(parse_name(request.name, "operations")))

    def WaitOperation(
        self, request: pb.WaitOperationRequest, context: ServicerContext
    ) -> pb.Operation:
        seconds = request.timeout.seconds + request.timeout.nanos / 1e9
        if not request.HasField("timeout") or seconds > MAX_WAIT_SECONDS:
            seconds = MAX_WAIT_SECONDS
        job_id = parse_name(request.name, "operations")
        with self._scheduler.waiting.for_end(job_id) as ended:
            if (job := self._store.jobs.get(job_id)).result is None and context.add_callback(
                ended.set
            ):
                ended.wait(seconds)
                while_wanted(context)("Waiting", 0)
                job = self._store.jobs.get(job_id)
        return self._describe(job)

    def ListOperations(
        self, request: pb.ListOperationsRequest, context: ServicerContext
    ) -> pb.ListOperationsResponse:
        """A response is given by its type alone, as a page of them could pass a message's limit."""
        if request.filter:
            raise InvalidInput("INVALID_OPTION", "Operations cannot be filtered.", field="filter")
        jobs, token = self._store.jobs.page(request.page_size, request.page_token)
        operations = list(map(to_operation, jobs))
        for operation in operations:
            if operation.HasField("response"):
                operation.response.value = b""
        return pb.ListOperationsResponse(operations=operations, next_page_token=token)

    def CancelOperation(
        self, request: pb.CancelOperationRequest, context: ServicerContext
    ) -> Empty:
        self._store.jobs.cancel(parse_name(request.name, "operations"))
        return Empty()

    def DeleteOperation(
        self, request: pb.DeleteOperationRequest, context: ServicerContext
    ) -> Empty:
        self._store.jobs.delete(parse_name(request.name, "operations"))
        return Empty()
