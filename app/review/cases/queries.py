"""Reads of single cases, and shared predicates."""

from datetime import datetime, timedelta

from sqlalchemy import literal, select
from sqlalchemy.orm import Session

from app.classifier.labels import POSSIBLE_RISK, SUICIDE, Lane
from app.core.errors import ConflictError
from app.core.leases import is_due
from app.posts.queries import get_post, lock_posts
from app.review.enums import UNDO_ACTION, CaseStatus
from app.review.models import Case, Decision
from app.review.policy import SlaSettings

CLAIM_DURATION = timedelta(minutes=5)

IS_LIVE_URGENT = Case.live & (Case.lane == Lane.URGENT)
# The flag is inlined, because a query plan can use the partial index ix_cases_suicide_waiting only for a constant.
IS_POSSIBLE_RISK = (Case.lane == Lane.REVIEW) & (Case.flag == literal(SUICIDE, literal_execute=True))
IS_LIVE_PRIORITY = Case.live & ((Case.lane == Lane.URGENT) | Case.flag.is_not_distinct_from(SUICIDE))
IS_CURRENT_DECISION = (
    (Decision.case_id == Case.id)
    & (Decision.round == Case.round)
    & (Decision.action != UNDO_ACTION)
    & Decision.first_label.is_(None)
)


def find_case(db: Session, case_id: int) -> Case | None:
    """Return the current state of the case, refreshing any copy in the session."""
    return db.scalar(select(Case).filter_by(id=case_id).execution_options(populate_existing=True))


def get_case_for_update(db: Session, case_id: int) -> Case:
    """Lock the post against deletion and return its case. Raise ConflictError if it has none."""
    lock_posts(db, [case_id])
    case = find_case(db, case_id)
    if case is None:
        get_post(db, case_id)
        raise ConflictError("This post is not in review: it was cleared, or has not been screened yet. Flag it first.")
    return case


def get_claim_holder_id(case: Case) -> int | None:
    """Return the id of the user who has an unexpired claim on `case`, or None."""
    return None if is_due(case.claimed_until, CLAIM_DURATION) else case.claimed_by


def is_live_urgent(case: Case) -> bool:
    return case.live and case.lane == Lane.URGENT


def is_live_priority(case: Case) -> bool:
    """Return whether `case` is a live urgent case or possible suicide risk, which is reviewed individually."""
    return case.live and (case.lane == Lane.URGENT or case.is_possible_risk)


def get_case_status(case: Case | None, *, is_unscreened: bool) -> CaseStatus:
    if case:
        return CaseStatus(case.status)
    return CaseStatus.RECEIVED if is_unscreened else CaseStatus.CLEARED


def get_case_target(case: Case, targets: SlaSettings) -> timedelta:
    """Return how long `case` may wait if it is live."""
    return targets.get_target(POSSIBLE_RISK if case.is_possible_risk else case.lane)


def get_due_at(case: Case | None, targets: SlaSettings) -> datetime | None:
    """Return when `case` becomes late, or None unless it is live and open."""
    if case and case.live and case.status == CaseStatus.OPEN:
        return case.opened_at + get_case_target(case, targets)
    return None
