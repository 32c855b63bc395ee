"""The posts that are related to a case: its thread, its other versions, and its author's other cases."""

from collections.abc import Sequence
from dataclasses import dataclass
from urllib.parse import urlsplit

from sqlalchemy import func, select, tuple_
from sqlalchemy.orm import Session

from app.posts.authors import build_same_author_filter
from app.posts.models import Post
from app.posts.queries import POSTED_AT
from app.review.cases.list_items import CaseListItem, list_case_items
from app.review.models import Case

THREAD_NEIGHBOR_COUNT = 3
MAX_EARLIER_FLAGS = 5


@dataclass(frozen=True, slots=True)
class CaseContext:
    preceding_posts: list[CaseListItem]  # In the same thread, oldest first.
    following_posts: list[CaseListItem]
    earlier_flags: list[CaseListItem]  # The author's other cases, newest first.
    earlier_flag_count: int  # Includes those beyond MAX_EARLIER_FLAGS.
    previous_version: CaseListItem | None
    next_version: CaseListItem | None


def get_original_url(post: Post) -> str | None:
    """Return `post.url` if its scheme is http or https. Any other scheme could execute code."""
    try:
        parts = urlsplit(post.url or "")
    except ValueError:
        return None
    return parts.geturl() if parts.scheme in ("http", "https") and parts.hostname else None


def get_case_context(db: Session, post: Post) -> CaseContext:
    preceding_ids, following_ids = _list_thread_neighbor_ids(db, post)
    earlier_flag_ids, earlier_flag_count = _list_author_case_ids(db, post)
    next_version_id = db.scalar(select(func.max(Post.id)).where(Post.edits_id == post.id))
    post_ids = [*preceding_ids, *following_ids, *earlier_flag_ids, *filter(None, (post.edits_id, next_version_id))]
    items: dict[int | None, CaseListItem] = {item.id: item for item in list_case_items(db, post_ids)}
    return CaseContext(
        preceding_posts=[items[post_id] for post_id in preceding_ids if post_id in items],
        following_posts=[items[post_id] for post_id in following_ids if post_id in items],
        earlier_flags=[items[post_id] for post_id in earlier_flag_ids if post_id in items],
        earlier_flag_count=earlier_flag_count,
        previous_version=items.get(post.edits_id),
        next_version=items.get(next_version_id),
    )


def _list_thread_neighbor_ids(db: Session, post: Post) -> tuple[Sequence[int], Sequence[int]]:
    """Return the ids of the posts before and after `post` in its thread, oldest first."""
    if not post.thread:
        return [], []
    posted_at = post.created_at or post.received_at
    sort_key, post_key = tuple_(POSTED_AT, Post.id), (posted_at, post.id)
    thread = select(Post.id).filter_by(source=post.source, thread=post.thread).limit(THREAD_NEIGHBOR_COUNT)
    # The second condition is redundant, but SQLite does not seek in an expression index on a tuple comparison.
    preceding = thread.where(sort_key < post_key, posted_at >= POSTED_AT).order_by(POSTED_AT.desc(), Post.id.desc())
    following = thread.where(sort_key > post_key, posted_at <= POSTED_AT).order_by(POSTED_AT, Post.id)
    return db.scalars(preceding).all()[::-1], db.scalars(following).all()


def _list_author_case_ids(db: Session, post: Post) -> tuple[Sequence[int], int]:
    """Return the ids of the author's latest other cases, and the total count of them."""
    statement = (
        select(Post.id, func.count().over())
        .join(Case, Case.id == Post.id)
        .where(build_same_author_filter(db, post), Post.id != post.id)
        .order_by(POSTED_AT.desc(), Post.id.desc())
        .limit(MAX_EARLIER_FLAGS)
    )
    rows = db.execute(statement).all()
    return [case_id for case_id, _ in rows], rows[0][1] if rows else 0
