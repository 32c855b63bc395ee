"""The tables of screenings and of tuning versions."""

from datetime import datetime
from typing import Any

from sqlalchemy import ForeignKey, false
from sqlalchemy.orm import Mapped, mapped_column

from app.classifier.labels import SIGNALS
from app.core.clock import get_utc_now
from app.core.column_types import Base


class Screening(Base):
    """One model version's verdict on a post. A post's current screening is the one with the highest id."""

    __tablename__ = "screenings"

    id: Mapped[int] = mapped_column(primary_key=True)
    post_id: Mapped[int] = mapped_column(ForeignKey("posts.id", ondelete="CASCADE"), index=True)
    created_at: Mapped[datetime] = mapped_column(default=get_utc_now)
    model_version: Mapped[str]
    lane: Mapped[str]
    flag: Mapped[str | None]
    confidence: Mapped[float | None]
    label: Mapped[str]
    risk: Mapped[float]
    abuse: Mapped[float]
    distress: Mapped[float] = mapped_column(server_default="0")
    # The other signals are NULL if the model lacks them.
    imminent: Mapped[float | None]
    threat: Mapped[float | None]
    eating_disorder: Mapped[float | None]
    victim_report: Mapped[float | None]
    is_imminent: Mapped[bool] = mapped_column(server_default=false())
    other_flags: Mapped[list[Any] | None]  # NULL if there are none.
    language: Mapped[str | None]
    # True if the verdict is that of the post's `report_reason`, which was more serious than that of its text.
    is_from_report: Mapped[bool] = mapped_column(server_default=false())
    scores: Mapped[dict[str, Any]]
    highlights: Mapped[list[Any] | None]  # [{"start", "end", "weight"}], or None until explained.
    narrative: Mapped[str | None]
    narrative_by: Mapped[str | None]  # "llm" or "built-in".

    @property
    def signals(self) -> dict[str, float]:
        return {signal: probability for signal in SIGNALS if (probability := getattr(self, signal)) is not None}


class Tuning(Base):
    """The heads and thresholds applied to one base model. Append-only: the row with the highest `number` is active."""

    __tablename__ = "tunings"

    base: Mapped[str] = mapped_column(primary_key=True)
    number: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    refit_id: Mapped[int | None] = mapped_column(ForeignKey("refits.id"))  # None for the shipped heads.
    heads: Mapped[bytes | None] = mapped_column(deferred=True)  # Those of `refit_id`, as JSON.
    thresholds: Mapped[dict[str, Any]]  # By flag, where they differ from the model's own.
    change: Mapped[str]
    changed_by: Mapped[str]
    changed_at: Mapped[datetime] = mapped_column(default=get_utc_now)

    @property
    def version(self) -> str:
        return f"{self.base}.{self.number}" if self.refit_id or self.thresholds else self.base
