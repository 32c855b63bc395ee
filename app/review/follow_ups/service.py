"""Opening, reassigning and closing follow-ups. A case has at most one open follow-up."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from sqlalchemy import case as sql_case
from sqlalchemy import delete, exists, literal, select, update
from sqlalchemy.orm import Session

from app.accounts.permissions import Actor
from app.audit.enums import AuditEvent
from app.audit.service import record_event
from app.core.clock import get_utc_now
from app.core.column_types import UtcDateTime
from app.core.errors import AppError, ConflictError
from app.policy.service import load_policy
from app.review.cases.notes import clean_note, store_note, validate_action_note
from app.review.cases.queries import get_case_for_update
from app.review.coverage import list_reviewers
from app.review.enums import FollowUpOutcome, NoteKind
from app.review.follow_ups.protocols import FOLLOW_UP_FLAGS
from app.review.follow_ups.queries import IS_OPEN_FOLLOW_UP
from app.review.models import Case, Decision, FollowUp, Note
from app.review.policy import SlaSettings


def open_follow_ups(db: Session, owner: Actor, decisions: Sequence[Decision]) -> None:
    """Open a follow-up for each decision whose label is in FOLLOW_UP_FLAGS.

    If the case already has an open follow-up, that one takes the more serious of the two flags.
    """
    flags_by_case_id = {decision.case_id: decision.label for decision in decisions if decision.label in FOLLOW_UP_FLAGS}
    if not flags_by_case_id:
        return
    statement = select(FollowUp).where(FollowUp.case_id.in_(flags_by_case_id), IS_OPEN_FOLLOW_UP)
    for follow_up in db.scalars(statement.execution_options(populate_existing=True)).all():
        follow_up.flag = min(follow_up.flag, flags_by_case_id.pop(follow_up.case_id), key=FOLLOW_UP_FLAGS.index)
    due_at = _compute_due_at(db)
    db.add_all(
        FollowUp(case_id=case_id, flag=flag, owner_id=owner.id, due_at=due_at)
        for case_id, flag in flags_by_case_id.items()
    )
    db.flush()


def cancel_follow_ups(db: Session, actor: Actor, undone: Sequence[tuple[Case, Decision]]) -> None:
    """Delete the open follow-ups that the undone decisions of `actor` opened, if `actor` still owns them.

    A follow-up with a hand-over or a `no_reply` is kept, because work on it has begun.
    """
    has_steps = exists().where(
        Note.post_id == FollowUp.case_id,
        Note.kind.in_((NoteKind.FOLLOW_UP_ASSIGNED, NoteKind.FOLLOW_UP_NO_REPLY)),
        Note.created_at >= FollowUp.created_at,
    )
    for case, decision in undone:
        if decision.user_id != actor.id or decision.label not in FOLLOW_UP_FLAGS:
            continue
        statement = delete(FollowUp).where(
            FollowUp.case_id == case.id,
            FollowUp.owner_id == actor.id,
            FollowUp.created_at >= decision.created_at,
            IS_OPEN_FOLLOW_UP,
            ~has_steps.correlate(FollowUp),
        )
        if db.scalar(statement.returning(FollowUp.id)):
            store_note(db, actor, case.id, NoteKind.FOLLOW_UP_CANCELLED, None)


def record_follow_up_outcome(
    db: Session, actor: Actor, case_id: int, outcome: FollowUpOutcome, note: str | None = None
) -> FollowUp:
    """Close the open follow-up, whoever owns it. `no_reply` keeps it open, and sets a due time for the next check."""
    note = validate_action_note(db, "follow_up", note)
    case = get_case_for_update(db, case_id)
    details: dict[str, Any]
    if outcome == FollowUpOutcome.NO_REPLY:
        next_check_at = literal(_compute_due_at(db), UtcDateTime)
        due_at = sql_case((FollowUp.due_at > next_check_at, FollowUp.due_at), else_=next_check_at)
        follow_up = _update_open_follow_up(db, case, due_at=due_at)
        store_note(db, actor, case_id, NoteKind.FOLLOW_UP_NO_REPLY, note, {"due_at": follow_up.due_at.isoformat()})
        details = {"due_at": follow_up.due_at}
    else:
        closed_at = get_utc_now()
        follow_up = _update_open_follow_up(
            db, case, outcome=outcome, note=note, closed_at=closed_at, closed_by=actor.id
        )
        details = {
            "seconds_to_follow_up": round((closed_at - follow_up.created_at).total_seconds()),
            "late": closed_at > follow_up.due_at,
        }
    _record_follow_up_event(db, actor, case, follow_up, outcome, details, note)
    return follow_up


def set_follow_up_owner(
    db: Session, actor: Actor, case_id: int, owner_id: int, due_at: datetime | None = None, note: str | None = None
) -> FollowUp:
    """Hand the open follow-up to the user `owner_id`. With no `due_at`, its due time is unchanged."""
    owner = next((user for user in list_reviewers(db) if user.id == owner_id), None)
    if owner is None:
        raise AppError(f"User {owner_id} cannot own a follow-up: the owner must be an active moderator or admin.")
    note = clean_note(note)
    case = get_case_for_update(db, case_id)
    follow_up = _update_open_follow_up(db, case, owner_id=owner_id, due_at=due_at or FollowUp.due_at)
    history_details = {"owner": owner.name, "due_at": follow_up.due_at.isoformat()}
    store_note(db, actor, case_id, NoteKind.FOLLOW_UP_ASSIGNED, note, history_details)
    details = {"owner": owner.name, "due_at": follow_up.due_at}
    _record_follow_up_event(db, actor, case, follow_up, "assigned", details, note)
    return follow_up


def _compute_due_at(db: Session) -> datetime:
    return get_utc_now() + load_policy(db, SlaSettings).get_target("follow_up")


def _update_open_follow_up(db: Session, case: Case, **values: Any) -> FollowUp:
    statement = (
        update(FollowUp).where(FollowUp.case_id == case.id, IS_OPEN_FOLLOW_UP).values(values).returning(FollowUp)
    )
    follow_up = db.scalar(statement.execution_options(populate_existing=True))
    if follow_up is None:
        raise ConflictError(f"Case {case.id} has no open follow-up. A colleague may have just recorded its outcome.")
    return follow_up


def _record_follow_up_event(
    db: Session, actor: Actor, case: Case, follow_up: FollowUp, action: str, details: dict[str, Any], note: str | None
) -> None:
    record_event(
        db,
        AuditEvent.FOLLOW_UP,
        actor.name,
        case=case.id,
        action=action,
        flag=follow_up.flag,
        batch=case.batch_id,
        details=details,
        erasable={"note": note},
    )
