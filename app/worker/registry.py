"""Every job type and periodic task. Each has its own threads, so that none waits for a slower one."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from app.batches.tasks import discard_uploads, import_next_batch
from app.core.jobs import JobType
from app.explanations.tasks import generate_next_narrative, highlight_next_case, highlight_opened_case
from app.notifications.tasks import delete_old_deliveries, deliver_due_webhooks
from app.operations.tasks.temporary_copies import delete_abandoned_copies
from app.privacy.tasks.batches import delete_next_batch_chunk
from app.privacy.tasks.retention import apply_retention
from app.privacy.tasks.scrubbing import run_periodic_scrub
from app.review.tasks import run_review_maintenance, send_urgent_case_alerts
from app.screenings.tasks import screen_batch_posts, screen_live_posts
from app.tuning.tasks.refits import run_next_refit
from app.tuning.tasks.rescreens import run_next_rescreen_chunk


class JobDefinition(NamedTuple):
    run: Callable[[], bool]
    thread_count: int = 1
    poll_seconds: float = 0.25


class PeriodicTask(NamedTuple):
    run: Callable[[], object]
    interval_seconds: float


def build_job_registry(should_stop: Callable[[], bool]) -> dict[JobType, JobDefinition]:
    """Return the jobs in pipeline order. Each `run` does one unit of work, and returns whether it found any."""
    return {
        JobType.READ_BATCH: JobDefinition(partial(import_next_batch, should_stop), thread_count=2),
        JobType.CLEAR_BATCH: JobDefinition(delete_next_batch_chunk, poll_seconds=1),
        JobType.SCORE_LIVE: JobDefinition(screen_live_posts, thread_count=2, poll_seconds=0.05),
        # One thread keeps the cores busy while the other is in the database.
        JobType.SCORE_BATCH: JobDefinition(screen_batch_posts, thread_count=2),
        JobType.HIGHLIGHT_NOW: JobDefinition(highlight_opened_case, poll_seconds=0.1),
        JobType.HIGHLIGHT: JobDefinition(highlight_next_case),
        JobType.NARRATE: JobDefinition(generate_next_narrative, thread_count=2),
        JobType.DELIVER: JobDefinition(deliver_due_webhooks, thread_count=2),
        JobType.REFIT: JobDefinition(run_next_refit, poll_seconds=1),
        JobType.RESCREEN: JobDefinition(run_next_rescreen_chunk, poll_seconds=1),
    }


PERIODIC_TASKS = [
    PeriodicTask(send_urgent_case_alerts, 5),
    PeriodicTask(run_review_maintenance, 60),
    PeriodicTask(run_periodic_scrub, 60),
    PeriodicTask(delete_abandoned_copies, 60),
    PeriodicTask(apply_retention, 3600),
    PeriodicTask(discard_uploads, 3600),
    PeriodicTask(delete_old_deliveries, 3600),
]
