"""Adds, changes and removes live sources."""

import secrets

from sqlalchemy.orm import Session

from app.audit.enums import AuditEvent
from app.audit.service import record_event
from app.core.db import build_insert
from app.core.errors import ConflictError
from app.sources.models import LiveSource
from app.sources.queries import get_source


def _record_source_event(db: Session, actor_name: str, action: str, name: str, **details: int) -> None:
    record_event(
        db,
        AuditEvent.SETTINGS,
        actor_name,
        action=action,
        details={"section": "live sources", "source": name, **details},
    )


def add_source(db: Session, actor_name: str, name: str, platform: str) -> None:
    statement = build_insert(LiveSource).values(name=name, platform=platform, secret=secrets.token_hex(20))
    if not db.scalar(statement.on_conflict_do_nothing().returning(LiveSource.id)):
        raise ConflictError("A source with that name is connected already.")
    _record_source_event(db, actor_name, "add", name)


def set_source_secret(db: Session, actor_name: str, source_id: int, secret: str) -> None:
    source = get_source(db, source_id)
    source.secret, source.problem, source.problem_at = secret, None, None
    _record_source_event(db, actor_name, "new secret", source.name)


def set_inactivity_threshold(db: Session, actor_name: str, source_id: int, hours: int) -> None:
    source = get_source(db, source_id)
    source.inactivity_threshold_hours = hours
    _record_source_event(db, actor_name, "change", source.name, silent_hours=hours)


def remove_source(db: Session, actor_name: str, source_id: int) -> None:
    source = get_source(db, source_id)
    db.delete(source)
    _record_source_event(db, actor_name, "remove", source.name)
