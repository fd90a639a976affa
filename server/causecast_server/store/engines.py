"""The two databases: SQLite for one machine, PostgreSQL for several."""

import sqlite3
import time
from pathlib import Path

from sqlalchemy import URL, Engine, create_engine, event, make_url

BUSY_SECONDS = 60

WRITE_LOCKS = {
    "sqlite": "BEGIN IMMEDIATE",
    "postgresql": "SELECT pg_advisory_xact_lock(hashtext('causecast'))",
}
"""One writer at a time, on either, makes every read-then-write safe between processes."""


def sqlite_engine(path: Path) -> Engine:
    path.touch(mode=0o600)
    url, arguments = URL.create("sqlite", database=str(path)), {"timeout": BUSY_SECONDS}
    engine = create_engine(
        url, connect_args=arguments, pool_size=20, max_overflow=-1, hide_parameters=True
    )
    event.listen(engine, "connect", _configure_sqlite)
    return engine


def postgresql_engine(url: str) -> Engine:
    if not url.startswith(("postgresql://", "postgres://")):
        raise ValueError("database_url must begin with postgresql://")
    # The timeout frees the write lock of a server that froze, or lost its network, holding it.
    options = f"-c idle_in_transaction_session_timeout={BUSY_SECONDS}s"
    return create_engine(
        make_url(url).set(drivername="postgresql+psycopg"),
        connect_args={"connect_timeout": 5, "options": options},
        pool_pre_ping=True,
        max_overflow=15,
        hide_parameters=True,
    )


def _configure_sqlite(connection: sqlite3.Connection, _: object) -> None:
    # Switching to WAL does not wait for a busy database, and two processes may start at once.
    for _attempt in range(100):
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            break
        except sqlite3.OperationalError:
            time.sleep(0.05)
    for pragma in ("synchronous = FULL", "foreign_keys = ON", "secure_delete = ON"):
        connection.execute(f"PRAGMA {pragma}")
