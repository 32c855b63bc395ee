"""Job types, and how a service requests a job without importing the worker.

Database rows are the source of truth: a lost task only delays its work until the next sweep.
"""

from enum import StrEnum
from weakref import WeakKeyDictionary

from sqlalchemy.orm import Session


class JobType(StrEnum):
    READ_BATCH = "read_batch"
    CLEAR_BATCH = "clear_batch"
    SCORE_LIVE = "score_live"
    SCORE_BATCH = "score_batch"
    HIGHLIGHT = "highlight"
    HIGHLIGHT_NOW = "highlight_now"
    NARRATE = "narrate"
    DELIVER = "deliver"
    REFIT = "refit"
    RESCREEN = "rescreen"


_pending_job_types: WeakKeyDictionary[Session, set[JobType]] = WeakKeyDictionary()


def enqueue_on_commit(db: Session, job_type: JobType) -> None:
    """Enqueue a task once `db` commits, in a process that has called `worker.queues.install_enqueue_listener`."""
    _pending_job_types.setdefault(db, set()).add(job_type)


def pop_pending_job_types(db: Session) -> set[JobType]:
    return _pending_job_types.pop(db, set())
