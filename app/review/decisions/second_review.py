"""A second moderator's blind review of a decided case. The first decision stands until an admin reopens the case."""

import random
from collections.abc import Collection, Sequence
from datetime import datetime, timedelta
from typing import Any, Literal, NamedTuple

from sqlalchemy import Exists, Select, delete, exists, func, insert, select, update
from sqlalchemy.orm import Session, aliased

from app.accounts.models import User
from app.accounts.permissions import Actor, Role
from app.audit.enums import AuditEvent
from app.audit.service import record_event
from app.classifier.labels import NONE, SUICIDE, URGENT_FLAGS, Lane
from app.core.clock import get_utc_now
from app.core.errors import ConflictError
from app.notifications.enums import WebhookTopic
from app.policy.service import load_policy
from app.review.cases.blind_review import build_second_review_filter
from app.review.cases.filters import build_avoided_flags_filter
from app.review.cases.notes import store_note
from app.review.cases.queries import IS_CURRENT_DECISION, get_case_for_update
from app.review.cases.ranking import compute_open_rank
from app.review.cases.webhooks import enqueue_case_events
from app.review.claims.service import UNCLAIMED_VALUES
from app.review.coverage import list_reviewers
from app.review.decisions.undo_records import save_undo_record
from app.review.enums import CaseStatus, DecisionAction, NoteKind
from app.review.follow_ups.queries import IS_OPEN_FOLLOW_UP
from app.review.follow_ups.service import open_follow_ups
from app.review.models import Case, Decision, FollowUp, SecondReview
from app.review.policy import SecondReviewSettings
from app.review.rollups import increment_second_review_counters

# A second review is ranked as a case that opens this much later, so undecided cases of its lane come first.
_RANK_DELAY = timedelta(days=1)

_SecondDecision = aliased(Decision)
_HAS_DISAGREEMENT: Exists = (
    exists()
    .where(
        _SecondDecision.case_id == Case.id,
        _SecondDecision.round == Case.round,
        _SecondDecision.label != _SecondDecision.first_label,
    )
    .correlate(Case)
)
IS_DISPUTED = Case.escalated_at.is_not(None) & _HAS_DISAGREEMENT

SecondReviewStage = Literal["pending", "disputed"]


class PendingSecondReview(NamedTuple):
    case_id: int
    flag: str | None
    action: str
    label: str | None
    decider_name: str
    decided_at: datetime
    is_urgent: bool


def is_risk_removed(case: Case, label: str | None) -> bool:
    """Return whether `label` removes the suicide flag of a live `case`, or the urgency of a live urgent one."""
    if not case.live or label == case.flag:
        return False
    return case.flag == SUICIDE or (case.lane == Lane.URGENT and label not in URGENT_FLAGS)


def request_second_reviews(db: Session, actor: Actor, decided: Sequence[tuple[Case, Decision]]) -> None:
    """Queue a second review for each case that the policy selects, if another moderator is eligible to give it."""
    settings = load_policy(db, SecondReviewSettings)
    urgent_ids = {case.id for case, decision in decided if is_risk_removed(case, decision.label)}
    cases = [
        case
        for case, _ in decided
        if (settings.urgent_dismissals and case.id in urgent_ids) or random.random() * 100 < settings.other_percent
    ]
    if not cases:
        return
    moderators = [user for user in list_reviewers(db) if user.role == Role.MODERATOR]
    decisions = db.scalars(select(Decision).where(Decision.case_id.in_([case.id for case in cases]))).all()
    deciders = {(decision.case_id, decision.user_id) for decision in decisions}
    # An admin's decision after a second review is final.
    final_ids = {decision.case_id for decision in decisions if decision.first_label and actor.role == Role.ADMIN}
    rows = [
        {
            "case_id": case.id,
            "rank": compute_open_rank(case, since=get_utc_now() + _RANK_DELAY),
            "is_urgent": case.id in urgent_ids,
        }
        for case in cases
        if case.id not in final_ids
        and any(
            (case.id, user.id) not in deciders and not case.is_avoided_by(user.avoided_flags) for user in moderators
        )
    ]
    if rows:
        db.execute(insert(SecondReview), rows)


def record_second_review(
    db: Session, actor: Actor, case: Case, action: DecisionAction, label: str, note: str | None
) -> Decision:
    """Record the second review that `actor` has claimed. A disagreement escalates the case."""
    decided_at, claimed_at = get_utc_now(), case.claimed_at
    release_claim = (
        update(Case)
        .filter_by(id=case.id, round=case.round, status=CaseStatus.DECIDED, claimed_by=actor.id)
        .values(UNCLAIMED_VALUES)
        .returning(Case.id)
    )
    if not (db.scalar(release_claim) and cancel_second_reviews(db, [case.id])):
        raise ConflictError(f"Case {case.id} no longer needs a second review.")
    first_decision = db.scalars(select(Decision).join(Case, IS_CURRENT_DECISION).where(Case.id == case.id)).one()
    decision = Decision(
        case_id=case.id,
        round=first_decision.round,
        user_id=actor.id,
        created_at=decided_at,
        action=action,
        label=label,
        lane=first_decision.lane,
        flag=first_decision.flag,
        screening_id=first_decision.screening_id,
        seconds=round((decided_at - (claimed_at or decided_at)).total_seconds(), 1),
        note=note,
        first_label=first_decision.label,
    )
    db.add(decision)
    db.flush()
    increment_second_review_counters(db, decision)
    details = {
        "decision": first_decision.id,
        "label": None if label == NONE else label,
        "agrees": label == first_decision.label,
        "lane": case.lane,
        "seconds_to_decide": decision.seconds,
    }
    _record_second_review_event(db, actor, case, action, details, note)
    if label != first_decision.label:
        _escalate_disagreement(db, actor, case, decision)
    save_undo_record(db, actor)
    return decision


def cancel_second_reviews(db: Session, case_ids: Collection[int]) -> bool:
    """Return whether any of `case_ids` had a pending second review. The caller must have locked their rows."""
    statement = delete(SecondReview).where(SecondReview.case_id.in_(case_ids)).returning(SecondReview.case_id)
    return bool(db.scalars(statement).all())


def record_second_review_waiver(db: Session, admin: Actor, case_id: int) -> None:
    """Let the first decision stand without a second review."""
    case = get_case_for_update(db, case_id)
    db.execute(update(Case).filter_by(id=case_id, status=CaseStatus.DECIDED).values(UNCLAIMED_VALUES))
    if not cancel_second_reviews(db, [case_id]):
        raise ConflictError(f"Case {case_id} has no pending second review.")
    store_note(db, admin, case_id, NoteKind.SECOND_REVIEW_WAIVED, None)
    _record_second_review_event(db, admin, case, "waived", {}, None)


def get_second_review_stage(db: Session, case: Case | None) -> SecondReviewStage | None:
    if case is None or case.status != CaseStatus.DECIDED:
        return None
    statement = select(exists().where(SecondReview.case_id == case.id), IS_DISPUTED).where(Case.id == case.id)
    is_pending, is_disputed = db.execute(statement).one()
    return "pending" if is_pending else "disputed" if is_disputed else None


def select_pending_second_review_count(actor: Actor) -> Select[int]:
    """Count the second reviews that a moderator is eligible to give, or all of them for any other role."""
    statement = select(func.count()).select_from(SecondReview)
    if actor.role != Role.MODERATOR:
        return statement
    # With a join in place of EXISTS, SQLite scans every case.
    return statement.where(
        exists().where(
            Case.id == SecondReview.case_id, build_second_review_filter(actor), build_avoided_flags_filter(actor)
        )
    )


def list_pending_second_reviews(db: Session, limit: int) -> list[PendingSecondReview]:
    """Return the first `limit` pending second reviews, in queue order."""
    # Without this subquery, SQLite scans every decision.
    first_case_ids = select(SecondReview.case_id).order_by(SecondReview.rank).limit(limit)
    statement = (
        select(
            Case.id, Case.flag, Decision.action, Decision.label, User.name, Decision.created_at, SecondReview.is_urgent
        )
        .select_from(SecondReview)
        .join(Case)
        .join(Decision, IS_CURRENT_DECISION)
        .join(User, User.id == Decision.user_id)
        .where(Case.id.in_(first_case_ids))
        .order_by(SecondReview.rank)
    )
    return [PendingSecondReview(*row) for row in db.execute(statement)]


def select_unreviewed_urgent_dismissals() -> Select[int]:
    """Select the ids of the cases whose decision removed a risk, and whose second review is pending."""
    return select(SecondReview.case_id).where(SecondReview.is_urgent)


def select_disputed_risk_times() -> Select[datetime | None]:
    """Select `escalated_at` of each live case where only the second review found a suicide risk or a threat.

    A case is selected until an admin rules on it or its follow-up is closed.
    """
    return select(Case.escalated_at).where(
        Case.status == CaseStatus.DECIDED,
        Case.escalated_at.is_not(None),
        Case.live,
        _HAS_DISAGREEMENT.where(_SecondDecision.label.in_(URGENT_FLAGS)),
        exists().where(FollowUp.case_id == Case.id, IS_OPEN_FOLLOW_UP),
    )


def _escalate_disagreement(db: Session, actor: Actor, case: Case, decision: Decision) -> None:
    """Escalate `case`. The follow-up and the webhook do not wait for the admin's ruling."""
    db.execute(update(Case).filter_by(id=case.id).values(escalated_at=decision.created_at))
    open_follow_ups(db, actor, [decision])
    if case.live and decision.label in URGENT_FLAGS:
        payload = {"confidence": case.confidence, "reason": "second_review"}
        enqueue_case_events(db, WebhookTopic.URGENT, [(case, payload)])


def _record_second_review_event(
    db: Session, actor: Actor, case: Case, action: str, details: dict[str, Any], note: str | None
) -> None:
    record_event(
        db,
        AuditEvent.SECOND_REVIEW,
        actor.name,
        case=case.id,
        action=action,
        flag=case.flag,
        batch=case.batch_id,
        details=details,
        erasable={"note": note},
    )
