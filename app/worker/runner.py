"""Starts and stops the threads of one worker process."""

import logging
import time
from importlib import import_module
from threading import Event, Thread

from app.core.db import begin_transaction
from app.core.heartbeats import HEARTBEAT_INTERVAL_SECONDS, deregister_worker, record_heartbeat
from app.core.jobs import JobType
from app.screenings.active_model import get_active_model, get_current_tuning
from app.tuning.service import record_base_model_change
from app.worker.consumers import ErrorRateLimit, create_periodic_threads, create_worker_threads
from app.worker.queues import dispatch_job, get_job_queue
from app.worker.registry import PERIODIC_TASKS, PeriodicTask, build_job_registry

logger = logging.getLogger(__name__)

SWEEP_INTERVAL_SECONDS = 2
# Within the ten seconds that Docker allows. Interrupted work is retried when its lease expires.
SHUTDOWN_TIMEOUT_SECONDS = 8
_STOP_POLL_SECONDS = 0.1


def run_worker(stop_event: Event) -> None:
    model_version = get_active_model().version
    with begin_transaction() as db:
        record_base_model_change(db)
    logging.getLogger("huey.consumer.Worker").addFilter(ErrorRateLimit())
    threads = _create_threads(stop_event)
    for thread in threads:
        thread.start()
    logger.info("The worker is running, with model %s.", model_version)
    import_module("app.explainer.partition")  # A slow import, which would otherwise delay the first opened case.

    while not stop_event.is_set():
        time.sleep(_STOP_POLL_SECONDS)  # A signal handler sets the event, and could deadlock with `wait` here.
    deadline = time.monotonic() + SHUTDOWN_TIMEOUT_SECONDS
    for thread in threads:
        thread.join(max(0, deadline - time.monotonic()))
    with begin_transaction() as db:
        deregister_worker(db)


def sweep_job_queues() -> None:
    """Enqueue a task of every type, to find rows whose task was lost, whose lease expired or whose retry is due."""
    for job_type in JobType:
        dispatch_job(job_type)


def send_heartbeat() -> None:
    with begin_transaction() as db:
        record_heartbeat(db, get_current_tuning(db).version)


def _create_threads(stop_event: Event) -> list[Thread]:
    threads = []
    for job_type, job in build_job_registry(stop_event.is_set).items():
        queue = get_job_queue(job_type)
        queue.run_job = job.run
        threads += create_worker_threads(queue.huey, job.thread_count, job.poll_seconds, stop_event)
    own_tasks = [
        PeriodicTask(send_heartbeat, HEARTBEAT_INTERVAL_SECONDS),
        PeriodicTask(sweep_job_queues, SWEEP_INTERVAL_SECONDS),
    ]
    return threads + create_periodic_threads([*own_tasks, *PERIODIC_TASKS], stop_event)
