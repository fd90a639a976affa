"""The first forecast that each version of a model gave from each period.

Those that a version gave while it was current are the model's record, and outlive the version.
"""

from collections.abc import Callable

from sqlalchemy import select

from causecast_server.store.database import Database, Record, Transaction
from causecast_server.store.models import Version
from causecast_server.store.schema import issued_forecasts, model_versions

ELSEWHERE = 0
"""In place of a version's number, for a forecast that an import's other versions gave."""

_COLUMNS = issued_forecasts.c


class IssuedForecasts:
    """An origin is a text that stands for the last complete period, and sorts by time."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def keep(self, version: Version, origin: str, content: Callable[[], bytes]) -> None:
        """`content` is called only if the version has no forecast from this origin yet."""
        same = (
            _COLUMNS.model == version.model,
            _COLUMNS.origin == origin,
            _COLUMNS.version == version.version,
        )
        earlier = self._database.read(query := select(_COLUMNS.was_current).where(*same))
        if earlier and (earlier[0].was_current or not version.is_current):
            return
        with self._database.transaction(*([] if earlier else [content()])) as transaction:
            stored = select(model_versions).where(model_versions.c.file == version.file)
            if version.is_current:
                transaction.execute(issued_forecasts.update().values(was_current=True).where(*same))
            if earlier or self._database.read(query) or not self._database.read(stored):
                transaction.discarded += transaction.written
            else:
                add(transaction, version, origin, transaction.written[0], version.is_current)

    def record(self, version: Version, first: str = "", last: str = "") -> dict[str, Record]:
        """The model's forecasts by origin, in order. Of two from one origin, the later version's
        counts."""
        rows = self._between(version, first, last)
        return {row.origin: row for row in rows if row.was_current}

    def own(self, version: Version, first: str = "", last: str = "") -> dict[str, Record]:
        """This version's forecasts by origin, in order, whether or not it was current."""
        rows = self._between(version, first, last)
        return {row.origin: row for row in rows if row.version == version.version}

    def _between(self, version: Version, first: str, last: str) -> list[Record]:
        bounds = [_COLUMNS.origin >= first, *([_COLUMNS.origin <= last] if last else [])]
        query = select(issued_forecasts).where(_COLUMNS.model == version.model, *bounds)
        return list(self._database.read(query.order_by(_COLUMNS.origin, _COLUMNS.version)))


def add(
    transaction: Transaction, version: Version, origin: str, file: str, was_current: bool
) -> None:
    transaction.execute(
        issued_forecasts.insert().values(
            model=version.model,
            origin=origin,
            version=version.version,
            file=file,
            event_log=version.event_log,
            was_current=was_current,
        )
    )


def withdraw(transaction: Transaction, version: Version, last: str) -> None:
    """Forget forecasts from beyond the log's `last` origin. The log reached those periods by a
    mistake, such as a mistyped date, and has since been taken back."""
    of_log = _COLUMNS.model == version.model, _COLUMNS.event_log == version.event_log
    transaction.delete(issued_forecasts, *of_log, _COLUMNS.origin > last)
