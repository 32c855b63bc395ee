"""The tables of posts and of their pending screening jobs."""

from datetime import datetime

from sqlalchemy import ForeignKey, Index, func, literal_column
from sqlalchemy.orm import Mapped, mapped_column

from app.core.clock import get_utc_now
from app.core.column_types import Base, build_partial_index_options


class Post(Base):
    """A post, flagged or not. Its `id` is the API's `case`, and is never reused."""

    __tablename__ = "posts"
    __table_args__ = (
        Index("ix_posts_batch_id", "batch_id", "id"),
        {"sqlite_autoincrement": True},
    )

    id: Mapped[int] = mapped_column(primary_key=True)
    fingerprint: Mapped[bytes]  # See `compute_fingerprint`.
    source: Mapped[str]
    external_id: Mapped[str | None]
    author: Mapped[str | None]
    author_id: Mapped[str | None]
    thread: Mapped[str | None]
    url: Mapped[str | None]
    created_at: Mapped[datetime | None]
    received_at: Mapped[datetime] = mapped_column(default=get_utc_now)
    reported: Mapped[bool] = mapped_column(default=False)
    batch_id: Mapped[int | None] = mapped_column(ForeignKey("batches.id", ondelete="SET NULL"))
    edits_id: Mapped[int | None] = mapped_column(ForeignKey("posts.id", ondelete="SET NULL"), index=True)
    text: Mapped[str]
    parent_id: Mapped[str | None]  # The `external_id` of the post that it answers, in the same source.
    attachment_count: Mapped[int] = mapped_column(server_default="0")
    report_reason: Mapped[str | None]  # The reasons of all its reports, separated by blank lines.


_POSTED_AT = func.coalesce(Post.created_at, Post.received_at)
Index("ix_posts_posted", _POSTED_AT)
Index(
    "ix_posts_thread",
    Post.source,
    Post.thread,
    _POSTED_AT,
    Post.id,
    **build_partial_index_options(Post.thread.is_not(None)),
)
Index("ix_posts_author", Post.author, Post.source, _POSTED_AT)
Index(
    "ix_posts_author_id",
    Post.author_id,
    Post.source,
    _POSTED_AT,
    **build_partial_index_options(Post.author_id.is_not(None)),
)
# Finds the previous version of a post in one probe, however many rows share its `external_id`.
Index(
    "ix_posts_versions",
    Post.source,
    Post.external_id,
    func.coalesce(Post.author_id, Post.author, literal_column("''")),
    Post.id,
    **build_partial_index_options(Post.external_id.is_not(None)),
)
# Finds duplicates. `external_id` precedes `fingerprint` because it ascends, so a large batch dirties few index pages.
Index(
    "ix_posts_external_id",
    Post.source,
    Post.external_id,
    Post.fingerprint,
    unique=True,
    **build_partial_index_options(Post.external_id.is_not(None)),
)
Index("ix_posts_without_id", Post.fingerprint, unique=True, **build_partial_index_options(Post.external_id.is_(None)))


class ScreeningJob(Base):
    """A post that awaits screening. The row is deleted in the transaction that stores the screening."""

    __tablename__ = "unscreened"
    __table_args__ = (
        Index("ix_unscreened_order", "live", "finish_tag", "post_id"),
        Index("ix_unscreened_flow", "flow", "finish_tag"),
        Index("ix_unscreened_age", "live", "queued_at"),
        Index("ix_unscreened_batch", "batch_id"),
    )

    post_id: Mapped[int] = mapped_column(ForeignKey("posts.id", ondelete="CASCADE"), primary_key=True)
    live: Mapped[bool]  # False for a post that only a batch has submitted.
    batch_id: Mapped[int | None]  # The batch that waits for this screening.
    queued_at: Mapped[datetime | None] = mapped_column(default=get_utc_now)
    character_count: Mapped[int] = mapped_column(server_default="0")
    # The job's position in the fair queue: see scheduling.py.
    flow: Mapped[str] = mapped_column(server_default="")
    start_tag: Mapped[int] = mapped_column(server_default="0")
    finish_tag: Mapped[int] = mapped_column(server_default="0")
    attempts: Mapped[int] = mapped_column(server_default="0")
    leased_until: Mapped[datetime | None]
