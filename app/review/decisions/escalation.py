"""Escalating a case to the admins, and holds, which exempt a case from retention and erasure."""

from typing import Any

from sqlalchemy import ColumnElement, update
from sqlalchemy.orm import Session

from app.accounts.permissions import Actor, Permission
from app.audit.enums import AuditEvent
from app.core.clock import get_utc_now
from app.core.errors import ConflictError, ForbiddenError
from app.review.cases.notes import record_note, validate_action_note
from app.review.cases.queries import get_case_for_update
from app.review.claims.service import UNCLAIMED_VALUES, build_unclaimed_filter, get_blocked_reason
from app.review.decisions.undo_records import save_undo_record
from app.review.enums import NoteKind
from app.review.models import Case


def record_escalation(db: Session, actor: Actor, case_id: int, note: str | None = None) -> None:
    """An open case keeps its rank and its alerts, but only an admin can decide it. A decided case stays decided."""
    note = validate_action_note(db, "escalate", note)
    escalated_at = get_utc_now()
    is_available = Case.escalated_at.is_(None) & (build_unclaimed_filter() | (Case.claimed_by == actor.id))
    case = _update_case(db, case_id, is_available, UNCLAIMED_VALUES | {"escalated_at": escalated_at})
    if case is None:
        case = get_case_for_update(db, case_id)
        blocked_reason = None if case.escalated_at else get_blocked_reason(db, actor, case)
        raise ConflictError(blocked_reason or f"Case {case_id} has already been escalated.")
    _record_step(db, actor, case, AuditEvent.ESCALATION, NoteKind.ESCALATED, note)
    save_undo_record(db, actor, escalated_case_id=case_id, escalated_round=case.round, escalated_at=escalated_at)


def revert_escalation(db: Session, actor: Actor, case_id: int, condition: ColumnElement[bool]) -> None:
    """Revert an escalation by `actor`, if the case still satisfies `condition`."""
    case = _update_case(db, case_id, condition, {"escalated_at": None})
    if case is None:
        raise ConflictError(f"The escalation of case {case_id} has already ended.")
    _record_step(db, actor, case, AuditEvent.ESCALATION, NoteKind.ESCALATION_UNDONE, None)


def cancel_escalation(db: Session, actor: Actor, case_id: int, note: str | None = None) -> None:
    """End an escalation as an admin. An open case returns to the moderators, and a decision stands."""
    _require_admin(actor, "end an escalation")
    case = _update_case(db, case_id, Case.escalated_at.is_not(None), UNCLAIMED_VALUES | {"escalated_at": None})
    if case is None:
        raise ConflictError(f"Case {case_id} is not escalated.")
    _record_step(db, actor, case, AuditEvent.ESCALATION, NoteKind.ESCALATION_CANCELLED, note)


def set_case_hold(db: Session, actor: Actor, case_id: int, note: str | None = None) -> None:
    case = _update_case(db, case_id, Case.held_at.is_(None), {"held_at": get_utc_now()})
    if case is None:
        raise ConflictError(f"Case {case_id} is already on hold.")
    _record_step(db, actor, case, AuditEvent.HOLD, NoteKind.HELD, note)


def clear_case_hold(db: Session, actor: Actor, case_id: int, note: str | None = None) -> None:
    _require_admin(actor, "lift a hold")
    case = _update_case(db, case_id, Case.held_at.is_not(None), {"held_at": None})
    if case is None:
        raise ConflictError(f"Case {case_id} is not on hold.")
    _record_step(db, actor, case, AuditEvent.HOLD, NoteKind.HOLD_LIFTED, note)


def _require_admin(actor: Actor, operation: str) -> None:
    if not actor.can(Permission.SUPERVISE):
        raise ForbiddenError(f"Only an admin can {operation}.")


def _update_case(db: Session, case_id: int, condition: ColumnElement[bool], values: dict[str, Any]) -> Case | None:
    """Set `values` and return the case, or return None if it does not satisfy `condition`."""
    get_case_for_update(db, case_id)
    statement = update(Case).where(Case.id == case_id, condition).values(values).returning(Case)
    return db.scalar(statement.execution_options(populate_existing=True))


def _record_step(db: Session, actor: Actor, case: Case, event: AuditEvent, kind: NoteKind, note: str | None) -> None:
    record_note(db, actor, case.id, kind, note, event, flag=case.flag, batch=case.batch_id)
