"""Notes on a post, and the policy that requires a note for some actions."""

from typing import Any

from sqlalchemy.orm import Session

from app.accounts.permissions import Actor
from app.audit.enums import AuditEvent
from app.audit.service import record_event
from app.core.errors import AppError
from app.core.text import clean_text
from app.policy.service import load_policy
from app.posts.queries import get_post, lock_posts
from app.review.enums import NoteKind
from app.review.models import Note
from app.review.policy import RequiredNoteSettings

MAX_NOTE_CHARACTERS = 10_000


def clean_note(note: str | None) -> str | None:
    """Return `note` as it is stored, or None if it is blank."""
    if note and len(note) > MAX_NOTE_CHARACTERS:
        raise AppError(f"The note has {len(note):,} characters. It can have at most {MAX_NOTE_CHARACTERS:,}.")
    return clean_text(note or "").strip() or None


def validate_action_note(db: Session, action: str, note: str | None) -> str | None:
    """Return the cleaned `note`. Raise AppError if it is blank and the policy requires a note for `action`."""
    note = clean_note(note)
    if note is None and action in load_policy(db, RequiredNoteSettings).actions:
        raise AppError("Your team requires a note for this action. Write one, and try again.")
    return note


def add_note(db: Session, actor: Actor, post_id: int, text: str) -> Note:
    """Add a note that accompanies no other action."""
    if clean_note(text) is None:
        raise AppError("The note is empty.")
    lock_posts(db, [post_id])
    return record_note(db, actor, post_id, NoteKind.NOTE, text, AuditEvent.NOTE, batch=get_post(db, post_id).batch_id)


def store_note(
    db: Session, actor: Actor, post_id: int, kind: NoteKind, text: str | None, details: dict[str, Any] | None = None
) -> Note:
    """Add an entry to the post's history. `details` holds further fields of HistoryEntry."""
    note = Note(post_id=post_id, user_id=actor.id, kind=kind, text=clean_note(text), details=details)
    db.add(note)
    db.flush()
    return note


def record_note(
    db: Session,
    actor: Actor,
    post_id: int,
    kind: NoteKind,
    text: str | None,
    event: AuditEvent,
    *,
    flag: str | None = None,
    batch: int | None = None,
) -> Note:
    """Add an entry to the post's history, and an audit `event` whose action is `kind`."""
    note = store_note(db, actor, post_id, kind, text, {"label": flag} if kind == NoteKind.FLAGGED else None)
    record_event(db, event, actor.name, case=post_id, action=kind, flag=flag, batch=batch, erasable={"note": note.text})
    return note
