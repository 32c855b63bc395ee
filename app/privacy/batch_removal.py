"""Removes the posts of a cancelled or deleted batch, except those that something else still needs."""

from collections.abc import Collection, Sequence

from sqlalchemy import Select, delete, select, update
from sqlalchemy.orm import Session

from app.audit.enums import AuditEvent
from app.batches.enums import BatchState
from app.batches.models import Batch
from app.batches.service import record_removal_counts
from app.posts.models import Post, ScreeningJob
from app.posts.resubmissions import LIVE_BATCH_ID, Resubmission
from app.privacy.deletion import DELETION_CHUNK_SIZE, delete_posts, filter_ids
from app.review.enums import CaseStatus
from app.review.models import Case
from app.review.queries import select_batch_deletion_exempt_post_ids

_RESUBMISSION_CHUNK_SIZE = 5000
_STOPPED_STATES = (BatchState.CANCELLED, BatchState.DELETING, BatchState.DELETED)


def list_next_post_ids(db: Session, batch: Batch) -> Sequence[int]:
    """Return the next chunk of posts to remove. Unscreened posts come first, so that no time is spent on them."""
    post_ids = db.scalars(_select_unscreened_ids(batch).limit(DELETION_CHUNK_SIZE)).all()
    if post_ids or batch.state != BatchState.DELETING:
        return post_ids
    return db.scalars(select(Post.id).filter_by(batch_id=batch.id).order_by(Post.id).limit(DELETION_CHUNK_SIZE)).all()


def remove_cancelled_posts(db: Session, batch: Batch, post_ids: Collection[int]) -> None:
    """Delete the `post_ids` that are still unscreened and that nobody else has submitted."""
    other_submitters = _find_other_submitters(db, post_ids)
    removed_ids = filter_ids(db, _select_unscreened_ids(batch), post_ids) - other_submitters.keys()
    _delete_batch_posts(db, AuditEvent.BATCH_CANCELLED, batch, post_ids, removed_ids)
    record_removal_counts(db, batch.id, removed_count=len(removed_ids))


def remove_deleted_posts(db: Session, batch: Batch, post_ids: Collection[int]) -> None:
    """Delete `post_ids`. One that was also submitted elsewhere moves there, and one that is exempt loses its batch."""
    # Another worker may have processed these posts since they were listed.
    post_ids = filter_ids(db, select(Post.id).filter_by(batch_id=batch.id), post_ids)
    other_submitters = _find_other_submitters(db, post_ids)
    kept_ids = other_submitters.keys() | _filter_exempt_ids(db, post_ids)
    removed_ids = set(post_ids) - kept_ids
    _delete_batch_posts(db, AuditEvent.BATCH_DELETED, batch, post_ids, removed_ids)
    record_removal_counts(db, batch.id, removed_count=len(removed_ids), kept_count=len(kept_ids))
    new_batch_ids = {post_id: other_submitters.get(post_id) or None for post_id in kept_ids}
    for new_batch_id in set(new_batch_ids.values()):
        moved_ids = [post_id for post_id, batch_id in new_batch_ids.items() if batch_id == new_batch_id]
        db.connection().execute(update(Post).where(Post.id.in_(moved_ids)).values(batch_id=new_batch_id))
        db.connection().execute(update(Case).where(Case.id.in_(moved_ids)).values(batch_id=new_batch_id))


def delete_next_resubmissions(db: Session, batch_id: int) -> bool:
    """Forget one chunk of the duplicates that `batch_id` submitted. Return whether there were any."""
    is_from_batch = Resubmission.batch_id == batch_id
    post_ids = db.scalars(select(Resubmission.post_id).where(is_from_batch).limit(_RESUBMISSION_CHUNK_SIZE)).all()
    db.connection().execute(delete(Resubmission).where(is_from_batch, Resubmission.post_id.in_(post_ids)))
    return bool(post_ids)


def _select_unscreened_ids(batch: Batch) -> Select[int]:
    return select(ScreeningJob.post_id).filter_by(batch_id=batch.id)


def _find_other_submitters(db: Session, post_ids: Collection[int]) -> dict[int, int]:
    """Return, by post id, the lowest id of a batch that submitted the post again, or LIVE_BATCH_ID."""
    resubmissions = (
        select(Resubmission.post_id, Resubmission.batch_id)
        .outerjoin(Batch, Batch.id == Resubmission.batch_id)
        .where(Resubmission.post_id.in_(post_ids))
        .where((Resubmission.batch_id == LIVE_BATCH_ID) | Batch.state.not_in(_STOPPED_STATES))
    )
    return dict(sorted(db.execute(resubmissions).all(), reverse=True))


def _filter_exempt_ids(db: Session, post_ids: Collection[int]) -> set[int]:
    open_reports = select(Case.id).join(Post, Post.id == Case.id).where(Post.reported, Case.status == CaseStatus.OPEN)
    return filter_ids(db, select_batch_deletion_exempt_post_ids(), post_ids) | filter_ids(db, open_reports, post_ids)


def _delete_batch_posts(
    db: Session, event: AuditEvent, batch: Batch, post_ids: Collection[int], removed_ids: Collection[int]
) -> None:
    """Delete `removed_ids`, and detach the screening jobs of the other `post_ids` from `batch`."""
    actor_name = batch.stopped_by or batch.uploaded_by
    delete_posts(db, event, actor_name, removed_ids, "posts", {"batch": batch.id}, batch_id=batch.id)
    db.connection().execute(update(ScreeningJob).where(ScreeningJob.post_id.in_(post_ids)).values(batch_id=None))
