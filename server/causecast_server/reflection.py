"""Server reflection under both of its names. grpcio has only v1alpha, which v1 repeats."""

from collections.abc import Sequence

import grpc
from google.protobuf import descriptor_pool
from google.protobuf.descriptor_pb2 import FileDescriptorProto
from grpc_reflection.v1alpha import reflection, reflection_pb2

NAMES = ("grpc.reflection.v1.ServerReflection", reflection.SERVICE_NAME)


def add_reflection(server: grpc.Server, services: Sequence[str]) -> None:
    # A tool that lists the services then asks for each one's file, so v1 needs one too.
    file = FileDescriptorProto.FromString(reflection_pb2.DESCRIPTOR.serialized_pb)
    file.name, file.package = "grpc/reflection/v1/reflection.proto", "grpc.reflection.v1"
    fields = [field for message in file.message_type for field in message.field]
    for field in filter(lambda field: field.type_name, fields):
        field.type_name = field.type_name.replace("v1alpha", "v1")
    (method,) = file.service[0].method
    method.input_type, method.output_type = "ServerReflectionRequest", "ServerReflectionResponse"
    descriptor_pool.Default().AddSerializedFile(file.SerializeToString())

    handler = grpc.stream_stream_rpc_method_handler(
        reflection.ReflectionServicer((*services, *NAMES)).ServerReflectionInfo,
        reflection_pb2.ServerReflectionRequest.FromString,
        reflection_pb2.ServerReflectionResponse.SerializeToString,
    )
    server.add_generic_rpc_handlers(
        [grpc.method_handlers_generic_handler(name, {method.name: handler}) for name in NAMES]
    )
