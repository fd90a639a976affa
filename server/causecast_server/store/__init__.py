"""Records in a database, and the files that they name."""

import time

from sqlalchemy.exc import DBAPIError

from causecast_server.errors import Unavailable
from causecast_server.settings import Settings
from causecast_server.store.database import Database
from causecast_server.store.datasets import Datasets
from causecast_server.store.engines import postgresql_engine, sqlite_engine
from causecast_server.store.event_logs import EventLogs
from causecast_server.store.files import Files, Folder
from causecast_server.store.graphs import Graphs
from causecast_server.store.issued_forecasts import IssuedForecasts
from causecast_server.store.jobs import Jobs
from causecast_server.store.models import Models
from causecast_server.store.studies import Studies

ORPHAN_SECONDS = 3_600


class Store:
    """A file is written whole before the record that refers to it, and removed after that record.

    So no record refers to a missing or partial file, and a crash leaves at worst an orphan file.
    """

    def __init__(self, settings: Settings) -> None:
        self.settings, database_url = settings, settings.database_url.get_secret_value()
        if settings.files_url:
            from causecast_server.store.bucket import Bucket

            self.files = Files(Bucket(settings.files_url))
        else:
            settings.home.mkdir(mode=0o700, parents=True, exist_ok=True)
            self.files = Files(Folder(settings.home / "files"))
        try:
            engine = (
                postgresql_engine(database_url)
                if database_url
                else sqlite_engine(settings.home / "causecast.db")
            )
            self.database = Database(engine, self.files)
        except DBAPIError as error:
            raise Unavailable(
                f"Cannot open the database: {str(error.orig).splitlines()[0]}"
            ) from error
        self.datasets = Datasets(self.database)
        self.studies = Studies(self.database)
        self.graphs = Graphs(self.database)
        self.models = Models(self.database)
        self.event_logs = EventLogs(self.database)
        self.issued_forecasts = IssuedForecasts(self.database)
        self.jobs = Jobs(self.database, settings)

    def tidy(self) -> None:
        """Remove what has expired, and files that a crash left as orphans."""
        self.datasets.expire()
        self.studies.expire()
        self.jobs.expire()
        for key in self.files.older_than(time.time() - ORPHAN_SECONDS) - self.database.file_keys():
            self.files.remove(key)
