"""Alembic's migrations of the database. A server applies them as it starts."""

from pathlib import Path

from sqlalchemy import Connection, inspect, text

from causecast_models.errors import Unanswerable

HEAD = "0003"
"""The newest revision. Knowing it saves importing Alembic when there is nothing to do."""


def migrate(connection: Connection) -> None:
    current = None
    if inspect(connection).has_table("alembic_version"):
        current = connection.scalar(text("SELECT version_num FROM alembic_version"))
    if current == HEAD:
        return
    if current and current > HEAD:
        raise Unanswerable(
            "FORMAT_TOO_NEW", "A newer release of causecast wrote this database. Upgrade."
        )

    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    command.upgrade(config, "head")
