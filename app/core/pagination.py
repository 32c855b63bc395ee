"""Keyset pagination."""

from collections.abc import Iterator, Sequence
from typing import Any

from sqlalchemy import Row, Select
from sqlalchemy.orm import InstrumentedAttribute

from app.core.db import begin_transaction

MAX_ID = 2**63 - 1


def iter_chunks(
    statement: Select[*tuple[Any, ...]], key: InstrumentedAttribute[int], chunk_size: int
) -> Iterator[Sequence[Row[*tuple[Any, ...]]]]:
    """Yield the rows of `statement` in ascending order of `key`, which is unique and is its first column.

    Each chunk is read in its own transaction, which has ended when the chunk is yielded.
    """
    chunk_statement = statement = statement.order_by(key).limit(chunk_size)
    while True:
        with begin_transaction() as db:
            rows = db.execute(chunk_statement).all()
        if rows:
            yield rows
        if len(rows) < chunk_size:
            return
        chunk_statement = statement.where(key > rows[-1][0])
