"""Finished studies. Their row-level results describe people, so those expire."""

import time
from collections.abc import Mapping

import pyarrow as pa
from sqlalchemy import select

from causecast.v1.effects_pb2 import Study
from causecast_models.errors import Unanswerable
from causecast_server.errors import NotFound
from causecast_server.store.database import Database, Transaction
from causecast_server.store.jobs import forget_jobs
from causecast_server.store.names import new_id, parse_name
from causecast_server.store.schema import studies, study_rows

ROWS_KEPT_DAYS = 7


class Studies:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, transaction: Transaction, study: Study, files: Mapping[str, str]) -> Study:
        study_id, expires = new_id(), time.time() + ROWS_KEPT_DAYS * 24 * 3_600
        study.name = f"studies/{study_id}"
        study.create_time.GetCurrentTime()
        transaction.execute(studies.insert().values(id=study_id, study=study.SerializeToString()))
        for part, file in files.items():
            transaction.execute(
                study_rows.insert().values(study=study_id, part=part, file=file, expires=expires)
            )
        return study

    def get(self, name: str) -> Study:
        study_id = parse_name(name, "studies")
        for row in self._database.read(select(studies).where(studies.c.id == study_id)):
            return Study.FromString(row.study)
        raise NotFound("study", study_id)

    def read_rows(self, name: str, part: str) -> pa.Buffer:
        study_id = parse_name(self.get(name).name, "studies")
        query = select(study_rows).where(
            study_rows.c.study == study_id, study_rows.c.expires > time.time()
        )
        files = {row.part: row.file for row in self._database.read(query)}
        if not files:
            message = f"Row-level results are kept for {ROWS_KEPT_DAYS} days. Run the study again."
            raise Unanswerable("ROWS_EXPIRED", message)
        if part not in files:
            message = "Any study has 'rows'. Matching has 'matches', up to 5,000,000 pairs."
            raise Unanswerable("NO_SUCH_PART", message, field="part")
        return self._database.files.read(files[part])

    def page(self, size: int, token: str) -> tuple[list[Study], str]:
        rows, token = self._database.page(select(studies), size, token)
        return [Study.FromString(row.study) for row in rows], token

    def delete(self, name: str) -> None:
        study_id = parse_name(name, "studies")
        with self._database.transaction() as transaction:
            transaction.delete(study_rows, study_rows.c.study == study_id)
            if not transaction.delete(studies, studies.c.id == study_id):
                raise NotFound("study", study_id)
            forget_jobs(transaction, name)
        self._database.purge()

    def expire(self) -> None:
        with self._database.transaction() as transaction:
            transaction.delete(study_rows, study_rows.c.expires < time.time())
