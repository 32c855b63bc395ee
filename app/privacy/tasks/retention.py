"""Applies the retention periods."""

from collections.abc import Iterator
from datetime import datetime

from app.audit.enums import AuditEvent
from app.audit.queries import iter_unlinked_entries
from app.audit.service import SYSTEM_ACTOR_NAME
from app.core.db import begin_transaction
from app.core.pagination import iter_chunks
from app.policy.service import load_policy
from app.privacy.deletion import DELETION_CHUNK_SIZE, delete_posts
from app.privacy.retention import (
    RetentionSettings,
    compute_cutoff,
    filter_expired_ids,
    get_id_column,
    select_old_post_ids,
)
from app.privacy.tasks.deletion import delete_log_values, lock_for_deletion
from app.privacy.tasks.scrubbing import scrub_database
from app.review.enums import CaseStatus


def count_expired_posts(settings: RetentionSettings, max_count: int) -> dict[CaseStatus, int]:
    """Return how many posts `settings` would remove now, up to `max_count` for each status."""
    counts = {}
    for status, days in settings.get_days_by_status().items():
        count, cutoff = 0, compute_cutoff(days)
        for post_ids in _iter_old_id_chunks(status, cutoff):
            with begin_transaction() as db:
                count += len(filter_expired_ids(db, status, cutoff, post_ids))
            if count >= max_count:
                break
        counts[status] = min(count, max_count)
    return counts


def apply_retention() -> int:
    """Remove the expired posts and return their number. Several workers can run this at the same time."""
    with begin_transaction() as db:
        settings = load_policy(db, RetentionSettings)
    removed_count = 0
    for status, days in settings.get_days_by_status().items():
        cutoff = compute_cutoff(days)
        for post_ids in _iter_old_id_chunks(status, cutoff):
            with lock_for_deletion(post_ids) as db:
                if load_policy(db, RetentionSettings) != settings:  # An admin may have corrected a mistaken period.
                    return removed_count
                expired_ids = filter_expired_ids(db, status, cutoff, post_ids)
                delete_posts(db, AuditEvent.RETENTION, SYSTEM_ACTOR_NAME, expired_ids, status, {"days": days})
            removed_count += len(expired_ids)
        if status is CaseStatus.DECIDED:
            entry_numbers = (entry.entry for entry in iter_unlinked_entries(older_than=cutoff))
            delete_log_values(AuditEvent.RETENTION, SYSTEM_ACTOR_NAME, entry_numbers, {"days": days})
    scrub_database()
    return removed_count


def _iter_old_id_chunks(status: CaseStatus, older_than: datetime) -> Iterator[list[int]]:
    for rows in iter_chunks(select_old_post_ids(status, older_than), get_id_column(status), DELETION_CHUNK_SIZE):
        yield [row[0] for row in rows]
