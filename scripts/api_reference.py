"""The API reference, as one Markdown page for each file of the contract, from its comments."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

from contract import Contract, Message
from google.api.annotations_pb2 import http
from google.longrunning.operations_proto_pb2 import operation_info
from google.protobuf import descriptor_pb2 as pb
from option_tables import stated_defaults

PACKAGE = ".causecast.v1."
NOTICE = "<!-- Generated from proto/ by `make protos`. -->"


def pages(contract: Contract) -> Iterator[tuple[str, str]]:
    """Each page's file name and text. `README.md` lists the others."""
    index = ["# The contract's files", "", NOTICE, ""]
    for file in contract.files:
        services = "".join(f": {service.name}" for service in file.service)
        index.append(f"- [{Path(file.name).name}]({_page_name(file)}){services}")
        yield _page_name(file), "\n".join(_Page(contract, file).lines()) + "\n"
    yield "README.md", "\n".join(index) + "\n"


class _Page:
    def __init__(self, contract: Contract, file: pb.FileDescriptorProto) -> None:
        self._contract, self._file = contract, file

    def lines(self) -> Iterator[str]:
        yield from (f"# {Path(self._file.name).name}", "", NOTICE)
        for service in self._file.service:
            yield from self._service(service)
        yield from ("", "## Messages")
        for message in self._file.message_type:
            yield from self._message(message)

    def _service(self, service: pb.ServiceDescriptorProto) -> Iterator[str]:
        yield from ("", f"## {service.name}", "", self._comment(service.name), "")
        yield "| Call | HTTP | Request | Reply | Token | Does |\n|---|---|---|---|---|---|"
        for method in service.method:
            request = "stream of " * method.client_streaming + self._type(method.input_type)
            reply = "stream of " * method.server_streaming + self._type(method.output_type)
            if result := method.options.Extensions[operation_info].response_type:
                reply = f"job, then {self._type(result)}"
            token = "read" if self._contract.marks(method).get("read_only") else "write"
            does = self._comment(service.name, method.name)
            verb = (rule := method.options.Extensions[http]).WhichOneof("pattern")
            route = verb.upper() + " " + re.sub(r"\{\w+=(.*)\*\}", r"\1{id}", getattr(rule, verb))
            yield f"| `{method.name}` | `{route}` | {request} | {reply} | {token} | {does} |"

    def _message(self, message: Message) -> Iterator[str]:
        yield from ("", f"### {message.name}", "", self._comment(message.name), "")
        yield "| Field | Type | Meaning |\n|---|---|---|"
        inner = {
            one.name: "map of " + " to ".join(map(self._field_type, one.field))
            for one in message.nested_type
        }
        for one in message.enum_type:
            inner[one.name] = ", ".join(f"`{value.name}`" for value in one.value)
        defaults = stated_defaults(self._contract, message)
        for field in message.field:
            prefix = (
                "repeated " * (field.label == field.LABEL_REPEATED)
                + "optional " * field.proto3_optional
            )
            kind = inner.get(field.type_name.rpartition(".")[2], prefix + self._field_type(field))
            meaning = self._comment(message.name, field.name)
            if field.name in defaults:
                meaning += f" Default: `{json.dumps(defaults[field.name])}`."
            yield f"| `{field.name}` | {kind} | {meaning} |"

    def _comment(self, *names: str) -> str:
        return re.sub(r"([|*<])", r"\\\1", self._contract.comments[names])

    def _field_type(self, field: pb.FieldDescriptorProto) -> str:
        plain = pb.FieldDescriptorProto.Type.Name(field.type).removeprefix("TYPE_").lower()
        return self._type(field.type_name) if field.type_name else plain

    def _type(self, full_name: str) -> str:
        name = full_name.removeprefix(PACKAGE)
        if not (home := self._contract.homes.get(name)):
            return name.rpartition(".")[2]
        page = "" if home.name == self._file.name else _page_name(home)
        return f"[{name}]({page}#{name.lower()})"


def _page_name(file: pb.FileDescriptorProto) -> str:
    return f"{Path(file.name).stem}.md"
