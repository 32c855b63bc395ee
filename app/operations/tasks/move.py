"""Moves an installation to another database."""

import time
from collections.abc import Sequence

from sqlalchemy import Connection, Table, text
from sqlalchemy.exc import OperationalError

from app.core.db import begin_transaction, get_database_url, get_engine, parse_database_url
from app.core.errors import AppError, ConflictError
from app.core.migrations import run_migrations
from app.core.settings import configure_settings
from app.operations.service import fill_database
from app.operations.table_copy import begin_snapshot, is_postgres_connection

_LOCK_TIMEOUT_SECONDS = 1
_POLL_SECONDS = 0.1
_IN_USE_MESSAGE = (
    "A server, a worker or another program is still running with the current database open. "
    "Stop all of them first, or the posts that they accept would stay behind."
)
_POSTGRES_HAS_OTHER_CONNECTIONS = text("""
    SELECT EXISTS (
        SELECT FROM pg_stat_activity
        WHERE datname = current_database() AND usename = current_user AND backend_type = 'client backend'
        AND pid <> pg_backend_pid()
    )
""")


def move_database(target_url: str, tables: Sequence[Table]) -> None:
    """Copy the configured database into the empty one at `target_url`, which this process then uses."""
    if parse_database_url(target_url, "URL") == get_database_url():
        raise AppError("URL names the database that is already in use.")
    run_migrations()
    source_engine = get_engine()
    source_engine.dispose()  # Leaves this process with only the connection below.
    with source_engine.connect() as source:
        _lock_source(source)
        configure_settings(database_url=target_url)
        get_engine.cache_clear()
        run_migrations()
        with begin_transaction() as db:
            fill_database(db, source, tables)
            if is_postgres_connection(source):
                _raise_if_postgres_in_use(source)  # A process may have started meanwhile.


def _lock_source(source: Connection) -> None:
    """Raise ConflictError if another process has the database open, and keep any that starts from storing posts."""
    if is_postgres_connection(source):
        begin_snapshot(source)
        source.exec_driver_sql("LOCK TABLE posts IN EXCLUSIVE MODE")
        _raise_if_postgres_in_use(source)
        return
    source.detach()  # The exclusive lock lasts until the connection closes, so it must not return to the pool.
    source.exec_driver_sql(f"PRAGMA busy_timeout = {_LOCK_TIMEOUT_SECONDS * 1000}")
    # In WAL mode every open connection, even an idle one, holds a shared lock on the file, which this conflicts with.
    source.exec_driver_sql("PRAGMA locking_mode = EXCLUSIVE")
    try:
        source.exec_driver_sql("BEGIN EXCLUSIVE")
    except OperationalError:
        raise ConflictError(_IN_USE_MESSAGE) from None


def _raise_if_postgres_in_use(source: Connection) -> None:
    """A connection that was just closed stays listed for a moment, so this polls."""
    deadline = time.monotonic() + _LOCK_TIMEOUT_SECONDS
    while time.monotonic() < deadline:
        source.exec_driver_sql("SELECT pg_stat_clear_snapshot()")
        if not source.scalar(_POSTGRES_HAS_OTHER_CONNECTIONS):
            return
        time.sleep(_POLL_SECONDS)
    raise ConflictError(_IN_USE_MESSAGE)
