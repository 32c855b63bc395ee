"""Tables of the tuning package."""

from datetime import datetime
from typing import Any

from sqlalchemy.orm import Mapped, mapped_column

from app.core.clock import get_utc_now
from app.core.column_types import Base
from app.tuning.enums import TuningRunState


class LastBaseModel(Base):
    """One row: the base model that a worker last started with."""

    __tablename__ = "last_base"

    id: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    version: Mapped[str]


class TuningRun(Base):
    """A background run that an admin starts, and that a worker executes under a lease."""

    __abstract__ = True

    id: Mapped[int] = mapped_column(primary_key=True)
    started_by: Mapped[str]
    started_at: Mapped[datetime] = mapped_column(default=get_utc_now)
    state: Mapped[str] = mapped_column(default=TuningRunState.RUNNING)
    # True or NULL, so that the unique index allows one running row.
    running: Mapped[bool | None] = mapped_column(unique=True, default=True)
    attempts: Mapped[int] = mapped_column(default=0)
    leased_until: Mapped[datetime | None]
    error: Mapped[str | None]


class Refit(TuningRun):
    """Candidate heads and their comparison. It holds weights and counts, and nothing about any single post."""

    __tablename__ = "refits"

    keeps_risk: Mapped[bool]
    strength: Mapped[float] = mapped_column(default=1.0)  # Below 1 if the full fit lost suicide risk.
    compared_with: Mapped[str | None]  # The version in use at the time.
    excluded_sources: Mapped[list[Any]] = mapped_column(default=list)
    decision_count: Mapped[int | None] = mapped_column("learned_from")
    seconds: Mapped[float | None]
    comparison: Mapped[dict[str, Any] | None]
    heads: Mapped[bytes | None] = mapped_column(deferred=True)


class Rescreen(TuningRun):
    __tablename__ = "rescreens"

    filters: Mapped[dict[str, Any]] = mapped_column("choice")  # A RescreenFilter.
    # Posts are rescreened in descending id order, down to `lowest_id`. Those from `cursor_id` up are done.
    cursor_id: Mapped[int] = mapped_column("reached_id")
    lowest_id: Mapped[int]
    post_count: Mapped[int] = mapped_column("chosen")
    screened_count: Mapped[int] = mapped_column("screened", default=0)
    queued_count: Mapped[int] = mapped_column("queued", default=0)  # Cases opened or raised.
    urgent_count: Mapped[int] = mapped_column("urgent", default=0)  # Of `queued_count`.
