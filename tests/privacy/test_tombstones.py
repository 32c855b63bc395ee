"""Erased posts are not stored again, and new posts are."""

import hmac
import json
from datetime import UTC, datetime, timedelta

import pytest
from sqlalchemy import select

from app.core.clock import get_utc_now
from app.parsers import IncomingPost
from app.posts.authors import Author
from app.posts.tombstones import find_erased_indices, store_author_tombstones
from app.privacy.erasure import erase_posts
from app.privacy.retention import set_retention_periods
from app.privacy.tasks.erasure import erase_author_posts, erase_post_versions
from app.privacy.tasks.retention import apply_retention
from app.sources.models import LiveSource
from testkit.posts import make_post
from tests.privacy.helpers import import_csv, list_post_ids, list_post_texts
from tests.support.cases import screen_post

TEXT = "I want to disappear"
POSTED_AT = datetime(2026, 3, 14, 9, 30, tzinfo=UTC)
EARLIER = POSTED_AT - timedelta(days=30)
ERASED_FIELDS = {"source": "forum", "id": "1", "author": "wren", "author_id": "7", "created_at": POSTED_AT}
EXPORT = (
    "id,author,author_id,created_at,text\n"
    "1,wren,7,2026-03-14T09:30:00Z,An ordinary day\n"
    "2,wren,7,2026-03-15T09:30:00Z,A very hard day\n"
)


def is_erased(db, text=TEXT, is_live=False, **changed_fields):
    return bool(find_erased_indices(db, [IncomingPost(text, **ERASED_FIELDS | changed_fields)], "api", is_live=is_live))


@pytest.fixture
def erased_post(db):
    erase_posts(db, "ada", [make_post(db, TEXT, **ERASED_FIELDS)], "post")


@pytest.fixture
def erased_author(db, erased_post):
    store_author_tombstones(db, "forum", "7", ["wren"])


@pytest.mark.usefixtures("erased_post")
def test_erased_post_matches_with_other_name_source_or_columns(db):
    for changed_fields in (
        {},
        {"source": "renamed.csv"},
        {"author": "wren_2"},
        {"author": None, "author_id": None},
        {"id": None, "author_id": None},
        {"id": None, "author": "wren_2"},
        {"id": None, "author_id": None, "created_at": None},
        {"id": None, "author": None, "author_id": None},
    ):
        assert is_erased(db, **changed_fields), changed_fields


@pytest.mark.usefixtures("erased_post")
def test_erased_post_does_not_match_other_posts(db):
    for changed_fields in (
        {"text": "An edit"},
        {"id": "2", "created_at": EARLIER},
        {"id": None, "created_at": EARLIER},
        {"author": "robin", "author_id": "8"},
        {"id": None, "author": None, "author_id": None, "created_at": None},
    ):
        assert not is_erased(db, **changed_fields), changed_fields


@pytest.mark.usefixtures("erased_author")
def test_erased_author_covers_earlier_posts(db):
    for changed_fields in ({}, {"author": "wren_2"}, {"author_id": None}, {"author_id": "N/A"}):
        assert is_erased(db, "Never stored", id="2", created_at=EARLIER, **changed_fields), changed_fields


@pytest.mark.usefixtures("erased_author")
def test_erased_author_does_not_cover_later_undated_or_others_posts(db):
    later = get_utc_now() + timedelta(seconds=1)
    for changed_fields in (
        {"created_at": later},
        {"created_at": later.replace(hour=0, minute=0, second=0, microsecond=0)},
        {"created_at": None},
        {"edited_at": later},
        {"id": "1"},  # New text under the erased post's id is an edit.
        {"author_id": "8"},
        {"source": "chat"},
    ):
        assert not is_erased(db, "Never stored", **{"id": "2"} | changed_fields), changed_fields


@pytest.mark.usefixtures("erased_author")
def test_erased_author_does_not_cover_name_that_another_id_uses(db):
    make_post(db, source="forum", author="wren", author_id="8")
    assert not is_erased(db, "Never stored", id="2", author_id=None)


def test_erased_words_repeated_later_without_id_are_stored(db, advance_clock):
    fields = {"id": None, "created_at": None}
    erase_posts(db, "ada", [make_post(db, TEXT, **ERASED_FIELDS | fields)], "post")
    assert is_erased(db, is_live=True, **fields)
    now = advance_clock(days=60)
    assert is_erased(db, **fields)
    assert not is_erased(db, id=None, created_at=now)
    assert make_post(db, TEXT, **ERASED_FIELDS | fields) is not None


def test_upload_does_not_restore_posts_that_retention_removed_before_erasure(db, advance_clock):
    import_csv(EXPORT)
    cleared_id, flagged_id = list_post_ids(db)
    screen_post(db, cleared_id, "clear")
    screen_post(db, flagged_id)
    set_retention_periods(db, "ada", 1, None)
    db.commit()
    advance_clock(days=2)
    assert apply_retention() == 1
    erase_author_posts("ada", Author("forum", "wren"))
    import_csv(EXPORT)
    import_csv(EXPORT.replace("wren", "wren_2"))
    import_csv("author,created_at,text\nwren,2026-03-14T09:30:00Z,An ordinary day\n")
    assert list_post_texts() == []


def test_erasure_of_author_without_posts_covers_later_upload(create_api_client):
    request = {"source": "forum", "author_id": "7", "allow_no_posts": True}
    assert create_api_client("admin").post("/api/v1/privacy/erase-author", json=request).json()["erased"] == 0
    import_csv(EXPORT)
    assert list_post_texts() == []


@pytest.fixture
def send_discourse_event(db, create_session_client, anonymous_client):
    create_session_client("admin").post("/admin/sources", data={"name": "forum", "platform": "discourse"})
    source = db.scalars(select(LiveSource)).one()
    db.commit()

    def send_event(event, payload):
        body = json.dumps(payload).encode()
        signature = "sha256=" + hmac.new(source.secret.encode(), body, "sha256").hexdigest()
        headers = {"X-Discourse-Event": event, "X-Discourse-Event-Signature": signature}
        anonymous_client.post(f"/hooks/{source.id}", content=body, headers=headers).raise_for_status()

    return send_event


DISCOURSE_POST = {
    "id": 41,
    "username": "wren",
    "user_id": 7,
    "raw": "It has been a hard week.\n\nA very hard one.",
    "topic_title": "Checking in",
    "created_at": "2026-03-14T09:30:00.000Z",
}


@pytest.mark.parametrize("post_number", [1, 2])
def test_discourse_report_does_not_restore_erased_post(db, send_discourse_event, post_number):
    send_discourse_event("post_created", {"post": DISCOURSE_POST | {"post_number": post_number}})
    erase_post_versions("ada", *list_post_ids(db))
    report = {"type": "ReviewableFlaggedPost", "target_id": 41, "target_created_by_id": 7, "raw": DISCOURSE_POST["raw"]}
    send_discourse_event("reviewable_score_updated", {"reviewable": report})
    assert list_post_texts() == []


def test_discourse_edit_after_author_erasure_is_stored(send_discourse_event):
    send_discourse_event("post_created", {"post": DISCOURSE_POST})
    erase_author_posts("ada", Author("forum", "wren"))
    edit = {"raw": "It is worse now.", "updated_at": get_utc_now().isoformat()}
    send_discourse_event("post_edited", {"post": DISCOURSE_POST | edit})
    assert list_post_texts() == ["It is worse now."]
