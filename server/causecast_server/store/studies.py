"""Finished studies of every design. Their row-level results describe people, so those expire.

A binary study is stored as its bare message, and any other as an `Any`, which names its type.
"""

import time
from collections.abc import Mapping
from typing import Any

import pyarrow as pa
from google.protobuf import any_pb2
from sqlalchemy import select

from causecast.v1.effects_pb2 import Study
from causecast.v1.studies_pb2 import StoredStudy
from causecast_models.errors import Unanswerable
from causecast_server.errors import NotFound
from causecast_server.store.database import Database, Record, Transaction
from causecast_server.store.erasure import forget_jobs
from causecast_server.store.names import new_id, parse_name
from causecast_server.store.schema import studies, study_rows

ROWS_KEPT_DAYS = 7


class Studies:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, transaction: Transaction, study: Any, files: Mapping[str, str]) -> Any:
        """`study` is any message with a `name` and a `create_time`, which are set here."""
        study_id, expires = new_id(), time.time() + ROWS_KEPT_DAYS * 24 * 3_600
        study.name = f"studies/{study_id}"
        study.create_time.GetCurrentTime()
        stored = (study if isinstance(study, Study) else pack(study)).SerializeToString()
        transaction.execute(studies.insert().values(id=study_id, study=stored))
        for part, file in files.items():
            transaction.execute(
                study_rows.insert().values(study=study_id, part=part, file=file, expires=expires)
            )
        return study

    def get(self, name: str) -> Study:
        """A study of one binary treatment."""
        if not (result := self.get_stored(name).result).Is(Study.DESCRIPTOR):
            message = f"{name} is a {result.TypeName()}. Read it with GetStoredStudy."
            raise Unanswerable("WRONG_KIND", message, field="name")
        return Study.FromString(result.value)

    def get_stored(self, name: str) -> StoredStudy:
        return _stored(self._database.get(studies, "study", parse_name(name, "studies")))

    def read_rows(self, name: str, part: str) -> pa.Buffer:
        study_id = parse_name(self.get(name).name, "studies")
        query = select(study_rows).where(
            study_rows.c.study == study_id, study_rows.c.expires > time.time()
        )
        files = {row.part: row.file for row in self._database.read(query)}
        if not files:
            message = (
                f"Row-level results are kept for {ROWS_KEPT_DAYS} days. Run the study again, on a "
                "table with no frequency weights."
            )
            raise Unanswerable("ROWS_EXPIRED", message)
        if part not in files:
            message = "Any study has 'rows'. Matching has 'matches', up to 5,000,000 pairs."
            raise Unanswerable("NO_SUCH_PART", message, field="part")
        return self._database.files.read(files[part])

    def page(self, size: int, token: str) -> tuple[list[StoredStudy], str]:
        rows, token = self._database.page(select(studies), size, token)
        return list(map(_stored, rows)), token

    def delete(self, name: str) -> None:
        study_id = parse_name(name, "studies")
        with self._database.deleting() as transaction:
            transaction.delete(study_rows, study_rows.c.study == study_id)
            if not transaction.delete(studies, studies.c.id == study_id):
                raise NotFound("study", study_id)
            forget_jobs(transaction, name)

    def expire(self) -> None:
        with self._database.transaction() as transaction:
            transaction.delete(study_rows, study_rows.c.expires < time.time())


def pack(message: Any) -> any_pb2.Any:
    packed = any_pb2.Any()
    packed.Pack(message)
    return packed


def _stored(row: Record) -> StoredStudy:
    name, result = f"studies/{row.id}", any_pb2.Any.FromString(row.study)
    if result.type_url == name:  # A Study's first field is its name, and an Any's its type.
        study = Study.FromString(row.study)
        study.level = study.level or 0.95  # The first release had no other, and stored none.
        result = pack(study)
    return StoredStudy(name=name, result=result)
