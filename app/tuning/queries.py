"""Reads of the tuning package: decisions and posts to train on, posts to rescreen, and the tuning history."""

import random
from collections.abc import Sequence

from sqlalchemy import ColumnElement, exists, select
from sqlalchemy.orm import Session

from app.classifier.labels import Lane
from app.core.db import build_in_clause, force_custom_plan, get_max_id
from app.core.errors import NotFoundError
from app.core.pagination import MAX_ID
from app.core.time_range import parse_time_range
from app.policy.schemas import SourceRules
from app.policy.service import load_policy
from app.posts.models import Post
from app.posts.queries import POSTED_AT
from app.review.cases.queries import IS_CURRENT_DECISION
from app.review.decisions.second_review import IS_DISPUTED
from app.review.enums import DecisionAction
from app.review.models import Case, Decision
from app.screenings.active_model import get_current_tuning
from app.screenings.models import Screening, Tuning
from app.screenings.queries import build_current_screening_join
from app.tuning.comparison import ModelComparison
from app.tuning.enums import TuningChange, TuningRunState
from app.tuning.models import Refit, TuningRun
from app.tuning.schemas import RescreenFilter, TrainingDecision

_RECENT_POST_COUNT = 50_000
_MAX_LISTED_RUNS = 5
_MAX_LISTED_TUNINGS = 20


def list_excluded_sources(db: Session) -> list[str]:
    return load_policy(db, SourceRules).excluded_sources


def count_training_decisions(db: Session, limit: int) -> int:
    """Count the distinct pairs of group and label among the newest `limit` decisions that a refit can use."""
    rows = db.execute(
        select(Case.similar_id, Decision.label)
        .select_from(Decision)
        .join(Case, IS_CURRENT_DECISION)
        .where(*_prepare_training_filters(db))
        .order_by(Decision.id.desc())
        .limit(limit)
    )
    return len(set(rows))


def list_training_decisions(db: Session, limit: int, before_id: int = MAX_ID) -> list[TrainingDecision]:
    """Return the decisions that a refit can use, newest first."""
    rows = db.execute(
        select(Decision.id, Case.similar_id, Post.text, Decision.label, Decision.flag, Decision.action)
        .select_from(Decision)
        .join(Case, IS_CURRENT_DECISION)
        .join(Post, Post.id == Case.id)
        .where(Decision.id < before_id, *_prepare_training_filters(db))
        .order_by(Decision.id.desc())
        .limit(limit)
    )
    return [TrainingDecision._make(row) for row in rows]


def sample_cleared_texts(db: Session, count: int) -> list[str]:
    """Return a random sample of the recent posts that have no case."""
    max_id = get_max_id(db, Post.id)
    recent_ids = range(max(1, max_id - _RECENT_POST_COUNT), max_id + 1)
    sampled_ids = random.Random(max_id).sample(recent_ids, min(len(recent_ids), 3 * count))
    rows = db.execute(
        select(Post.id, Post.text)
        .join(Screening, build_current_screening_join())
        .where(build_in_clause(Post.id, sampled_ids), Post.source.not_in(list_excluded_sources(db)))
        .where(~exists().where(Case.id == Post.id))
    )
    texts = dict(rows.all())
    return [texts[post_id] for post_id in sampled_ids if post_id in texts][:count]


def build_rescreen_conditions(filters: RescreenFilter, version: str) -> list[ColumnElement[bool]]:
    """Return conditions on Post and its current Screening: it matches `filters`, and `version` did not score it."""
    values_by_column = {Post.source: filters.source, Post.batch_id: filters.batch}
    return [
        Screening.model_version != version,
        *parse_time_range(filters.since, filters.until).build_conditions(POSTED_AT),
        *(column == value for column, value in values_by_column.items() if value),
    ]


def list_latest_runs[Run: TuningRun](db: Session, run_type: type[Run]) -> Sequence[Run]:
    return db.scalars(select(run_type).order_by(run_type.id.desc()).limit(_MAX_LISTED_RUNS)).all()


def get_refit(db: Session, refit_id: int) -> Refit:
    if refit := db.get(Refit, refit_id, populate_existing=True):
        return refit
    raise NotFoundError(f"Refit {refit_id} does not exist.")


def is_trained_on_excluded_source(db: Session, refit: Refit) -> bool:
    """Return whether a source that is excluded from learning now was not excluded when `refit` was fitted."""
    return not set(list_excluded_sources(db)) <= set(refit.excluded_sources)


def get_promotion_blocked_reason(db: Session, refit: Refit) -> str | None:
    current = get_current_tuning(db)
    if refit.state != TuningRunState.DONE:
        return "It has not been fitted."
    if refit.id == current.refit_id:
        return "It is already in use."
    if reason := ModelComparison.model_validate(refit.comparison).blocked_reason:
        return reason
    if refit.compared_with != current.version:
        return "The model or its thresholds have changed since it was compared. Refit again."
    if is_trained_on_excluded_source(db, refit):
        return "A source has been kept out of learning since it was fitted. Refit again."
    return None


def get_previous_refit_id(db: Session, current: Tuning) -> int | None:
    """Return the id of the refit that `current`'s refit replaced, or None if it replaced the shipped heads."""
    previous_number = (
        select(Tuning.number - 1)
        .filter_by(base=current.base, refit_id=current.refit_id, change=TuningChange.PROMOTED)
        .order_by(Tuning.number.desc())
        .limit(1)
        .correlate(None)
        .scalar_subquery()
    )
    return db.scalar(select(Tuning.refit_id).where(Tuning.base == current.base, Tuning.number == previous_number))


def list_tuning_history(db: Session) -> Sequence[Tuning]:
    """Return the latest changes for every base model, newest first."""
    return db.scalars(select(Tuning).order_by(Tuning.changed_at.desc()).limit(_MAX_LISTED_TUNINGS)).all()


def is_previous_tuning_inactive(db: Session, base_version: str) -> bool:
    """Return whether the latest tuning changed another base model, and `base_version` has never been tuned."""
    latest = db.scalar(select(Tuning).order_by(Tuning.changed_at.desc()).limit(1))
    if latest is None or latest.version == latest.base:
        return False
    return not db.scalar(select(exists().where(Tuning.base == base_version)))


def _prepare_training_filters(db: Session) -> list[ColumnElement[bool]]:
    """Return conditions on a case and its current decision, and make Postgres plan them for their own values.

    Where decisions are much alike, a generic plan expects no row to match, and scans the whole table.
    """
    force_custom_plan(db)
    return [
        Case.source.not_in(list_excluded_sources(db)),
        Decision.lane != Lane.UNREADABLE,
        ~IS_DISPUTED,
        # The flag came from a reporter's words, so the decision may say nothing about the post's own text.
        ~exists().where(Screening.id == Decision.screening_id, Screening.is_from_report),
        # A bulk dismissal says nothing about its posts, which were mostly unread.
        Decision.bulk.is_(None) | (Decision.action != DecisionAction.DISMISS),
    ]
