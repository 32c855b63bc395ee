"""Copies tables from one database to another. Each can be SQLite or Postgres."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from sqlalchemy import (
    JSON,
    Connection,
    MetaData,
    Row,
    Table,
    Text,
    cast,
    column,
    func,
    insert,
    select,
    table,
    text,
)
from sqlalchemy.sql import ColumnElement

from app.core.heartbeats import Heartbeat

_COPY_CHUNK_SIZE = 1000


def list_data_tables(metadata: MetaData) -> list[Table]:
    """Return the tables to copy, each after those that it refers to."""
    return [data_table for data_table in metadata.sorted_tables if data_table is not Heartbeat.__table__]


def is_postgres_connection(connection: Connection) -> bool:
    return connection.dialect.name == "postgresql"


def begin_snapshot(connection: Connection) -> None:
    """Make `connection`, which has not been used yet, read every table as of one point in time."""
    if is_postgres_connection(connection):
        connection.execution_options(isolation_level="REPEATABLE READ")
    else:
        connection.exec_driver_sql("BEGIN")


def copy_tables(source: Connection, target: Connection, tables: Sequence[Table]) -> None:
    """Both databases must have the same schema version. `target` must be empty and in a transaction."""
    with _disable_triggers(target, tables):
        for data_table in tables:
            for rows in _iter_row_chunks(source, data_table):
                _insert_rows(target, data_table, rows)
            _copy_sequence(source, target, data_table)


def _iter_row_chunks(source: Connection, data_table: Table) -> Iterator[Sequence[Row[Any]]]:
    columns = (cast(c, Text) if _is_stored_as_text(c) else c for c in data_table.c)
    statement = select(*columns).order_by(*data_table.primary_key)
    return source.execute(statement.execution_options(yield_per=_COPY_CHUNK_SIZE)).partitions()


def _is_stored_as_text(table_column: ColumnElement[Any]) -> bool:
    """JSON and custom types that are stored as text are copied as text, without being parsed."""
    return isinstance(getattr(table_column.type, "impl_instance", table_column.type), JSON | Text)


def _insert_rows(target: Connection, data_table: Table, rows: Sequence[Row[Any]]) -> None:
    names = data_table.c.keys()
    if is_postgres_connection(target):
        quoted_names = ", ".join(f'"{name}"' for name in names)
        with target.connection.cursor().copy(f'COPY "{data_table.name}" ({quoted_names}) FROM STDIN') as copy:
            for row in rows:
                copy.write_row(row)
    else:
        columns = (column(c.name, Text if _is_stored_as_text(c) else c.type) for c in data_table.c)
        target.execute(insert(table(data_table.name, *columns)), [dict(zip(names, row, strict=True)) for row in rows])


@contextmanager
def _disable_triggers(target: Connection, tables: Sequence[Table]) -> Iterator[None]:
    """The counts that triggers maintain are copied like any other table."""
    if is_postgres_connection(target):
        disable_statements = [f'ALTER TABLE "{data_table.name}" DISABLE TRIGGER USER' for data_table in tables]
        enable_statements = [f'ALTER TABLE "{data_table.name}" ENABLE TRIGGER USER' for data_table in tables]
    else:
        triggers = target.exec_driver_sql("SELECT name, sql FROM sqlite_master WHERE type = 'trigger'").all()
        disable_statements = [f'DROP TRIGGER "{trigger.name}"' for trigger in triggers]
        enable_statements = [trigger.sql for trigger in triggers]
    for statement in disable_statements:
        target.exec_driver_sql(statement)
    yield
    for statement in enable_statements:
        target.exec_driver_sql(statement)


def _copy_sequence(source: Connection, target: Connection, data_table: Table) -> None:
    """Continue from the last id issued, not the largest one left: the audit log still names erased posts' ids."""
    id_column = data_table.autoincrement_column
    if id_column is None:
        return
    sequence = "pg_get_serial_sequence(:table, :column)"
    parameters = {"table": data_table.name, "column": id_column.name}
    if is_postgres_connection(source):
        last_issued_id = source.scalar(text(f"SELECT pg_sequence_last_value({sequence})"), parameters)
    else:
        last_issued_id = source.scalar(text("SELECT seq FROM sqlite_sequence WHERE name = :table"), parameters)
    last_id = max(last_issued_id or 0, source.scalar(select(func.max(id_column))) or 0)
    if not last_id:
        return
    if is_postgres_connection(target):
        target.execute(text(f"SELECT setval({sequence}, :last_id)"), parameters | {"last_id": last_id})
    elif data_table.kwargs.get("sqlite_autoincrement"):
        target.execute(text("DELETE FROM sqlite_sequence WHERE name = :table"), parameters)
        target.execute(text("INSERT INTO sqlite_sequence VALUES (:table, :last_id)"), parameters | {"last_id": last_id})
