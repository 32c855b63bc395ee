"""The behaviour of a real server process on a full disk and at shutdown."""

import resource
import shutil
import sqlite3
from contextlib import closing

import httpx2
import pytest

from app.core.db import get_database_url
from testkit.processes import run_server
from testkit.users import create_source_token
from tests.support.databases import reset_engine, sqlite_only

needs_prlimit = pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="Needs Linux")


@pytest.fixture
def server(database, tmp_path):
    """A server process with `.client`, which keeps its connection alive and has a source's token."""
    headers = {"Authorization": f"Bearer {create_source_token('forum')}"}
    reset_engine()
    with (
        run_server(tmp_path / "server.log", "serve", "--no-worker") as process,
        httpx2.Client(base_url=process.url, headers=headers, trust_env=False, timeout=60) as process.client,
    ):
        yield process


def submit_post(server):
    return server.client.post("/api/v1/posts", json={"posts": [{"text": "A post."}]})


def test_readyz_succeeds_with_working_database(anonymous_client):
    assert anonymous_client.get("/readyz").json() == {"status": "ready"}


def set_file_size_limit(server, size):
    resource.prlimit(server.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))


@sqlite_only
@needs_prlimit
def test_readyz_fails_while_disk_is_full(database, server):
    assert server.client.get("/readyz").status_code == 200
    set_file_size_limit(server, 0)
    assert server.client.get("/readyz").status_code == 503
    set_file_size_limit(server, resource.RLIM_INFINITY)
    assert server.client.get("/readyz").status_code == 200


@sqlite_only
@needs_prlimit
def test_database_error_keeps_connection_open(database, server):
    submit_post(server).raise_for_status()
    set_file_size_limit(server, 0)
    responses = [submit_post(server) for _ in range(5)]
    assert {response.status_code for response in responses} == {503}
    assert len({response.extensions["network_stream"] for response in responses}) == 1


@sqlite_only
def test_sigterm_leaves_all_data_in_database_file(database, server, tmp_path):
    submit_post(server).raise_for_status()
    server.terminate()
    assert server.wait() == 0
    file_copy = shutil.copy(get_database_url().database, tmp_path / "copy.db")
    with closing(sqlite3.connect(file_copy)) as connection:
        assert connection.execute("SELECT text FROM posts").fetchall() == [("A post.",)]
