"""The result of a study of several outcomes."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any, ClassVar

from causecast.results.result import to_result
from causecast.results.study_result import StudyResult
from causecast.transport.records import unpack
from causecast.v1 import studies_pb2 as pb
from causecast.wording import listed


class StudyGroup(StudyResult, message=pb.StudyGroup):
    """`tests` has every outcome's test with its adjusted p-value, and `group["y"]` y's study."""

    TABLES: ClassVar[Mapping[str, str]] = {"tests": "Every test, with Holm's adjusted p-value"}

    @cached_property
    def studies(self) -> list[StudyResult]:
        return [to_result(self._connection, unpack(one)) for one in self._message.studies]

    def __getitem__(self, outcome: str) -> Any:
        return {study.outcome: study for study in self}[outcome]

    def __iter__(self) -> Iterator[StudyResult]:
        return iter(self.studies)

    def __len__(self) -> int:
        return len(self.studies)

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"studies": [study.to_dict() for study in self]}

    @property
    def outcome(self) -> str:
        return ", ".join(study.outcome for study in self)

    @property
    def verdict(self) -> str:
        message = self._message
        clear = {one.outcome for one in message.tests if one.adjusted_p_value < 1 - message.level}
        changed = [self.label(study.outcome) for study in self if study.outcome in clear]
        others = [self.label(study.outcome) for study in self if study.outcome not in clear]
        opening = f"Allowing for all {len(message.tests)} tests, there is"
        treatment = self.label(message.treatment)
        if not changed:
            return f"{opening} no clear sign that {treatment} changed any of {listed(others)}."
        rest = f" There is no clear sign for {listed(others)}." if others else ""
        return f"{opening} clear evidence that {treatment} changed {listed(changed)}.{rest}"

    @property
    def details(self) -> list[str]:
        """A null result comes in words, which say what it could have detected."""
        clear = {one.outcome for one in self._message.tests if one.p_value < 1 - self.level}
        return [
            f"Taken alone: {study.headline if study.outcome in clear else study.verdict}"
            for study in self
        ]
