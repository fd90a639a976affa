"""The few calls that a page needs in another form than a program does."""

from collections.abc import Mapping
from typing import Any

from causecast.client import Client
from causecast.transport.jobs import Job
from causecast.transport.options import RequestOptions
from causecast.transport.uploads import Dataset
from causecast.v1.stubs import SERVICES
from causecast.v1.studies_pb2 import ListStoredStudiesRequest


class ConsoleClient(Client):
    def __init__(self, client: Client) -> None:
        super().__init__(client._connection)

    def study_names(self) -> list[str]:
        """The newest first."""
        method = self._connection.studies.ListStoredStudies
        entries = self._connection.pages(method, ListStoredStudiesRequest, "studies")
        return [entry.name for entry in entries][::-1]

    def start(self, kind: RequestOptions, options: Mapping[str, Any]) -> Job[Any]:
        """Start any kind of job without waiting. Its tables can only be stored ones, since the
        client would open any other name as a path on the server's own machine."""
        given: dict[str, Dataset | Any] = {}
        for option in kind.options:
            if option.keyword in options and option.form not in ("list of table", "GraphSource"):
                value = options[option.keyword]
                given[option.keyword] = self.dataset(value) if option.form == "table" else value
        rpc = kind.request.__name__.removesuffix("Request")
        stubs = (getattr(self._connection, service) for service in SERVICES)
        method = next(getattr(stub, rpc) for stub in stubs if hasattr(stub, rpc))
        return self._submit(method, kind, {}, **given)
