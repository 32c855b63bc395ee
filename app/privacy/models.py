"""Tables of the privacy package."""

from datetime import datetime

from sqlalchemy.orm import Mapped, mapped_column

from app.core.column_types import Base


class ScrubState(Base):
    """One row that records how far scrubbing has got. Each `*_through` column is the number of an audit entry."""

    __tablename__ = "scrubbing"

    id: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    # SQLite's search index and write-ahead log hold nothing that was removed up to this entry.
    scrubbed_through: Mapped[int] = mapped_column(default=0)
    # The tables were rewritten after this entry.
    compacted_through: Mapped[int] = mapped_column(default=0)
    # A rewrite after this entry was abandoned, because it blocked writers for too long.
    timed_out_through: Mapped[int] = mapped_column(server_default="0")
    compaction_attempted_at: Mapped[datetime | None] = mapped_column("compacted_at")
