"""Connections and transactions.

Both databases run as READ COMMITTED: SQLite takes its write lock at a transaction's first INSERT, UPDATE or
DELETE. So a change that depends on a row's state is a conditional UPDATE, never a read and then a write.
"""

import sqlite3
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import orjson
from sqlalchemy import URL, ColumnElement, Engine, any_, create_engine, event, func, literal, make_url, select
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import ArgumentError
from sqlalchemy.orm import InstrumentedAttribute, Session

from app.core.column_types import Base
from app.core.errors import AppError
from app.core.settings import get_settings
from app.core.transaction_state import StatefulSession

POOL_SIZE = 20


def ensure_data_directory() -> Path:
    """Create the data directory with mode 0700, and return its path."""
    directory = get_settings().data_dir.expanduser()
    try:
        directory.mkdir(parents=True, exist_ok=True)
        directory.chmod(0o700)
    except OSError as error:
        raise AppError(f"Cannot use {directory} as the data directory (SCREENER_DATA_DIR): {error.strerror}") from None
    return directory


def get_database_url() -> URL:
    raw_url = get_settings().database_url
    if raw_url is None:
        return URL.create("sqlite", database=str(ensure_data_directory() / "screener.db"))
    return parse_database_url(raw_url.get_secret_value(), "SCREENER_DATABASE_URL")


def parse_database_url(raw_url: str, name: str) -> URL:
    error = AppError(f"{name} must be a postgresql:// or sqlite:/// URL")
    try:
        url = make_url(raw_url)
    except ArgumentError, ValueError:
        raise error from None
    if url.get_backend_name() in ("postgresql", "postgres"):
        return url.set(drivername="postgresql+psycopg")
    if url.get_backend_name() == "sqlite" and url.database:
        return url
    raise error


@cache
def get_engine() -> Engine:
    return create_database_engine(get_database_url())


def create_database_engine(url: URL) -> Engine:
    is_sqlite = url.get_backend_name() == "sqlite"
    engine = create_engine(
        url,
        connect_args={"isolation_level": "IMMEDIATE", "timeout": 30} if is_sqlite else {"connect_timeout": 10},
        pool_size=POOL_SIZE,
        pool_use_lifo=True,
        pool_pre_ping=not is_sqlite,
        hide_parameters=True,
        json_serializer=lambda value: orjson.dumps(value).decode(),
        json_deserializer=orjson.loads,
    )
    event.listen(engine, "connect", _configure_sqlite_connection if is_sqlite else _configure_postgres_connection)
    return engine


def _configure_sqlite_connection(connection: sqlite3.Connection, _record: object) -> None:
    for pragma in (
        "journal_mode = WAL",
        "synchronous = FULL",  # A commit survives a power failure.
        "foreign_keys = ON",
        "secure_delete = ON",  # Erased text is overwritten, not only unlinked.
        "cache_size = -16000",
        "cache_spill = 16000",  # A batch's transaction changes more pages than the cache holds.
        "temp_store = MEMORY",  # Keeps the statement journal of a long INSERT off the disk.
        "wal_autocheckpoint = 16000",  # A page that a batch rewrites many times is checkpointed once.
        "journal_size_limit = 100000000",
    ):
        connection.execute(f"PRAGMA {pragma}")


def _configure_postgres_connection(connection: Any, _record: object) -> None:
    connection.execute("SET TIME ZONE 'UTC'")
    connection.execute("SET jit = off")  # JIT compilation takes longer than these queries.
    connection.execute("SET random_page_cost = 1.1")  # The default assumes spinning disks, and avoids index scans.
    connection.commit()


def is_postgres() -> bool:
    return get_engine().dialect.name == "postgresql"


def create_session() -> Session:
    return StatefulSession(get_engine())


@contextmanager
def begin_transaction() -> Iterator[Session]:
    """Yield a session, and commit it on exit or roll it back on an exception."""
    with create_session() as db:
        yield db
        db.commit()


def build_insert(table: type[Base]) -> postgresql.Insert | sqlite.Insert:
    """Return a dialect-specific INSERT, which has `on_conflict_do_nothing` and `on_conflict_do_update`."""
    return postgresql.insert(table) if is_postgres() else sqlite.insert(table)


def force_custom_plan(db: Session) -> None:
    """Make Postgres plan each statement for its parameter values, until the transaction ends."""
    if is_postgres():
        db.connection().exec_driver_sql("SET LOCAL plan_cache_mode = force_custom_plan")


def build_in_clause(column: InstrumentedAttribute[Any], values: Collection[Any]) -> ColumnElement[bool]:
    """Return `column IN values`. Postgres gets one array parameter, which is faster for thousands of values."""
    if is_postgres():
        return column == any_(literal(list(values), postgresql.ARRAY(column.type)))
    return column.in_(list(values))


def get_max_id(db: Session, id_column: InstrumentedAttribute[int]) -> int:
    """Return the largest value of `id_column`, or 0 if its table is empty."""
    return db.scalar(select(func.max(id_column))) or 0
