"""Every call in the contract."""

from importlib import import_module
from pathlib import Path

from google.longrunning import operations_proto_pb2 as operations

OWN_METHODS = [
    method
    for proto in sorted((Path(__file__).parents[1] / "proto").rglob("*.proto"))
    for service in import_module(
        f"causecast.v1.{proto.stem}_pb2"
    ).DESCRIPTOR.services_by_name.values()
    for method in service.methods
]
METHODS = {
    method.name: method
    for method in (*OWN_METHODS, *operations.DESCRIPTOR.services_by_name["Operations"].methods)
}
