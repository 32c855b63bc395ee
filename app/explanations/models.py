"""The tables of explanation jobs and of the language model's circuit breaker."""

from datetime import datetime

from sqlalchemy import ForeignKey, Index
from sqlalchemy.orm import Mapped, mapped_column

from app.core.column_types import Base


class ExplanationJob(Base):
    """A screening that awaits its highlights and then, if a language model is configured, its narrative."""

    __tablename__ = "unexplained"
    __table_args__ = (Index("ix_unexplained_order", "highlighted", "priority", "screening_id"),)

    screening_id: Mapped[int] = mapped_column(ForeignKey("screenings.id", ondelete="CASCADE"), primary_key=True)
    highlighted: Mapped[bool]
    priority: Mapped[int]  # An ExplanationPriority.
    attempts: Mapped[int] = mapped_column(server_default="0")
    leased_until: Mapped[datetime | None]


class LlmEndpointState(Base):
    """The circuit breaker's state, shared by all workers."""

    __tablename__ = "llm_endpoints"

    key: Mapped[str] = mapped_column(primary_key=True)  # A hash of the URL and model: new settings get a new row.
    answered_at: Mapped[datetime | None]
    failures: Mapped[int] = mapped_column(server_default="0")  # Consecutive ones.
    paused_until: Mapped[datetime | None]
    last_error: Mapped[str | None]
    last_error_at: Mapped[datetime | None]
