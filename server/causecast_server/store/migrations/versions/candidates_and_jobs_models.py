"""Issued forecasts that outlive their version, and jobs that name their model and their trace."""

from alembic import op
from sqlalchemy import Boolean, Column, Double, String, column, select, table, true

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.add_column("issued_forecasts", Column("event_log", String))
    op.add_column(
        "issued_forecasts", Column("was_current", Boolean, nullable=False, server_default=true())
    )
    issued, versions = (
        table(name, column("model"), column("version"), column("event_log"))
        for name in ("issued_forecasts", "model_versions")
    )
    own_log = select(versions.c.event_log).where(
        versions.c.model == issued.c.model, versions.c.version == issued.c.version
    )
    op.execute(issued.update().values(event_log=own_log.scalar_subquery()))

    op.add_column("jobs", Column("model", String))
    op.add_column("jobs", Column("traceparent", String))
    op.add_column("jobs", Column("express_seconds", Double, nullable=False, server_default="0"))
    jobs = table("jobs", column("id"), column("made"), column("model"))
    about_models = select(jobs.c.id, jobs.c.made).where(jobs.c.made.like("models/%"))
    for job_id, made in op.get_bind().execute(about_models).all():
        model = made.removeprefix("models/").partition("@")[0]
        op.execute(jobs.update().values(model=model).where(jobs.c.id == job_id))
