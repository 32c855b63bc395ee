"""Who is eligible to give a second review. The first decision is hidden from all of them until one has."""

from collections.abc import Collection

from sqlalchemy import ColumnElement, exists, false, or_, select
from sqlalchemy.orm import Session, aliased

from app.accounts.permissions import Actor, Role
from app.core.column_types import Unindexed
from app.review.enums import CaseStatus
from app.review.models import Case, Decision, FollowUp, SecondReview

# Aliases, because the enclosing query may select from the same tables.
_SecondReview, _Decision, _FollowUp = aliased(SecondReview), aliased(Decision), aliased(FollowUp)


def build_second_review_filter(actor: Actor) -> ColumnElement[bool]:
    """Match the cases with a pending second review that `actor` is eligible to give.

    Admins are not eligible, because they can read the audit log and they resolve disagreements. Nor is a user who
    decided the case or handles its follow-up. An open follow-up reveals the first decision to every moderator, so it
    postpones a sampled second review. It does not postpone an urgent one.
    """
    if actor.role != Role.MODERATOR:
        return false()
    is_open = _FollowUp.closed_at.is_(None)
    is_pending = exists().where(_SecondReview.case_id == Case.id).correlate(Case)
    has_decided = exists().where(_Decision.case_id == Case.id, Unindexed(_Decision.user_id) == actor.id).correlate(Case)
    has_follow_up = exists().where(_FollowUp.case_id == Case.id).correlate(Case)
    handles_follow_up = has_follow_up.where(
        or_(_FollowUp.closed_by == actor.id, is_open & (_FollowUp.owner_id == actor.id))
    )
    is_due = is_pending.where(_SecondReview.is_urgent) | ~has_follow_up.where(is_open)
    return is_pending & is_due & ~has_decided & ~handles_follow_up


def get_blinded_cases(db: Session, actor: Actor, case_ids: Collection[int]) -> dict[int, bool]:
    """Map each of `case_ids` whose decision is hidden from `actor` to whether `actor` has claimed it."""
    statement = select(Case.id, Case.claimed_by).where(Case.id.in_(case_ids), build_second_review_filter(actor))
    return {case_id: claimed_by == actor.id for case_id, claimed_by in db.execute(statement)}


def is_second_reviewer(db: Session, actor: Actor, case: Case) -> bool:
    """Return whether `actor` has claimed the pending second review of `case`."""
    return (
        case.status == CaseStatus.DECIDED
        and case.claimed_by == actor.id
        and bool(get_blinded_cases(db, actor, [case.id]))
    )
