"""Stores screenings."""

from collections.abc import Collection, Mapping

from sqlalchemy import delete, literal, select
from sqlalchemy.orm import Session

from app.classifier.verdict import Verdict
from app.core.db import build_insert
from app.posts.models import Post, ScreeningJob
from app.screenings.models import Screening


def store_screenings(
    db: Session, model_version: str, verdicts: Mapping[int, Verdict], report_based_ids: Collection[int] = ()
) -> list[Screening]:
    """Store `verdicts`, keyed by post id. Idempotent: only the transaction that deletes a post's job stores one."""
    deleted_jobs = delete(ScreeningJob).where(ScreeningJob.post_id.in_(verdicts))
    post_ids = db.connection().scalars(deleted_jobs.returning(ScreeningJob.post_id)).all()
    screenings = [
        _build_screening(post_id, model_version, verdicts[post_id], is_from_report=post_id in report_based_ids)
        for post_id in sorted(post_ids)
    ]
    db.add_all(screenings)
    db.flush()
    return screenings


def create_rescreen_jobs(db: Session, post_ids: Collection[int]) -> set[int]:
    """Create the jobs that `store_screenings` needs. Return their post ids, omitting erased and queued posts."""
    posts = select(Post.id, literal(False)).where(Post.id.in_(post_ids)).order_by(Post.id)
    statement = build_insert(ScreeningJob).from_select(
        ["post_id", "live"], posts.with_for_update(read=True, key_share=True)
    )
    return set(db.connection().scalars(statement.on_conflict_do_nothing().returning(ScreeningJob.post_id)))


def _build_screening(post_id: int, model_version: str, verdict: Verdict, *, is_from_report: bool) -> Screening:
    return Screening(
        post_id=post_id,
        model_version=model_version,
        lane=verdict.lane,
        flag=verdict.flag,
        confidence=verdict.confidence,
        label=verdict.label,
        is_imminent=verdict.imminent,
        other_flags=list(verdict.other_flags) or None,
        language=verdict.language,
        is_from_report=is_from_report,
        scores=verdict.scores,
        **verdict.signals,
    )
