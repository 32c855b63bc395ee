"""Backup and restore. A backup is one SQLite file, whichever database it came from, and restores into either."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

from sqlalchemy import URL, Engine, Table, create_engine, inspect, select
from sqlalchemy.exc import DatabaseError

from app.audit.enums import AuditEvent
from app.audit.service import record_event
from app.core.clock import get_utc_now
from app.core.db import (
    begin_transaction,
    create_database_engine,
    ensure_data_directory,
    get_engine,
    is_postgres,
    parse_database_url,
)
from app.core.errors import AppError, ConflictError
from app.core.migrations import run_migrations
from app.operations.service import fill_database
from app.operations.table_copy import begin_snapshot, copy_tables
from app.operations.tasks.temporary_copies import create_temporary_copy
from app.posts.tombstones import Tombstone, store_tombstones


@contextmanager
def open_sqlite_file(file: Path) -> Iterator[Engine]:
    engine = create_database_engine(URL.create("sqlite", database=str(file)))
    try:
        yield engine
    finally:
        engine.dispose()


def create_backup(actor_name: str, file: Path, tables: Sequence[Table]) -> None:
    """Write `file`, which appears under its name only when it is complete."""
    if file.exists():
        raise ConflictError(f"{file} exists already. Name a new file.")
    with begin_transaction() as db:
        record_event(db, AuditEvent.EXPORT, actor_name, action="backup", details={"with_text": True})
    with create_temporary_copy(file.parent) as partial_file, get_engine().connect() as source:
        if is_postgres():
            with open_sqlite_file(partial_file) as target_engine:
                run_migrations(target_engine)
                begin_snapshot(source)
                with target_engine.begin() as target:
                    copy_tables(source, target, tables)
        else:
            source.exec_driver_sql("VACUUM INTO ?", (str(partial_file),))
        partial_file.rename(file)


def restore_backup(file: Path, tables: Sequence[Table], tombstones: dict[bytes, datetime]) -> None:
    """Copy all of `file` into the empty configured database, or nothing, and add `tombstones`."""
    # An older backup must be migrated first, which is done on a copy so that `file` does not change.
    with create_temporary_copy(ensure_data_directory()) as file_copy:
        shutil.copyfile(file, file_copy)
        with open_sqlite_file(file_copy) as backup_engine:
            if not _is_valid_backup(backup_engine):
                raise AppError(f"{file} is not a Screener backup, or it is damaged.")
            run_migrations(backup_engine)
            run_migrations()
            with backup_engine.connect() as source, begin_transaction() as db:
                fill_database(db, source, tables)
                store_tombstones(db, tombstones)


def read_tombstones(location: str, option_name: str) -> dict[bytes, datetime]:
    """Return the erasure times by digest, from a database URL or a SQLite file, without migrating it."""
    url = parse_database_url(location, option_name) if "://" in location else URL.create("sqlite", database=location)
    if url.get_backend_name() == "sqlite" and not Path(str(url.database)).is_file():
        raise AppError(f"{option_name}: {url.database} does not exist.")
    connect_args = {} if url.get_backend_name() == "sqlite" else {"options": "-c timezone=UTC", "connect_timeout": 10}
    engine = create_engine(url, connect_args=connect_args)
    try:
        with engine.connect() as connection:
            if not inspect(connection).has_table(Tombstone.__tablename__):
                raise AppError(f"{option_name} does not name a Screener database.")
            if any(
                column["name"] == "erased_at" for column in inspect(connection).get_columns(Tombstone.__tablename__)
            ):
                return dict(connection.execute(select(Tombstone.digest, Tombstone.erased_at)).all())
            return dict.fromkeys(connection.scalars(select(Tombstone.digest)), get_utc_now())  # Release 0.1.0.
    except DatabaseError as error:
        raise AppError(f"{option_name}: cannot read that database: {str(error.orig).splitlines()[0]}") from None
    finally:
        engine.dispose()


def _is_valid_backup(engine: Engine) -> bool:
    try:
        with engine.connect() as connection:
            has_log = inspect(connection).has_table("log")
            return has_log and connection.exec_driver_sql("PRAGMA quick_check").scalar() == "ok"
    except DatabaseError:
        return False
