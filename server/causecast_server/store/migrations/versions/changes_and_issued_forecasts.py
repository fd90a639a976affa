"""A log's changes since its file was written, and forecasts as they were issued."""

from alembic import op
from sqlalchemy import Column, ForeignKey, Integer, LargeBinary, String, column, table

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column(
        "event_logs", Column("file_revision", Integer, nullable=False, server_default="0")
    )
    logs = table("event_logs", column("revision"), column("file_revision"))
    op.execute(logs.update().values(file_revision=logs.c.revision))
    op.create_table(
        "log_changes",
        Column(
            "event_log", String, ForeignKey("event_logs.id", ondelete="CASCADE"), primary_key=True
        ),
        Column("revision", Integer, primary_key=True),
        Column("content", LargeBinary, nullable=False),
    )
    op.create_table(
        "issued_forecasts",
        Column("model", String, ForeignKey("models.id"), primary_key=True),
        Column("origin", String, primary_key=True),
        Column("version", Integer, primary_key=True),
        Column("file", String, nullable=False),
    )
