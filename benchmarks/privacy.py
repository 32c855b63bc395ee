"""Erasure and retention on a filled database, and the longest time that they block another writer."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

from sqlalchemy import func, select

from app.audit.enums import AuditEvent
from app.audit.service import record_event
from app.core.clock import get_utc_now
from app.core.db import begin_transaction
from app.posts.authors import Author
from app.posts.models import Post
from app.privacy.retention import set_retention_periods
from app.privacy.tasks.erasure import erase_author_posts, erase_post_versions
from app.privacy.tasks.retention import apply_retention
from benchmarks.common import (
    PREFIX,
    create_argument_parser,
    measure_latencies_ms,
    print_table,
    use_temporary_installation,
)
from benchmarks.seed import PROLIFIC_AUTHOR, seed_database


def _write_log_entry() -> None:
    with begin_transaction() as db:
        record_event(db, AuditEvent.SIGN_IN, f"{PREFIX}writer")


def measure_removal(title: str, remove_posts: Callable[[], int]) -> tuple[str, str, float, float]:
    started_at, write_times_ms = time.perf_counter(), [0.0]
    with ThreadPoolExecutor(1) as pool:
        removal = pool.submit(remove_posts)
        while not removal.done():
            write_times_ms += measure_latencies_ms(_write_log_entry, 1, warm_up=0)
            time.sleep(0.05)
    return title, f"{removal.result():,}", time.perf_counter() - started_at, max(write_times_ms) / 1000


def main() -> None:
    parser = create_argument_parser(__doc__)
    parser.add_argument("--posts", type=int, default=200_000)
    options = parser.parse_args()
    with use_temporary_installation(options.database_url):
        seed_database(options.posts)
        with begin_transaction() as db:
            sources = select(Post.source).filter_by(author=PROLIFIC_AUTHOR).group_by(Post.source)
            source = db.scalar(sources.order_by(func.count().desc()).limit(1))
            last_post_id, oldest_received_at = db.execute(select(func.max(Post.id), func.min(Post.received_at))).one()
            days = (get_utc_now() - oldest_received_at - timedelta(days=7)).days
            set_retention_periods(db, PREFIX, days, days)
        removals = {
            "Erase a post": lambda: erase_post_versions(PREFIX, last_post_id).post_count,
            "Erase a prolific author": lambda: erase_author_posts(PREFIX, Author(source, PROLIFIC_AUTHOR)).post_count,
            "Retention, a week's posts": apply_retention,
            "Retention, nothing due": apply_retention,
        }
        header = ("Removal", "Posts", "Seconds", "A writer's longest wait, seconds")
        print_table(header, (measure_removal(title, remove_posts) for title, remove_posts in removals.items()))


if __name__ == "__main__":
    main()
