"""The data for one row of a list of posts."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from app.accounts.models import User
from app.core.clock import get_utc_now
from app.explainer.language_names import LANGUAGE_NAMES
from app.policy.service import load_policy
from app.posts.models import Post, ScreeningJob
from app.posts.queries import POSTED_AT
from app.review.cases.queries import (
    IS_CURRENT_DECISION,
    get_case_status,
    get_claim_holder_id,
    get_due_at,
    is_live_priority,
)
from app.review.enums import CaseStatus
from app.review.models import Case, Decision, SecondReview
from app.review.policy import SlaSettings
from app.screenings.models import Screening

EXCERPT_CHARACTERS = 280


@dataclass(frozen=True, slots=True)
class CaseGroup:
    """Related open cases. `CaseFilter(**{kind: id})` lists them."""

    kind: str  # "similar" or "burst".
    id: int
    size: int


@dataclass(slots=True)
class CaseListItem:
    id: int
    status: CaseStatus
    excerpt: str
    is_truncated: bool
    source: str
    author: str | None
    posted_at: datetime
    case: Case | None
    language_name: str | None  # None if the language is English or unknown, or the post has no case.
    due_at: datetime | None  # None unless the case is live and open.
    holder: str | None  # The name of the user who has claimed the case.
    decision: Decision | None  # The current decision. None while it awaits a second review, which is blind.
    decided_by: str | None
    awaits_second_review: bool
    group: CaseGroup | None = None

    @property
    def is_late(self) -> bool:
        return self.due_at is not None and self.due_at < get_utc_now()

    @property
    def allows_bulk(self) -> bool:
        return self.case is not None and self.status == CaseStatus.OPEN and not is_live_priority(self.case)


def list_case_items(db: Session, ids: Sequence[int]) -> list[CaseListItem]:
    """Return the items in the order of `ids`, omitting posts that no longer exist."""
    if not ids:
        return []
    statement = (
        select(
            Post.id,
            func.substr(Post.text, 1, EXCERPT_CHARACTERS + 1).label("text"),
            Post.source,
            Post.author,
            POSTED_AT.label("posted_at"),
            Case,
            Decision,
            Screening.language,
            User.name.label("user_name"),
            ScreeningJob.post_id.label("screening_job_id"),
            SecondReview.case_id.label("second_review_id"),
        )
        .select_from(Post)
        .outerjoin(Case, Case.id == Post.id)
        .outerjoin(Screening, Screening.id == Case.screening_id)
        .outerjoin(SecondReview, SecondReview.case_id == Post.id)
        .outerjoin(Decision, IS_CURRENT_DECISION & SecondReview.case_id.is_(None))
        .outerjoin(User, User.id == func.coalesce(Decision.user_id, Case.claimed_by))
        .outerjoin(ScreeningJob, ScreeningJob.post_id == Post.id)
        .where(Post.id.in_(ids))
        .execution_options(populate_existing=True)
    )
    targets = load_policy(db, SlaSettings)
    items = {
        row.id: CaseListItem(
            id=row.id,
            status=get_case_status(row.Case, is_unscreened=row.screening_job_id is not None),
            excerpt=row.text[:EXCERPT_CHARACTERS],
            is_truncated=len(row.text) > EXCERPT_CHARACTERS,
            source=row.source,
            author=row.author,
            posted_at=row.posted_at,
            case=row.Case,
            language_name=None if row.language == "en" else LANGUAGE_NAMES.get(row.language, row.language),
            due_at=get_due_at(row.Case, targets),
            holder=row.user_name if row.Case and get_claim_holder_id(row.Case) else None,
            decision=row.Decision,
            decided_by=row.user_name if row.Decision else None,
            awaits_second_review=row.second_review_id is not None,
        )
        for row in db.execute(statement)
    }
    return [items[id] for id in ids if id in items]
