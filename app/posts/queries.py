"""Read queries on posts and on their pending screening jobs."""

from collections.abc import Collection
from datetime import datetime

from sqlalchemy import ColumnElement, exists, func, select
from sqlalchemy.orm import Session

from app.core.db import is_postgres
from app.core.errors import NotFoundError
from app.posts.models import Post, ScreeningJob

POSTED_AT: ColumnElement[datetime] = func.coalesce(Post.created_at, Post.received_at)


def get_post(db: Session, post_id: int) -> Post:
    post = db.scalar(select(Post).where(Post.id == post_id))
    if post is None:
        raise NotFoundError(f"There is no case {post_id}. It may have been erased.")
    return post


def lock_posts(db: Session, post_ids: Collection[int]) -> None:
    """Lock posts against deletion. Call this before changing their cases, or it can deadlock with an erasure."""
    if is_postgres():
        posts = select(Post.id).where(Post.id.in_(post_ids)).order_by(Post.id)
        db.execute(posts.with_for_update(read=True, key_share=True))


def get_oldest_unscreened_at(db: Session, *, is_live: bool) -> datetime | None:
    """Return when the longest-waiting live post, or batch post, was queued for screening, or None if none waits."""
    return db.scalar(select(func.min(ScreeningJob.queued_at)).where(ScreeningJob.live == is_live))


def has_waiting_posts(db: Session, *, is_live: bool) -> bool:
    """Return whether a live post, or a batch post, awaits its first screening attempt."""
    return bool(db.scalar(select(exists().where(ScreeningJob.live == is_live, ScreeningJob.attempts == 0))))
