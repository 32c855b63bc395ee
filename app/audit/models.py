"""Tables of the audit package."""

from sqlalchemy import ForeignKey, Index, Text, column, table, text
from sqlalchemy.orm import Mapped, mapped_column

from app.core.column_types import Base, build_partial_index_options

FILTER_COLUMNS = ("action", "flag", "batch", "account", "event")

# The columns of `posts` that a decision's digest covers. The posts package imports this one, so it cannot be imported.
POSTS_TABLE = table("posts", *map(column, ("id", "source", "external_id", "author", "text")))


def _build_filter_index(column_name: str) -> Index:
    """The index covers every filter column, so that any combination of filters needs no table lookup."""
    # SQLite would not use a partial index on a column that is never null.
    condition = None if column_name in ("account", "event") else text(f"{column_name} IS NOT NULL")
    other_columns = (other for other in FILTER_COLUMNS if other != column_name)
    return Index(
        f"ix_log_{column_name}", column_name, "time", "entry", *other_columns, **build_partial_index_options(condition)
    )


class LogEntry(Base):
    """Every column is in the hash, and holds exactly the text that was hashed."""

    __tablename__ = "log"
    __table_args__ = (Index("ix_log_time", "time", "entry"), *map(_build_filter_index, FILTER_COLUMNS))

    entry: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    time: Mapped[str] = mapped_column(Text().with_variant(Text(collation="C"), "postgresql"))
    event: Mapped[str]
    account: Mapped[str]
    case_id: Mapped[int | None] = mapped_column(index=True)  # No foreign keys: the log outlives the rows that it names.
    action: Mapped[str | None]
    flag: Mapped[str | None]
    batch: Mapped[int | None]
    facts: Mapped[str]
    note_digest: Mapped[str | None]
    scores_digest: Mapped[str | None]
    quotes_digest: Mapped[str | None]
    hash: Mapped[str]


class LogValues(Base):
    """The erasable values of an entry, each as JSON beside its salt."""

    __tablename__ = "log_values"
    __table_args__ = (Index("ix_log_values_post", "post_id", "entry"),)

    entry: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    # No cascade: deleting values without `record_removal` would break verification.
    post_id: Mapped[int | None] = mapped_column(ForeignKey("posts.id"))
    note: Mapped[str | None]
    scores: Mapped[str | None]
    quotes: Mapped[str | None]
    note_salt: Mapped[str | None]
    scores_salt: Mapped[str | None]
    quotes_salt: Mapped[str | None]


class LogHead(Base):
    """One row: the last entry. Writers lock it, and verification uses it to detect a truncated log."""

    __tablename__ = "log_head"

    id: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    entry: Mapped[int]
    hash: Mapped[str]
