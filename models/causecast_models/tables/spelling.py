"""What is known about how a file writes its numbers and dates."""

from dataclasses import asdict, dataclass

import pyarrow as pa

from causecast_models.errors import InvalidInput, quote


@dataclass(frozen=True)
class Spelling:
    delimiter: str = ""
    """Empty for formats whose columns carry their own types."""
    decimal: str = ""
    """The decimal mark, if the user stated it."""
    date_order: str = ""
    """`dmy` or `mdy`, if the user stated it."""

    def __post_init__(self) -> None:
        for option, allowed in (("decimal", (".", ",")), ("date_order", ("dmy", "mdy"))):
            if (value := getattr(self, option)) and value not in allowed:
                raise InvalidInput(
                    "INVALID_OPTION",
                    f"{option} is '{allowed[0]}' or '{allowed[1]}', not {quote(value)}.",
                    field=option,
                )

    def metadata(self) -> dict[str, str]:
        return {f"causecast.{key}": value for key, value in asdict(self).items()}

    @classmethod
    def of(cls, table: pa.Table) -> "Spelling":
        stored = table.schema.metadata or {}
        return cls(*(stored.get(key.encode(), b"").decode() for key in cls().metadata()))
