"""The history of a post: its decisions, notes and follow-up steps."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import select
from sqlalchemy.orm import Session

from app.accounts.models import User
from app.review.enums import FollowUpOutcome, NoteKind
from app.review.models import Decision, FollowUp, Note

FOLLOW_UP_CLOSED = "follow_up_closed"


@dataclass(frozen=True, slots=True)
class HistoryEntry:
    """One step of a case.

    `kind` is a decision's action (prefixed with `second_` in a second review), `undo`, `follow_up_closed`, or the kind
    of a note. `outcome`, `owner` and `due_at` are null except in the steps of a follow-up.
    """

    at: datetime
    by: str
    kind: str
    label: str | None = None
    note: str | None = None
    outcome: str | None = None
    owner: str | None = None
    due_at: datetime | None = None


def build_note_entry(note: Note, actor_name: str) -> HistoryEntry:
    details = note.details or {}
    return HistoryEntry(
        at=note.created_at,
        by=actor_name,
        kind=note.kind,
        label=details.get("label"),
        note=note.text,
        outcome=FollowUpOutcome.NO_REPLY if note.kind == NoteKind.FOLLOW_UP_NO_REPLY else None,
        owner=details.get("owner"),
        due_at=datetime.fromisoformat(details["due_at"]) if "due_at" in details else None,
    )


def list_case_history(db: Session, post_id: int) -> list[HistoryEntry]:
    """Return every step of the post's case, oldest first."""
    entries = [
        *_list_decision_entries(db, post_id),
        *_list_note_entries(db, post_id),
        *_list_outcome_entries(db, post_id),
    ]
    return sorted(entries, key=lambda entry: entry.at)


def _list_decision_entries(db: Session, case_id: int) -> list[HistoryEntry]:
    statement = select(Decision, User.name).join(User).where(Decision.case_id == case_id).order_by(Decision.id)
    return [
        HistoryEntry(
            at=decision.created_at,
            by=actor_name,
            kind=f"second_{decision.action}" if decision.first_label else decision.action,
            label=decision.label,
            note=decision.note,
        )
        for decision, actor_name in db.execute(statement)
    ]


def _list_note_entries(db: Session, post_id: int) -> list[HistoryEntry]:
    statement = select(Note, User.name).join(User).where(Note.post_id == post_id).order_by(Note.id)
    return [build_note_entry(note, actor_name) for note, actor_name in db.execute(statement)]


def _list_outcome_entries(db: Session, case_id: int) -> list[HistoryEntry]:
    statement = (
        select(FollowUp.closed_at, User.name, FollowUp.flag, FollowUp.note, FollowUp.outcome)
        .join(User, User.id == FollowUp.closed_by)
        .where(FollowUp.case_id == case_id)
    )
    return [
        HistoryEntry(closed_at, actor_name, FOLLOW_UP_CLOSED, label=flag, note=note, outcome=outcome)
        for closed_at, actor_name, flag, note, outcome in db.execute(statement)
        if closed_at
    ]
