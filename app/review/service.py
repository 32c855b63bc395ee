"""Review writes that other packages use."""

from sqlalchemy import delete, select, update
from sqlalchemy.orm import Session

from app.classifier.labels import QUEUE_LANES
from app.core.clock import get_utc_now
from app.core.leases import MAX_CLOCK_SKEW
from app.review.cases.ranking import compute_open_rank
from app.review.claims.service import build_expired_skip_filter, release_user_claims
from app.review.enums import CaseStatus
from app.review.follow_ups.queries import IS_OPEN_FOLLOW_UP
from app.review.models import Case, FollowUp, Skip
from app.review.queue.counts import compact_count_deltas


def release_user_assignments(db: Session, user_id: int) -> None:
    """Release the claims and the open follow-ups of a user who can no longer review."""
    release_user_claims(db, user_id)
    db.execute(update(FollowUp).where(FollowUp.owner_id == user_id, IS_OPEN_FOLLOW_UP).values(owner_id=None))


def run_maintenance(db: Session) -> None:
    db.execute(delete(Skip).where(build_expired_skip_filter()))
    compact_count_deltas(db)


def reset_future_case_times(db: Session) -> None:
    """Set to now the times that a process with a fast clock stored, which would delay ranks, targets and alerts."""
    now = get_utc_now()
    max_time = now + MAX_CLOCK_SKEW
    # The lane condition is redundant, but it lets the query use ix_cases_waiting.
    live_cases = select(Case).where(Case.lane.in_(QUEUE_LANES), Case.live, Case.status == CaseStatus.OPEN)
    for case in db.scalars(live_cases.where(Case.opened_at > max_time)).all():
        unchanged_case = update(Case).filter_by(id=case.id, status=CaseStatus.OPEN, round=case.round)
        db.execute(unchanged_case.values(opened_at=now, upgraded_at=None, rank=compute_open_rank(case, since=now)))
