"""Fault injection: several processes share a private Postgres server, which crashes."""

import os
import shutil
import socket
import subprocess
import tempfile

import pytest
from sqlalchemy import func, select

from app.core.heartbeats import Heartbeat
from testkit.cluster import LoadGenerator, assert_no_data_loss, query_scalar
from testkit.processes import wait_until
from tests.support.databases import POSTGRES_URL, reset_engine


@pytest.fixture
def pg_ctl(override_settings):
    if not (POSTGRES_URL and shutil.which("pg_ctl")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Needs TEST_POSTGRES_URL, and pg_ctl on PATH")
    owner = "postgres" if os.geteuid() == 0 else None  # Postgres will not run as root.
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as directory:
        if owner:
            shutil.chown(directory, owner)

        def run_pg_ctl(*arguments):
            command = ["pg_ctl", "-D", "data", "-l", "log", "--silent", *arguments]
            subprocess.run(command, cwd=directory, user=owner, check=True)

        run_pg_ctl("initdb", "-o", "--auth trust --username postgres --encoding UTF8 --no-sync")
        run_pg_ctl("start", "-o", f"-p {port} -k {directory} -c fsync=off")
        override_settings(database_url=f"postgresql://postgres@127.0.0.1:{port}/postgres")
        reset_engine()
        yield run_pg_ctl
        reset_engine()
        run_pg_ctl("stop", "-m", "immediate")


def test_concurrently_started_processes_survive_postgres_crash(pg_ctl, cluster):
    for name in ("a", "b"):
        cluster.add_server(f"web-{name}", "--no-worker")
        cluster.add_worker(f"worker-{name}")
    cluster.wait_until_ready()
    wait_until(lambda: query_scalar(select(func.count(Heartbeat.worker))) == 2)
    with LoadGenerator(cluster.urls.values(), moderator_count=4).run() as load:
        load.wait_for_progress()
        pg_ctl("stop", "-m", "immediate")
        wait_until(lambda: load.statuses[503] >= 10)
        pg_ctl("restart")
        load.wait_for_progress()
    assert_no_data_loss(load)
    assert load.statuses[500] == 0
    assert [name for name, process in cluster.processes.items() if process.poll() is not None] == []
