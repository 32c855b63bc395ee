"""Read queries on live sources."""

from collections.abc import Sequence

from sqlalchemy import select
from sqlalchemy.orm import Session

from app.core.errors import NotFoundError
from app.sources.models import LiveSource


def list_sources(db: Session) -> Sequence[LiveSource]:
    return db.scalars(select(LiveSource).order_by(LiveSource.name)).all()


def get_source(db: Session, source_id: int) -> LiveSource:
    source = db.get(LiveSource, source_id)
    if source is None:
        raise NotFoundError(f"Source {source_id} does not exist.")
    return source
