"""Fills the configured database from another one."""

from collections.abc import Sequence

from sqlalchemy import Connection, Table, exists, select
from sqlalchemy.orm import Session

from app.core.db import is_postgres
from app.core.errors import ConflictError
from app.operations.table_copy import copy_tables
from app.posts.models import Post
from app.screenings.models import Screening
from app.search.service import index_post_texts

_INDEX_CHUNK_SIZE = 1000


def fill_database(db: Session, source: Connection, tables: Sequence[Table]) -> None:
    """Copy `tables` from `source` into `db`, which must be empty and must not have been used yet."""
    if not is_postgres():
        db.connection().exec_driver_sql("BEGIN IMMEDIATE")
    for table in tables:
        if db.scalar(select(exists(table.select()))):
            raise ConflictError(f"The database to fill is not empty: it has {table.name}. Use a new one.")
    copy_tables(source, db.connection(), tables)
    # The two databases have different kinds of search index, so it is rebuilt instead of copied.
    screened_posts = select(Post.id, Post.text).where(exists().where(Screening.post_id == Post.id)).order_by(Post.id)
    for rows in source.execute(screened_posts.execution_options(yield_per=_INDEX_CHUNK_SIZE)).partitions():
        index_post_texts(db, {row.id: row.text for row in rows})
    if is_postgres():
        db.connection().exec_driver_sql("ANALYZE")
