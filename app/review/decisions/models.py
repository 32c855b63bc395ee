"""Tables of the review.decisions package."""

from datetime import datetime

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from app.core.column_types import Base


class UndoRecord(Base):
    """A user's last decision, bulk decision or escalation. All columns are NULL after a second review, which is final.

    The ids are not foreign keys: the row must outlive an erased post, so that Undo cannot reach an earlier action.
    """

    __tablename__ = "undo_records"

    user_id: Mapped[int] = mapped_column(
        ForeignKey("users.id", ondelete="CASCADE"), primary_key=True, autoincrement=False
    )
    decision_id: Mapped[int | None]  # For a bulk decision, the last of its decisions.
    bulk_id: Mapped[str | None]
    escalated_case_id: Mapped[int | None]
    escalated_round: Mapped[int | None]
    escalated_at: Mapped[datetime | None]
