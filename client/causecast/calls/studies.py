"""Running a study of any design, and finding the stored ones."""

from collections.abc import Mapping
from typing import Any

from causecast.calls.base import Calls
from causecast.results.result import to_result
from causecast.results.study import Study
from causecast.transport.connection import resource
from causecast.transport.options import RequestOptions
from causecast.transport.records import unpack
from causecast.v1 import effects_pb2, studies_pb2


class StudyCalls(Calls):
    def study(self, name: str) -> Any:
        """A stored study, as the call that made it returned it."""
        request = studies_pb2.GetStoredStudyRequest(name=resource("studies", name))
        stored = self._connection.call(self._connection.studies.GetStoredStudy, request)
        return to_result(self._connection, unpack(stored.result))

    def studies(self) -> list[Any]:
        method = self._connection.studies.ListStoredStudies
        entries = self._connection.pages(method, studies_pb2.ListStoredStudiesRequest, "studies")
        return [self.study(entry.name) for entry in entries]

    def delete_study(self, name: str) -> None:
        request = effects_pb2.DeleteStudyRequest(name=resource("studies", name))
        self._connection.delete(self._connection.effects.DeleteStudy, request)

    def _study(
        self, method: Any, kind: RequestOptions, options: Mapping[str, object], **arguments: object
    ) -> Any:
        """Run any design, or train a model. A list of outcomes gives a `StudyGroup`."""
        if isinstance(arguments.get("outcome"), list) and "outcomes" in kind.keywords():
            arguments["outcomes"] = arguments.pop("outcome")
        study = self._submit(method, kind, options, **arguments).wait_or_cancel()
        if isinstance(study, Study) and not options.get("id_column"):
            return study.labelled_by(arguments["dataset"])
        return study
