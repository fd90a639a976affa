"""One HTTP request, as the RPCs that answer it: upload its tables, make its call, await its job."""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain
from typing import Any, NamedTuple

from google.longrunning import operations_proto_pb2 as operations
from google.protobuf.message_factory import GetMessageClass

from causecast.errors import Error
from causecast.v1 import datasets_pb2 as datasets
from causecast_models.errors import InvalidInput, Refusal, check_choice
from causecast_server.errors import Relayed
from causecast_server.http import requests
from causecast_server.http.replies import Reply, to_reply
from causecast_server.http.routes import ROUTES, Route
from causecast_server.http.rpcs import Context, Rpcs
from causecast_server.messages import in_chunks
from causecast_server.services.uploads import HEADER_OPTIONS


class Body(NamedTuple):
    """It is empty, the request as JSON, or a file."""

    message: bytes = b""
    file: Iterable[bytes] | None = None
    size: int | None = None


class Exchange:
    """Its methods block, and so run on a thread."""

    def __init__(self, rpcs: Rpcs, route: Route, context: Context, *, as_csv: bool) -> None:
        self._rpcs, self._route, self._context, self._as_csv = rpcs, route, context, as_csv
        self._kind = route.method.input_type
        self._gives_job = route.method.output_type.name == "Operation"
        self._waits, self._body_field = False, ""
        self._file_options: dict[str, Any] = {}
        self._uploaded: list[str] = []
        self.job = ""
        """The name of the job that it started, if it has."""

    def answer(self, query: Sequence[tuple[str, str]], body: Body) -> Reply:
        try:
            parts = self._rpcs.call(self._route.rpc, self._requests(query, body), self._context)
            if self._gives_job:
                self._uploaded.clear()  # The job has taken them over.
                return self._follow(operations.Operation.FromString(parts[0]))
            return to_reply(self._route.method, parts, self._as_csv)
        except Relayed as failure:
            field = Error.from_status(failure.status).field
            for name, text in query:
                if name == field and "," in text and text in failure.status.message:
                    failure.status.message += f" For a list, repeat the name: {name}=A&{name}=B."
            raise
        finally:
            for name in self._uploaded:
                with suppress(Relayed):
                    context = Context(self._context.invocation_metadata())
                    self._call("DeleteDataset", [datasets.DeleteDatasetRequest(name=name)], context)

    def _requests(self, query: Iterable[tuple[str, str]], body: Body) -> Iterable[bytes]:
        """A mistake is raised inside the call, which checks the token first, and logs it."""
        try:
            fields = requests.from_json(self._kind, body.message) if body.message else {}
            for name, text in query:
                self._take_parameter(fields, name, text)
            if self._route.method.client_streaming:
                first: Any = requests.to_message(self._kind, fields)
                first.header.SetInParent()
                return (part.SerializeToString() for part in _with_file(first, body))
            self._take_tables(fields, body)
            return [requests.to_message(self._kind, fields).SerializeToString()]
        except Refusal as error:
            return _raising(error)

    def _take_parameter(self, fields: requests.Fields, name: str, text: str) -> None:
        """The request's own fields come before the parameters that every route has."""
        if name in requests.parameters(self._kind):
            requests.set_parameter(self._kind, fields, name, text)
        elif name == "format":
            check_choice(name, text, ("json", "csv"))
            self._as_csv = text == "csv"
        elif name == "wait" and self._gives_job:
            self._waits = requests.to_flag(name, text)
        elif name == "body" and (paths := requests.table_paths(self._kind)):
            self._body_field = requests.parameters(self._kind).get(text, [text])[0]
            check_choice(name, self._body_field, paths)
        elif name in HEADER_OPTIONS and requests.table_paths(self._kind):
            self._file_options[name] = text
        else:
            requests.set_parameter(self._kind, fields, name, text)

    def _take_tables(self, fields: requests.Fields, body: Body) -> None:
        """Upload a body that is a file, and any rows that stand where a dataset's name would."""
        tables = []
        for path in (paths := requests.table_paths(self._kind)):
            parent = requests.parent_of(fields, steps := path.split("."))
            if (rows := parent.get(steps[-1])) == []:
                del parent[steps[-1]]
            elif isinstance(rows, list) and isinstance(rows[0], dict):
                text = json.dumps(parent.pop(steps[-1])).encode()
                tables.append((path, Body(file=[text], size=len(text))))
        if body.file is not None:
            if not paths:
                raise InvalidInput("MALFORMED_REQUEST", "The body of this call is a JSON object.")
            tables.append((self._body_field or paths[0], body))
        elif self._file_options and not tables:
            message = "These options are for a table in the body. A stored table keeps its own."
            raise InvalidInput("INVALID_OPTION", message, field=next(iter(self._file_options)))
        for path, table in tables:
            checked = requests.to_message(self._kind, fields)  # So that a mistake wastes no upload.
            retry = getattr(checked, "request_id", "")
            header = datasets.UploadHeader(temporary=True, request_id=retry, **self._file_options)
            parts = _with_file(datasets.UploadDatasetRequest(header=header), table)
            self._uploaded.append(name := self._call("UploadDataset", parts, self._context).name)
            is_list = requests.leaves(self._kind)[path].is_repeated
            requests.put(fields, path.split("."), [name] if is_list else name)

    def _follow(self, operation: Any) -> Reply:
        """When a job is waited for, its failure is the request's. A server that is stopping hands
        its jobs on, and so redirects the wait for another replica to take."""
        self.job = operation.name
        while self._waits and not operation.done:
            wait = operations.WaitOperationRequest(name=self.job)
            operation = self._call("WaitOperation", [wait], self._context)
            if not operation.done and self._rpcs.is_stopping():
                query = "?wait=true" + "&format=csv" * self._as_csv
                return Reply(303, {"location": f"/v1/{self.job}{query}"}, b"")
        if self._waits and operation.HasField("error"):
            raise Relayed(operation.error)
        return to_reply(self._route.method, [operation.SerializeToString()], self._as_csv)

    def _call(self, name: str, messages: Iterable[Any], context: Context) -> Any:
        route = ROUTES[name]
        (reply,) = self._rpcs.call(route.rpc, (m.SerializeToString() for m in messages), context)
        return GetMessageClass(route.method.output_type).FromString(reply)


def _with_file(first: Any, body: Body) -> Iterator[Any]:
    """An upload's header, and then its chunks."""
    if body.size is not None and not first.header.HasField("size_bytes"):
        first.header.size_bytes = body.size
    yield first
    for chunk in chain.from_iterable(map(in_chunks, body.file or ())):
        yield type(first)(chunk=chunk)


def _raising(error: Exception) -> Iterator[bytes]:
    yield from ()
    raise error
