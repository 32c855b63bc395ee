"""Browser sessions."""

from dataclasses import dataclass
from datetime import timedelta

from sqlalchemy import delete, select, update
from sqlalchemy.orm import Session

from app.accounts.models import BrowserSession, User
from app.accounts.permissions import Actor
from app.accounts.secrets import generate_secret, hash_secret
from app.audit.enums import AuditEvent
from app.audit.service import record_event
from app.core.clock import get_utc_now
from app.core.errors import UnauthenticatedError
from app.core.settings import get_settings

# An expired session keeps its CSRF token this long, so that open pages work again after the next sign-in.
_EXPIRED_SESSION_RETENTION = timedelta(days=7)


class SessionExpiredError(UnauthenticatedError):
    """The session timed out. Access was not revoked, so an open page keeps its input instead of reloading."""


@dataclass(frozen=True, slots=True)
class ActiveSession:
    actor: Actor
    key: str
    csrf: str


def start_session(db: Session, actor: Actor, method: str, address: str, previous_key: str = "") -> ActiveSession:
    """Create a session with a new key. It inherits the CSRF token of `previous_key` if the user is the same."""
    db.execute(update(User).filter_by(id=actor.id).values(signed_in_at=get_utc_now()))
    delete_previous = delete(BrowserSession).filter_by(digest=hash_secret(previous_key))
    previous = db.execute(delete_previous.returning(BrowserSession.user_id, BrowserSession.csrf)).first()
    session = ActiveSession(
        actor, generate_secret(), previous.csrf if previous and previous.user_id == actor.id else generate_secret()
    )
    cutoff = get_utc_now() - timedelta(hours=get_settings().session_hours) - _EXPIRED_SESSION_RETENTION
    db.execute(delete(BrowserSession).filter_by(user_id=actor.id).where(BrowserSession.started_at < cutoff))
    db.add(BrowserSession(digest=hash_secret(session.key), user_id=actor.id, csrf=session.csrf))
    record_event(db, AuditEvent.SIGN_IN, actor.name, details={"method": method}, erasable={"address": address})
    return session


def resume_session(db: Session, key: str, *, is_activity: bool = True) -> ActiveSession:
    """Return the session of `key`. If `is_activity`, update its `active_at`, at most once a minute."""
    row = db.execute(
        select(BrowserSession, User).join(User).where(BrowserSession.digest == hash_secret(key), User.active)
    ).first()
    if row is None:
        raise UnauthenticatedError("You are not signed in.")
    session, user = row
    now, idle_timeout = get_utc_now(), timedelta(minutes=get_settings().session_idle_minutes)
    idle_time = now - session.active_at
    if idle_time > idle_timeout or now - session.started_at > timedelta(hours=get_settings().session_hours):
        raise SessionExpiredError("Your session has expired.")
    if is_activity and idle_time > min(timedelta(minutes=1), idle_timeout / 10):
        db.execute(update(BrowserSession).filter_by(digest=session.digest).values(active_at=now))
    return ActiveSession(user.as_actor(), key, session.csrf)


def end_session(db: Session, key: str) -> int | None:
    """Delete the session, and return its user's id, or None if it does not exist."""
    user_id = db.scalar(delete(BrowserSession).filter_by(digest=hash_secret(key)).returning(BrowserSession.user_id))
    if user_id is not None:
        record_event(db, AuditEvent.SIGN_OUT, db.get_one(User, user_id).name)
    return user_id


def revoke_user_sessions(db: Session, user_id: int, *, except_key: str = "") -> None:
    db.execute(
        delete(BrowserSession).filter_by(user_id=user_id).where(BrowserSession.digest != hash_secret(except_key))
    )
