"""Uploads a file and imports its rows. Each chunk is stored with the count of rows read, so an import can resume."""

import io
import logging
import time
from collections import deque
from collections.abc import Callable, Iterator
from datetime import timedelta
from hashlib import file_digest
from itertools import islice
from typing import BinaryIO, cast

from sqlalchemy import delete, exists, insert, select, update
from sqlalchemy.exc import OperationalError

from app.audit.enums import AuditEvent
from app.audit.service import record_event
from app.batches.enums import BatchState
from app.batches.models import Batch, RowIssue, UploadChunk
from app.batches.service import start_batch
from app.batches.uploads import MAX_UPLOAD_BYTES, open_upload, remove_upload, save_upload
from app.core.clock import get_utc_now
from app.core.db import begin_transaction
from app.core.errors import AppError, TooLargeError
from app.core.leases import Lease, LeaseManager
from app.parsers import IncomingPost, ParseOptions, RejectedRow, parse_posts, preview_file
from app.posts.queries import has_waiting_posts
from app.posts.service import store_posts

logger = logging.getLogger(__name__)

IMPORT_LEASES = LeaseManager(Batch.id, Batch.leased_until, Batch.attempts, duration=timedelta(seconds=45))
MAX_IMPORT_ATTEMPTS = 5
# A chunk holds SQLite's write lock for about a tenth of a second.
IMPORT_CHUNK_SIZE = 2000
MAX_CHUNK_CHARACTERS = 2_000_000
DRAFT_RETENTION = timedelta(days=1)
_LIVE_POST_PAUSE_SECONDS = 0.25
_IS_READING = Batch.state == BatchState.READING

ParsedRow = IncomingPost | RejectedRow


def upload_batch(actor_name: str, file: BinaryIO, name: str) -> Batch:
    """Store `file` as a draft."""
    size = file.seek(0, io.SEEK_END)
    if size == 0:
        raise AppError("The file is empty.")
    if size > MAX_UPLOAD_BYTES:
        raise TooLargeError("The file is larger than 1 GB. Split it into smaller files.")
    file.seek(0)
    content_hash = file_digest(cast(io.BufferedReader, file), "sha256").digest()
    file.seek(0)
    with begin_transaction() as db:
        batch = Batch(name=name, uploaded_by=actor_name, state=BatchState.DRAFT, size=size, content_hash=content_hash)
        db.add(batch)
    save_upload(batch.id, file)
    return batch


def submit_batch(
    actor_name: str, file: BinaryIO, name: str, options: ParseOptions, *, import_now: bool = False
) -> Batch:
    """Upload and start a batch. With `import_now`, this process imports it, rather than a worker.

    An ambiguous or unreadable file raises before anything is stored.
    """
    preview_file(file, name, options)
    batch = upload_batch(actor_name, file, name)
    with begin_transaction() as db:
        start_batch(db, actor_name, batch.id, options)
        lease = IMPORT_LEASES.acquire(db, [batch.id]) if import_now else None
    if lease:
        _import_batch(lease, should_stop=lambda: False)
    return batch


def import_next_batch(should_stop: Callable[[], bool] = lambda: False) -> bool:
    """Import the oldest waiting batch, until `should_stop` returns True. Return whether there was one."""
    with begin_transaction() as db:
        lease = IMPORT_LEASES.acquire_next(db, select(Batch.id).where(_IS_READING).order_by(Batch.id))
    if lease:
        _import_batch(lease, should_stop)
    return lease is not None


def discard_uploads() -> None:
    """Delete drafts that nobody started, and uploaded files that a killed process did not remove."""
    is_abandoned = (Batch.state == BatchState.DRAFT) & (Batch.created_at <= get_utc_now() - DRAFT_RETENTION)
    is_finished = Batch.state.not_in((BatchState.DRAFT, BatchState.READING))
    has_upload = exists().where(UploadChunk.batch_id == Batch.id)
    with begin_transaction() as db:
        db.execute(delete(Batch).where(is_abandoned))
        batch_ids = db.scalars(select(Batch.id).where(is_finished, has_upload)).all()
    for batch_id in batch_ids:
        remove_upload(batch_id)


def _import_batch(lease: Lease, should_stop: Callable[[], bool]) -> None:
    with begin_transaction() as db:
        batch = db.get_one(Batch, lease.id)
    if lease.attempt > MAX_IMPORT_ATTEMPTS:
        _finish_import(lease, f"Reading was interrupted {MAX_IMPORT_ATTEMPTS} times after row {batch.rows_read:,}.")
        return
    try:
        if _store_rows(lease, batch, should_stop):
            _finish_import(lease, None)
    except AppError as error:
        _finish_import(lease, str(error))
    except OperationalError:
        raise  # The database is unavailable. The import resumes when the lease expires.
    except Exception:
        logger.exception("Batch %d could not be read.", batch.id)
        _finish_import(lease, "The file could not be read to its end. The server's log has the details.")


def _store_rows(lease: Lease, batch: Batch, should_stop: Callable[[], bool]) -> bool:
    """Return False if the batch is cancelled, the lease is lost or the worker stops before the end of the file."""
    with open_upload(batch) as file:
        with lease.keep_alive():
            rows = parse_posts(file, batch.name, ParseOptions(**batch.parse_options))
            deque(islice(rows, batch.rows_read), maxlen=0)
        position, chunks = batch.rows_read, _iter_row_chunks(rows)
        while True:
            with lease.keep_alive():
                chunk = next(chunks, None)
            if chunk is None:
                return True
            if not _store_chunk(lease, chunk, position, bytes_read=file.tell()):
                return False
            position += len(chunk)
            if should_stop():
                with begin_transaction() as db:
                    lease.release(db)
                return False
            _pause_for_live_posts()


def _iter_row_chunks(rows: Iterator[ParsedRow]) -> Iterator[list[ParsedRow]]:
    chunk: list[ParsedRow] = []
    character_count = 0
    try:
        for row in rows:
            chunk.append(row)
            character_count += len(row.text) + len(row.report_reason or "") if isinstance(row, IncomingPost) else 0
            if len(chunk) >= IMPORT_CHUNK_SIZE or character_count >= MAX_CHUNK_CHARACTERS:
                yield chunk
                chunk, character_count = [], 0
    except AppError:
        yield chunk  # The rows before the error are valid.
        raise
    yield chunk


def _store_chunk(lease: Lease, chunk: list[ParsedRow], first_position: int, *, bytes_read: int) -> bool:
    """Return False, storing nothing, if the batch is cancelled or the lease is lost."""
    posts = [row for row in chunk if isinstance(row, IncomingPost)]
    issues = [
        {"position": position, "line": row.line, "refused": isinstance(row, RejectedRow), "reason": reason}
        for position, row in enumerate(chunk, first_position)
        if (reason := row.reason if isinstance(row, RejectedRow) else row.warning)
    ]
    rejected_count = len(chunk) - len(posts)
    with begin_transaction() as db:
        if not lease.renew(db, _IS_READING, attempts=0, bytes_read=bytes_read):
            return False
        duplicate_count = sum(stored.duplicate for stored in store_posts(db, posts, batch_id=lease.id))
        if issues:
            db.connection().execute(insert(RowIssue).values(batch_id=lease.id), issues)
        counts = {
            "stored": Batch.stored + len(posts) - duplicate_count,
            "duplicates": Batch.duplicates + duplicate_count,
            "refused": Batch.refused + rejected_count,
            "warnings": Batch.warnings + len(issues) - rejected_count,
        }
        db.execute(update(Batch).filter_by(id=lease.id).values(counts))
    return True


def _pause_for_live_posts() -> None:
    """Without a pause, their screening would wait for SQLite's write lock behind one chunk after another."""
    with begin_transaction() as db:
        has_live_posts = has_waiting_posts(db, is_live=True)
    if has_live_posts:
        time.sleep(_LIVE_POST_PAUSE_SECONDS)


def _finish_import(lease: Lease, error: str | None) -> None:
    state = BatchState.FAILED if error else BatchState.READ
    with begin_transaction() as db:
        if not lease.release(db, _IS_READING, state=state, error=error):
            return
        batch = db.get_one(Batch, lease.id)
        counts = {"stored": batch.stored, "duplicates": batch.duplicates, "refused": batch.refused}
        record_event(db, AuditEvent.IMPORT, batch.uploaded_by, action=state, batch=batch.id, details=counts)
    remove_upload(lease.id)
