"""Heartbeats, by which the web process and commands know which workers are running."""

import os
import socket
from collections.abc import Sequence
from datetime import datetime, timedelta

from sqlalchemy import delete, select
from sqlalchemy.orm import Mapped, Session, mapped_column

from app.core.clock import get_utc_now
from app.core.column_types import Base
from app.core.db import build_insert
from app.core.leases import MAX_CLOCK_SKEW

HEARTBEAT_INTERVAL_SECONDS = 5
HEARTBEAT_TIMEOUT = timedelta(seconds=30)
_HEARTBEAT_RETENTION = timedelta(days=1)


class Heartbeat(Base):
    __tablename__ = "heartbeats"

    worker: Mapped[str] = mapped_column(primary_key=True)
    model_version: Mapped[str]
    seen_at: Mapped[datetime]


def record_heartbeat(db: Session, model_version: str) -> None:
    """Record this process as running, and delete heartbeats that are old or were written by a clock that ran ahead."""
    now = get_utc_now()
    values = {"model_version": model_version, "seen_at": now}
    heartbeat = build_insert(Heartbeat).values(worker=_get_worker_name(), **values)
    db.execute(heartbeat.on_conflict_do_update(index_elements=["worker"], set_=values))
    db.execute(delete(Heartbeat).where(~Heartbeat.seen_at.between(now - _HEARTBEAT_RETENTION, now + MAX_CLOCK_SKEW)))


def deregister_worker(db: Session) -> None:
    db.execute(delete(Heartbeat).filter_by(worker=_get_worker_name()))


def list_running_workers(db: Session) -> Sequence[Heartbeat]:
    """A heartbeat more than MAX_CLOCK_SKEW in the future does not count: it would mask a stopped worker until then."""
    now = get_utc_now()
    is_recent = Heartbeat.seen_at.between(now - HEARTBEAT_TIMEOUT, now + MAX_CLOCK_SKEW)
    return db.scalars(select(Heartbeat).where(is_recent).order_by(Heartbeat.worker)).all()


def _get_worker_name() -> str:
    return f"{socket.gethostname()}, process {os.getpid()}"
