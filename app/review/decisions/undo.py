"""Reverting decisions and escalations. An undone decision is kept: the undo is a new row, and starts a new round."""

from collections.abc import Sequence
from typing import Literal

from sqlalchemy import ColumnElement, exists, func, select, true, tuple_, update
from sqlalchemy import case as sql_case
from sqlalchemy.orm import Session

from app.accounts.permissions import Actor, Permission
from app.audit.enums import AuditEvent
from app.audit.service import record_event
from app.core.errors import ConflictError, ForbiddenError
from app.notifications.enums import WebhookTopic
from app.posts.queries import lock_posts
from app.review.cases.notes import clean_note
from app.review.cases.queries import IS_CURRENT_DECISION, get_case_for_update
from app.review.cases.ranking import compute_open_rank
from app.review.cases.webhooks import enqueue_case_events
from app.review.claims.service import UNCLAIMED_VALUES
from app.review.decisions.escalation import revert_escalation
from app.review.decisions.models import UndoRecord
from app.review.decisions.queries import get_current_decision
from app.review.decisions.schemas import UndoTarget
from app.review.decisions.second_review import cancel_second_reviews
from app.review.enums import UNDO_ACTION, CaseStatus, NoteKind
from app.review.follow_ups.service import cancel_follow_ups
from app.review.models import Case, Decision, Note
from app.review.rollups import increment_decision_counters

# By these steps, an admin rules that a decision stands.
_RULING_KINDS = (NoteKind.ESCALATION_CANCELLED, NoteKind.SECOND_REVIEW_WAIVED)


def get_undo_target(db: Session, actor: Actor) -> UndoTarget | None:
    """Return the last action of `actor`, or None if it was undone, erased or ruled on. Never an earlier action."""
    record = db.get(UndoRecord, actor.id, populate_existing=True)
    if record is None:
        return None
    if record.escalated_case_id:
        case_id = db.scalar(select(Case.id).where(_build_escalation_filter(record)))
        return UndoTarget("escalation", case_id=case_id) if case_id else None
    undoable = select(Decision).join(Case, IS_CURRENT_DECISION).where(_build_unruled_filter(actor))
    if record.bulk_id:
        case_count = db.scalar(
            undoable.with_only_columns(func.count(Decision.id)).where(Decision.bulk == record.bulk_id)
        )
        if case_count:
            return UndoTarget("bulk_decision", case_count, decision_id=record.decision_id, bulk_id=record.bulk_id)
    elif record.decision_id and (decision := db.scalar(undoable.where(Decision.id == record.decision_id))):
        return UndoTarget(
            "decision", case_id=decision.case_id, decision_id=decision.id, action=decision.action, label=decision.label
        )
    return None


def require_undo_target(
    db: Session, actor: Actor, decision_id: int | None, escalated_case_id: int | None
) -> UndoTarget:
    """Return the undo target, or raise ConflictError if there is none or a given id does not identify it."""
    target = get_undo_target(db, actor)
    if target is None:
        raise ConflictError(
            "There is nothing to undo. An action cannot be undone twice, after an admin has ruled on its case, "
            "or after its post has been erased."
        )
    actual_escalated_case_id = target.case_id if target.kind == "escalation" else None
    if decision_id not in (None, target.decision_id) or escalated_case_id not in (None, actual_escalated_case_id):
        raise ConflictError("Only your last action can be undone. An admin can reopen any case.")
    return target


def list_bulk_decision_ids(db: Session, bulk_id: str) -> Sequence[int]:
    return db.scalars(select(Decision.id).where(Decision.bulk == bulk_id).order_by(Decision.id)).all()


def undo_decisions(db: Session, actor: Actor, decision_ids: Sequence[int]) -> int:
    """Reopen the cases of those `decision_ids` that are still current and not ruled on, and return their count."""
    decisions = db.scalars(select(Decision).where(Decision.id.in_(decision_ids))).all()
    return _reopen_cases(db, actor, decisions, "undo", None)


def undo_decision(db: Session, actor: Actor, decision_id: int) -> None:
    if not undo_decisions(db, actor, [decision_id]):
        raise ConflictError(f"Decision {decision_id} has already been undone, or an admin has ruled on its case.")


def undo_escalation(db: Session, actor: Actor, case_id: int) -> None:
    """Revert the escalation of `case_id`, if it is the one in the UndoRecord of `actor`."""
    revert_escalation(db, actor, case_id, _build_escalation_filter(db.get_one(UndoRecord, actor.id)))


def reopen_decided_case(
    db: Session, actor: Actor, case_id: int, note: str | None = None, round: int | None = None
) -> None:
    """Revert any user's decision as an admin. If `round` is given, it must be the case's current round."""
    if not actor.can(Permission.SUPERVISE):
        raise ForbiddenError("Only an admin can reopen a case. Escalate it to one.")
    decision = get_current_decision(db, get_case_for_update(db, case_id).id)
    if decision and round not in (None, decision.round):
        raise ConflictError(f"Case {case_id} has been decided again since you opened it. Reload it.")
    if not (decision and _reopen_cases(db, actor, [decision], "reopen", clean_note(note))):
        raise ConflictError(f"Case {case_id} is already open.")


def _build_escalation_filter(record: UndoRecord) -> ColumnElement[bool]:
    """Match the escalated case, unless it has since been decided, reopened, handed back or escalated again."""
    return (
        (Case.id == record.escalated_case_id)
        & (Case.round == record.escalated_round)
        & (Case.escalated_at == record.escalated_at)
    )


def _build_unruled_filter(actor: Actor) -> ColumnElement[bool]:
    """Match the decided cases on which no admin has ruled since the decision. An admin is not restricted."""
    if actor.can(Permission.SUPERVISE):
        return true()
    rulings = exists().where(Note.post_id == Case.id, Note.kind.in_(_RULING_KINDS), Note.created_at > Case.decided_at)
    return ~rulings.correlate(Case)


def _reopen_cases(
    db: Session, actor: Actor, decisions: Sequence[Decision], audit_action: Literal["undo", "reopen"], note: str | None
) -> int:
    cases = _mark_open(db, actor, decisions)
    decisions_by_case_id = {decision.case_id: decision for decision in decisions}
    undone = [(case, decisions_by_case_id[case.id]) for case in cases]
    if not undone:
        return 0
    for case, decision in undone:
        db.add(
            Decision(
                case_id=case.id,
                round=decision.round,
                user_id=actor.id,
                action=UNDO_ACTION,
                lane=decision.lane,
                flag=decision.flag,
                screening_id=decision.screening_id,
                note=note,
            )
        )
        record_event(
            db,
            AuditEvent.UNDO,
            actor.name,
            case=case.id,
            action=audit_action,
            flag=case.flag,
            batch=case.batch_id,
            details={"decision": decision.id, "undoes": decision.action, "bulk": decision.bulk},
            erasable={"note": note},
        )
    db.flush()
    cancel_follow_ups(db, actor, undone)
    cancel_second_reviews(db, [case.id for case in cases])
    increment_decision_counters(db, undone, sign=-1)
    enqueue_case_events(db, WebhookTopic.UNDO, [(case, {"undoes": decision.action}) for case, decision in undone])
    return len(undone)


def _mark_open(db: Session, actor: Actor, decisions: Sequence[Decision]) -> list[Case]:
    """Start a new round for each case whose current decision is in `decisions`, and return those cases."""
    case_ids = [decision.case_id for decision in decisions]
    lock_posts(db, case_ids)
    select_cases = select(Case).where(Case.id.in_(case_ids)).order_by(Case.id).with_for_update(key_share=True)
    cases = db.scalars(select_cases.execution_options(populate_existing=True)).all()
    if not cases:
        return []
    statement = (
        update(Case)
        .where(
            Case.id.in_(case_ids),
            tuple_(Case.id, Case.round).in_([(decision.case_id, decision.round) for decision in decisions]),
            Case.status == CaseStatus.DECIDED,
            _build_unruled_filter(actor),
        )
        .values(
            status=CaseStatus.OPEN,
            round=Case.round + 1,
            rank=sql_case({case.id: compute_open_rank(case) for case in cases}, value=Case.id),
            action=None,
            decided_at=None,
            **UNCLAIMED_VALUES,  # A second reviewer may have claimed it.
        )
        .returning(Case.id)
    )
    reopened_ids = set(db.scalars(statement.execution_options(synchronize_session=False)))
    return [case for case in cases if case.id in reopened_ids]
