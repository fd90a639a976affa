"""What the contract declares: the services, and the calls that queue a job or run a study."""

from dataclasses import dataclass
from typing import Any

from google.longrunning import operations_proto_pb2 as operations
from google.protobuf import descriptor_pool
from google.protobuf.message_factory import GetMessageClass

from causecast.v1 import common_pb2, stubs

_POOL = descriptor_pool.Default()
SERVICES = {
    file: _POOL.FindServiceByName(f"causecast.v1.{name}") for file, name in stubs.SERVICES.items()
} | {"operations": operations.DESCRIPTOR.services_by_name["Operations"]}
"""Each service's descriptor, by the name of its .proto file."""
METHODS = {method.name: method for service in SERVICES.values() for method in service.methods}


def path_of(method: Any) -> str:
    return f"/{method.containing_service.full_name}/{method.name}"


@dataclass(frozen=True)
class Design:
    method: Any
    """Its RPC's descriptor."""

    @property
    def folder(self) -> str:
        return str(self.method.GetOptions().Extensions[common_pb2.design])

    @property
    def request(self) -> Any:
        return GetMessageClass(self.method.input_type)

    @property
    def result(self) -> Any:
        name = self.method.GetOptions().Extensions[operations.operation_info].response_type
        return GetMessageClass(_POOL.FindMessageTypeByName(f"causecast.v1.{name}"))


JOBS = {
    kind: method
    for method in METHODS.values()
    if (kind := method.GetOptions().Extensions[common_pb2.job])
}
"""The RPCs that only queue a job, by its kind."""
DESIGNS = {kind: design for kind, method in JOBS.items() if (design := Design(method)).folder}
