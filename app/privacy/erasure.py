"""What an erasure would remove, and the erasure of one chunk of posts."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from app.audit.enums import AuditEvent
from app.batches.enums import BatchState
from app.batches.models import Batch
from app.core.errors import ConflictError, NotFoundError
from app.posts.authors import Author, AuthorData, get_author_data
from app.posts.models import Post
from app.posts.tombstones import store_post_tombstones
from app.privacy.deletion import delete_posts, filter_ids, iter_id_chunks
from app.privacy.residual_data import ResidualDataStatus
from app.review.queries import select_batch_deletion_exempt_post_ids, select_held_post_ids

_MAX_LISTED_CASES = 10


@dataclass(frozen=True, slots=True)
class ErasurePlan:
    post_ids: Sequence[int]
    at_risk_ids: list[int]  # Open cases and follow-ups of people who may be at risk.
    draft_count: int  # Uploads that nobody has started. Those that contain the posts are discarded.
    blocked_reason: str | None

    def raise_if_blocked(self) -> None:
        if self.blocked_reason:
            raise ConflictError(self.blocked_reason)


@dataclass(frozen=True, slots=True)
class ErasureResult:
    post_count: int
    discarded_draft_count: int
    residual_data: ResidualDataStatus

    def __str__(self) -> str:
        sentences = [f"Erased {self.post_count:,} post{'s' * (self.post_count != 1)}."]
        if count := self.discarded_draft_count:
            sentences.append(f"Discarded {count:,} unstarted upload{'s' * (count != 1)} that held erased posts.")
        return " ".join(filter(None, (*sentences, self.residual_data.advice)))


def find_author_to_erase(db: Session, author: Author, *, allow_no_posts: bool) -> AuthorData:
    """With `allow_no_posts`, accept an author of whom nothing is stored, for instance after retention."""
    try:
        return get_author_data(db, author)
    except NotFoundError:
        if not allow_no_posts:
            raise
        return AuthorData(author, [author.name] if author.name else [], [])


def plan_erasure(db: Session, post_ids: Sequence[int]) -> ErasurePlan:
    held_ids: set[int] = set()
    exempt_ids: set[int] = set()
    for chunk in iter_id_chunks(post_ids):
        held_ids |= filter_ids(db, select_held_post_ids(), chunk)
        exempt_ids |= filter_ids(db, select_batch_deletion_exempt_post_ids(), chunk)
    draft_count = db.execute(select(func.count()).where(Batch.state == BatchState.DRAFT)).scalar_one()
    blocked_reason = _describe_holds(held_ids) if held_ids else _describe_running_import(db)
    return ErasurePlan(post_ids, sorted(exempt_ids - held_ids), draft_count, blocked_reason)


def raise_if_held(db: Session, post_ids: Collection[int]) -> None:
    if held_ids := filter_ids(db, select_held_post_ids(), post_ids):
        raise ConflictError(_describe_holds(held_ids))


def erase_posts(db: Session, actor_name: str, post_ids: Collection[int], action: str) -> int:
    """Replace the posts with tombstones, and return how many of them still existed."""
    posts = db.scalars(select(Post).where(Post.id.in_(post_ids)).order_by(Post.id)).all()
    store_post_tombstones(db, posts)
    existing_ids = [post.id for post in posts]
    delete_posts(db, AuditEvent.ERASURE, actor_name, existing_ids, action, {"cases": existing_ids})
    return len(existing_ids)


def _describe_holds(case_ids: Collection[int]) -> str:
    listed_ids = ", ".join(map(str, sorted(case_ids)[:_MAX_LISTED_CASES]))
    if len(case_ids) > _MAX_LISTED_CASES:
        listed_ids += " and more"
    subject = f"Case {listed_ids} is" if len(case_ids) == 1 else f"Cases {listed_ids} are"
    return f"{subject} on hold. Lift the hold first."


def _describe_running_import(db: Session) -> str | None:
    batch_id = db.scalar(select(func.min(Batch.id)).where(Batch.state == BatchState.READING))
    if batch_id is None:
        return None
    return (
        f"Batch {batch_id} is still being read, and its file may contain these posts. "
        "Erase when it has been read, or cancel it."
    )
