"""Screening in the running app: a real server, a real worker, and the public API."""

import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import cycle, islice
from pathlib import Path

import click
import httpx2

from app.core.db import begin_transaction
from app.core.heartbeats import list_running_workers
from benchmarks.common import Server, compute_percentile, get_peak_memory_mb, serve, use_temporary_installation
from benchmarks.screening.results import results_option, save_result
from benchmarks.screening.samples import posts_argument, sample_texts, write_posts
from benchmarks.screening.scoring import time_score_command, time_startup

database_option = click.option("--database-url", help="An empty database. Default: a temporary SQLite file.")


@click.command("upload")
@posts_argument
@click.option("--count", default=3000)
@database_option
@results_option
def benchmark_upload(posts_path: Path, count: int, database_url: str | None, results_path: Path) -> None:
    """Time an upload until every post is screened, and `screener score` without its start-up."""
    texts = sample_texts(posts_path, "all", count)
    command_seconds = time_score_command(texts) - time_startup()
    with _run_app(database_url) as (server, _, data_directory):
        api = server.create_api_client("admin")
        posts_file = write_posts(data_directory / "posts.jsonl", texts)
        start = time.perf_counter()
        batch_url = _upload_batch(api, posts_file)
        _wait_until(lambda: api.get(batch_url).json()["state"] == "done", 0.25)
        seconds = time.perf_counter() - start
        assert api.get(batch_url).json()["screened"] == len(texts)
    rates = {"rate": len(texts) / seconds, "command_rate": len(texts) / command_seconds}
    save_result(results_path, f"upload/{_get_database_name(database_url)}", post_count=len(texts), **rates)


@click.command("behind-batch")
@posts_argument
@click.option("--batch-size", default=100_000)
@click.option("--count", default=100, help="Live posts, sent one at a time once the batch is accepted.")
@database_option
@results_option
def benchmark_live_posts(
    posts_path: Path, batch_size: int, count: int, database_url: str | None, results_path: Path
) -> None:
    """Measure the latency of screening a live post and of highlighting an opened case, during a batch."""
    texts = sample_texts(posts_path, "all")
    with _run_app(database_url) as (server, worker_pid, data_directory):
        api, pages = server.create_api_client("admin"), server.create_page_client("moderator")
        batch_url = _upload_batch(
            api, write_posts(data_directory / "posts.jsonl", list(islice(cycle(texts[:-count]), batch_size)))
        )
        lane_seconds = [_time_until_screened(api, text) for text in texts[-count:]]
        highlight_seconds = [
            _time_until_highlighted(api, pages, case_id) for case_id in _list_unexplained_cases(api, count // 5)
        ]
        assert api.get(batch_url).json()["state"] != "done"
        save_result(
            results_path,
            f"behind-batch/{_get_database_name(database_url)}",
            batch_size=batch_size,
            post_count=count,
            lane_seconds=[compute_percentile(lane_seconds, percent) for percent in (50, 95, 100)],
            highlight_seconds=[compute_percentile(highlight_seconds, percent) for percent in (50, 95, 100)],
            worker_memory_mb=get_peak_memory_mb(worker_pid),
        )


def _time_until_screened(api: httpx2.Client, text: str) -> float:
    time.sleep(0.15)
    start = time.perf_counter()
    case_id = api.post("/api/v1/posts", json={"posts": [{"text": text}]}).json()["posts"][0]["case"]
    _wait_until(lambda: api.get(f"/api/v1/posts/{case_id}").json()["status"] != "received")
    return time.perf_counter() - start


def _list_unexplained_cases(api: httpx2.Client, count: int) -> list[int]:
    posts = (api.get(f"/api/v1/posts/{case_id}").json() for case_id in range(1, 20 * count))
    return list(islice((post["case"] for post in posts if post["flag"] and not post["highlights"]), count))


def _time_until_highlighted(api: httpx2.Client, pages: httpx2.Client, case_id: int) -> float:
    start = time.perf_counter()
    pages.get(f"/cases/{case_id}").raise_for_status()
    _wait_until(lambda: api.get(f"/api/v1/posts/{case_id}").json()["highlights"] is not None)
    return time.perf_counter() - start


@contextmanager
def _run_app(database_url: str | None) -> Iterator[tuple[Server, int, Path]]:
    command = [sys.executable, "-m", "app", "worker"]
    with (
        use_temporary_installation(database_url) as data_directory,
        serve() as server,
        subprocess.Popen(command, cwd=data_directory) as worker,
    ):
        try:
            _wait_until(_has_worker)
            time.sleep(5)  # The worker imports shap as it starts.
            yield server, worker.pid, data_directory
        finally:
            worker.terminate()


def _has_worker() -> bool:
    with begin_transaction() as db:
        return bool(list_running_workers(db))


def _upload_batch(api: httpx2.Client, posts_file: Path) -> str:
    with posts_file.open("rb") as content:
        response = api.post("/api/v1/batches", files={"file": content}).raise_for_status()
    return f"/api/v1/batches/{response.json()['batch']}"


def _wait_until(predicate: Callable[[], bool], poll_interval: float = 0.03) -> None:
    deadline = time.monotonic() + 1800
    while not predicate():
        if time.monotonic() > deadline:
            raise click.ClickException("Timed out after 1,800 seconds while waiting for the worker.")
        time.sleep(poll_interval)


def _get_database_name(database_url: str | None) -> str:
    return "Postgres" if database_url and database_url.startswith("postgres") else "SQLite"
