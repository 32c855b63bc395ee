from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest
from sqlalchemy import func, select

from app.batches.models import Batch
from app.classifier.model import Classifier
from app.core.db import begin_transaction
from app.core.jobs import JobType
from app.core.leases import MAX_JOB_ATTEMPTS
from app.explanations.service import get_narrative
from app.parsers import IncomingPost
from app.posts.service import store_posts
from app.review.models import Case
from app.screenings.jobs import MAX_GROUP_CHARACTERS, MAX_GROUP_POSTS, SCREENING_LEASES, acquire_next_group
from app.screenings.models import Screening
from app.screenings.tasks import screen_batch_posts, screen_live_posts, screen_posts
from app.worker.drain import drain_jobs
from testkit.posts import make_post
from tests.support.screenings import BENIGN_TEXT, HIGH_RISK_TEXT, expire_leases, reload_screening

LONG_TEXT = "word " * 20_000


class WorkerCrash(BaseException):
    pass


def store_texts(db, texts, batch_id=None, **fields):
    posts = [IncomingPost(text, id=f"{batch_id}-{index}", **fields) for index, text in enumerate(texts)]
    post_ids = [stored.case for stored in store_posts(db, posts, batch_id=batch_id)]
    db.commit()
    return post_ids


def store_batch(db, texts):
    db.add(batch := Batch(name="posts.csv", state="read"))
    db.flush()
    return store_texts(db, texts, batch.id)


def acquire_group_ids(is_live=True):
    with acquire_next_group(is_live=is_live) as lease:
        return sorted(lease.attempt_by_id) if lease else []


@pytest.fixture
def on_screen(monkeypatch):
    """`on_screen(callback)` calls `callback(text)` while the model is scoring."""
    screen = Classifier.screen

    def install_callback(callback):
        monkeypatch.setattr(Classifier, "screen", lambda model, text: callback(text) or screen(model, text))

    return install_callback


def test_case_opens_before_highlights_exist(db):
    high_risk_id, benign_id = store_texts(db, [HIGH_RISK_TEXT, BENIGN_TEXT])
    drain_jobs(JobType.SCORE_LIVE)
    assert db.get(Case, high_risk_id).lane == "urgent"
    assert reload_screening(db, high_risk_id).highlights is None
    assert reload_screening(db, benign_id).lane == "clear"
    assert db.get(Case, benign_id) is None


def test_live_post_is_screened_before_batch(db):
    (batch_post_id,) = store_batch(db, [BENIGN_TEXT])
    (live_post_id,) = store_texts(db, [HIGH_RISK_TEXT])
    screen_batch_posts()
    assert reload_screening(db, live_post_id).lane == "urgent"
    assert reload_screening(db, batch_post_id) is None


def test_live_duplicate_promotes_batch_post(db):
    post_ids = store_batch(db, [BENIGN_TEXT] * 2)
    make_post(db, BENIGN_TEXT, id="1-1")
    db.commit()
    assert acquire_group_ids() == post_ids[1:]


def test_short_post_is_leased_before_earlier_long_posts(db):
    store_texts(db, [LONG_TEXT] * 10)
    (short_post_id,) = store_texts(db, [HIGH_RISK_TEXT])
    assert acquire_group_ids() == [short_post_id]


def test_only_one_thread_leases_long_live_posts(db):
    store_texts(db, [LONG_TEXT] * (MAX_GROUP_CHARACTERS // len(LONG_TEXT) + 2))
    with acquire_next_group(is_live=True) as long_post_lease:
        assert long_post_lease is not None
        assert acquire_group_ids() == []
    assert acquire_group_ids() != []


@pytest.mark.parametrize("backlog_fields", [{"created_at": datetime(2020, 1, 1, tzinfo=UTC)}, {"source": "busy"}])
def test_new_post_is_in_first_group_despite_backlog(db, backlog_fields):
    store_texts(db, [BENIGN_TEXT] * 1744, **backlog_fields)
    (new_post_id,) = store_texts(db, [HIGH_RISK_TEXT])
    assert new_post_id in acquire_group_ids()


def test_small_batch_shares_worker_with_earlier_large_batch(db):
    store_batch(db, [BENIGN_TEXT] * 2 * MAX_GROUP_POSTS)
    (post_id,) = store_batch(db, [HIGH_RISK_TEXT])
    assert post_id in acquire_group_ids(is_live=False)


def test_group_is_limited_by_character_count(db):
    post_ids = store_batch(db, ["x" * MAX_GROUP_CHARACTERS, BENIGN_TEXT])
    assert acquire_group_ids(is_live=False) == post_ids[:1]


def test_concurrent_workers_screen_each_post_once(db):
    post_count = len(store_batch(db, ["Nice soup"] * (MAX_GROUP_POSTS + 20)))
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(drain_jobs, [JobType.SCORE_BATCH] * 4))
    assert db.scalar(select(func.count(Screening.id))) == post_count
    assert db.scalar(select(func.count(Screening.post_id.distinct()))) == post_count


def test_post_of_crashed_worker_is_screened_after_lease_expires(db):
    post_id = make_post(db, HIGH_RISK_TEXT)
    SCREENING_LEASES.acquire(db, [post_id])
    db.commit()
    assert not screen_live_posts()
    expire_leases(db)
    drain_jobs(JobType.SCORE_LIVE)
    assert reload_screening(db, post_id).lane == "urgent"


def test_only_post_that_crashes_workers_becomes_unreadable(db, on_screen):
    def crash_on_marker(text):
        if text == "crash":
            raise WorkerCrash

    on_screen(crash_on_marker)
    post_ids = store_batch(db, [BENIGN_TEXT, "crash", HIGH_RISK_TEXT])
    for _ in range(MAX_JOB_ATTEMPTS):
        with pytest.raises(WorkerCrash):
            drain_jobs(JobType.SCORE_BATCH)
        expire_leases(db)
    drain_jobs(JobType.SCORE_BATCH)
    assert [reload_screening(db, post_id).lane for post_id in post_ids] == ["clear", "unreadable", "urgent"]
    assert db.get(Case, post_ids[1]).lane == "unreadable"


def test_later_report_reason_upgrades_case(db):
    for reason in ("Spam", HIGH_RISK_TEXT):
        (post_id,) = store_texts(db, [BENIGN_TEXT], report_reason=reason)
        drain_jobs(JobType.SCORE_LIVE)
    assert db.get(Case, post_id).lane == "urgent"
    assert "reporter’s words" in get_narrative(reload_screening(db, post_id), BENIGN_TEXT).text


def test_report_reason_that_arrives_during_scoring_is_screened(db, on_screen):
    def submit_report(_text):
        with begin_transaction() as session:
            store_texts(session, [BENIGN_TEXT], report_reason=HIGH_RISK_TEXT)

    (post_id,) = store_texts(db, [BENIGN_TEXT])
    on_screen(submit_report)
    drain_jobs(JobType.SCORE_LIVE)
    assert db.get(Case, post_id).lane == "urgent"


def test_screen_posts_without_lease_skips_queued_posts(db):
    (screened_id,) = store_texts(db, [BENIGN_TEXT])
    drain_jobs(JobType.SCORE_LIVE)
    (queued_id,) = store_texts(db, [HIGH_RISK_TEXT])
    assert [screening.post_id for screening in screen_posts([screened_id, queued_id]).screenings] == [screened_id]
