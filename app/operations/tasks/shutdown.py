"""What a server or worker process does last."""

from app.core.db import get_engine, is_postgres

_CHECKPOINT_TIMEOUT_MS = 1000


def close_database() -> None:
    """Move SQLite's write-ahead log into the database file, and close the pooled connections."""
    if not is_postgres():
        with get_engine().connect() as connection:
            connection.exec_driver_sql(f"PRAGMA busy_timeout = {_CHECKPOINT_TIMEOUT_MS}")
            connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")
    get_engine().dispose()
