"""One author's posts on one source over time. Recent posts are compared only with that author's earlier ones."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import select
from sqlalchemy.orm import Session

from app.accounts.permissions import Actor
from app.audit.enums import AuditEvent
from app.audit.service import record_event
from app.classifier.labels import REQUIRED_SIGNALS, Lane
from app.core.errors import NotFoundError
from app.insights.schemas import FLAG_SIGNALS
from app.insights.statistics import Proportion, compute_fisher_p_value
from app.policy.schemas import SourceRules
from app.policy.service import load_policy
from app.posts.authors import build_same_author_filters, get_post_author
from app.posts.models import Post
from app.posts.queries import POSTED_AT, get_post
from app.screenings.models import Screening
from app.screenings.queries import build_current_screening_join

MAX_TIMELINE_POSTS = 200
MIN_COMPARISON_POSTS = 15
HIGH_SCORE_THRESHOLD = 0.5
_MIN_RECENT_POSTS, _MAX_RECENT_POSTS = 5, 20
_MIN_DIFFERENCE, _SIGNIFICANCE_LEVEL = 0.3, 0.025


class TimelinePoint(NamedTuple):
    id: int
    posted_at: datetime
    edits_id: int | None
    # By signal. Empty if the post is unscreened or unreadable, or if its screening is of a reporter's words.
    scores: dict[str, float]


class TrendChange(NamedTuple):
    """The recent and the earlier posts whose score for `signal` reached HIGH_SCORE_THRESHOLD."""

    signal: str
    recent: Proportion
    earlier: Proportion

    @property
    def is_increase(self) -> bool:
        return self.recent.fraction > self.earlier.fraction

    @property
    def is_significant(self) -> bool:
        if self.recent.total_count + self.earlier.total_count < MIN_COMPARISON_POSTS:
            return False
        if not (self.recent.total_count and self.earlier.total_count):
            return False
        higher, lower = (self.recent, self.earlier) if self.is_increase else (self.earlier, self.recent)
        is_large = higher.fraction - lower.fraction >= _MIN_DIFFERENCE
        return is_large and compute_fisher_p_value(higher, lower) < _SIGNIFICANCE_LEVEL


@dataclass(frozen=True, slots=True)
class TrendComparison:
    recent: Sequence[TimelinePoint]
    earlier: Sequence[TimelinePoint]
    changes: list[TrendChange]


@dataclass(frozen=True, slots=True)
class Timeline:
    post: Post  # The post that the timeline was opened from.
    author_name: str | None
    points: list[TimelinePoint]  # Oldest first.
    is_truncated: bool
    comparison: TrendComparison | None  # None below MIN_COMPARISON_POSTS.

    @property
    def displayed_signals(self) -> list[str]:
        """The signals that every model has, and each other one on which some post scores high."""
        return [
            signal
            for signal in FLAG_SIGNALS
            if signal in REQUIRED_SIGNALS or _count_high_scores(self.points, signal).positive_count
        ]


def get_author_timeline(db: Session, actor: Actor, post_id: int, audit_action: str = "timeline") -> Timeline:
    """Return the timeline of the author of `post_id`, and log the view."""
    post = get_post(db, post_id)
    author = get_post_author(post)
    if author is None:
        raise NotFoundError(f"Post {post_id} has no author, so it has no timeline.")
    if not load_policy(db, SourceRules).is_timeline_allowed(post.source):
        raise NotFoundError("An admin has turned author timelines off for this source.")
    author_name = author.name or author.id
    record_event(
        db,
        AuditEvent.AUTHOR_VIEW,
        actor.name,
        case=post.id,
        action=audit_action,
        batch=post.batch_id,
        erasable={"author": author_name, "source": post.source},
    )
    all_points = _list_latest_points(db, post, MAX_TIMELINE_POSTS + 1)
    points = all_points[-MAX_TIMELINE_POSTS:]
    return Timeline(post, author_name, points, len(all_points) > len(points), compare_recent_posts(points))


def compare_recent_posts(points: Sequence[TimelinePoint]) -> TrendComparison | None:
    """Compare the latest fifth of `points` with the rest. Of an edited post, only the last version counts."""
    edited_ids = {point.edits_id for point in points}
    scored_points = [point for point in points if point.scores and point.id not in edited_ids]
    if len(scored_points) < MIN_COMPARISON_POSTS:
        return None
    recent_count = min(max(len(scored_points) // 5, _MIN_RECENT_POSTS), _MAX_RECENT_POSTS)
    earlier, recent = scored_points[:-recent_count], scored_points[-recent_count:]
    changes = (
        TrendChange(signal, _count_high_scores(recent, signal), _count_high_scores(earlier, signal))
        for signal in FLAG_SIGNALS
    )
    return TrendComparison(recent, earlier, [change for change in changes if change.is_significant])


def _list_latest_points(db: Session, post: Post, limit: int) -> list[TimelinePoint]:
    """Return the latest `limit` posts by the author of `post`, oldest first."""
    select_latest_ids = select(Post.id).order_by(POSTED_AT.desc(), Post.id.desc()).limit(limit)
    post_ids = [
        post_id
        for author_filter in build_same_author_filters(db, post)
        for post_id in db.scalars(select_latest_ids.where(author_filter))
    ]
    signal_columns = [getattr(Screening, signal) for signal in FLAG_SIGNALS]
    statement = (
        select(Post.id, POSTED_AT, Post.edits_id, Screening.lane, Screening.is_from_report, *signal_columns)
        .outerjoin(Screening, build_current_screening_join())
        .where(Post.id.in_(post_ids))
    )
    points = []
    for post_id, posted_at, edits_id, lane, is_from_report, *values in db.execute(statement):
        scores = {signal: score for signal, score in zip(FLAG_SIGNALS, values, strict=True) if score is not None}
        is_scored = lane != Lane.UNREADABLE and not is_from_report
        points.append(TimelinePoint(post_id, posted_at, edits_id, scores if is_scored else {}))
    return sorted(points, key=lambda point: (point.posted_at, point.id))[-limit:]


def _count_high_scores(points: Sequence[TimelinePoint], signal: str) -> Proportion:
    """Points that a model without `signal` scored are left out of both counts."""
    scores = [point.scores[signal] for point in points if signal in point.scores]
    return Proportion(sum(score >= HIGH_SCORE_THRESHOLD for score in scores), len(scores))
