"""Leases and updates the jobs of screenings that await highlights or a narrative."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from sqlalchemy import ColumnElement, delete, select, update
from sqlalchemy.orm import Session

from app.core.db import begin_transaction
from app.core.leases import Lease, LeaseManager
from app.explanations.enums import ExplanationPriority
from app.explanations.models import ExplanationJob
from app.posts.models import Post
from app.screenings.models import Screening

MAX_RETRY_DELAY = timedelta(hours=1)
EXPLANATION_LEASES = LeaseManager(
    ExplanationJob.screening_id, ExplanationJob.leased_until, ExplanationJob.attempts, max_retry_delay=MAX_RETRY_DELAY
)


@dataclass(frozen=True, slots=True)
class LeasedJob:
    lease: Lease
    screening: Screening
    text: str

    def update_screening(self, db: Session, **values: Any) -> None:
        db.execute(update(Screening).where(self._build_screening_filter()).values(values))

    def delete_job(self, db: Session) -> None:
        screening_ids = select(Screening.id).where(self._build_screening_filter())
        db.execute(delete(ExplanationJob).where(ExplanationJob.screening_id.in_(screening_ids)))

    def mark_failed(self, db: Session) -> None:
        """Make the built-in summary final, so that opening the case does not queue another job."""
        self.update_screening(db, narrative_by="built-in")
        self.delete_job(db)

    def _build_screening_filter(self) -> ColumnElement[bool]:
        # If the post has been erased, SQLite may have reused its screening's id for another post.
        return (Screening.id == self.screening.id) & (Screening.post_id == self.screening.post_id)


def acquire_next_explanation_job(
    *, is_highlighted: bool, lowest_priority: ExplanationPriority = ExplanationPriority.OTHER
) -> LeasedJob | None:
    candidates = (
        select(ExplanationJob.screening_id)
        .where(ExplanationJob.highlighted == is_highlighted, ExplanationJob.priority <= lowest_priority)
        .order_by(ExplanationJob.priority, ExplanationJob.screening_id)
    )
    with begin_transaction() as db:
        lease = EXPLANATION_LEASES.acquire_next(db, candidates)
        if lease is None:
            return None
        screening, text = db.execute(select(Screening, Post.text).join(Post).where(Screening.id == lease.id)).one()
    return LeasedJob(lease, screening, text)
