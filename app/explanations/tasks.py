"""Background jobs that compute highlights and generate narratives. Each returns whether it found work."""

import logging
from datetime import timedelta

from sqlalchemy.orm import Session

from app.core.db import begin_transaction
from app.core.jobs import JobType, enqueue_on_commit
from app.core.leases import MAX_JOB_ATTEMPTS, compute_backoff
from app.core.settings import get_settings
from app.explainer.highlights import compute_highlights
from app.explainer.llm_client import InvalidCompletionError, LlmError, LlmUnavailableError
from app.explainer.narrative import generate_narrative
from app.explainer.summary import select_flag_to_explain
from app.explanations.circuit_breaker import is_endpoint_paused, record_llm_result
from app.explanations.enums import ExplanationPriority
from app.explanations.jobs import MAX_RETRY_DELAY, LeasedJob, acquire_next_explanation_job
from app.posts.queries import has_waiting_posts
from app.screenings.active_model import get_active_model
from app.screenings.serialization import build_stored_verdict

logger = logging.getLogger(__name__)

# With the backoff, this is about ten hours. After that, opening the case queues the job again.
MAX_ATTEMPTS_WHILE_UNAVAILABLE = 20
# Longer than the circuit breaker's first pause, so that a post on which the endpoint fails does not block the others.
_INITIAL_RETRY_DELAY = timedelta(seconds=3)


def highlight_opened_case() -> bool:
    return _highlight_next(ExplanationPriority.OPENED)


def highlight_next_case() -> bool:
    """Highlights yield to screening: always to live posts, and to a batch unless the case is live and urgent."""
    with begin_transaction() as db:
        if has_waiting_posts(db, is_live=True):
            lowest_priority = ExplanationPriority.OPENED
        elif has_waiting_posts(db, is_live=False):
            lowest_priority = ExplanationPriority.LIVE_URGENT
        else:
            lowest_priority = ExplanationPriority.OTHER
    return _highlight_next(lowest_priority)


def generate_next_narrative() -> bool:
    if get_settings().llm_base_url is None:
        return False
    with begin_transaction() as db:
        is_paused = is_endpoint_paused(db)
    job = None if is_paused else acquire_next_explanation_job(is_highlighted=True)
    if job is None:
        return False
    if job.lease.attempt > MAX_ATTEMPTS_WHILE_UNAVAILABLE:
        with begin_transaction() as db:
            job.delete_job(db)
        return True
    try:
        with job.lease.keep_alive():
            narrative = generate_narrative(
                job.text, build_stored_verdict(job.screening), job.screening.highlights or []
            )
    except LlmError as error:
        with begin_transaction() as db:
            _retry_or_fail(db, job, error)
            record_llm_result(db, error)
    else:
        with begin_transaction() as db:
            job.update_screening(db, narrative=narrative, narrative_by="llm")
            job.delete_job(db)
            record_llm_result(db, None)
    return True


def _highlight_next(lowest_priority: ExplanationPriority) -> bool:
    job = acquire_next_explanation_job(is_highlighted=False, lowest_priority=lowest_priority)
    if job is None:
        return False
    if job.lease.attempt > MAX_JOB_ATTEMPTS:
        logger.error("Case %d gets no highlights: they failed %d times.", job.screening.post_id, MAX_JOB_ATTEMPTS)
        with begin_transaction() as db:
            job.mark_failed(db)
        return True
    with job.lease.keep_alive():
        model = get_active_model()
        flag = select_flag_to_explain(build_stored_verdict(job.screening))
        # The active model can lack a signal that the model behind this screening had.
        highlights = compute_highlights(model, job.text, flag) if flag in model.flags else []
    with begin_transaction() as db:
        job.update_screening(db, highlights=highlights)
        if get_settings().llm_base_url is None:
            job.delete_job(db)
        else:
            job.lease.release(db, highlighted=True, attempts=0)
            enqueue_on_commit(db, JobType.NARRATE)
    return True


def _retry_or_fail(db: Session, job: LeasedJob, error: LlmError) -> None:
    if isinstance(error, LlmUnavailableError):
        job.lease.release(db, retry_delay=compute_backoff(job.lease.attempt, _INITIAL_RETRY_DELAY, MAX_RETRY_DELAY))
    elif isinstance(error, InvalidCompletionError) and job.lease.attempt < MAX_JOB_ATTEMPTS:
        job.lease.release(db)
    else:
        job.mark_failed(db)
