"""Named models and their versions, whatever their kind."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from sqlalchemy import Integer, bindparam, func, select

from causecast.v1.models_pb2 import Model
from causecast_models.errors import InvalidInput, quote
from causecast_server.errors import Aborted, AlreadyExists, InUse, NotFound
from causecast_server.store.database import Database, Record, Transaction
from causecast_server.store.erasure import forget_jobs
from causecast_server.store.names import check_id, parse_model_name
from causecast_server.store.schema import event_logs, issued_forecasts, model_versions, models

Result = TypeVar("Result")

_VERSION = (
    select(
        model_versions.c.model,
        model_versions.c.version,
        model_versions.c.file,
        model_versions.c.event_log,
        event_logs.c.revision,
        event_logs.c.file.label("event_file"),
        event_logs.c.file_revision,
        models.c.current_version,
        models.c.kind,
    )
    .select_from(
        models.join(model_versions).outerjoin(
            event_logs, event_logs.c.id == model_versions.c.event_log
        )
    )
    .where(
        models.c.id == bindparam("model"),
        model_versions.c.version
        == func.coalesce(bindparam("version", type_=Integer), models.c.current_version),
    )
)


@dataclass(frozen=True)
class Version:
    """One version of a model with its event log, if any, as it is now. Equal ones answer alike."""

    model: str
    version: int
    file: str
    event_log: str = ""
    revision: int = 0
    event_file: str = ""
    file_revision: int = 0
    """The revision that `event_file` holds."""
    current_version: int = 0

    @property
    def is_current(self) -> bool:
        return self.version == self.current_version

    @property
    def name(self) -> str:
        return f"models/{self.model}@{self.version}"


class Models:
    def __init__(self, database: Database) -> None:
        self._database = database

    def check_name(self, model_id: str, kind: str) -> None:
        """Refuse a name that is malformed, or taken by another kind of model. None is fine."""
        query = select(models).where(models.c.id == (model_id and check_id(model_id, "name")))
        for model in self._database.read(query.where(models.c.kind != kind)):
            message = f"{quote(model_id)} is a model of kind '{model.kind}'. Choose another name."
            raise AlreadyExists("MODEL_EXISTS", message, field="name")

    def reserve(
        self, transaction: Transaction, model_id: str, kind: str, *, promote: bool = True
    ) -> Version:
        """The model's next version, whose file is the transaction's first. Numbers are never
        reused. A new model's first version is current, promoted or not."""
        model = transaction.execute(select(models).where(models.c.id == model_id)).first()
        self.check_name(model_id, kind)
        number = model.newest_version + 1 if model else 1
        current = model.current_version if model and not promote else number
        values = {"current_version": current, "newest_version": number}
        if model:
            transaction.execute(models.update().values(values).where(models.c.id == model_id))
        else:
            transaction.execute(models.insert().values(id=model_id, kind=kind, **values))
        return Version(model_id, number, transaction.written[0], current_version=current)

    def add(self, transaction: Transaction, version: Version) -> None:
        transaction.execute(
            model_versions.insert().values(
                model=version.model,
                version=version.version,
                file=version.file,
                event_log=version.event_log or None,
                created=time.time(),
            )
        )

    def resolve(self, name: str, kind: str = "") -> Version:
        model_id, version = parse_model_name(name)
        for *fields, found in self._database.read(_VERSION, model=model_id, version=version):
            if kind and found != kind:
                message = f"{quote(model_id)} is a model of kind '{found}', not '{kind}'."
                raise InvalidInput("WRONG_MODEL_KIND", message, field="name")
            return Version(*fields)
        raise NotFound("model", name.removeprefix("models/"))

    def use(self, name: str, kind: str, read: Callable[[Version], Result]) -> Result:
        """`read` the named version. If an append or a deletion removes a file first, look again."""
        version = self.resolve(name, kind)
        while True:
            try:
                return read(version)
            except FileNotFoundError:
                if version == (version := self.resolve(name, kind)):
                    raise

    def describe(self, name: str) -> Model:
        return self._describe(self._database.get(models, "model", self.resolve(name).model))

    def page(self, size: int, token: str) -> tuple[list[Model], str]:
        rows, token = self._database.page(select(models), size, token)
        return [self._describe(row) for row in rows], token

    def restore(self, name: str, instead_of: int = 0) -> None:
        """Given `instead_of`, only while that version is still the current one."""
        with self._database.transaction() as transaction:
            found = self.resolve(name)
            if instead_of and found.current_version not in (instead_of, found.version):
                message = f"Version {found.current_version} became current meanwhile. Try again."
                raise Aborted("MODEL_CHANGED", message)
            change = models.update().values(current_version=found.version)
            transaction.execute(change.where(models.c.id == found.model))

    def delete(self, name: str) -> None:
        """A version takes its log with it, if no other reads that. The forecasts that it gave while
        it was current stay with the model."""
        model_id, version = parse_model_name(name)
        with self._database.deleting() as transaction:
            if self.describe(name).version == version:
                raise InUse(
                    "VERSION_IN_USE",
                    f"Version {version} is current. Restore another first, or delete the model.",
                )
            unrecorded = ~issued_forecasts.c.was_current
            for table, only in ((model_versions, ()), (issued_forecasts, (unrecorded,))):
                chosen = [] if version is None else [table.c.version == version, *only]
                transaction.delete(table, table.c.model == model_id, *chosen)
            read = select(model_versions.c.event_log).where(model_versions.c.model == model_id)
            transaction.delete(
                event_logs, event_logs.c.model == model_id, event_logs.c.id.not_in(read)
            )
            if version is None:
                transaction.delete(models, models.c.id == model_id)
            forget_jobs(transaction, name)

    def _describe(self, row: Record) -> Model:
        model = Model(name=f"models/{row.id}", kind=row.kind, version=row.current_version)
        query = select(model_versions).where(model_versions.c.model == row.id)
        for version in self._database.read(query.order_by(model_versions.c.version)):
            entry = model.versions.add(version=version.version)
            entry.create_time.FromMilliseconds(int(version.created * 1000))
        return model
