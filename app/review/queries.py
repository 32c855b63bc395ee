"""Review queries that other packages use."""

from sqlalchemy import CompoundSelect, Select, func, select, union_all
from sqlalchemy.orm import Session

from app.classifier.labels import POSSIBLE_RISK, SUICIDE, THREAT, Lane
from app.core.clock import get_utc_now
from app.notifications.schemas import OverduePossibleRisks, UnclaimedUrgentCases
from app.policy.service import load_policy
from app.review.cases.queries import IS_LIVE_URGENT, IS_POSSIBLE_RISK
from app.review.claims.service import build_unclaimed_filter
from app.review.decisions.second_review import select_disputed_risk_times, select_unreviewed_urgent_dismissals
from app.review.enums import CaseStatus
from app.review.follow_ups.queries import IS_OPEN_FOLLOW_UP
from app.review.models import Case, FollowUp, build_has_flag_filter
from app.review.policy import SlaSettings

_IS_OPEN = Case.status == CaseStatus.OPEN


def select_held_post_ids() -> Select[int]:
    return select(Case.id).where(Case.held_at.is_not(None))


def select_retention_exempt_post_ids() -> CompoundSelect[int]:
    """Select the ids of the posts that retention must keep."""
    return union_all(
        select(Case.id).where(_IS_OPEN),
        select_held_post_ids(),
        select(Case.id).where(Case.escalated_at.is_not(None)),
        select_unreviewed_urgent_dismissals(),
        select(FollowUp.case_id).where(IS_OPEN_FOLLOW_UP),
    )


def select_batch_deletion_exempt_post_ids() -> CompoundSelect[int]:
    """Select the ids of the posts that deleting a batch must keep: unresolved risks, escalations and holds."""
    return union_all(
        select(Case.id).where(_IS_OPEN, Case.lane == Lane.URGENT),
        select(Case.id).where(_IS_OPEN, IS_POSSIBLE_RISK),
        select(Case.id).where(Case.escalated_at.is_not(None)),
        select_unreviewed_urgent_dismissals(),
        select_held_post_ids(),
        select(FollowUp.case_id).where(IS_OPEN_FOLLOW_UP),
    )


def get_unclaimed_urgent_cases(db: Session) -> UnclaimedUrgentCases | None:
    """Summarize the live urgent cases that no user has claimed, and the disputed risks, if there are any."""
    unclaimed = db.execute(
        select(
            func.count().label("total"),
            func.count().filter(Case.is_imminent).label("imminent"),
            func.count().filter(build_has_flag_filter(SUICIDE)).label("suicide"),
            func.count().filter(build_has_flag_filter(THREAT)).label("threat"),
            func.min(Case.opened_at).label("oldest"),
            func.max(Case.opened_at).label("newest"),
            func.max(func.coalesce(Case.upgraded_at, Case.opened_at)).filter(Case.is_imminent).label("newest_imminent"),
        ).where(_IS_OPEN, IS_LIVE_URGENT, build_unclaimed_filter())
    ).one()
    disputed_times = db.scalars(select_disputed_risk_times()).all()
    times = [time for time in (unclaimed.oldest, unclaimed.newest, *disputed_times) if time]
    if not times:
        return None
    return UnclaimedUrgentCases(
        count=unclaimed.total + len(disputed_times),
        oldest=min(times),
        newest=max(times),
        suicide_count=unclaimed.suicide + len(disputed_times),
        threat_count=unclaimed.threat,
        imminent_count=unclaimed.imminent,
        newest_imminent=unclaimed.newest_imminent,
    )


def get_overdue_possible_risks(db: Session) -> OverduePossibleRisks | None:
    """Summarize the unclaimed live possible suicide risks that have missed their target, if there are any."""
    target = load_policy(db, SlaSettings).get_target(POSSIBLE_RISK)
    count, oldest = db.execute(
        select(func.count(), func.min(Case.opened_at)).where(
            _IS_OPEN, Case.live, IS_POSSIBLE_RISK, Case.opened_at < get_utc_now() - target, build_unclaimed_filter()
        )
    ).one()
    return OverduePossibleRisks(count, oldest, target) if count else None
