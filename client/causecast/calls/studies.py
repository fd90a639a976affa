"""Running a study of any design, and finding the stored ones."""

from collections.abc import Mapping
from typing import Any, ClassVar

from causecast.calls.base import Calls, Results
from causecast.connection import resource
from causecast.options import RequestOptions
from causecast.study_result import RESULTS, to_result
from causecast.v1 import effects_pb2, studies_pb2


class StudyCalls(Calls):
    _RESULTS: ClassVar[Results] = RESULTS

    def study(self, name: str) -> Any:
        """A stored study, as the call that made it returned it."""
        request = studies_pb2.GetStoredStudyRequest(name=resource("studies", name))
        stored = self._connection.call(self._connection.studies.GetStoredStudy, request)
        return to_result(self._connection, stored.result)

    def studies(self) -> list[Any]:
        method = self._connection.studies.ListStoredStudies
        entries = self._connection.pages(method, studies_pb2.ListStoredStudiesRequest, "studies")
        return [self.study(entry.name) for entry in entries]

    def delete_study(self, name: str) -> None:
        request = effects_pb2.DeleteStudyRequest(name=resource("studies", name))
        self._connection.delete(self._connection.effects.DeleteStudy, request)

    def _study(
        self, method: Any, table: RequestOptions, options: Mapping[str, object], **arguments: object
    ) -> Any:
        """Run a design, as `_submit` starts one. A list of outcomes gives a `StudyGroup`."""
        if isinstance(arguments.get("outcome"), list):
            arguments["outcomes"] = arguments.pop("outcome")
        return self._submit(method, table, options, **arguments).wait_or_cancel()
