"""How large a table may be."""

from dataclasses import dataclass

from causecast_models.errors import TooLarge

MAX_COLUMNS = 2_000


@dataclass(frozen=True)
class Limits:
    size: int = 2**31
    rows: int = 50_000_000

    def check(self, *, size: int = 0, rows: int = 0, columns: int = 0) -> None:
        if size > self.size:
            message = f"The table unpacks to more than {self.size:,} bytes. Send less."
            raise TooLarge("FILE_TOO_LARGE", message)
        if rows > self.rows:
            raise TooLarge("TOO_MANY_ROWS", f"The table has more than {self.rows:,} rows.")
        if columns > MAX_COLUMNS:
            raise TooLarge("TOO_MANY_COLUMNS", f"The table has more than {MAX_COLUMNS:,} columns.")
