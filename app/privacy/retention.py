"""Retention periods, and the posts that are past them. Nothing expires until an admin has chosen periods."""

from collections.abc import Collection
from datetime import datetime, timedelta
from typing import ClassVar

from pydantic import Field
from sqlalchemy import Select, exists, select
from sqlalchemy.orm import InstrumentedAttribute, Session

from app.core.clock import get_utc_now
from app.core.column_types import Unindexed
from app.policy.schemas import PolicySection
from app.policy.service import load_policy, save_policy
from app.posts.models import Post, ScreeningJob
from app.privacy.deletion import filter_ids
from app.review.enums import CaseStatus
from app.review.models import Case, FollowUp
from app.review.queries import select_retention_exempt_post_ids

PROPOSED_CLEARED_DAYS = 30
MAX_RETENTION_DAYS = 36_500


class RetentionSettings(PolicySection):
    """A period of None keeps those posts for ever."""

    key: ClassVar[str] = "retention"

    chosen: bool = False
    cleared_days: int | None = Field(None, ge=1, le=MAX_RETENTION_DAYS)
    decided_days: int | None = Field(None, ge=1, le=MAX_RETENTION_DAYS)

    def get_days_by_status(self) -> dict[CaseStatus, int]:
        """Return the periods that are in force."""
        days_by_status = {CaseStatus.CLEARED: self.cleared_days, CaseStatus.DECIDED: self.decided_days}
        return {status: days for status, days in days_by_status.items() if days and self.chosen}


def is_retention_configured(db: Session) -> bool:
    return load_policy(db, RetentionSettings).chosen


def set_retention_periods(
    db: Session, actor_name: str, cleared_days: int | None, decided_days: int | None
) -> RetentionSettings:
    settings = RetentionSettings(chosen=True, cleared_days=cleared_days, decided_days=decided_days)
    save_policy(db, actor_name, settings)
    return settings


def compute_cutoff(days: int) -> datetime:
    return get_utc_now() - timedelta(days=days)


def get_id_column(status: CaseStatus) -> InstrumentedAttribute[int]:
    return Post.id if status is CaseStatus.CLEARED else Case.id


def select_old_post_ids(status: CaseStatus, older_than: datetime) -> Select[int]:
    """A cleared post's age runs from its receipt; a decided post's from its decision or the end of its follow-up."""
    id_column = get_id_column(status)
    screened_posts = select(id_column).where(~exists().where(ScreeningJob.post_id == id_column))
    if status is CaseStatus.CLEARED:
        return screened_posts.where(Post.received_at < older_than, ~exists().where(Case.id == Post.id))
    has_recent_follow_up = exists().where(FollowUp.case_id == Case.id, FollowUp.closed_at >= older_than)
    return screened_posts.where(Unindexed(Case.decided_at) < older_than, ~has_recent_follow_up)


def filter_expired_ids(db: Session, status: CaseStatus, older_than: datetime, post_ids: Collection[int]) -> set[int]:
    """Return the `post_ids` that are old and are not exempt from retention."""
    old_ids = filter_ids(db, select_old_post_ids(status, older_than), post_ids)
    return old_ids - filter_ids(db, select_retention_exempt_post_ids(), post_ids)
