"""Finds the faults that leave posts unseen, or erased text on disk."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import NamedTuple

from sqlalchemy import select
from sqlalchemy.orm import Session

from app.audit.enums import AuditEvent
from app.audit.queries import get_latest_entry_number
from app.core.clock import get_utc_now
from app.core.heartbeats import list_running_workers
from app.core.leases import is_due
from app.posts.queries import get_oldest_unscreened_at
from app.privacy.residual_data import ResidualDataStatus, get_entry_time, get_residual_data_status
from app.screenings.models import Screening
from app.sources.queries import list_sources
from app.tuning.queries import is_previous_tuning_inactive

# A worker that starts together with the web process needs this long to load its model.
WORKER_STARTUP_GRACE_PERIOD = timedelta(seconds=30)
MAX_LIVE_SCREENING_DELAY = timedelta(minutes=5)
# A large batch can take hours, so its posts are late only after a day, or when no post at all is being screened.
MAX_BATCH_SCREENING_DELAY = timedelta(days=1)
MAX_SCRUB_DELAY = timedelta(hours=1)

_WORKER_STATUS_PATH = "/admin/explanations"


class Alarm(NamedTuple):
    key: str
    title: str
    advice: str
    path: str
    repeat_interval: timedelta = timedelta(hours=1)


def list_active_alarms(db: Session, server_started_at: datetime | None = None) -> list[Alarm]:
    """Alarms about screening are left out for WORKER_STARTUP_GRACE_PERIOD after `server_started_at`."""
    is_starting = server_started_at and not _has_elapsed(WORKER_STARTUP_GRACE_PERIOD, server_started_at)
    screening_alarms = () if is_starting else _iter_screening_alarms(db)
    return [*screening_alarms, *_iter_source_alarms(db), *_iter_residual_data_alarms(db)]


def list_admin_notices(db: Session) -> list[Alarm]:
    """Return the warnings that appear only in the admins' banner, and are not sent to contacts."""
    # The heartbeats name the model, so that the web process need not load it.
    base_versions = {worker.model_version.partition(".")[0] for worker in list_running_workers(db)}
    if not any(is_previous_tuning_inactive(db, version) for version in base_versions):
        return []
    advice = "The thresholds or the refit that were chosen for the previous model do not apply to this one."
    return [Alarm("tuning", "The model has changed", advice, "/admin/sensitivity")]


def _iter_screening_alarms(db: Session) -> Iterator[Alarm]:
    if not list_running_workers(db):
        advice = "Posts are stored, but none is screened until the operator starts one."
        yield Alarm("worker", "No worker is running", advice, _WORKER_STATUS_PATH)
    elif _is_live_screening_late(db) or _is_batch_screening_late(db):
        advice = "Nobody can see the risk in a post until it is screened. Check the workers' log, or add workers."
        yield Alarm("unscreened", "Posts are waiting too long to be screened", advice, _WORKER_STATUS_PATH)


def _is_live_screening_late(db: Session) -> bool:
    queued_at = get_oldest_unscreened_at(db, is_live=True)
    return queued_at is not None and _has_elapsed(MAX_LIVE_SCREENING_DELAY, queued_at)


def _is_batch_screening_late(db: Session) -> bool:
    queued_at = get_oldest_unscreened_at(db, is_live=False)
    if queued_at is None or not _has_elapsed(MAX_LIVE_SCREENING_DELAY, queued_at):
        return False
    screened_at = db.scalar(select(Screening.created_at).order_by(Screening.id.desc()).limit(1))
    is_stalled = screened_at is None or _has_elapsed(MAX_LIVE_SCREENING_DELAY, screened_at)
    return is_stalled or _has_elapsed(MAX_BATCH_SCREENING_DELAY, queued_at)


def _iter_source_alarms(db: Session) -> Iterator[Alarm]:
    for source in list_sources(db):
        hours = source.inactivity_threshold_hours
        if source.last_event_at and _has_elapsed(timedelta(hours=hours), source.last_event_at):
            title = f"Nothing from {source.name} for over {hours} h"
            if source.last_event_at > get_utc_now():
                title = f"Nothing from {source.name} since the clock was set back"
            yield Alarm(f"source {source.id}", title, "Check that its webhook is still on.", "/admin/sources")


def _iter_residual_data_alarms(db: Session) -> Iterator[Alarm]:
    status = get_residual_data_status(db)
    if not status.advice:
        return
    erased_at = get_entry_time(db, get_latest_entry_number(db, [AuditEvent.ERASURE]))
    if status is ResidualDataStatus.UNTIL_COMPACTED or _has_elapsed(MAX_SCRUB_DELAY, erased_at):
        yield Alarm("erased text", "Erased text is still on disk", status.advice, "/admin/privacy", timedelta(days=1))


def _has_elapsed(duration: timedelta, since: datetime) -> bool:
    """Also true if `since` is more than a minute in the future, because the real elapsed time is then unknown."""
    return is_due(since + duration, max_delay=duration)
