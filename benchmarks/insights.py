"""Measures the load time of the dashboard and of an author's timeline, by default with a million posts."""

import random
from collections.abc import Sequence
from datetime import timedelta
from types import SimpleNamespace
from typing import Any

from sqlalchemy import Row, false, insert, select
from sqlalchemy.orm import Session

from app.classifier.labels import FLAGS, NONE, SIGNALS, Lane
from app.core.clock import freeze_time, get_utc_now
from app.core.db import begin_transaction
from app.posts.models import Post
from app.review.models import Case, Decision, SecondReview
from app.review.rollups import (
    increment_decision_counters,
    increment_screening_counters,
    increment_second_review_counters,
)
from app.rollups.service import record_volumes
from benchmarks.common import (
    compute_percentile,
    create_argument_parser,
    measure_latencies_ms,
    print_table,
    serve,
    use_temporary_installation,
)
from benchmarks.seed import PROLIFIC_AUTHOR, seed_database

DAY_COUNT = 365
PENDING_SECOND_REVIEW_COUNT = 1000


def seed_counters(post_count: int) -> None:
    """Write a year of rollup counters, which `seed_database` bypasses.

    Labels and waiting times are random, which yields more distinct counters to read than a real team would.
    """
    with begin_transaction() as db:
        if db.scalar(select(SecondReview.case_id).limit(1)):
            return
        case_rows = db.execute(select(Case.screening_id, Case.lane, Case.flag).filter_by(status="decided")).all()
        select_latest = select(Case.id, -Case.rank, false()).filter_by(status="decided").order_by(Case.rank)
        db.execute(
            insert(SecondReview).from_select(
                ["case_id", "rank", "is_urgent"], select_latest.limit(PENDING_SECOND_REVIEW_COUNT)
            )
        )
    rng = random.Random(1)
    for days_ago in range(DAY_COUNT):
        with freeze_time(get_utc_now() - timedelta(days=days_ago)), begin_transaction() as db:
            _seed_daily_counters(db, rng, post_count // DAY_COUNT, case_rows[days_ago::DAY_COUNT])


def _seed_daily_counters(db: Session, rng: random.Random, post_count: int, case_rows: Sequence[Row[Any]]) -> None:
    screenings: list[Any] = [
        SimpleNamespace(
            post_id=0, lane=Lane.CLEAR, is_from_report=False, signals={signal: rng.random() ** 8 for signal in SIGNALS}
        )
        for _ in range(post_count)
    ]
    increment_screening_counters(db, screenings, queued_post_ids=())
    record_volumes(db, screened=post_count, queued=[row.flag for row in case_rows])
    decided = []
    for row in case_rows:
        opened_at = get_utc_now() - timedelta(seconds=rng.lognormvariate(7, 2))
        case = Case(lane=row.lane, flag=row.flag, opened_at=opened_at, sample_share=None if row.flag else 0.01)
        label, first_label = rng.choices([*FLAGS, NONE], k=2)
        decision = Decision(
            **row._asdict(), label=label, first_label=first_label, was_late=rng.random() < 0.1, created_at=get_utc_now()
        )
        decided.append((case, decision))
    increment_decision_counters(db, decided)
    for _, decision in decided[::10]:
        increment_second_review_counters(db, decision)


def main() -> None:
    parser = create_argument_parser(__doc__)
    parser.add_argument("--posts", type=int, default=1_000_000)
    parser.add_argument("--times", type=int, default=20)
    options = parser.parse_args()
    with use_temporary_installation(options.database_url):
        seed_database(options.posts)
        seed_counters(options.posts)
        with begin_transaction() as db:
            prolific_post_id = db.scalar(select(Post.id).filter_by(author=PROLIFIC_AUTHOR, source="forum").limit(1))
            case_ids = list(db.scalars(select(Case.id).where(Case.author != PROLIFIC_AUTHOR).limit(options.times + 1)))
        path_factories = {
            **{f"Dashboard, {days} days": lambda days=days: f"/insights?days={days}" for days in (30, 90, 365)},
            "Timeline, a different author each time": lambda: f"/cases/{case_ids.pop()}/timeline",
            "Timeline, the author of one post in fifty": lambda: f"/cases/{prolific_post_id}/timeline",
            f"Header counts, with {PENDING_SECOND_REVIEW_COUNT:,} second reviews waiting": lambda: "/queue/counts",
        }
        with serve() as server, server.create_page_client("moderator") as client:
            rows = []
            for title, get_path in path_factories.items():
                durations = measure_latencies_ms(
                    lambda get_path=get_path: client.get(get_path()).raise_for_status(), options.times
                )
                rows.append((title, compute_percentile(durations, 50), compute_percentile(durations, 95)))
    print_table(("Page", "Median, ms", "95th percentile, ms"), rows)


if __name__ == "__main__":
    main()
