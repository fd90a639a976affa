"""The first tables."""

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, Double, ForeignKey, Integer, LargeBinary, String

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table("store", Column("id", String, primary_key=True))
    op.create_table(
        "datasets",
        Column("id", String, primary_key=True),
        Column("file", String, nullable=False),
        Column("digest", String, nullable=False),
        Column("description", LargeBinary, nullable=False),
        Column("temporary", Boolean, nullable=False),
        Column("created", Double, nullable=False),
    )
    op.create_table(
        "studies",
        Column("id", String, primary_key=True),
        Column("study", LargeBinary, nullable=False),
    )
    op.create_table(
        "study_rows",
        Column("study", String, ForeignKey("studies.id"), primary_key=True),
        Column("part", String, primary_key=True),
        Column("file", String, nullable=False),
        Column("expires", Double, nullable=False),
    )
    op.create_table(
        "graphs",
        Column("id", String, primary_key=True),
        Column("file", String, nullable=False),
        Column("description", LargeBinary, nullable=False),
    )
    op.create_table(
        "models",
        Column("id", String, primary_key=True),
        Column("kind", String, nullable=False),
        Column("current_version", Integer, nullable=False),
        Column("newest_version", Integer, nullable=False),
    )
    op.create_table(
        "event_logs",
        Column("id", String, primary_key=True),
        Column("model", String, ForeignKey("models.id"), nullable=False),
        Column("revision", Integer, nullable=False),
        Column("file", String, nullable=False),
    )
    op.create_table(
        "batches",
        Column(
            "event_log", String, ForeignKey("event_logs.id", ondelete="CASCADE"), primary_key=True
        ),
        Column("id", String, primary_key=True),
        Column("digest", String, nullable=False),
        Column("events", BigInteger, nullable=False),
        Column("revision", Integer, nullable=False),
    )
    op.create_table(
        "model_versions",
        Column("model", String, ForeignKey("models.id"), primary_key=True),
        Column("version", Integer, primary_key=True),
        Column("file", String, nullable=False),
        Column("event_log", String, ForeignKey("event_logs.id")),
        Column("created", Double, nullable=False),
    )
    op.create_table(
        "jobs",
        Column("id", String, primary_key=True),
        Column("kind", String, nullable=False),
        Column("request", LargeBinary, nullable=False),
        Column("request_id", String, unique=True),
        Column("state", String, nullable=False, index=True),
        Column("stage", String, nullable=False),
        Column("progress", Double, nullable=False),
        Column("attempt", Integer, nullable=False),
        Column("private", Boolean, nullable=False),
        Column("interruptions", Integer, nullable=False),
        Column("holder", String),
        Column("lease_ends", Double),
        Column("result", LargeBinary),
        Column("made", String),
        Column("file", String),
        Column("created", Double, nullable=False),
    )
    op.create_table(
        "job_inputs",
        Column("job", String, ForeignKey("jobs.id"), primary_key=True),
        Column("dataset", String, ForeignKey("datasets.id"), primary_key=True),
    )
