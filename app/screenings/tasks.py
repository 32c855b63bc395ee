"""The screening pipeline. `screen_posts` is the whole path from a stored post to its case."""

import logging
from collections.abc import Callable, Collection, Mapping
from contextlib import nullcontext
from typing import NamedTuple

from sqlalchemy import select
from sqlalchemy.orm import Session

from app.classifier.labels import Lane
from app.classifier.lanes import build_unscored_verdict
from app.classifier.model import Classifier
from app.classifier.parallel import map_parallel
from app.core.db import begin_transaction
from app.core.leases import MAX_JOB_ATTEMPTS, Lease
from app.explanations.service import enqueue_explanations
from app.parsers import IncomingPost
from app.posts.models import Post
from app.posts.scheduling import enqueue_screenings
from app.review.cases.service import open_cases
from app.review.models import Case
from app.screenings.active_model import get_active_model
from app.screenings.jobs import acquire_next_group
from app.screenings.models import Screening
from app.screenings.scoring import PostScore, score_post
from app.screenings.service import create_rescreen_jobs, store_screenings

logger = logging.getLogger(__name__)


class ScreeningResult(NamedTuple):
    screenings: list[Screening]
    cases: list[Case]  # Those that were opened or upgraded.


def screen_live_posts() -> bool:
    """Screen the next group of live posts. Return whether there was one."""
    return _screen_next_group(is_live=True)


def screen_batch_posts() -> bool:
    """Screen the next group of live posts or, if there is none, of batch posts. Return whether there was one."""
    return _screen_next_group(is_live=True) or _screen_next_group(is_live=False)


def screen_posts(
    post_ids: Collection[int],
    *,
    lease: Lease | None = None,
    is_live: bool = False,
    before_commit: Callable[[Session, ScreeningResult], object] | None = None,
) -> ScreeningResult:
    """Score posts with the active model. Then, in one transaction, store screenings, open cases and queue explanations.

    `lease` covers the posts' screening jobs. Without it this is a rescreen, which skips erased and queued posts.
    `before_commit` lets the caller record progress in the same transaction, or raise to roll it back.
    """
    with lease.keep_alive() if lease else nullcontext():
        model = get_active_model()
        with begin_transaction() as db:
            posts = _load_posts(db, post_ids)
        scores = _score_posts(model, posts, lease)

    with begin_transaction() as db:
        storable_ids = scores.keys() if lease else create_rescreen_jobs(db, scores)
        verdicts = {post_id: scores[post_id].verdict for post_id in storable_ids}
        report_based_ids = {post_id for post_id, score in scores.items() if score.is_from_report}
        screenings = store_screenings(db, model.version, verdicts, report_based_ids)
        cases = open_cases(db, screenings, has_new_reports=lease is not None)
        shown_ids = {case.screening_id for case in cases}
        enqueue_explanations(db, [screening for screening in screenings if screening.id in shown_ids], is_live=is_live)
        _requeue_newly_reported(db, {screening.post_id: posts[screening.post_id] for screening in screenings})
        result = ScreeningResult(screenings, cases)
        if before_commit:
            before_commit(db, result)
    return result


def _screen_next_group(*, is_live: bool) -> bool:
    with acquire_next_group(is_live=is_live) as lease:
        if lease:
            screen_posts(lease.attempt_by_id, lease=lease, is_live=is_live)
    return lease is not None


def _load_posts(db: Session, post_ids: Collection[int]) -> dict[int, IncomingPost]:
    rows = db.execute(select(Post.id, Post.source, Post.text, Post.report_reason).where(Post.id.in_(post_ids)))
    return {row.id: IncomingPost(row.text, row.source, report_reason=row.report_reason) for row in rows}


def _score_posts(model: Classifier, posts: Mapping[int, IncomingPost], lease: Lease | None) -> dict[int, PostScore]:
    """A post whose attempts are exhausted is not scored again: it is unreadable, and so goes to a moderator."""

    def score_by_id(post_id: int) -> PostScore:
        if lease and lease.attempt_by_id[post_id] > MAX_JOB_ATTEMPTS:
            logger.error("Case %d is unreadable: scoring it failed %d times.", post_id, MAX_JOB_ATTEMPTS)
            return PostScore(build_unscored_verdict(Lane.UNREADABLE, model.heads.signals))
        return score_post(model, posts[post_id].text, posts[post_id].report_reason)

    # Starting with the longest posts keeps every core busy until the end.
    post_ids = sorted(posts, key=lambda post_id: -len(posts[post_id].text))
    return dict(zip(post_ids, map_parallel(score_by_id, post_ids), strict=True))


def _requeue_newly_reported(db: Session, scored_posts: Mapping[int, IncomingPost]) -> None:
    """Queue the posts that received a report reason while they were being scored."""
    reported_ids = db.scalars(select(Post.id).where(Post.id.in_(scored_posts), Post.report_reason.is_not(None))).all()
    if reported_ids:
        current_posts = _load_posts(db, reported_ids)
        changed_posts = {post_id: post for post_id, post in current_posts.items() if post != scored_posts[post_id]}
        enqueue_screenings(db, changed_posts, batch_id=None)
