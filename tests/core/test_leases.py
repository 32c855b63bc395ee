from dataclasses import replace
from datetime import timedelta

import pytest
from sqlalchemy import select

from app.core.clock import freeze_time, get_utc_now
from app.core.heartbeats import list_running_workers, record_heartbeat
from app.core.leases import compute_backoff, is_due
from app.posts.models import ScreeningJob
from app.screenings.jobs import SCREENING_LEASES
from testkit.posts import make_post
from testkit.processes import wait_until


@pytest.mark.parametrize(
    ("offset_seconds", "max_delay_seconds", "expected"),
    [(-1, 0, True), (30, 0, False), (90, 0, True), (3000, 3600, False), (86_400, 3600, True)],
)
def test_is_due_accepts_past_and_implausibly_distant_times(offset_seconds, max_delay_seconds, expected):
    due_at = get_utc_now() + timedelta(seconds=offset_seconds)
    assert is_due(due_at, timedelta(seconds=max_delay_seconds)) is expected


def test_compute_backoff_doubles_up_to_max_delay():
    delays = [compute_backoff(attempt, timedelta(seconds=3), timedelta(seconds=20)) for attempt in (1, 2, 3, 4, 500)]
    assert [delay.seconds for delay in delays] == [3, 6, 12, 20, 20]


def test_acquire_skips_leased_row_until_lease_expires(db, advance_clock):
    post_id = make_post(db)
    assert SCREENING_LEASES.acquire(db, [post_id]).attempt == 1
    assert SCREENING_LEASES.acquire(db, [post_id]) is None
    advance_clock(seconds=21)
    assert SCREENING_LEASES.acquire(db, [post_id]).attempt == 2


def test_acquire_takes_row_leased_by_clock_that_ran_ahead(db):
    post_id = make_post(db)
    with freeze_time(get_utc_now() + timedelta(days=1)):
        SCREENING_LEASES.acquire(db, [post_id])
    assert SCREENING_LEASES.acquire(db, [post_id]).attempt == 2


def test_acquire_next_follows_candidate_order(db):
    post_ids = [make_post(db), make_post(db)]
    candidates = select(ScreeningJob.post_id).order_by(ScreeningJob.post_id.desc())
    assert [SCREENING_LEASES.acquire_next(db, candidates).id for _ in post_ids] == post_ids[::-1]
    assert SCREENING_LEASES.acquire_next(db, candidates) is None


def test_lease_cannot_write_after_another_worker_acquires_row(db, advance_clock):
    post_id = make_post(db)
    expired_lease = SCREENING_LEASES.acquire(db, [post_id])
    advance_clock(seconds=21)
    current_lease = SCREENING_LEASES.acquire(db, [post_id])
    assert not expired_lease.renew(db)
    assert not expired_lease.release(db)
    assert current_lease.renew(db)


def test_release_makes_row_available_after_retry_delay(db, advance_clock):
    leases = replace(SCREENING_LEASES, max_retry_delay=timedelta(hours=1))
    post_id = make_post(db)
    leases.acquire(db, [post_id]).release(db, retry_delay=timedelta(minutes=30))
    advance_clock(minutes=29)
    assert leases.acquire(db, [post_id]) is None
    advance_clock(minutes=2)
    assert leases.acquire(db, [post_id]) is not None


def test_keep_alive_renews_lease(db):
    lease = replace(SCREENING_LEASES, duration=timedelta(seconds=0.2)).acquire(db, [make_post(db)])
    db.commit()
    initial_expiry = lease.expires_at
    with lease.keep_alive():
        wait_until(lambda: db.scalar(select(ScreeningJob.leased_until)) > initial_expiry)
    assert lease.release(db)


def test_list_running_workers_ignores_heartbeat_from_clock_that_ran_ahead(db):
    with freeze_time(get_utc_now() + timedelta(days=1)):
        record_heartbeat(db, "v1")
    assert list_running_workers(db) == []
    record_heartbeat(db, "v1")
    assert len(list_running_workers(db)) == 1
