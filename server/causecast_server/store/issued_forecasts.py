"""The first forecast that each version of a model gave from each period."""

from collections.abc import Sequence

from sqlalchemy import select

from causecast_server.store.database import Database, Record
from causecast_server.store.models import Version
from causecast_server.store.schema import issued_forecasts, model_versions


class IssuedForecasts:
    """An origin is the label of the last complete period, which sorts by time."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def has(self, version: Version, origin: str) -> bool:
        return any(row.version == version.version for row in self.between(version, origin, origin))

    def add(self, version: Version, origin: str, content: bytes) -> None:
        """Unless another call got there first, or the version has been deleted."""
        with self._database.transaction(content) as transaction:
            stored = select(model_versions).where(model_versions.c.file == version.file)
            if self.has(version, origin) or not transaction.execute(stored).first():
                transaction.discarded += transaction.written
                return
            transaction.execute(
                issued_forecasts.insert().values(
                    model=version.model,
                    origin=origin,
                    version=version.version,
                    file=transaction.written[0],
                )
            )

    def between(self, version: Version, first: str, last: str) -> Sequence[Record]:
        """Each one's origin, version and file, from all versions of this model, in that order."""
        origin = issued_forecasts.c.origin
        query = select(issued_forecasts).where(
            issued_forecasts.c.model == version.model, origin >= first, origin <= last
        )
        return self._database.read(query.order_by(origin, issued_forecasts.c.version))
