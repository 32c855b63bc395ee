"""Read queries on screenings."""

from sqlalchemy import ColumnElement, SQLColumnExpression, func, select
from sqlalchemy.orm import Session, aliased

from app.posts.models import Post
from app.screenings.models import Screening


def get_current_screening(db: Session, post_id: int) -> Screening | None:
    return db.scalar(select(Screening).where(Screening.post_id == post_id).order_by(Screening.id.desc()).limit(1))


def build_current_screening_join(preferred_id: SQLColumnExpression[int] | None = None) -> ColumnElement[bool]:
    """Return the condition that joins a post to its current screening, or to `preferred_id` where that is not NULL."""
    other = aliased(Screening)
    current_id = select(func.max(other.id)).where(other.post_id == Post.id).correlate(Post).scalar_subquery()
    return Screening.id == (current_id if preferred_id is None else func.coalesce(preferred_id, current_id))
