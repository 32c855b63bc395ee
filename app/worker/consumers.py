"""Threads that run Huey's workers and scheduler.

Huey's `Consumer` serves one queue and takes over the process's signals, so its parts are run here instead.
"""

import logging
import time
from collections.abc import Sequence
from datetime import datetime
from threading import Event, Thread
from typing import Any

from huey import Huey, MemoryHuey
from huey.consumer import Scheduler, Worker

from app.worker.registry import PeriodicTask

_SCHEDULER_INTERVAL_SECONDS = 1
_PERIODIC_POLL_SECONDS = 0.25
_MIN_ERROR_LOG_INTERVAL_SECONDS = 5


class ErrorRateLimit(logging.Filter):
    """Drops repeated errors. Huey logs one for each poll while its storage is unreachable."""

    _next_log_time = 0.0

    def filter(self, record: logging.LogRecord) -> bool:
        is_allowed = time.monotonic() >= self._next_log_time
        if is_allowed:
            self._next_log_time = time.monotonic() + _MIN_ERROR_LOG_INTERVAL_SECONDS
        return is_allowed


class _IntervalSchedule:
    """Due at once, and then `interval_seconds` after each run ends. Unlike a crontab, it ignores the wall clock."""

    def __init__(self, task: PeriodicTask) -> None:
        self._task = task
        self._next_run_time = 0.0

    def claim_run(self, _timestamp: datetime) -> bool:
        is_due = time.monotonic() >= self._next_run_time
        if is_due:
            self._next_run_time = float("inf")
        return is_due

    def run_task(self) -> None:
        try:
            self._task.run()
        finally:
            # The scheduler notices a due task up to one tick late.
            self._next_run_time = time.monotonic() + self._task.interval_seconds - _SCHEDULER_INTERVAL_SECONDS


def create_worker_threads(huey: Huey, thread_count: int, poll_seconds: float, stop_event: Event) -> list[Thread]:
    options = {"default_delay": poll_seconds, "max_delay": poll_seconds, "backoff": 1}
    return [_create_thread(Worker(huey, stop_event, **options), stop_event) for _ in range(thread_count)]


def create_periodic_threads(tasks: Sequence[PeriodicTask], stop_event: Event) -> list[Thread]:
    """Their queue is in memory, since every worker process runs every periodic task. Each task has a thread."""
    huey = MemoryHuey("periodic", results=False)
    for task in tasks:
        schedule = _IntervalSchedule(task)
        huey.periodic_task(schedule.claim_run, name=task.run.__name__)(schedule.run_task)
    scheduler = Scheduler(huey, stop_event, _SCHEDULER_INTERVAL_SECONDS, periodic=True)
    scheduler.periodic_task_seconds = _SCHEDULER_INTERVAL_SECONDS
    worker_threads = create_worker_threads(huey, len(tasks), _PERIODIC_POLL_SECONDS, stop_event)
    return [_create_thread(scheduler, stop_event), *worker_threads]


def _create_thread(process: Any, stop_event: Event) -> Thread:
    def run_until_stopped() -> None:
        while not stop_event.is_set():
            process.loop()

    return Thread(target=run_until_stopped, name=f"{process.huey.name} {process.process_name}", daemon=True)
