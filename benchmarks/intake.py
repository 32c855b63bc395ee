"""Stores a batch with `screener import`, and times the queue page meanwhile. Give it an empty database."""

import random
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import orjson
from sqlalchemy import func, select

from app.core.db import begin_transaction, get_engine
from app.posts.models import Post
from benchmarks.common import (
    compute_percentile,
    create_argument_parser,
    get_peak_memory_mb,
    measure_latencies_ms,
    print_table,
    serve,
    use_temporary_installation,
)


def write_posts(path: Path, post_count: int) -> None:
    """Ids and authors in random order, which is the worst case for the indexes."""
    rng = random.Random(post_count)
    words = ["".join(rng.choices("abcdefghijklmnopqrstuvwxyz", k=rng.randint(2, 9))) for _ in range(20_000)]
    with path.open("wb") as file:
        for index in range(post_count):
            post = {
                "id": f"{rng.getrandbits(48):x}",
                "author": f"member-{rng.randrange(post_count // 10 + 1)}",
                "created_at": 1_790_000_000 + index,
                "text": " ".join(rng.choices(words, k=rng.randint(5, 75))),
            }
            file.write(orjson.dumps(post) + b"\n")


def main() -> None:
    parser = create_argument_parser(__doc__)
    parser.add_argument("--posts", type=int, default=100_000)
    options = parser.parse_args()
    with use_temporary_installation(options.database_url) as data_directory, serve() as server:
        write_posts(path := data_directory / "posts.jsonl", options.posts)
        moderator = server.create_page_client("moderator")
        moderator.get("/queue").raise_for_status()
        page_times, peak_mb, start = [], 0.0, time.perf_counter()
        with subprocess.Popen([sys.executable, "-m", "app", "import", path]) as import_process:
            while import_process.poll() is None:
                with suppress(OSError, StopIteration):  # The process has just exited.
                    peak_mb = get_peak_memory_mb(import_process.pid)
                page_times += measure_latencies_ms(lambda: moderator.get("/queue").raise_for_status(), 1, warm_up=0)
                time.sleep(0.1)
        seconds = time.perf_counter() - start
        with begin_transaction() as db:
            stored = db.scalar(select(func.count(Post.id)))
        row = (
            get_engine().dialect.name,
            f"{stored:,}",
            seconds,
            peak_mb,
            compute_percentile(page_times, 95),
            max(page_times),
        )
        print_table(("Database", "Posts stored", "Seconds", "Peak MB", "Queue page p95, ms", "Slowest, ms"), [row])


if __name__ == "__main__":
    main()
