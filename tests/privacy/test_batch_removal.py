import pytest

from app.batches.models import Batch
from app.batches.service import cancel_batch, delete_batch
from app.posts.models import Post
from app.privacy.tasks.batches import delete_next_batch_chunk
from app.review.decisions.escalation import record_escalation
from app.review.models import Case
from testkit.posts import make_post
from tests.privacy.helpers import import_csv, list_post_ids
from tests.support.cases import screen_post

FIRST_ROW = "id,author,text\n1,wren,I have been so anxious\n"
BOTH_ROWS = FIRST_ROW + "2,robin,Work is too much\n"
FIRST_POST = {"text": "I have been so anxious", "source": "forum", "id": "1", "author": "wren"}


def stop_batch(db, stop, batch_id):
    stop(db, "ada", batch_id)
    db.commit()
    while delete_next_batch_chunk():
        pass
    db.expire_all()


@pytest.fixture
def batch_id(database):
    return import_csv(BOTH_ROWS)


@pytest.fixture
def case_id(db, batch_id):
    """Open a review case for both posts of the batch, and return the first."""
    post_ids = list_post_ids(db)
    for post_id in post_ids:
        screen_post(db, post_id, "review")
    db.commit()
    return post_ids[0]


def test_delete_batch_moves_shared_post_to_other_batch(db, batch_id, case_id):
    other_batch_id = import_csv(FIRST_ROW)
    stop_batch(db, delete_batch, batch_id)
    assert list_post_ids(db) == [case_id]
    assert db.get(Post, case_id).batch_id == other_batch_id
    assert db.get(Case, case_id).batch_id == other_batch_id
    assert db.get(Batch, batch_id).removed == 1
    assert db.get(Batch, batch_id).kept == 1


@pytest.mark.parametrize("step", [1, -1], ids=["first batch first", "second batch first"])
@pytest.mark.usefixtures("case_id")
def test_deleting_both_batches_removes_shared_post(db, batch_id, step):
    for deleted_batch_id in [batch_id, import_csv(FIRST_ROW)][::step]:
        stop_batch(db, delete_batch, deleted_batch_id)
    assert list_post_ids(db) == []


def test_delete_batch_keeps_escalated_case(db, batch_id, case_id, moderator):
    record_escalation(db, moderator, case_id)
    stop_batch(db, delete_batch, batch_id)
    assert list_post_ids(db) == [case_id]


@pytest.mark.parametrize("is_reported", [True, False])
def test_delete_batch_keeps_post_that_was_also_sent_live(db, batch_id, case_id, is_reported):
    make_post(db, **FIRST_POST, reported=is_reported)
    stop_batch(db, delete_batch, batch_id)
    assert list_post_ids(db) == [case_id]
    assert db.get(Case, case_id).batch_id is None


def test_delete_batch_keeps_possible_suicide_risk(db, batch_id):
    post_id = list_post_ids(db)[0]
    screen_post(db, post_id, "review", "suicide")
    stop_batch(db, delete_batch, batch_id)
    assert list_post_ids(db) == [post_id]


def test_cancel_batch_keeps_unscreened_post_that_other_batch_holds(db, batch_id):
    shared_post_id = list_post_ids(db)[0]
    import_csv(FIRST_ROW)
    stop_batch(db, cancel_batch, batch_id)
    assert list_post_ids(db) == [shared_post_id]
