"""The two databases: SQLite for one machine, PostgreSQL for several."""

import re
import sqlite3
import time
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

from sqlalchemy import URL, Engine, create_engine, event, inspect
from sqlalchemy.schema import CreateSchema

BUSY_SECONDS = 60
OWN_SCHEMA = "causecast"
TELLTALE_TABLES = {"store", "job_inputs", "study_rows"}
"""Every release's database has these."""

WRITE_LOCKS = {
    "sqlite": "BEGIN IMMEDIATE",
    # The timeout frees the lock of a server that froze, or lost its network, holding it. Both last
    # for the transaction alone, as PgBouncer may give the next one another connection.
    "postgresql": "SELECT pg_advisory_xact_lock(hashtext('causecast')), "
    f"set_config('idle_in_transaction_session_timeout', '{BUSY_SECONDS}s', true)",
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
    engine = create_engine(
        "postgresql+psycopg://",
        # A prepared statement lives on one connection, which PgBouncer does not keep for us.
        # A database made in the C locale has no encoding, and would give text back as bytes.
        connect_args=_parameters(url) | {"prepare_threshold": None, "client_encoding": "utf8"},
        pool_pre_ping=True,
        max_overflow=15,
        hide_parameters=True,
    )
    if _needs_own_schema(engine):
        return engine.execution_options(schema_translate_map={None: OWN_SCHEMA})
    return engine


def _parameters(url: str) -> dict[str, Any]:
    """libpq reads the URL itself, so all of its forms work, such as a list of hosts."""
    from psycopg import ProgrammingError
    from psycopg.conninfo import conninfo_to_dict

    if not url.startswith(("postgresql://", "postgres://")):
        raise ValueError("database_url must begin with postgresql://")
    # Passwords often come unescaped, and libpq would take part of one for the host.
    url = re.sub(r"^(\w+://[^:/@]*:)([^@]*)@", lambda m: f"{m[1]}{quote(unquote(m[2]), '')}@", url)
    try:
        given = conninfo_to_dict(url)
    except ProgrammingError:  # Its message may repeat the password.
        message = "database_url is malformed, or has a parameter that libpq does not know"
        raise ValueError(message) from None
    primary = {"target_session_attrs": "read-write"} if "," in str(given.get("host")) else {}
    return {"connect_timeout": 5, **primary, **given}


def _needs_own_schema(engine: Engine) -> bool:
    """Our tables go in the connection's default schema, unless another application got there
    first. Its `jobs` or `alembic_version` would be taken for ours."""
    with engine.begin() as connection:
        connection.exec_driver_sql(WRITE_LOCKS[engine.name])
        inspector = inspect(connection)
        present = set(inspector.get_table_names())
        if present >= TELLTALE_TABLES:
            return False
        if inspector.has_schema(OWN_SCHEMA):
            return bool(present or inspector.get_table_names(OWN_SCHEMA))
        if present:
            connection.execute(CreateSchema(OWN_SCHEMA))
        return bool(present)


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
