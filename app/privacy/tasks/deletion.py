"""The transactions in which posts and audit log values are deleted."""

import time
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from app.audit.enums import AuditEvent
from app.audit.service import record_removal
from app.core.db import begin_transaction, is_postgres
from app.posts.models import Post, ScreeningJob
from app.privacy.deletion import iter_id_chunks
from app.review.models import Case, FollowUp

_MAX_PAUSE_SECONDS = 0.1


@contextmanager
def lock_for_deletion(post_ids: Collection[int]) -> Iterator[Session]:
    """Yield a transaction during which no other one can screen, reopen, follow up or hold `post_ids`."""
    with begin_transaction() as db:
        if is_postgres():
            # Other writers lock these tables in the same order.
            for id_column in (ScreeningJob.post_id, Case.id, FollowUp.case_id, Post.id):
                db.execute(select(id_column).where(id_column.in_(post_ids)).order_by(id_column).with_for_update())
        else:
            db.connection().exec_driver_sql("BEGIN IMMEDIATE")
        started_at = time.monotonic()
        yield db
    if not is_postgres():
        # SQLite's writers poll for the lock, and would otherwise never find it free between two chunks.
        time.sleep(min(time.monotonic() - started_at, _MAX_PAUSE_SECONDS))


def delete_log_values(
    event: AuditEvent, actor_name: str, entry_numbers: Iterable[int], details: Mapping[str, Any] | None = None
) -> None:
    """Delete the erasable values of audit entries that belong to no post."""
    for chunk in iter_id_chunks(entry_numbers):
        with begin_transaction() as db:
            record_removal(db, event, actor_name, (), entries=chunk, action="log_values", details=details)
