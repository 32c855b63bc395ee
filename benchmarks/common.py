"""Helpers for the benchmarks. Run each from the repository's root as `python -m benchmarks.NAME`."""

import argparse
import os
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from math import ceil
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx2
from sqlalchemy import select

from app.accounts.models import User
from app.core.db import begin_transaction, get_engine
from app.core.migrations import run_migrations
from app.core.settings import Settings, get_settings
from testkit.users import create_browser_session, create_user_token, make_user

PREFIX = "bench-"


def create_argument_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--database-url", help="A database to fill and leave filled. Default: a temporary SQLite file.")
    return parser


@contextmanager
def use_temporary_installation(database_url: str | None = None) -> Iterator[Path]:
    """Configure this process and its children with a migrated database and a temporary data directory."""
    with TemporaryDirectory(prefix="screener-benchmark-") as directory:
        for name in [name for name in os.environ if name.startswith("SCREENER_")]:
            del os.environ[name]
        os.environ.update(SCREENER_DATA_DIR=directory, SCREENER_DATABASE_URL=database_url or "")
        Settings.model_config["env_file"] = None
        get_settings.cache_clear()
        get_engine.cache_clear()
        run_migrations()
        with begin_transaction() as db:
            if db.scalar(select(User.id).where(~User.name.startswith(PREFIX)).limit(1)):
                sys.exit("The database contains real accounts. Pass a dedicated one as --database-url.")
        try:
            yield Path(directory)
        finally:
            get_engine().dispose()


@dataclass(frozen=True)
class Server:
    url: str
    pid: int

    def create_page_client(self, role: str, name: str | None = None) -> httpx2.Client:
        """Return a signed-in client that follows redirects."""
        cookies, csrf = create_browser_session(make_user(role, PREFIX + (name or role)))
        return self._create_client(cookies=cookies, headers={"X-CSRF-Token": csrf}, follow_redirects=True)

    def create_api_client(self, role: str, name: str | None = None) -> httpx2.Client:
        return self._create_client(
            headers={"Authorization": f"Bearer {create_user_token(make_user(role, PREFIX + (name or role)))}"}
        )

    def _create_client(self, **options) -> httpx2.Client:
        return httpx2.Client(base_url=self.url, timeout=120, trust_env=False, **options)


@contextmanager
def serve(*, worker: bool = False) -> Iterator[Server]:
    """Run `screener serve` on a free loopback port. Call this inside `use_temporary_installation`."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [sys.executable, "-m", "app", "serve", "--port", str(port), *([] if worker else ["--no-worker"])]
    # The data directory is the working directory, because it has no .env file.
    with subprocess.Popen(command, cwd=get_settings().data_dir, stdout=sys.stderr) as process:
        try:
            url = f"http://127.0.0.1:{port}"
            while not _is_ready(url):
                if process.poll() is not None:
                    sys.exit("The server did not start.")
                time.sleep(0.2)
            yield Server(url, process.pid)
        finally:
            process.terminate()


def _is_ready(url: str) -> bool:
    with suppress(httpx2.TransportError):
        return httpx2.get(f"{url}/readyz", trust_env=False).is_success
    return False


def measure_latencies_ms(call: Callable[[], object], times: int, warm_up: int = 1) -> list[float]:
    """Return the duration of each of `times` calls, after `warm_up` unmeasured calls."""
    latencies_ms = []
    for _ in range(warm_up + times):
        start = time.perf_counter()
        call()
        latencies_ms.append((time.perf_counter() - start) * 1000)
    return latencies_ms[warm_up:]


def compute_percentile(values: Sequence[float], percent: float) -> float:
    """Use the nearest-rank method, so that the result is one of `values`."""
    return sorted(values)[ceil(len(values) * percent / 100) - 1]


def get_peak_memory_mb(pid: int | None = None) -> float:
    """Return the peak resident memory of process `pid` (default: this one). Linux only."""
    lines = Path(f"/proc/{pid or 'self'}/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith("VmHWM")) / 1024


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print("| " + " | ".join(header) + " |\n|" + "---|" * len(header))
    for row in rows:
        print(
            "| " + " | ".join(f"{cell:,.1f}" if isinstance(cell, float) else str(cell) for cell in row) + " |",
            flush=True,
        )
