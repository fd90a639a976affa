"""The API reference, as Markdown, from the comments in the contract."""

import re
from collections.abc import Iterator

from google.longrunning.operations_proto_pb2 import operation_info
from google.protobuf import descriptor_pb2 as pb

PACKAGE = ".causecast.v1."
OPENING = """\
# API reference

<!-- Generated from proto/ by `make protos`. -->

The package is `causecast.v1`. A job returns a `google.longrunning.Operation`, whose metadata is a
[JobMetadata](#jobmetadata). [Clients](clients.md) says how to call it, and
[Serving](serving.md#errors) lists the errors.
"""

Comments = dict[tuple[int, ...], str]


def reference(descriptors: bytes) -> str:
    files = pb.FileDescriptorSet.FromString(descriptors).file
    services = [service.name for file in files for service in file.service]
    lines = [OPENING, " · ".join(map(_link, services))]
    for file in sorted(files, key=lambda file: not file.service):
        comments = {
            tuple(place.path): _escaped(" ".join(place.leading_comments.split()))
            for place in file.source_code_info.location
        }
        lines += ["", "## Shared messages"] * (not file.service)
        for number, service in enumerate(file.service):
            lines += _service(service, comments, (file.SERVICE_FIELD_NUMBER, number))
        for number, message in enumerate(file.message_type):
            lines += _message(message, comments, (file.MESSAGE_TYPE_FIELD_NUMBER, number))
    return "\n".join(lines) + "\n"


def _service(
    service: pb.ServiceDescriptorProto, comments: Comments, path: tuple[int, ...]
) -> Iterator[str]:
    yield from ("", f"## {service.name}", "", comments[path], "")
    yield "| Call | Request | Reply | Does |\n|---|---|---|---|"
    for number, method in enumerate(service.method):
        request = "stream of " * method.client_streaming + _type(method.input_type)
        reply = "stream of " * method.server_streaming + _type(method.output_type)
        if result := method.options.Extensions[operation_info].response_type:
            reply = f"job, then {_link(result)}"
        does = comments[*path, service.METHOD_FIELD_NUMBER, number]
        yield f"| `{method.name}` | {request} | {reply} | {does} |"


def _message(
    message: pb.DescriptorProto, comments: Comments, path: tuple[int, ...]
) -> Iterator[str]:
    yield from ("", f"### {message.name}", "", comments[path], "")
    yield "| Field | Type | Meaning |\n|---|---|---|"
    inner = {
        one.name: "map of " + " to ".join(map(_field_type, one.field))
        for one in message.nested_type
    }
    inner |= {one.name: ", ".join(f"`{v.name}`" for v in one.value) for one in message.enum_type}
    for number, field in enumerate(message.field):
        prefix = (
            "repeated " * (field.label == field.LABEL_REPEATED)
            + "optional " * field.proto3_optional
        )
        kind = inner.get(field.type_name.rpartition(".")[2], prefix + _field_type(field))
        yield f"| `{field.name}` | {kind} | {comments[*path, message.FIELD_FIELD_NUMBER, number]} |"


def _field_type(field: pb.FieldDescriptorProto) -> str:
    plain = pb.FieldDescriptorProto.Type.Name(field.type).removeprefix("TYPE_").lower()
    return _type(field.type_name) if field.type_name else plain


def _type(name: str) -> str:
    return (
        _link(name.removeprefix(PACKAGE)) if name.startswith(PACKAGE) else name.rpartition(".")[2]
    )


def _link(name: str) -> str:
    return f"[{name}](#{name.lower()})"


def _escaped(text: str) -> str:
    return re.sub(r"([|*<])", r"\\\1", text)
