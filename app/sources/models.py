"""The table of live sources."""

from datetime import datetime

from sqlalchemy.orm import Mapped, mapped_column

from app.core.column_types import Base


class LiveSource(Base):
    """A Discourse or Mastodon site that sends its posts as they are written."""

    __tablename__ = "live_sources"
    __table_args__ = ({"sqlite_autoincrement": True},)

    id: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str] = mapped_column(unique=True)
    platform: Mapped[str]
    secret: Mapped[str]
    # An alarm is raised if no event arrives for this long.
    inactivity_threshold_hours: Mapped[int] = mapped_column("silent_hours", default=24)
    last_event_at: Mapped[datetime | None] = mapped_column("heard_at")
    problem: Mapped[str | None]
    problem_at: Mapped[datetime | None]
