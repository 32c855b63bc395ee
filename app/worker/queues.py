"""Huey's queues, one for each job type. A task carries no data: it makes a worker look for rows that need work."""

import logging
from collections.abc import Callable
from functools import cache
from threading import Lock
from typing import Any

from huey import Huey, PostgresHuey, SqliteHuey
from huey.serializer import JSONSerializer
from sqlalchemy import URL, event, func, select
from sqlalchemy.orm import Session

from app.core.db import begin_transaction, get_database_url
from app.core.jobs import JobType, pop_pending_job_types

logger = logging.getLogger(__name__)

_HUEY_SCHEMA_LOCK_ID = 2
_open_lock = Lock()


class JobQueue:
    def __init__(self, job_type: JobType, database_url: URL) -> None:
        self.huey = _create_huey(job_type, database_url)
        self.run_job: Callable[[], bool]  # Set in a worker. Other processes only enqueue.
        self._enqueue_task = self.huey.task(name=job_type.value)(self._run_task)

    def enqueue_unless_pending(self) -> None:
        """A task that has not started will see the new rows, so one is enough."""
        if not self.huey.pending_count():
            self._enqueue_task()

    def _run_task(self) -> None:
        if self.run_job():
            self.enqueue_unless_pending()


def get_job_queue(job_type: JobType) -> JobQueue:
    with _open_lock:
        return _open_job_queue(job_type, get_database_url())


def dispatch_job(job_type: JobType) -> None:
    """Enqueue a task. A failure is only logged: the rows are committed, and the next sweep finds them."""
    try:
        get_job_queue(job_type).enqueue_unless_pending()
    except Exception:
        logger.exception("Could not enqueue a %s task.", job_type)


def dispatch_pending_jobs(db: Session) -> None:
    if not db.in_nested_transaction():
        for job_type in pop_pending_job_types(db):
            dispatch_job(job_type)


def install_enqueue_listener() -> None:
    """Make every commit in this process dispatch the jobs that were passed to `enqueue_on_commit`."""
    if not event.contains(Session, "after_commit", dispatch_pending_jobs):
        event.listen(Session, "after_commit", dispatch_pending_jobs)


@cache
def _open_job_queue(job_type: JobType, database_url: URL) -> JobQueue:
    return JobQueue(job_type, database_url)


def _create_huey(job_type: JobType, database_url: URL) -> Huey:
    options: dict[str, Any] = {"results": False, "serializer": JSONSerializer()}
    if database_url.get_backend_name() == "sqlite":
        # In the application's own file, Huey would deadlock with the application's transactions.
        return SqliteHuey(job_type.value, filename=f"{database_url.database}-jobs", fsync=False, cache_mb=1, **options)
    dsn = database_url.set(drivername="postgresql").render_as_string(hide_password=False)
    with begin_transaction() as db:
        # Huey creates its tables here, which fails if two processes do so at once.
        db.execute(select(func.pg_advisory_xact_lock(_HUEY_SCHEMA_LOCK_ID)))
        # Blocking reads would need a second connection for every thread.
        return PostgresHuey(job_type.value, dsn=dsn, blocking=False, connect_timeout=10, **options)
