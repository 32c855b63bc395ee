"""Stores posts, once each, and queues them for screening."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import delete, func, literal_column, select, update
from sqlalchemy.orm import Session, aliased

from app.core.clock import get_utc_now
from app.core.db import build_in_clause, build_insert
from app.parsers import MAX_POST_CHARACTERS, IncomingPost
from app.posts.bulk_insert import insert_rows
from app.posts.duplicates import compute_fingerprint, find_stored_ids
from app.posts.models import Post, ScreeningJob
from app.posts.resubmissions import record_resubmissions
from app.posts.scheduling import enqueue_screenings
from app.posts.tombstones import find_erased_indices

DEFAULT_SOURCE = "api"
_REASON_SEPARATOR = "\n\n"


class StoredPost(NamedTuple):
    case: int | None  # None for an erased post, which is not stored again.
    duplicate: bool


def store_posts(db: Session, posts: Sequence[IncomingPost], *, batch_id: int | None = None) -> list[StoredPost]:
    """Store and queue the new ones among `posts`, record any reports, and return one result for each, in order."""
    received_at = get_utc_now()
    posts = [post if post.source else replace(post, source=DEFAULT_SOURCE) for post in posts]
    fingerprints = [compute_fingerprint(post, received_at if batch_id is None else None) for post in posts]
    unique_posts = dict(zip(fingerprints, posts, strict=True))

    new_ids = _insert_unless_erased(db, unique_posts, received_at, batch_id)
    _link_edits(db, [post_id for key, post_id in new_ids.items() if unique_posts[key].id is not None])
    enqueue_screenings(db, {post_id: unique_posts[key] for key, post_id in new_ids.items()}, batch_id=batch_id)

    duplicate_ids = find_stored_ids(db, {key: post for key, post in unique_posts.items() if key not in new_ids})
    record_resubmissions(db, duplicate_ids.values(), batch_id)
    if duplicate_ids and batch_id is None:
        _promote_pending_duplicates(db, {post_id: unique_posts[key] for key, post_id in duplicate_ids.items()})

    post_ids = new_ids | duplicate_ids
    keyed_posts = zip(fingerprints, posts, strict=True)
    _record_reports(
        db, [(post_ids[key], post) for key, post in keyed_posts if post.reported and key in post_ids], batch_id
    )
    # Popping makes the second occurrence of a new post a duplicate.
    return [StoredPost(post_ids.get(key), duplicate=new_ids.pop(key, None) is None) for key in fingerprints]


def _insert_unless_erased(
    db: Session, posts: Mapping[bytes, IncomingPost], received_at: datetime, batch_id: int | None
) -> dict[bytes, int]:
    """Return the ids of the inserted posts, by fingerprint."""
    erased_keys = _find_erased_keys(db, posts, batch_id)
    rows = [
        {
            "fingerprint": key,
            "source": post.source,
            "external_id": post.id,
            "author": post.author,
            "author_id": post.author_id,
            "thread": post.thread,
            "url": post.url,
            "created_at": post.created_at,
            "text": post.text,
            "parent_id": post.parent_id,
            "attachment_count": post.attachment_count,
            "received_at": received_at,
            "reported": False,  # `_record_reports` sets it, for new posts and duplicates alike.
            "batch_id": batch_id,
        }
        for key, post in posts.items()
        if key not in erased_keys
    ]
    if not rows:
        return {}
    statement = build_insert(Post).on_conflict_do_nothing().returning(Post.fingerprint, Post.id)
    new_ids: dict[bytes, int] = {row.fingerprint: row.id for row in insert_rows(db, statement, rows)}
    # The INSERT may have waited for an erasure to commit, so check again.
    if erased_ids := [
        new_ids.pop(key) for key in _find_erased_keys(db, {key: posts[key] for key in new_ids}, batch_id)
    ]:
        db.connection().execute(delete(Post).where(build_in_clause(Post.id, erased_ids)))
    return new_ids


def _find_erased_keys(db: Session, posts: Mapping[bytes, IncomingPost], batch_id: int | None) -> set[bytes]:
    keys = list(posts)
    erased_indices = find_erased_indices(db, list(posts.values()), DEFAULT_SOURCE, is_live=batch_id is None)
    return {keys[index] for index in erased_indices}


def _link_edits(db: Session, new_ids: Collection[int]) -> None:
    """Set `edits_id` to the latest earlier post with the same source, id and author."""
    if not new_ids:
        return
    earlier = aliased(Post)
    # Different authors can share an id that a spreadsheet rounded, or that two files both count from 1.
    earlier_author, author = (func.coalesce(row.author_id, row.author, literal_column("''")) for row in (earlier, Post))
    previous_id = (
        select(earlier.id)
        .where(earlier.source == Post.source, earlier.external_id == Post.external_id, earlier_author == author)
        .where(earlier.id < Post.id)
        .order_by(earlier.id.desc())
        .limit(1)
        .scalar_subquery()
    )
    edits = update(Post).where(build_in_clause(Post.id, new_ids), previous_id.is_not(None))
    db.connection().execute(edits.values(edits_id=previous_id))


def _promote_pending_duplicates(db: Session, posts: Mapping[int, IncomingPost]) -> None:
    """Move those of the live `posts` that are waiting in a batch to the live queue."""
    pending = select(ScreeningJob.post_id).where(build_in_clause(ScreeningJob.post_id, posts), ~ScreeningJob.live)
    pending_ids = db.scalars(pending.order_by(ScreeningJob.post_id).with_for_update())
    enqueue_screenings(db, {post_id: posts[post_id] for post_id in pending_ids}, batch_id=None)


def _record_reports(db: Session, reports: Sequence[tuple[int, IncomingPost]], batch_id: int | None) -> None:
    """Store `reports`, and queue each post whose report is new: screening it again opens or upgrades its case."""
    if not reports:
        return
    posts = dict(reports)
    first_reports = update(Post).where(build_in_clause(Post.id, posts), ~Post.reported).values(reported=True)
    changed_ids = set(db.connection().scalars(first_reports.returning(Post.id)))
    for post_id, post in reports:
        if post.report_reason and _append_report_reason(db, post_id, post.report_reason):
            changed_ids.add(post_id)
    enqueue_screenings(
        db, {post_id: posts[post_id] for post_id in changed_ids}, batch_id=batch_id, is_first_screening=False
    )


def _append_report_reason(db: Session, post_id: int, reason: str) -> bool:
    """Return False if the post has `reason` already. Past MAX_POST_CHARACTERS, the oldest reasons are dropped."""
    locked_reasons = select(Post.report_reason).filter_by(id=post_id).with_for_update(key_share=True)
    stored_reasons = db.scalar(locked_reasons) or ""
    if reason in stored_reasons:
        return False
    reasons = _REASON_SEPARATOR.join(filter(None, (stored_reasons, reason)))[-MAX_POST_CHARACTERS:]
    db.connection().execute(update(Post).filter_by(id=post_id).values(report_reason=reasons))
    return True
