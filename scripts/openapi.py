"""The OpenAPI document, from the server's routes and the contract's comments."""

from collections.abc import Iterator
from typing import Any

from contract import Contract
from google.longrunning.operations_proto_pb2 import operation_info
from google.protobuf.descriptor import FieldDescriptor
from option_tables import stated_defaults

from causecast_server.access import is_read_only
from causecast_server.http import requests
from causecast_server.http.routes import ROUTES, Route
from causecast_server.services.uploads import HEADER_OPTIONS

Schema = dict[str, Any]

ABOUT = """Every RPC of causecast, over HTTP.

In a query, a nested field such as `options.outcome` may be written `outcome`, a list repeats its
name, and a map's entry is `name.key=value`. In a JSON body, a field that names a dataset may hold
the table's rows instead."""
STANDARD_CALLS = {
    "ListOperations": "Lists jobs, with only the type of each one's response.",
    "GetOperation": "Says where a job stands, and gives its response or error if it has ended.",
    "WaitOperation": "The same, but waits for up to ten seconds for the job to end.",
    "CancelOperation": "Stops a job, which then stores nothing.",
    "DeleteOperation": "Removes a finished job's record.",
}
FILE = {"type": "string", "format": "binary"}
ROWS = {"type": "array", "items": {"type": "object"}}
SCALARS = {
    FieldDescriptor.CPPTYPE_STRING: {"type": "string"},
    FieldDescriptor.CPPTYPE_BOOL: {"type": "boolean"},
    FieldDescriptor.CPPTYPE_DOUBLE: {"type": "number"},
    FieldDescriptor.CPPTYPE_FLOAT: {"type": "number"},
    FieldDescriptor.CPPTYPE_INT32: {"type": "integer", "format": "int32"},
    FieldDescriptor.CPPTYPE_INT64: {"type": "integer", "format": "int64"},
    FieldDescriptor.CPPTYPE_UINT32: {"type": "integer", "minimum": 0},
    FieldDescriptor.CPPTYPE_UINT64: {"type": "integer", "minimum": 0},
}
WELL_KNOWN = {
    "google.protobuf.Any": {"type": "object", "properties": {"@type": {"type": "string"}}},
    "google.protobuf.Duration": {"type": "string", "pattern": r"^\d+(\.\d+)?s$"},
    "google.protobuf.Empty": {"type": "object"},
    "google.protobuf.Struct": {"type": "object"},
    "google.protobuf.Timestamp": {"type": "string", "format": "date-time"},
    "google.protobuf.Value": {},
}
FIGURE = {
    "description": "A number, which is null if it is withheld or has no value.",
    "anyOf": [{"type": ["number", "null"]}, {"enum": ["Infinity", "-Infinity"]}],
}
ERROR = {
    "type": "object",
    "required": ["code", "status", "reason", "message"],
    "properties": {
        "code": {"type": "integer", "description": "The HTTP status."},
        "status": {"type": "string", "description": "The gRPC code, such as NOT_FOUND."},
        "reason": {"type": "string", "description": "Stable, such as MODEL_NOT_FOUND."},
        "message": {"type": "string"},
        "field": {"type": "string", "description": "The option or column at fault, if any."},
        "details": ROWS,
    },
}


def document(contract: Contract, version: str) -> Schema:
    writer, paths = _Writer(contract), {}
    for route in ROUTES.values():
        for verb in (verb for verb in route.verbs if verb != "HEAD"):
            paths.setdefault(route.address, {})[verb.lower()] = writer.operation(route, verb)
    failure = {"type": "object", "required": ["error"], "properties": {"error": ERROR}}
    return {
        "openapi": "3.1.0",
        "info": {"title": "causecast", "version": version, "description": ABOUT},
        "security": [{"token": []}, {}],
        "paths": paths,
        "components": {
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
            "responses": {
                "Failure": {"description": "Why not.", "content": _content({"json": failure})}
            },
            "schemas": {"Figure": FIGURE, **dict(sorted(writer.schemas.items()))},
        },
    }


class _Writer:
    """A request's schemas are apart from a reply's, as a request refuses unknown fields, and a
    reply may hold nulls. A message that is both has "Input" after its name in a request."""

    def __init__(self, contract: Contract) -> None:
        self._contract = contract
        self.schemas: dict[str, Schema] = {}

    def operation(self, route: Route, verb: str) -> Schema:
        method, service = route.method, route.method.containing_service.name
        about = STANDARD_CALLS.get(method.name) or self._contract.comments[service, method.name]
        found = {
            "operationId": method.name + "ByPost" * (verb != route.verbs[0]),
            "tags": [service],
            "description": about + " It needs a read-write token." * (not is_read_only(route.rpc)),
            "parameters": list(self._parameters(route, verb)),
            "responses": {
                "200": {"description": "The answer.", "content": self._answer(method)},
                "default": {"$ref": "#/components/responses/Failure"},
            },
        }
        if verb == "POST":
            found["requestBody"] = {"content": self._body(method)}
        return found

    def _parameters(self, route: Route, verb: str) -> Iterator[Schema]:
        kind = route.method.input_type
        if "{id}" in route.address:
            about = "Its name. For one version of a model, add @ and the number."
            yield _parameter("id", {"type": "string", "description": about}, "path")
        has_file = verb == "POST" and bool(requests.table_paths(kind))
        if verb != "POST" or has_file or route.method.client_streaming:
            for path, field in requests.leaves(kind).items():
                is_plain = not field.message_type or field.message_type.name == "Duration"
                if is_plain and path not in route.pattern.groupindex:
                    yield _parameter(path, self._field(field, is_request=True))
        own = {"format": {"enum": ["json", "csv"], "description": "In place of Accept."}}
        if route.method.output_type.name == "Operation":
            about = "Answer when the job has ended. Its failure is then the request's."
            own["wait"] = {"type": "boolean", "description": about}
        if has_file:
            about = "The table that a file in the body is. By default, the first."
            own["body"] = {"enum": requests.table_paths(kind), "description": about}
            for name in HEADER_OPTIONS:
                about = self._contract.comments["UploadHeader", name]
                own[name] = {"type": "string", "description": about}
        for name in own:
            if name not in requests.parameters(kind):
                yield _parameter(name, own[name])

    def _body(self, method: Any) -> Schema:
        if method.client_streaming:
            return _content({"octet-stream": FILE})
        request = self._message(method.input_type, is_request=True)
        if not requests.table_paths(method.input_type):
            return _content({"json": request})
        return _content({"json": {"anyOf": [request, ROWS]}, "csv": FILE, "octet-stream": FILE})

    def _answer(self, method: Any) -> Schema:
        if method.name.startswith("Export"):
            return _content({"octet-stream": FILE})
        schema = self._message(method.output_type, is_request=False)
        fields = method.output_type.fields_by_name
        extra = {"rows": ROWS} if "data" in fields and "rows" not in fields else {}
        info = method.GetOptions().Extensions[operation_info]
        for field, name in (("response", info.response_type), ("metadata", info.metadata_type)):
            if name:
                kind = method.input_type.file.pool.FindMessageTypeByName(f"causecast.v1.{name}")
                extra[field] = self._message(kind, is_request=False)
        schema = {"allOf": [schema, {"properties": extra}]} if extra else schema
        return _content({"json": schema, "csv": {"type": "string"}})

    def _message(self, kind: Any, *, is_request: bool) -> Schema:
        if kind.full_name in WELL_KNOWN:
            return WELL_KNOWN[kind.full_name]
        name = kind.name + "Input" * (is_request and not kind.name.endswith("Request"))
        if name not in self.schemas:
            self.schemas[name] = schema = {"type": "object"}
            schema |= self._described(kind.name) | {"additionalProperties": not is_request}
            schema["properties"] = {
                field.name: self._field(field, is_request=is_request)
                for field in kind.fields
                if field.type != field.TYPE_BYTES or is_request
            }
        return {"$ref": f"#/components/schemas/{name}"}

    def _field(self, field: Any, *, is_request: bool) -> Schema:
        kind, owner = field.message_type, field.containing_type.name
        about = self._described(owner, field.name)
        if is_request and (declared := self._contract.messages.get(owner)):
            defaults = stated_defaults(self._contract, declared)
            if field.name in defaults:
                about["default"] = defaults[field.name]
        if kind and kind.GetOptions().map_entry:
            values = self._field(kind.fields_by_name["value"], is_request=is_request)
            return {"type": "object", "additionalProperties": values, **about}
        if kind:
            one = self._message(kind, is_request=is_request)
        elif field.enum_type:
            one = {"enum": [value.name for value in field.enum_type.values]}
        elif field.type == field.TYPE_BYTES:
            one = {"type": "string", "contentEncoding": "base64"}
        elif (one := SCALARS[field.cpp_type])["type"] == "number" and not is_request:
            one = {"$ref": "#/components/schemas/Figure"}
        elif field.has_presence and not is_request:
            one = one | {"type": [one["type"], "null"]}
        return ({"type": "array", "items": one} if field.is_repeated else one) | about

    def _described(self, *names: str) -> Schema:
        text = self._contract.comments.get(names)
        return {"description": text} if text else {}


def _parameter(name: str, schema: Schema, place: str = "query") -> Schema:
    about = {"description": schema["description"]} if "description" in schema else {}
    rest = {key: value for key, value in schema.items() if key != "description"}
    required = {"required": True} if place == "path" else {}
    return {"name": name, "in": place, **required, **about, "schema": rest}


def _content(schemas: dict[str, Schema]) -> Schema:
    return {
        f"{'text' if kind == 'csv' else 'application'}/{kind}": {"schema": schema}
        for kind, schema in schemas.items()
    }
