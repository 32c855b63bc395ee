from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta, timezone

import pytest
from alembic import command
from alembic.config import Config
from sqlalchemy import func, select, text

from app.batches.models import Batch
from app.core.db import begin_transaction, create_database_engine, get_database_url
from app.core.migrations import run_migrations
from app.core.resources import MIGRATIONS_DIRECTORY
from app.parsers import IncomingPost
from app.posts.models import Post, ScreeningJob
from app.posts.queries import get_oldest_unscreened_at
from app.posts.service import store_posts
from testkit.posts import make_post
from tests.support.databases import create_postgres_database, reset_engine, sqlite_only

POSTED_AT = datetime(2026, 3, 1, 9, 30, tzinfo=UTC)


def is_duplicate(db, batch_id=None, **fields):
    return store_posts(db, [IncomingPost("i want to die", author="sam", **fields)], batch_id=batch_id)[0].duplicate


def test_post_without_id_is_duplicate_only_at_same_time(db):
    assert not is_duplicate(db, created_at=POSTED_AT)
    assert is_duplicate(db, created_at=POSTED_AT.astimezone(timezone(timedelta(hours=2))))
    assert not is_duplicate(db, created_at=POSTED_AT + timedelta(days=60))


def test_undated_live_post_without_id_is_duplicate_only_on_same_day(db, time_machine):
    time_machine.move_to(POSTED_AT)
    assert not is_duplicate(db)
    time_machine.shift(timedelta(hours=1))
    assert is_duplicate(db)
    time_machine.shift(timedelta(days=60))
    assert not is_duplicate(db)


def test_undated_batch_row_without_id_stays_duplicate(db, advance_clock):
    db.add(Batch(id=1, name="posts.txt", state="read"))
    db.flush()
    assert not is_duplicate(db, batch_id=1)
    advance_clock(days=60)
    assert is_duplicate(db, batch_id=1)


def test_post_without_id_by_namesake_is_not_duplicate(db):
    assert [is_duplicate(db, author_id=author_id, created_at=POSTED_AT) for author_id in "12"] == [False, False]


def test_report_reasons_accumulate_without_repeats(db):
    for reason in ("Spam", "Worrying", "Spam"):
        post_id = make_post(db, id="1", report_reason=reason)
    assert db.get(Post, post_id).report_reason == "Spam\n\nWorrying"


def test_get_oldest_unscreened_at_returns_first_enqueue_time(db, time_machine):
    assert get_oldest_unscreened_at(db, is_live=True) is None
    for offset_hours in (0, 1):
        time_machine.move_to(POSTED_AT + timedelta(hours=offset_hours), tick=False)
        make_post(db)
    assert get_oldest_unscreened_at(db, is_live=True) == POSTED_AT
    assert get_oldest_unscreened_at(db, is_live=False) is None


def test_concurrent_copies_are_stored_once(db):
    def store_copies(_):
        with begin_transaction() as session:
            return store_posts(session, [IncomingPost(f"post {index}", id=str(index)) for index in range(20)])

    with ThreadPoolExecutor(6) as pool:
        results = [result for results in pool.map(store_copies, range(6)) for result in results]
    assert sum(not result.duplicate for result in results) == 20
    assert len({result.case for result in results}) == 20
    assert db.scalar(select(func.count(ScreeningJob.post_id))) == 20


@sqlite_only
@pytest.mark.parametrize(
    "build_post",
    [
        pytest.param(lambda index: IncomingPost("Hello", id=str(index)), id="no author"),
        pytest.param(lambda index: IncomingPost("Hello", id=str(index), author="prolific"), id="one author"),
        pytest.param(lambda index: IncomingPost(f"Hello {index}", id="1", author="prolific"), id="one id and author"),
        pytest.param(lambda index: IncomingPost("Hello", id="1", author=f"member {index}"), id="one id"),
    ],
)
def test_cost_of_storing_does_not_grow_with_stored_posts(db, build_post):
    def count_sqlite_steps(indices):
        steps = []
        db.connection().connection.set_progress_handler(lambda: steps.append(1), 100)
        for _new_and_then_duplicate in range(2):
            store_posts(db, list(map(build_post, indices)))
        db.connection().connection.set_progress_handler(None, 0)
        return len(steps)

    initial_step_count = count_sqlite_steps(range(100))
    store_posts(db, list(map(build_post, range(100, 3000))))
    assert 0 < count_sqlite_steps(range(3000, 3100)) < 1.3 * initial_step_count


@pytest.fixture
def empty_database(database, override_settings, tmp_path):
    if database == "sqlite":
        override_settings(database_url=f"sqlite:///{tmp_path}/old.db")
        reset_engine()
        yield
    else:
        with create_postgres_database() as url:
            override_settings(database_url=url)
            reset_engine()
            yield
            reset_engine()


def test_migration_keeps_post_without_id_duplicate_and_queued(empty_database):
    engine = create_database_engine(get_database_url())
    with engine.begin() as connection:
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(MIGRATIONS_DIRECTORY))
        command.upgrade(config, "0002")
        connection.execute(
            text(
                "INSERT INTO posts (fingerprint, source, author, created_at, received_at, reported, text) "
                "VALUES (:fingerprint, 'api', 'sam', :timestamp, :timestamp, false, 'i want to die')"
            ),
            {"fingerprint": b"released format", "timestamp": "2026-03-01 09:30:00.000000"},
        )
        connection.execute(text("INSERT INTO unscreened (post_id, live) VALUES (1, true)"))
    engine.dispose()
    run_migrations()
    with begin_transaction() as db:
        assert get_oldest_unscreened_at(db, is_live=True) == POSTED_AT
        assert is_duplicate(db, created_at=POSTED_AT)
