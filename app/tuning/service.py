"""Writes of the tuning package: changing the model in use, and starting and cancelling runs."""

from collections.abc import Mapping
from typing import Any

from sqlalchemy import func, select, update
from sqlalchemy.orm import Session

from app.audit.enums import AuditEvent
from app.audit.service import SYSTEM_ACTOR_NAME, record_event
from app.core.db import build_insert
from app.core.errors import AppError, ConflictError
from app.core.jobs import JobType, enqueue_on_commit
from app.posts.models import Post
from app.screenings.active_model import get_base_model, get_current_tuning
from app.screenings.models import Screening, Tuning
from app.screenings.queries import build_current_screening_join
from app.tuning.enums import TuningChange, TuningRunState
from app.tuning.models import LastBaseModel, Refit, Rescreen, TuningRun
from app.tuning.queries import (
    build_rescreen_conditions,
    count_training_decisions,
    get_previous_refit_id,
    get_promotion_blocked_reason,
    get_refit,
)
from app.tuning.schemas import RescreenFilter
from app.tuning.thresholds import build_threshold_overrides, get_shipped_thresholds

MIN_REFIT_DECISIONS = 50
MAX_REFIT_DECISIONS = 2000
_STALE_TUNING_MESSAGE = "The model or its thresholds changed after you opened this page. Look at it again."


def set_thresholds(
    db: Session, actor_name: str, requested: Mapping[str, float], expected_number: int | None = None
) -> Tuning:
    """Change the thresholds in `requested`. Raise ConflictError if the current tuning is not `expected_number`."""
    current, shipped = _get_expected_tuning(db, expected_number), get_shipped_thresholds()
    overrides = build_threshold_overrides({**current.thresholds, **requested})
    before, after = shipped | current.thresholds, shipped | overrides
    changes = {key: {"from": before[key], "to": after[key]} for key in shipped if before[key] != after[key]}
    if not changes:
        return current
    return _append_tuning(
        db, actor_name, TuningChange.THRESHOLDS, current, current.refit_id, overrides, changes=changes
    )


def accept_shipped_model(db: Session, actor_name: str) -> None:
    """Record that an admin has seen that an earlier model's tuning no longer applies. This ends the notice."""
    current = get_current_tuning(db)
    if current.number == 0:
        _append_tuning(db, actor_name, TuningChange.THRESHOLDS, current, None, {}, changes={})


def promote_refit(db: Session, actor_name: str, refit_id: int) -> Tuning:
    current, refit = get_current_tuning(db), get_refit(db, refit_id)
    if reason := get_promotion_blocked_reason(db, refit):
        raise ConflictError(f"Refit {refit.id} cannot be promoted. {reason}")
    details = {"learned_from": refit.decision_count, "comparison": refit.comparison}
    return _append_tuning(db, actor_name, TuningChange.PROMOTED, current, refit.id, current.thresholds, **details)


def rollback_refit(
    db: Session, actor_name: str, *, to_shipped: bool = False, expected_number: int | None = None
) -> Tuning:
    """Restore the heads that the last promotion replaced, or the shipped ones. Thresholds do not change."""
    current = _get_expected_tuning(db, expected_number)
    if current.refit_id is None:
        raise ConflictError("The shipped heads are in use, so there is nothing to roll back.")
    refit_id = None if to_shipped else get_previous_refit_id(db, current)
    return _append_tuning(db, actor_name, TuningChange.ROLLED_BACK, current, refit_id, current.thresholds)


def record_base_model_change(db: Session) -> None:
    """Write one log entry when a worker starts with other model files than the previous worker had."""
    version = get_base_model().version
    db.execute(build_insert(LastBaseModel).values(id=1, version=version).on_conflict_do_nothing())
    previous_version = db.scalar(select(LastBaseModel.version))
    if previous_version == version:
        return
    statement = update(LastBaseModel).filter_by(version=previous_version).values(version=version)
    if db.scalar(statement.returning(LastBaseModel.id)):
        details = {"from": previous_version, "to": version}
        record_event(db, AuditEvent.MODEL, SYSTEM_ACTOR_NAME, action=TuningChange.BASE_MODEL, details=details)


def create_refit(db: Session, actor_name: str, *, keeps_risk: bool = False) -> Refit:
    if (count := count_training_decisions(db, MAX_REFIT_DECISIONS)) < MIN_REFIT_DECISIONS:
        raise AppError(f"A refit needs {MIN_REFIT_DECISIONS} decisions to learn from, and there are {count}.")
    refit = _create_run(db, Refit, started_by=actor_name, keeps_risk=keeps_risk)
    details = {"refit": refit.id, "keeps_risk": keeps_risk}
    record_event(db, AuditEvent.MODEL, actor_name, action="refit", details=details)
    enqueue_on_commit(db, JobType.REFIT)
    return refit


def create_rescreen(db: Session, actor_name: str, filters: RescreenFilter) -> Rescreen:
    version = get_current_tuning(db).version
    post_count, min_id, max_id = db.execute(
        select(func.count(), func.min(Post.id), func.max(Post.id))
        .join(Screening, build_current_screening_join())
        .where(*build_rescreen_conditions(filters, version))
    ).one()
    if not post_count:
        raise AppError(f"There is nothing to screen again: no post matches, or version {version} screened them all.")
    rescreen = _create_run(
        db,
        Rescreen,
        started_by=actor_name,
        filters=filters.model_dump(),
        post_count=post_count,
        lowest_id=min_id,
        cursor_id=max_id + 1,
    )
    details = filters.model_dump(include={"since", "until"})
    details |= {"rescreen": rescreen.id, "posts": post_count, "version": version}
    erasable = {"source": filters.source}  # A source can be a file's name, which may identify a person.
    record_event(
        db, AuditEvent.MODEL, actor_name, action="rescreen", batch=filters.batch, details=details, erasable=erasable
    )
    enqueue_on_commit(db, JobType.RESCREEN)
    return rescreen


def cancel_rescreen(db: Session, actor_name: str, rescreen_id: int) -> None:
    cancel_run(db, Rescreen, rescreen_id)
    record_event(db, AuditEvent.MODEL, actor_name, action="rescreen_cancelled", details={"rescreen": rescreen_id})


def cancel_run(db: Session, run_type: type[TuningRun], run_id: int) -> None:
    statement = update(run_type).filter_by(id=run_id, running=True).values(state=TuningRunState.CANCELLED, running=None)
    if not db.scalar(statement.returning(run_type.id)):
        raise ConflictError(f"{run_type.__name__} {run_id} is not running.")


def _create_run[Run: TuningRun](db: Session, run_type: type[Run], **values: Any) -> Run:
    run = db.scalar(build_insert(run_type).values(**values).on_conflict_do_nothing().returning(run_type))
    if run is None:
        raise ConflictError(f"A {run_type.__name__.lower()} is already running. Wait for it, or cancel it.")
    return run


def _get_expected_tuning(db: Session, expected_number: int | None) -> Tuning:
    current = get_current_tuning(db)
    if expected_number not in (None, current.number):
        raise ConflictError(_STALE_TUNING_MESSAGE)
    return current


def _append_tuning(
    db: Session,
    actor_name: str,
    change: TuningChange,
    current: Tuning,
    refit_id: int | None,
    thresholds: Mapping[str, float],
    **details: Any,
) -> Tuning:
    """Insert the tuning after `current`. The primary key lets only one of two concurrent changes succeed."""
    statement = build_insert(Tuning).values(
        base=current.base,
        number=current.number + 1,
        refit_id=refit_id,
        heads=select(Refit.heads).where(Refit.id == refit_id).scalar_subquery(),
        thresholds=thresholds,
        change=change,
        changed_by=actor_name,
    )
    tuning = db.scalar(statement.on_conflict_do_nothing().returning(Tuning))
    if tuning is None:
        raise ConflictError(_STALE_TUNING_MESSAGE)
    details = {"from": current.version, "to": tuning.version, "refit": refit_id, **details}
    record_event(db, AuditEvent.MODEL, actor_name, action=change, details=details)
    return tuning
