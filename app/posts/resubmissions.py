"""Which other batches and live calls submitted a stored post, so that removing its first batch does not remove it."""

from collections.abc import Collection

from sqlalchemy import ForeignKey, literal, select
from sqlalchemy.orm import Mapped, Session, mapped_column

from app.core.column_types import Base
from app.core.db import build_in_clause, build_insert
from app.posts.models import Post

LIVE_BATCH_ID = 0  # Stands for the API and live sources, because a primary key cannot be NULL.


class Resubmission(Base):
    """A submission of a post from outside the batch that first stored it."""

    __tablename__ = "resubmissions"

    post_id: Mapped[int] = mapped_column(ForeignKey("posts.id", ondelete="CASCADE"), primary_key=True)
    batch_id: Mapped[int] = mapped_column(primary_key=True, index=True)


def record_resubmissions(db: Session, post_ids: Collection[int], batch_id: int | None) -> None:
    """Record that `batch_id`, or a live call if it is None, submitted the existing `post_ids` again."""
    if not post_ids:
        return
    submitter_id = batch_id or LIVE_BATCH_ID
    # A post without a batch needs no row: no batch removal can delete it.
    rows = select(Post.id, literal(submitter_id)).where(
        build_in_clause(Post.id, post_ids), Post.batch_id != submitter_id
    )
    insert = build_insert(Resubmission).from_select(["post_id", "batch_id"], rows.order_by(Post.id))
    db.connection().execute(insert.on_conflict_do_nothing())
