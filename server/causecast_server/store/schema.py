"""The tables. A column called `file` holds a key into the store's files.

A change here needs a revision in migrations/, and a test checks that the two agree.
"""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Integer,
    LargeBinary,
    MetaData,
    String,
    Table,
    true,
)

metadata = MetaData()

store = Table("store", metadata, Column("id", String, primary_key=True))

datasets = Table(
    "datasets",
    metadata,
    Column("id", String, primary_key=True),
    Column("file", String, nullable=False),
    Column("digest", String, nullable=False),
    Column("description", LargeBinary, nullable=False),
    Column("temporary", Boolean, nullable=False),
    Column("created", Double, nullable=False),
)

studies = Table(
    "studies",
    metadata,
    Column("id", String, primary_key=True),
    Column("study", LargeBinary, nullable=False),
)

study_rows = Table(
    "study_rows",
    metadata,
    Column("study", ForeignKey("studies.id"), primary_key=True),
    Column("part", String, primary_key=True),
    Column("file", String, nullable=False),
    Column("expires", Double, nullable=False),
)

graphs = Table(
    "graphs",
    metadata,
    Column("id", String, primary_key=True),
    Column("file", String, nullable=False),
    Column("description", LargeBinary, nullable=False),
)

models = Table(
    "models",
    metadata,
    Column("id", String, primary_key=True),
    Column("kind", String, nullable=False),
    Column("current_version", Integer, nullable=False),
    Column("newest_version", Integer, nullable=False),
)

event_logs = Table(
    "event_logs",
    metadata,
    Column("id", String, primary_key=True),
    Column("model", ForeignKey("models.id"), nullable=False),
    Column("revision", Integer, nullable=False),
    Column("file", String, nullable=False),
    # The revision that the file holds. Each later one is in log_changes.
    Column("file_revision", Integer, nullable=False, server_default="0"),
)

log_changes = Table(
    "log_changes",
    metadata,
    Column("event_log", ForeignKey("event_logs.id", ondelete="CASCADE"), primary_key=True),
    Column("revision", Integer, primary_key=True),
    Column("content", LargeBinary, nullable=False),
)

issued_forecasts = Table(
    "issued_forecasts",
    metadata,
    Column("model", ForeignKey("models.id"), primary_key=True),
    Column("origin", String, primary_key=True),
    # The version, and its log, may have been deleted since.
    Column("version", Integer, primary_key=True),
    Column("file", String, nullable=False),
    Column("event_log", String),
    Column("was_current", Boolean, nullable=False, server_default=true()),
)

batches = Table(
    "batches",
    metadata,
    Column("event_log", ForeignKey("event_logs.id", ondelete="CASCADE"), primary_key=True),
    Column("id", String, primary_key=True),
    Column("digest", String, nullable=False),
    Column("events", BigInteger, nullable=False),
    Column("revision", Integer, nullable=False),
)

model_versions = Table(
    "model_versions",
    metadata,
    Column("model", ForeignKey("models.id"), primary_key=True),
    Column("version", Integer, primary_key=True),
    Column("file", String, nullable=False),
    Column("event_log", ForeignKey("event_logs.id")),
    Column("created", Double, nullable=False),
)

jobs = Table(
    "jobs",
    metadata,
    Column("id", String, primary_key=True),
    Column("kind", String, nullable=False),
    Column("request", LargeBinary, nullable=False),
    Column("request_id", String, unique=True),
    Column("state", String, nullable=False, index=True),
    Column("stage", String, nullable=False, default=""),
    Column("progress", Double, nullable=False, default=0),
    Column("attempt", Integer, nullable=False, default=0),
    # A private server's jobs are its alone, and end with it.
    Column("private", Boolean, nullable=False),
    Column("interruptions", Integer, nullable=False, default=0),
    Column("holder", String),
    Column("lease_ends", Double),
    Column("result", LargeBinary),
    # The resource that the job made, which its result describes.
    Column("made", String),
    Column("file", String),
    Column("created", Double, nullable=False),
    Column("model", String),
    Column("traceparent", String),
    # How long the express worker has tried it, in all.
    Column("express_seconds", Double, nullable=False, server_default="0"),
)

job_inputs = Table(
    "job_inputs",
    metadata,
    Column("job", ForeignKey("jobs.id"), primary_key=True),
    Column("dataset", ForeignKey("datasets.id"), primary_key=True),
)
