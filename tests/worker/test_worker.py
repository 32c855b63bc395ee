import os
import subprocess
from pathlib import Path
from threading import Event, Thread

import pytest
from sqlalchemy import event
from sqlalchemy.orm import Session

from app.core.db import get_database_url
from app.core.heartbeats import list_running_workers
from app.core.jobs import JobType
from app.worker.consumers import create_periodic_threads
from app.worker.drain import drain_jobs
from app.worker.queues import dispatch_pending_jobs, get_job_queue, install_enqueue_listener
from app.worker.registry import PeriodicTask
from app.worker.runner import run_worker
from testkit.posts import make_post
from testkit.processes import CLI_COMMAND, wait_until
from tests.support.databases import sqlite_only
from tests.support.screenings import HIGH_RISK_TEXT, reload_screening


@pytest.fixture
def enqueue_listener():
    install_enqueue_listener()
    yield
    event.remove(Session, "after_commit", dispatch_pending_jobs)


def test_commit_enqueues_one_task(db, enqueue_listener):
    huey = get_job_queue(JobType.SCORE_LIVE).huey
    make_post(db)
    db.begin_nested().commit()
    assert huey.pending_count() == 0
    db.commit()
    make_post(db)
    db.commit()
    assert huey.pending_count() == 1


@sqlite_only
def test_unavailable_queue_loses_no_post(db, enqueue_listener, caplog):
    Path(f"{get_database_url().database}-jobs").mkdir()
    post_id = make_post(db)
    db.commit()
    assert "Could not enqueue" in caplog.text
    drain_jobs(JobType.SCORE_LIVE)
    assert reload_screening(db, post_id) is not None


def test_periodic_task_repeats_after_error_while_another_blocks():
    stop_event, calls = Event(), []

    def raise_error():
        calls.append("raise")
        raise ValueError

    def wait_for_stop():
        calls.append("block")
        stop_event.wait()

    threads = create_periodic_threads([PeriodicTask(wait_for_stop, 1), PeriodicTask(raise_error, 1)], stop_event)
    for thread in threads:
        thread.start()
    try:
        wait_until(lambda: calls.count("raise") >= 2)
        assert calls.count("block") == 1
    finally:
        stop_event.set()


def test_unresponsive_llm_blocks_neither_scoring_nor_highlights(db, llm, enqueue_listener):
    llm.response_enabled.clear()
    stop_event = Event()
    worker = Thread(target=run_worker, args=(stop_event,))
    worker.start()
    try:
        for _ in range(4):
            post_id = make_post(db, HIGH_RISK_TEXT)
            db.commit()
            wait_until(lambda post_id=post_id: (screening := reload_screening(db, post_id)) and screening.highlights)
        assert reload_screening(db, post_id).narrative is None
        llm.response_enabled.set()
        wait_until(lambda: reload_screening(db, post_id).narrative)
    finally:
        stop_event.set()
        worker.join()


@sqlite_only
def test_worker_command_finds_post_without_task_and_deregisters_on_sigterm(db, tmp_path):
    post_id = make_post(db, HIGH_RISK_TEXT)
    db.commit()
    command = [*CLI_COMMAND, "worker", "--parent", str(os.getpid())]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, cwd=tmp_path) as worker:
        try:
            wait_until(lambda: reload_screening(db, post_id) and list_running_workers(db))
        finally:
            worker.terminate()
        log = worker.stderr.read()
    assert worker.returncode == 0
    assert list_running_workers(db) == []
    assert "ERROR" not in log
    assert "kill" not in log
