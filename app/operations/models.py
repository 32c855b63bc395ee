"""Tables of the operations package."""

from datetime import datetime

from sqlalchemy.orm import Mapped, mapped_column

from app.core.column_types import Base


class SentAlarm(Base):
    """When an alarm was last sent. The row keeps several web processes from each sending it."""

    __tablename__ = "sent_alarms"

    key: Mapped[str] = mapped_column(primary_key=True)
    sent_at: Mapped[datetime]
