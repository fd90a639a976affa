"""What is known about how a file writes its numbers and dates."""

from dataclasses import asdict, dataclass

import pyarrow as pa

from causecast_models.errors import check_choice

CELLS = "cells"


@dataclass(frozen=True)
class Spelling:
    delimiter: str = ""
    """Empty for formats whose columns carry their own types, and `CELLS` where each cell does."""
    decimal: str = ""
    """The decimal mark, if the user stated it."""
    date_order: str = ""
    """`dmy` or `mdy`, if the user stated it."""
    form: str = ""
    """What kind of file it was, in words."""

    def __post_init__(self) -> None:
        for option, allowed in (("decimal", (".", ",")), ("date_order", ("dmy", "mdy"))):
            if value := getattr(self, option):
                check_choice(option, value, allowed)

    def metadata(self) -> dict[str, str]:
        return {f"causecast.{key}": value for key, value in asdict(self).items()}

    @classmethod
    def of(cls, table: pa.Table) -> "Spelling":
        stored = table.schema.metadata or {}
        return cls(*(stored.get(key.encode(), b"").decode() for key in cls().metadata()))
