"""Read queries on batches."""

from collections.abc import Sequence

from sqlalchemy import ColumnElement, func, select
from sqlalchemy.orm import Session

from app.batches.enums import BatchState
from app.batches.models import Batch, RowIssue
from app.batches.schemas import BatchProgress
from app.classifier.labels import Lane
from app.core.errors import NotFoundError
from app.posts.models import Post, ScreeningJob
from app.review.models import Case

BATCH_PAGE_SIZE = 30


def get_batch(db: Session, batch_id: int) -> Batch:
    batch = db.get(Batch, batch_id, populate_existing=True)
    if batch is None or batch.state == BatchState.DELETED:
        raise NotFoundError(f"Batch {batch_id} does not exist.")
    return batch


def get_batch_progress(db: Session, batch_id: int, *, include_deleted: bool = False) -> BatchProgress:
    conditions = [] if include_deleted else [Batch.state != BatchState.DELETED]
    for progress in _list_progress(db, Batch.id == batch_id, *conditions):
        return progress
    raise NotFoundError(f"Batch {batch_id} does not exist.")


def list_batch_progress(db: Session, before: int | None = None) -> list[BatchProgress]:
    """Return one page of batches with ids below `before`, newest first."""
    return _list_progress(db, Batch.state != BatchState.DELETED, *([Batch.id < before] if before else []))


def find_earlier_upload(db: Session, batch: Batch) -> Batch | None:
    """Return the latest started batch with the same content as `batch` or, failing that, the same file name."""
    inactive_states = (BatchState.DRAFT, BatchState.DELETING, BatchState.DELETED)
    latest = select(Batch).where(Batch.id != batch.id, Batch.state.not_in(inactive_states)).order_by(Batch.id.desc())
    same_content = latest.where(Batch.content_hash.is_not(None), Batch.content_hash == batch.content_hash)
    return db.scalar(same_content.limit(1)) or db.scalar(latest.where(Batch.name == batch.name).limit(1))


def list_row_issues(db: Session, batch_id: int, limit: int) -> Sequence[RowIssue]:
    return db.scalars(select(RowIssue).filter_by(batch_id=batch_id).order_by(RowIssue.position).limit(limit)).all()


def _list_progress(db: Session, *conditions: ColumnElement[bool]) -> list[BatchProgress]:
    """Lanes and flags are counted from cases, as `get_effective_verdict` defines them. Any other post is clear."""
    unscreened_count = select(func.count()).where(ScreeningJob.batch_id == Batch.id).scalar_subquery()
    post_count = select(func.count()).where(Post.batch_id == Batch.id).scalar_subquery()
    page = select(Batch, unscreened_count, post_count).where(*conditions).order_by(Batch.id.desc())
    progress_by_id: dict[int | None, BatchProgress] = {}
    for batch, pending_count, stored_count in db.execute(page.limit(BATCH_PAGE_SIZE)):
        progress_by_id[batch.id] = BatchProgress(batch, pending_count)
        progress_by_id[batch.id].lane_counts[Lane.CLEAR] = stored_count - pending_count

    groups = (Case.batch_id, Case.lane, Case.flag, Case.is_imminent)
    case_counts = select(*groups, func.count()).where(Case.batch_id.in_(progress_by_id)).group_by(*groups)
    for batch_id, lane, flag, is_imminent, count in db.execute(case_counts):
        progress = progress_by_id[batch_id]
        progress.lane_counts[lane] += count
        progress.lane_counts[Lane.CLEAR] -= count
        progress.imminent_count += count if is_imminent else 0
        if flag:
            progress.flag_counts[flag] += count
    for progress in progress_by_id.values():
        progress.lane_counts = +progress.lane_counts  # Drops a `clear` count that is not positive.
    return list(progress_by_id.values())
