"""Streams a batch's scored posts and its row issues."""

from collections.abc import Iterator, Mapping
from typing import Any, Literal

import orjson
from sqlalchemy import select

from app.audit.enums import AuditEvent
from app.audit.service import record_event
from app.batches.models import RowIssue
from app.batches.queries import get_batch
from app.classifier.labels import LABELS, SIGNALS
from app.core.csv_export import iter_csv_chunks
from app.core.db import begin_transaction
from app.core.pagination import iter_chunks
from app.posts.models import Post
from app.review.models import Case
from app.screenings.models import Screening
from app.screenings.queries import build_current_screening_join
from app.screenings.serialization import serialize_screened_post

BatchDownloadFormat = Literal["csv", "jsonl"]

_CHUNK_SIZE = 500
# Programs may read the CSV by position, so new columns go at the end.
_CSV_COLUMNS = (
    *("case", "source", "id", "author", "created_at", "lane", "flag", "confidence", "label", "risk", "abuse", "text"),
    *(f"score_{label}" for label in LABELS),
    *("author_id", "imminent", "other_flags", "language", "reported", "report_reason", "parent_id", "attachment_count"),
    *(f"signal_{signal}" for signal in SIGNALS),
)


def export_batch_posts(actor_name: str, batch_id: int, file_format: BatchDownloadFormat) -> Iterator[bytes]:
    """The export contains post text and authors, so it is logged before the first byte."""
    details = {"format": file_format, "with_text": True}
    with begin_transaction() as db:
        get_batch(db, batch_id)
        record_event(db, AuditEvent.EXPORT, actor_name, action="batch", batch=batch_id, details=details)
    chunks = _iter_post_chunks(batch_id)
    if file_format == "jsonl":
        return (b"".join(orjson.dumps(post) + b"\n" for post in chunk) for chunk in chunks)
    return iter_csv_chunks(_CSV_COLUMNS, (_build_csv_row(post) for chunk in chunks for post in chunk))


def export_row_issues(batch_id: int) -> Iterator[bytes]:
    with begin_transaction() as db:
        get_batch(db, batch_id)
    statement = select(RowIssue.position, RowIssue.line, RowIssue.refused, RowIssue.reason).filter_by(batch_id=batch_id)
    issues = (issue for chunk in iter_chunks(statement, RowIssue.position, _CHUNK_SIZE) for issue in chunk)
    rows = ((issue.line, "refused" if issue.refused else "kept", issue.reason) for issue in issues)
    return iter_csv_chunks(("line", "outcome", "reason"), rows)


def _iter_post_chunks(batch_id: int) -> Iterator[list[dict[str, Any]]]:
    statement = (
        select(Post.id, Post, Screening, Case)
        .select_from(Post)
        .outerjoin(Case, Case.id == Post.id)
        .outerjoin(Screening, build_current_screening_join(preferred_id=Case.screening_id))
        .where(Post.batch_id == batch_id)
    )
    for rows in iter_chunks(statement, Post.id, _CHUNK_SIZE):
        yield [
            {"case": post_id, **serialize_screened_post(post, screening, case), "author_id": post.author_id}
            for post_id, post, screening, case in rows
        ]


def _build_csv_row(post: Mapping[str, Any]) -> list[Any]:
    cells = {
        **post,
        **{f"score_{label}": score for label, score in (post["scores"] or {}).items()},
        **{f"signal_{signal}": probability for signal, probability in (post["signals"] or {}).items()},
        "other_flags": " ".join(post["other_flags"] or ()),
    }
    return [cells.get(column) for column in _CSV_COLUMNS]
