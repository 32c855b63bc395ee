"""Stores each user's last action, which is the only one that Undo can revert."""

from sqlalchemy.orm import Session

from app.accounts.permissions import Actor
from app.core.db import build_insert
from app.review.decisions.models import UndoRecord


def save_undo_record(db: Session, actor: Actor, **columns: object) -> None:
    """Replace the UndoRecord of `actor`. With no `columns`, there is nothing to undo."""
    values = {column.key: None for column in UndoRecord.__table__.columns} | columns | {"user_id": actor.id}
    db.execute(build_insert(UndoRecord).values(values).on_conflict_do_update(index_elements=["user_id"], set_=values))
