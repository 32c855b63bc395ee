"""Changes of a batch's state: started, cancelled and deleted."""

from dataclasses import asdict
from pathlib import PureWindowsPath
from typing import Any

from sqlalchemy import ColumnElement, delete, exists, update
from sqlalchemy.orm import Session

from app.audit.enums import AuditEvent
from app.audit.service import record_event
from app.batches.enums import BatchState
from app.batches.models import Batch, RowIssue
from app.batches.queries import get_batch
from app.core.clock import get_utc_now
from app.core.errors import ConflictError
from app.core.jobs import JobType, enqueue_on_commit
from app.core.text import clean_text
from app.parsers import ParseOptions
from app.posts.models import ScreeningJob

MAX_FILE_NAME_LENGTH = 200
_ALREADY_STARTED = "This batch has been started already."


def sanitize_file_name(raw_name: str | None) -> str:
    """Return `raw_name` without the directories that some clients include."""
    return clean_text(PureWindowsPath(raw_name or "").name)[-MAX_FILE_NAME_LENGTH:] or "upload"


def save_draft_options(db: Session, batch_id: int, options: ParseOptions) -> Batch:
    return _update_batch(db, batch_id, Batch.state == BatchState.DRAFT, _ALREADY_STARTED, parse_options=asdict(options))


def start_batch(db: Session, actor_name: str, batch_id: int, options: ParseOptions) -> None:
    values = {"state": BatchState.READING, "started_at": get_utc_now(), "parse_options": asdict(options)}
    batch = _update_batch(db, batch_id, Batch.state == BatchState.DRAFT, _ALREADY_STARTED, **values)
    details, erasable = {"bytes": batch.size}, {"file": batch.name}
    record_event(
        db, AuditEvent.IMPORT, actor_name, action="started", batch=batch_id, details=details, erasable=erasable
    )
    enqueue_on_commit(db, JobType.READ_BATCH)


def cancel_batch(db: Session, actor_name: str, batch_id: int) -> None:
    """Stop reading, and queue the removal of the unscreened posts, so that a later upload stores them again."""
    has_unscreened_posts = exists().where(ScreeningJob.batch_id == batch_id)
    is_screening = Batch.state.in_((BatchState.READ, BatchState.FAILED)) & has_unscreened_posts
    is_running = (Batch.state == BatchState.READING) | is_screening
    values = {"state": BatchState.CANCELLED, "stopped_by": actor_name}
    batch = _update_batch(db, batch_id, is_running, "This batch is no longer running.", **values)
    details = {"rows_read": batch.rows_read}
    record_event(db, AuditEvent.BATCH_CANCELLED, actor_name, action="asked", batch=batch_id, details=details)
    enqueue_on_commit(db, JobType.CLEAR_BATCH)


def delete_batch(db: Session, actor_name: str, batch_id: int) -> Batch:
    """Queue the removal of the batch's posts."""
    is_deletable = Batch.state.not_in((BatchState.DELETING, BatchState.DELETED))
    values = {"state": BatchState.DELETING, "stopped_by": actor_name}
    batch = _update_batch(db, batch_id, is_deletable, "This batch is being deleted already.", **values)
    if batch.started_at:
        details = {"stored": batch.stored - batch.removed}
        record_event(db, AuditEvent.BATCH_DELETED, actor_name, action="asked", batch=batch_id, details=details)
    enqueue_on_commit(db, JobType.CLEAR_BATCH)
    return batch


def record_removal_counts(db: Session, batch_id: int, *, removed_count: int, kept_count: int = 0) -> None:
    """Add the outcome of one chunk of a cancellation or deletion."""
    counts = {"removed": Batch.removed + removed_count, "kept": Batch.kept + kept_count}
    db.execute(update(Batch).filter_by(id=batch_id).values(counts))


def finish_removal(db: Session, batch: Batch) -> None:
    """End a cancellation or deletion, unless the state has changed since `batch` was read.

    A deleted batch keeps only its counts.
    """
    values: dict[str, Any] = {"stopped_by": None}
    if batch.state == BatchState.DELETING:
        db.execute(delete(RowIssue).filter_by(batch_id=batch.id))
        values |= {"state": BatchState.DELETED, "name": "", "parse_options": {}, "content_hash": None, "error": None}
    db.execute(update(Batch).filter_by(id=batch.id, state=batch.state).values(**values))


def _update_batch(db: Session, batch_id: int, condition: ColumnElement[bool], conflict: str, **values: Any) -> Batch:
    """Raise ConflictError with the message `conflict` if the batch does not meet `condition`."""
    is_updated = db.scalar(update(Batch).where(Batch.id == batch_id, condition).values(**values).returning(Batch.id))
    batch = get_batch(db, batch_id)
    if not is_updated:
        raise ConflictError(conflict)
    return batch
