"""A model's name and versions, whatever its kind."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Self

from causecast.v1 import models_pb2


@dataclass(frozen=True)
class Model:
    name: str
    kind: str
    version: int
    """The current one."""
    versions: dict[int, datetime]
    """When each was trained."""

    @property
    def candidates(self) -> list[int]:
        """The versions that are newer than the current one."""
        return [version for version in self.versions if version > self.version]

    @classmethod
    def of(cls, message: models_pb2.Model) -> Self:
        versions = {one.version: one.create_time.ToDatetime(UTC) for one in message.versions}
        return cls(message.name.removeprefix("models/"), message.kind, message.version, versions)
