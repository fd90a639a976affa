"""The API reference, as one Markdown page for each file of the contract, from its comments."""

import re
from collections.abc import Iterator
from pathlib import Path

from google.longrunning.operations_proto_pb2 import operation_info
from google.protobuf import descriptor_pb2 as pb
from google.protobuf.unknown_fields import UnknownFieldSet

PACKAGE = ".causecast.v1."
NOTICE = "<!-- Generated from proto/ by `make protos`. -->"

Place = tuple[int, ...]


def pages(files: list[pb.FileDescriptorProto]) -> Iterator[tuple[str, str]]:
    """Each page's file name and text. `README.md` lists the others."""
    homes = {message.name: _page_name(file) for file in files for message in file.message_type}
    index = ["# The contract's files", "", NOTICE, ""]
    (mark,) = (one.number for file in files for one in file.extension if one.name == "read_only")
    for file in files:
        services = "".join(f": {service.name}" for service in file.service)
        index.append(f"- [{Path(file.name).name}]({_page_name(file)}){services}")
        yield _page_name(file), "\n".join(_Page(file, homes, mark).lines()) + "\n"
    yield "README.md", "\n".join(index) + "\n"


def comments(file: pb.FileDescriptorProto) -> dict[Place, str]:
    """The comment above each element, by the element's path in the descriptor."""
    places = file.source_code_info.location
    return {tuple(place.path): " ".join(place.leading_comments.split()) for place in places}


class _Page:
    def __init__(self, file: pb.FileDescriptorProto, homes: dict[str, str], mark: int) -> None:
        self._file, self._homes, self._read_only = file, homes, mark
        self._comments = {
            place: re.sub(r"([|*<])", r"\\\1", text) for place, text in comments(file).items()
        }

    def lines(self) -> Iterator[str]:
        file = self._file
        yield from (f"# {Path(file.name).name}", "", NOTICE)
        for number, service in enumerate(file.service):
            yield from self._service(service, (file.SERVICE_FIELD_NUMBER, number))
        yield from ("", "## Messages")
        for number, message in enumerate(file.message_type):
            yield from self._message(message, (file.MESSAGE_TYPE_FIELD_NUMBER, number))

    def _service(self, service: pb.ServiceDescriptorProto, place: Place) -> Iterator[str]:
        yield from ("", f"## {service.name}", "", self._comments[place], "")
        yield "| Call | Request | Reply | Token | Does |\n|---|---|---|---|---|"
        for number, method in enumerate(service.method):
            request = "stream of " * method.client_streaming + self._type(method.input_type)
            reply = "stream of " * method.server_streaming + self._type(method.output_type)
            if result := method.options.Extensions[operation_info].response_type:
                reply = f"job, then {self._type(result)}"
            marks = {one.field_number: one.data for one in UnknownFieldSet(method.options)}
            token = "read" if marks.get(self._read_only) else "write"
            does = self._comments[*place, service.METHOD_FIELD_NUMBER, number]
            yield f"| `{method.name}` | {request} | {reply} | {token} | {does} |"

    def _message(self, message: pb.DescriptorProto, place: Place) -> Iterator[str]:
        yield from ("", f"### {message.name}", "", self._comments[place], "")
        yield "| Field | Type | Meaning |\n|---|---|---|"
        inner = {
            one.name: "map of " + " to ".join(map(self._field_type, one.field))
            for one in message.nested_type
        }
        for one in message.enum_type:
            inner[one.name] = ", ".join(f"`{value.name}`" for value in one.value)
        for number, field in enumerate(message.field):
            prefix = (
                "repeated " * (field.label == field.LABEL_REPEATED)
                + "optional " * field.proto3_optional
            )
            kind = inner.get(field.type_name.rpartition(".")[2], prefix + self._field_type(field))
            meaning = self._comments[*place, message.FIELD_FIELD_NUMBER, number]
            yield f"| `{field.name}` | {kind} | {meaning} |"

    def _field_type(self, field: pb.FieldDescriptorProto) -> str:
        plain = pb.FieldDescriptorProto.Type.Name(field.type).removeprefix("TYPE_").lower()
        return self._type(field.type_name) if field.type_name else plain

    def _type(self, full_name: str) -> str:
        name = full_name.removeprefix(PACKAGE)
        if name not in self._homes:
            return name.rpartition(".")[2]
        page = "" if self._homes[name] == _page_name(self._file) else self._homes[name]
        return f"[{name}]({page}#{name.lower()})"


def _page_name(file: pb.FileDescriptorProto) -> str:
    return f"{Path(file.name).stem}.md"
