"""Fault injection: killed processes, a full disk, a corrupt model and unresponsive remote servers."""

import os
import random
import resource
import shutil
import signal
import time

import httpx2
import pytest
from sqlalchemy import func, select, update

from app.batches.models import Batch
from app.core.db import begin_transaction
from app.core.heartbeats import Heartbeat
from app.core.resources import MODELS_DIRECTORY
from app.notifications.enums import WebhookTopic
from app.notifications.models import Delivery
from app.notifications.service import add_webhook
from app.posts.models import ScreeningJob
from app.screenings.models import Screening
from testkit.cluster import LoadGenerator, assert_no_data_loss, query_scalar
from testkit.processes import wait_until
from testkit.users import create_user_token, make_user
from tests.support.databases import sqlite_only


def expire_job_leases():
    """Avoid waiting for a killed worker's leases to expire."""
    with begin_transaction() as db:
        db.execute(update(Batch).values(leased_until=None))
        db.execute(update(ScreeningJob).values(leased_until=None))


def test_sigkill_during_batch_loses_no_data(database, cluster):
    cluster.add_server("web", "--no-worker")
    cluster.add_worker("worker")
    cluster.wait_until_ready()
    # Mostly duplicates, so that reading takes several transactions while scoring stays short.
    lines = "".join(f'{{"id": "{index // 20}", "text": "Nice soup"}}\n' for index in range(12_000))
    headers = {"Authorization": f"Bearer {create_user_token(make_user('admin'))}"}
    upload = {"files": {"file": ("posts.jsonl", lines)}, "headers": headers, "trust_env": False, "timeout": 60}
    httpx2.post(f"{cluster.urls['web']}/api/v1/batches", **upload).raise_for_status()
    rng = random.Random(1)
    with LoadGenerator(cluster.urls.values()).run() as load:
        for process_name, column in (("worker", Batch.stored), ("worker", Screening.id), ("web", Screening.id)):
            initial_value = query_scalar(select(func.max(column)))
            wait_until(
                lambda initial_value=initial_value, column=column: (
                    query_scalar(select(func.max(column))) not in (initial_value, 0)
                    or query_scalar(select(Batch.state)) == "read"
                )
            )
            time.sleep(rng.uniform(0, 0.2))
            cluster.kill(process_name)
            if process_name == "worker":
                expire_job_leases()
            cluster.start(process_name)
        load.wait_for_progress()
    assert_no_data_loss(load)
    counts = [query_scalar(select(column)) for column in (Batch.stored, Batch.duplicates, Batch.refused)]
    assert counts == [600, 11_400, 0]


@sqlite_only
@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="Needs Linux")
def test_full_disk_loses_no_data(database, cluster):
    cluster.add_server("web", "--no-worker")
    cluster.add_worker("worker")

    def limit_file_size(size):
        for process in cluster.processes.values():
            resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    with LoadGenerator(cluster.urls.values()).run() as load:
        load.wait_for_progress()
        limit_file_size(0)
        wait_until(lambda: load.statuses[503] >= 10)
        limit_file_size(resource.RLIM_INFINITY)
        load.wait_for_progress()
    assert_no_data_loss(load)
    assert load.statuses[500] == 0


@sqlite_only
def test_corrupt_model_file_loses_no_data(database, cluster, override_settings, tmp_path):
    override_settings(model=shutil.copytree(MODELS_DIRECTORY, tmp_path / "model"))
    (weights,) = (tmp_path / "model").glob("*.onnx")
    cluster.add_server("web")
    with LoadGenerator(cluster.urls.values()).run() as load:
        load.wait_for_progress()
        backup = weights.rename(tmp_path / "backup.onnx")
        weights.write_bytes(backup.read_bytes()[:1000])
        os.kill(int(wait_until(lambda: query_scalar(select(Heartbeat.worker))).split()[-1]), signal.SIGKILL)
        wait_until(lambda: "Error: " in cluster.read_logs() and query_scalar(select(ScreeningJob.post_id).limit(1)))
        expire_job_leases()
        backup.replace(weights)
        load.wait_for_progress()
    assert_no_data_loss(load)
    assert "Traceback" not in cluster.read_logs()


@sqlite_only
def test_unresponsive_llm_and_webhook_receiver_lose_no_data(db, cluster, receiver, override_settings):
    override_settings(allow_private_webhooks=True, llm_base_url=f"http://{receiver.host}/v1")
    add_webhook(db, "admin", f"http://{receiver.host}/hook", list(WebhookTopic), with_text=False)
    db.commit()
    receiver.response_enabled.clear()
    cluster.add_server("web", "--no-worker")
    cluster.add_worker("worker")
    with LoadGenerator(cluster.urls.values()).run() as load:
        wait_until(lambda: {request.path for request in receiver.requests} == {"/hook", "/v1/chat/completions"})
        load.wait_for_progress()
    assert_no_data_loss(load)
    receiver.response_enabled.set()
    wait_until(lambda: not query_scalar(select(Delivery.id).where(Delivery.state != "delivered").limit(1)))
