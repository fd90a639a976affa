"""What is known about how a file writes its numbers and dates."""

import re
from dataclasses import asdict, dataclass

import pyarrow as pa

from causecast_models.errors import check_choice, invalid_option, listing

CELLS = "cells"
DATE_FORMATS = ("excel", "unix", "week", "mmwr", "week52", "month", "quarter", "fiscal", "number")
UNTYPED = b"causecast.mixed"
"""Field metadata on a typed file's column of text that may stand for numbers."""
VALUE_LABELS = b"causecast.value_labels"
"""Field metadata from Stata, SPSS and SAS: JSON pairs of code and label."""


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
    date_format: str = ""
    """One of `DATE_FORMATS` or a strptime pattern, if the user stated it."""

    def __post_init__(self) -> None:
        for option, allowed in (("decimal", (".", ",")), ("date_order", ("dmy", "mdy"))):
            if value := getattr(self, option):
                check_choice(option, value, allowed)
        is_pattern = re.fullmatch(r"(?=.{,64}$).*%[YyG].*", self.date_format)
        if not (is_pattern or self.date_format in ("", *DATE_FORMATS)):
            complaint = f"is {listing(DATE_FORMATS, 9)} or a pattern with a year, such as '%y%m%d'"
            raise invalid_option("date_format", complaint)

    def metadata(self) -> dict[str, str]:
        return {f"causecast.{key}": value for key, value in asdict(self).items()}

    @classmethod
    def of(cls, table: pa.Table) -> "Spelling":
        stored = table.schema.metadata or {}
        return cls(*(stored.get(key.encode(), b"").decode() for key in cls().metadata()))
