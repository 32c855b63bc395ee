"""Inserts thousands of rows in one statement."""

from collections.abc import Mapping, Sequence
from typing import Any

import orjson
from sqlalchemy import JSON, CursorResult, Insert, cast, column, func, literal, select
from sqlalchemy.orm import Session

from app.core.db import is_postgres


def insert_rows(db: Session, statement: Insert, rows: Sequence[Mapping[str, Any]]) -> CursorResult[*tuple[Any, ...]]:
    """Execute `statement` for `rows`, which are not empty and all have the same keys."""
    if not is_postgres():
        return db.connection().execute(statement, rows)
    # Postgres gets one JSON parameter: for 2,000 posts, that takes a fifth of the CPU time of a placeholder per value.
    document = orjson.dumps(rows, default=lambda binary: f"\\x{binary.hex()}").decode()
    columns = [column(name, statement.table.c[name].type) for name in rows[0]]
    records = func.json_to_recordset(cast(literal(document), JSON)).table_valued(*columns)
    return db.connection().execute(
        statement.from_select(list(rows[0]), select(records.render_derived(with_types=True)))
    )
