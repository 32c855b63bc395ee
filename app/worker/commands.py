"""`screener worker`."""

import os
import signal
import time
from threading import Event, Thread

import click

_PARENT_POLL_SECONDS = 0.5


@click.command("worker")
@click.option("--parent", "parent_pid", type=int, hidden=True, help="Stop when the process with this id has exited.")
def start_worker(parent_pid: int | None) -> None:
    """Screen, explain and notify in the background. Start as many as you like."""
    stop_event = Event()
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signal_number, lambda *_: stop_event.set())
    if parent_pid:
        Thread(target=_stop_when_orphaned, args=(parent_pid, stop_event), daemon=True).start()

    from app.core.logging import configure_logging
    from app.core.migrations import run_migrations
    from app.operations.tasks.shutdown import close_database
    from app.worker.queues import install_enqueue_listener
    from app.worker.runner import run_worker

    configure_logging()
    run_migrations()
    install_enqueue_listener()
    run_worker(stop_event)
    close_database()


def _stop_when_orphaned(parent_pid: int, stop_event: Event) -> None:
    while os.getppid() == parent_pid:
        time.sleep(_PARENT_POLL_SECONDS)
    stop_event.set()
