"""The tables of batches, their uploaded files and their row issues."""

from datetime import datetime
from typing import Any

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from app.core.clock import get_utc_now
from app.core.column_types import Base


class Batch(Base):
    __tablename__ = "batches"
    __table_args__ = ({"sqlite_autoincrement": True},)

    id: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str]
    uploaded_by: Mapped[str] = mapped_column(default="")
    created_at: Mapped[datetime] = mapped_column(default=get_utc_now)
    started_at: Mapped[datetime | None]
    state: Mapped[str] = mapped_column(index=True)
    parse_options: Mapped[dict[str, Any]] = mapped_column("choices", default=dict)
    content_hash: Mapped[bytes | None]
    size: Mapped[int] = mapped_column(default=0)
    bytes_read: Mapped[int] = mapped_column(default=0)
    stored: Mapped[int] = mapped_column(default=0)
    duplicates: Mapped[int] = mapped_column(default=0)
    refused: Mapped[int] = mapped_column(default=0)
    warnings: Mapped[int] = mapped_column(default=0)
    # Of the `stored` posts, those that cancelling or deleting the batch removed, and those that deleting it kept.
    removed: Mapped[int] = mapped_column(server_default="0")
    kept: Mapped[int] = mapped_column(server_default="0")
    error: Mapped[str | None]
    attempts: Mapped[int] = mapped_column(default=0)  # Since the last stored chunk.
    leased_until: Mapped[datetime | None]
    stopped_by: Mapped[str | None]  # Set while a cancelled or deleted batch still has posts to remove.

    @property
    def rows_read(self) -> int:
        return self.stored + self.duplicates + self.refused


def _build_batch_key_column() -> Mapped[int]:
    return mapped_column(ForeignKey("batches.id", ondelete="CASCADE"), primary_key=True)


class UploadChunk(Base):
    """Part of an uploaded file. It is in the database so that any worker can read it, and is deleted once read."""

    __tablename__ = "upload_chunks"

    batch_id: Mapped[int] = _build_batch_key_column()
    number: Mapped[int] = mapped_column(primary_key=True)
    data: Mapped[bytes]


class RowIssue(Base):
    """The reason for rejecting a row, or the warning on a stored one. It contains no value from the row."""

    __tablename__ = "row_problems"

    batch_id: Mapped[int] = _build_batch_key_column()
    position: Mapped[int] = mapped_column(primary_key=True)
    line: Mapped[int]
    refused: Mapped[bool]
    reason: Mapped[str]
