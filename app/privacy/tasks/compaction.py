"""Rewrites the database's tables, which is the only way to clear deleted rows from their unused space.

Each function raises OperationalError if the database is busy or the disk is full, and returns False if the rewrite
would block writers for more than `max_lock_seconds`. With None there is no limit.
"""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import Connection, text
from sqlalchemy.exc import OperationalError

from app.core.db import get_engine

_LOCK_TIMEOUT_MS = 1000
_RETRY_COUNT = 3
_RETRY_DELAY_SECONDS = 0.3

# VACUUM builds a copy and then writes it back. Only the first phase can be interrupted, so it gets part of the time.
_SQLITE_COPY_PHASE_FRACTION = 0.6
_SQLITE_MAX_BYTES_PER_SECOND = 300_000_000
_SQLITE_INSTRUCTIONS_PER_CHECK = 20_000

_POSTGRES_QUERY_CANCELED = "57014"
# The tables that can hold post data, largest first: uploads, posts, and every table that refers to those.
_POSTGRES_POST_TABLES = text("""
    WITH RECURSIVE post_tables (relation) AS (
        VALUES ('posts'::regclass::oid), ('upload_chunks'::regclass::oid)
        UNION SELECT conrelid FROM pg_constraint JOIN post_tables ON confrelid = relation
    )
    SELECT relation::regclass::text FROM post_tables ORDER BY pg_total_relation_size(relation) DESC
""")
_POSTGRES_HAS_OLDER_SNAPSHOT = text("""
    SELECT EXISTS (
        SELECT FROM pg_stat_activity
        WHERE datname = current_database() AND backend_type IS DISTINCT FROM 'autovacuum worker'
        AND greatest(age(backend_xmin), age(backend_xid)) > age(CAST(:transaction_id AS xid))
    )
""")


class DatabaseBusyError(Exception):
    """Another connection still reads the deleted rows."""


@contextmanager
def _connect_outside_pool() -> Iterator[Connection]:
    """Yield an autocommit connection whose settings no other caller inherits."""
    with get_engine().connect() as connection:
        connection.execution_options(isolation_level="AUTOCOMMIT")
        connection.detach()
        yield connection


def truncate_sqlite_wal() -> None:
    """Empty the write-ahead log, which holds earlier versions of pages."""
    with _connect_outside_pool() as connection:
        connection.exec_driver_sql(f"PRAGMA busy_timeout = {_LOCK_TIMEOUT_MS}")
        for _ in range(_RETRY_COUNT):
            # PASSIVE does most of the copying without blocking writers. TRUNCATE fails at once during a checkpoint.
            connection.exec_driver_sql("PRAGMA wal_checkpoint(PASSIVE)").all()
            if not connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").one().busy:
                return
            time.sleep(_RETRY_DELAY_SECONDS)
    raise DatabaseBusyError


def compact_sqlite(max_lock_seconds: float | None) -> bool:
    """`secure_delete` overwrites a deleted row, but not the copies that page splits left behind."""
    with _connect_outside_pool() as connection:
        if max_lock_seconds is not None:
            size = connection.scalar(text("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"))
            if size > max_lock_seconds * _SQLITE_MAX_BYTES_PER_SECOND:
                return False
            _set_sqlite_timeout(connection, max_lock_seconds * _SQLITE_COPY_PHASE_FRACTION)
        connection.exec_driver_sql("PRAGMA temp_store = FILE")  # The copy may be larger than memory.
        try:
            connection.exec_driver_sql("VACUUM")
        except OperationalError as error:
            if getattr(error.orig, "sqlite_errorcode", None) == sqlite3.SQLITE_INTERRUPT:
                return False
            raise
    time.sleep(_RETRY_DELAY_SECONDS)  # Lets the writers that waited go first.
    truncate_sqlite_wal()
    return True


def _set_sqlite_timeout(connection: Connection, seconds: float) -> None:
    """Interrupt the next long statement `seconds` after it starts to run. Waiting for a lock does not count."""
    deadline: float | None = None

    def is_past_deadline() -> bool:
        nonlocal deadline
        deadline = deadline or time.monotonic() + seconds
        return time.monotonic() > deadline

    connection.connection.set_progress_handler(is_past_deadline, _SQLITE_INSTRUCTIONS_PER_CHECK)


def compact_postgres(max_lock_seconds: float | None) -> bool:
    """Rewrite one table at a time. Plain VACUUM would only mark the space of dead rows as reusable."""
    with _connect_outside_pool() as connection:
        _wait_for_older_snapshots(connection)
        tables = connection.scalars(_POSTGRES_POST_TABLES).all()
        if max_lock_seconds is not None:
            connection.exec_driver_sql(f"SET lock_timeout = {_LOCK_TIMEOUT_MS}")
            connection.exec_driver_sql(f"SET statement_timeout = {max(1, round(max_lock_seconds * 1000))}")
        try:
            for table in tables:
                started_at = time.monotonic()
                connection.exec_driver_sql(f"VACUUM (FULL, ANALYZE) {table}")
                time.sleep(min(time.monotonic() - started_at, _RETRY_DELAY_SECONDS))
            # Planner statistics contain sampled values, and ANALYZE has just left the old ones as dead rows.
            _wait_for_older_snapshots(connection)
            connection.exec_driver_sql("VACUUM FULL pg_statistic")
        except OperationalError as error:
            if getattr(error.orig, "sqlstate", None) == _POSTGRES_QUERY_CANCELED:
                return False
            raise
    return True


def _wait_for_older_snapshots(connection: Connection) -> None:
    """VACUUM FULL keeps the deleted rows that an open transaction can still see."""
    transaction_id = connection.scalar(text("SELECT pg_current_xact_id()::xid::text"))
    for _ in range(_RETRY_COUNT * 2):
        if not connection.scalar(_POSTGRES_HAS_OLDER_SNAPSHOT, {"transaction_id": transaction_id}):
            return
        time.sleep(_RETRY_DELAY_SECONDS)
    raise DatabaseBusyError
