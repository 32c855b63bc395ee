import random

import pytest
from click.testing import CliRunner
from sqlalchemy import select, update

from app.cli import main
from app.core.db import get_engine
from app.operations.alarms import list_active_alarms
from app.operations.table_copy import begin_snapshot
from app.parsers import IncomingPost
from app.posts.authors import Author
from app.posts.models import Post
from app.posts.service import store_posts
from app.privacy.erasure import erase_posts
from app.privacy.residual_data import ResidualDataStatus
from app.privacy.tasks.erasure import erase_author_posts, erase_post_versions
from app.privacy.tasks.scrubbing import scrub_database
from testkit.processes import wait_until
from tests.privacy.helpers import find_stored_words, run_scrub_after_grace_period, wait_until_scrubbed
from tests.support.audit import make_decided_case


def list_alarm_advice(db):
    advice = [alarm.advice for alarm in list_active_alarms(db) if alarm.key == "erased text"]
    db.commit()
    return advice


def test_erasure_removes_copies_left_by_page_splits_and_updates(db, database):
    rng = random.Random(1)
    words = [f"zq{index}x" for index in range(600)]
    posts = [
        IncomingPost(f"{word} " + "la " * rng.randrange(99), source="forum", author="wren" if index % 3 else "robin")
        for index, word in enumerate(words)
    ]
    post_ids = [stored.case for stored in store_posts(db, posts)]
    for post_id in rng.sample(post_ids, 300):
        db.execute(update(Post).filter_by(id=post_id).values(url="u" * rng.randrange(400)))
    if database == "postgres":
        db.connection().exec_driver_sql("ANALYZE posts")
    db.commit()
    assert erase_author_posts("ada", Author("forum", "wren")).post_count == 400
    wait_until_scrubbed()
    assert find_stored_words(words) == words[::3]


def test_scrub_blocked_by_reader_is_reported_and_resumed(db):
    case_id = make_decided_case(db, text="zqmarmalade")
    with get_engine().connect() as reader:
        begin_snapshot(reader)
        reader.execute(select(Post.id)).all()
        assert erase_post_versions("ada", case_id).residual_data is ResidualDataStatus.UNTIL_SCRUBBED
    wait_until_scrubbed()
    assert find_stored_words(["zqmarmalade"]) == []


@pytest.fixture
def unscrubbed_erasure(db):
    erase_posts(db, "ada", [make_decided_case(db, text="zqmarmalade")], "post")
    db.commit()


@pytest.mark.usefixtures("unscrubbed_erasure")
def test_compaction_over_time_limit_raises_alarm_until_command_runs(db):
    wait_until(lambda: scrub_database(max_lock_seconds=0.0001) is ResidualDataStatus.UNTIL_COMPACTED, timeout=30)
    assert run_scrub_after_grace_period() is ResidualDataStatus.UNTIL_COMPACTED
    (advice,) = list_alarm_advice(db)
    assert "screener privacy compact" in advice
    wait_until(lambda: CliRunner().invoke(main, ["privacy", "compact"]).exit_code == 0, timeout=30)
    assert list_alarm_advice(db) == []
    assert find_stored_words(["zqmarmalade"]) == []


@pytest.mark.usefixtures("unscrubbed_erasure")
def test_scrub_pending_for_an_hour_raises_alarm(db, advance_clock):
    assert list_alarm_advice(db) == []
    advance_clock(minutes=61)
    assert len(list_alarm_advice(db)) == 1
