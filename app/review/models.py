"""Tables of the review package."""

from collections.abc import Collection
from datetime import datetime
from typing import Any

from sqlalchemy import ColumnElement, Dialect, ForeignKey, Index, Text, TypeDecorator, false, text, type_coerce
from sqlalchemy.orm import Mapped, mapped_column

from app.classifier.labels import SUICIDE, Lane
from app.core.clock import get_utc_now
from app.core.column_types import Base, build_partial_index_options
from app.review.enums import CaseStatus, RiskSeverity


def _build_partial_index(name: str, *columns: str, where: str) -> Index:
    return Index(name, *columns, **build_partial_index_options(text(where)))


class FlagList(TypeDecorator[tuple[str, ...]]):
    """Flags stored as ",suicide,threat,". Unlike JSON, text can be part of a B-tree index on Postgres."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: tuple[str, ...] | None, dialect: Dialect) -> str:
        return f",{','.join(value)}," if value else ""

    def process_result_value(self, value: str | None, dialect: Dialect) -> tuple[str, ...]:
        return tuple(value.strip(",").split(",")) if value else ()


class Case(Base):
    """The review state of a post, keyed by the post's id. A cleared post has no case."""

    __tablename__ = "cases"
    __table_args__ = (
        # Covers every column that lists filter on, so a rare value costs at most one index-only scan.
        Index(
            "ix_cases_list",
            *("status", "rank", "id", "lane", "flag", "other_flags", "live", "reason", "batch_id", "source"),
            *("posted_at", "similar_id", "burst_id"),
        ),
        Index("ix_cases_waiting", "lane", "live", "status", "opened_at"),
        Index("ix_cases_author", "author", "status", "rank", "id"),
        _build_partial_index("ix_cases_author_id", "author_id", "status", "rank", "id", where="author_id IS NOT NULL"),
        _build_partial_index(
            "ix_cases_suicide_waiting", "lane", "live", "status", "flag", "opened_at", where="flag = 'suicide'"
        ),
        Index("ix_cases_similar", "similar_id", "status"),
        Index("ix_cases_burst", "burst_id", "status"),
        Index("ix_cases_batch", "batch_id", "lane", "flag", "is_imminent"),
        _build_partial_index("ix_cases_claimed", "claimed_by", where="claimed_by IS NOT NULL"),
        _build_partial_index("ix_cases_escalated", "status", "rank", "id", where="escalated_at IS NOT NULL"),
        _build_partial_index("ix_cases_decided", "decided_at", where="decided_at IS NOT NULL"),
        _build_partial_index("ix_cases_held", "status", "rank", "id", where="held_at IS NOT NULL"),
    )

    id: Mapped[int] = mapped_column(ForeignKey("posts.id", ondelete="CASCADE"), primary_key=True, autoincrement=False)
    # The screening that the moderator is shown. A later, less severe screening does not replace it.
    screening_id: Mapped[int] = mapped_column(ForeignKey("screenings.id", ondelete="CASCADE"), index=True)
    status: Mapped[str] = mapped_column(default=CaseStatus.OPEN)
    rank: Mapped[int]  # The sort key within a status, ascending. See cases/ranking.py.
    round: Mapped[int] = mapped_column(default=1)  # Incremented on reopen or upgrade, so a stale form fails.
    lane: Mapped[str]
    flag: Mapped[str | None]
    other_flags: Mapped[tuple[str, ...]] = mapped_column(FlagList, server_default="")
    confidence: Mapped[float | None]
    is_imminent: Mapped[bool] = mapped_column(server_default=false())
    live: Mapped[bool]
    reason: Mapped[str]
    watch_term: Mapped[str | None]
    sample_share: Mapped[float | None]  # The sampling probability, used to weight the case in statistics.
    opened_at: Mapped[datetime] = mapped_column(default=get_utc_now)  # The time target counts from here.
    upgraded_at: Mapped[datetime | None]

    # Copied from the post, so that lists need no join.
    source: Mapped[str]
    author: Mapped[str | None]
    author_id: Mapped[str | None]
    batch_id: Mapped[int | None]
    posted_at: Mapped[datetime]

    # The id of the first case in each group. An ungrouped case has its own id.
    similar_id: Mapped[int]
    burst_id: Mapped[int]

    claimed_by: Mapped[int | None] = mapped_column(ForeignKey("users.id"))
    claimed_at: Mapped[datetime | None]
    claimed_until: Mapped[datetime | None]
    escalated_at: Mapped[datetime | None]
    held_at: Mapped[datetime | None]
    # Copied from the decision of the current round.
    action: Mapped[str | None]
    decided_at: Mapped[datetime | None]

    @property
    def flags(self) -> tuple[str, ...]:
        """The main flag, then the others."""
        return (self.flag, *self.other_flags) if self.flag else ()

    @property
    def has_suicide_risk(self) -> bool:
        return SUICIDE in self.flags

    @property
    def is_possible_risk(self) -> bool:
        """Whether the case is in the second suicide tier, which has its own rank and time target."""
        return self.lane == Lane.REVIEW and self.flag == SUICIDE

    @property
    def severity(self) -> RiskSeverity | None:
        if self.is_imminent:
            return RiskSeverity.IMMINENT
        if self.lane == Lane.URGENT and self.flag == SUICIDE:
            return RiskSeverity.STATED_RISK
        return RiskSeverity.POSSIBLE_RISK if self.has_suicide_risk else None

    def is_avoided_by(self, avoided_flags: Collection[str]) -> bool:
        """Whether an opt-out applies. Of `other_flags` only suicide counts, so a minor flag hides no urgent case."""
        return self.flag in avoided_flags or (SUICIDE in avoided_flags and self.has_suicide_risk)


def build_has_flag_filter(flag: str) -> ColumnElement[bool]:
    """Match the cases that have `flag` as their main flag or in `other_flags`. The result is never NULL."""
    other_flags = type_coerce(Case.other_flags, Text)
    # Most cases have no other flags, and testing for that first spares them the slower LIKE.
    in_other_flags = (other_flags != "") & other_flags.contains(f",{flag},", autoescape=True)
    return Case.flag.is_not_distinct_from(flag) | in_other_flags


class Decision(Base):
    """Append-only. A round has at most one decision, one second review of it, and one undo."""

    __tablename__ = "decisions"
    __table_args__ = (
        Index("ix_decisions_case", "case_id", "round"),
        Index("ix_decisions_user", "user_id", "id"),
        _build_partial_index("ix_decisions_bulk", "bulk", "id", where="bulk IS NOT NULL"),
        {"sqlite_autoincrement": True},
    )

    id: Mapped[int] = mapped_column(primary_key=True)
    case_id: Mapped[int] = mapped_column(ForeignKey("cases.id", ondelete="CASCADE"))
    round: Mapped[int]
    user_id: Mapped[int] = mapped_column(ForeignKey("users.id"))
    created_at: Mapped[datetime] = mapped_column(default=get_utc_now)
    action: Mapped[str]
    label: Mapped[str | None]  # The moderator's label: a flag, or "none".
    # What the moderator was shown.
    lane: Mapped[str]
    flag: Mapped[str | None]
    screening_id: Mapped[int]
    seconds: Mapped[float | None]  # From claim to decision; None when it was not claimed first.
    bulk: Mapped[str | None]  # Shared by the decisions of one bulk action.
    note: Mapped[str | None]
    was_late: Mapped[bool | None]  # Against the target at decision time. None if the case had no target.
    first_label: Mapped[str | None]  # Only in a second review: the label of the decision that it checks.


class SecondReview(Base):
    """A decided case that awaits a second moderator, who claims it like an open case."""

    __tablename__ = "second_reviews"

    case_id: Mapped[int] = mapped_column(ForeignKey("cases.id", ondelete="CASCADE"), primary_key=True)
    rank: Mapped[int] = mapped_column(index=True)  # Comparable with the rank of an open case.
    is_urgent: Mapped[bool]  # A live urgent case that was dismissed.


class Note(Base):
    """A user's note on a post, or an action on its case other than a decision."""

    __tablename__ = "notes"

    id: Mapped[int] = mapped_column(primary_key=True)
    post_id: Mapped[int] = mapped_column(ForeignKey("posts.id", ondelete="CASCADE"), index=True)
    user_id: Mapped[int] = mapped_column(ForeignKey("users.id"))
    created_at: Mapped[datetime] = mapped_column(default=get_utc_now)
    kind: Mapped[str]
    text: Mapped[str | None]
    details: Mapped[dict[str, Any] | None]  # Further fields of its HistoryEntry.


class FollowUp(Base):
    """Open from the confirmation of a suicide risk until it has an outcome."""

    __tablename__ = "follow_ups"
    __table_args__ = (
        _build_partial_index("ix_follow_ups_due", "due_at", "id", where="closed_at IS NULL"),
        _build_partial_index("ix_follow_ups_closed", "closed_at", "id", where="closed_at IS NOT NULL"),
    )

    id: Mapped[int] = mapped_column(primary_key=True)
    case_id: Mapped[int] = mapped_column(ForeignKey("cases.id", ondelete="CASCADE"), index=True)
    flag: Mapped[str] = mapped_column(server_default="suicide")  # The confirmed flag.
    owner_id: Mapped[int | None] = mapped_column(ForeignKey("users.id"))
    created_at: Mapped[datetime] = mapped_column(default=get_utc_now)
    due_at: Mapped[datetime]
    closed_at: Mapped[datetime | None]
    closed_by: Mapped[int | None] = mapped_column(ForeignKey("users.id"))
    outcome: Mapped[str | None]
    note: Mapped[str | None]


class Skip(Base):
    __tablename__ = "skips"

    case_id: Mapped[int] = mapped_column(ForeignKey("cases.id", ondelete="CASCADE"), primary_key=True)
    user_id: Mapped[int] = mapped_column(ForeignKey("users.id"), primary_key=True)
    until: Mapped[datetime]


class GroupBucket(Base):
    """A hash by which later cases find the group of `case_id`. See cases/grouping.py."""

    __tablename__ = "group_marks"

    bucket_hash: Mapped[int] = mapped_column("mark", primary_key=True, autoincrement=False)
    case_id: Mapped[int] = mapped_column(ForeignKey("cases.id", ondelete="CASCADE"), index=True)


class CaseCountDelta(Base):
    """Changes in the number of cases of each kind, written by triggers on `cases`. Their sum is the count.

    Writers only insert rows, so they never block each other. `compact_count_deltas` merges the rows.
    """

    __tablename__ = "tallies"

    id: Mapped[int] = mapped_column(primary_key=True)
    status: Mapped[str]
    lane: Mapped[str]
    flag: Mapped[str | None]
    live: Mapped[bool]
    action: Mapped[str | None]
    change: Mapped[int]
