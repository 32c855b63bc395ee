"""The order in which posts are screened: weighted fair queueing.

Jobs are divided into flows. A batch is one flow. A source's live posts form separate flows by size class and by age.
Each job gets a finish tag, which is its start tag plus its cost, and starts where the previous job of its flow
finishes. An idle flow starts level with the head of the queue. Workers take jobs in ascending order of finish tag, so
each flow gets an equal share of characters, and a backlog in one flow does not delay another.
"""

from bisect import bisect_left
from collections.abc import Mapping
from datetime import timedelta
from typing import Any

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from app.core.clock import get_utc_now
from app.core.db import build_insert
from app.core.jobs import JobType, enqueue_on_commit
from app.parsers import IncomingPost
from app.posts.bulk_insert import insert_rows
from app.posts.models import ScreeningJob

MAX_SHORT_POST_CHARACTERS = 10_000
_SIZE_CLASS_LIMITS = (1_000, MAX_SHORT_POST_CHARACTERS)
_FIXED_COST_CHARACTERS = 100
# A live post that is dated further back than this is part of a backfill, and its flow gets a smaller share.
_BACKFILL_AGE = timedelta(days=1)
_BACKFILL_COST_FACTOR = 10


def enqueue_screenings(
    db: Session, posts: Mapping[int, IncomingPost], *, batch_id: int | None, is_first_screening: bool = True
) -> None:
    """Queue `posts`, keyed by post id. A job that exists keeps its position, unless a live post promotes it."""
    if not posts:
        return
    is_live = batch_id is None
    statement = build_insert(ScreeningJob)
    positions = {name: statement.excluded[name] for name in ("live", "queued_at", "flow", "start_tag", "finish_tag")}
    # Postgres locks the existing row even if `where` fails, so a worker that is completing it sees this transaction.
    statement = statement.on_conflict_do_update(
        index_elements=["post_id"], set_=positions, where=statement.excluded.live & ~ScreeningJob.live
    )
    shared_values = {"live": is_live, "batch_id": batch_id if is_first_screening else None, "queued_at": get_utc_now()}
    insert_rows(db, statement, [row | shared_values for row in _assign_tags(db, posts, batch_id)])
    enqueue_on_commit(db, JobType.SCORE_LIVE if is_live else JobType.SCORE_BATCH)


def _assign_tags(db: Session, posts: Mapping[int, IncomingPost], batch_id: int | None) -> list[dict[str, Any]]:
    queue_head = select(ScreeningJob.start_tag).filter_by(live=batch_id is None).order_by(ScreeningJob.finish_tag)
    virtual_time = db.scalar(queue_head.limit(1)) or 0
    last_tag_by_flow: dict[str, int] = {}
    rows = []
    for post_id, post in sorted(posts.items()):
        flow, cost_factor = _classify_live_post(post) if batch_id is None else (f"batch {batch_id}", 1)
        if flow not in last_tag_by_flow:
            last_tag = db.scalar(select(func.max(ScreeningJob.finish_tag)).filter_by(flow=flow))
            last_tag_by_flow[flow] = max(last_tag or 0, virtual_time)
        character_count = len(post.text) + len(post.report_reason or "")
        start_tag = last_tag_by_flow[flow]
        last_tag_by_flow[flow] += (character_count + _FIXED_COST_CHARACTERS) * cost_factor
        tags = {"flow": flow, "start_tag": start_tag, "finish_tag": last_tag_by_flow[flow]}
        rows.append({"post_id": post_id, "character_count": character_count, **tags})
    return rows


def _classify_live_post(post: IncomingPost) -> tuple[str, int]:
    """Return the flow of `post` and the factor on its cost."""
    size_class = bisect_left(_SIZE_CLASS_LIMITS, len(post.text) + len(post.report_reason or ""))
    # A report carries the date of the original post, but has only just been made.
    if post.created_at and not post.reported and get_utc_now() - post.created_at > _BACKFILL_AGE:
        return f"backfill {size_class} {post.source}", _BACKFILL_COST_FACTOR
    return f"live {size_class} {post.source}", 1
