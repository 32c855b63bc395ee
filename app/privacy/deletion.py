"""Deletes posts, for erasure, retention and the removal of batches."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import batched
from typing import Any

from sqlalchemy import CompoundSelect, Select, delete, select
from sqlalchemy.orm import Session

from app.audit.enums import AuditEvent
from app.audit.service import record_removal
from app.posts.models import Post

DELETION_CHUNK_SIZE = 200  # Holds SQLite's write lock for about a tenth of a second.


def iter_id_chunks(ids: Iterable[int]) -> Iterator[list[int]]:
    return map(list, batched(ids, DELETION_CHUNK_SIZE, strict=False))


def filter_ids(db: Session, id_query: Select[int] | CompoundSelect[int], ids: Collection[int]) -> set[int]:
    """Return the `ids` that `id_query` selects."""
    id_column = id_query.subquery().c[0]
    return set(db.scalars(select(id_column).where(id_column.in_(ids))))


def delete_posts(
    db: Session,
    event: AuditEvent,
    actor_name: str,
    post_ids: Collection[int],
    action: str,
    details: Mapping[str, Any] | None = None,
    *,
    batch_id: int | None = None,
) -> None:
    """Delete and log. Screenings, cases, notes, jobs, webhook deliveries and search entries go by cascade."""
    if post_ids:
        record_removal(db, event, actor_name, post_ids, action=action, batch=batch_id, details=details)
        db.connection().execute(delete(Post).where(Post.id.in_(post_ids)))
