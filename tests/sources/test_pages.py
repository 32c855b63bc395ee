import hmac
import json

import pytest
from sqlalchemy import select

from app.posts.models import Post
from app.posts.tombstones import store_author_tombstones
from app.sources.models import LiveSource
from app.sources.service import add_source
from tests.support.accessibility import assert_accessible
from tests.support.databases import sqlite_only

SECRET = "a-secret-of-some-length"
FORUM_POST = {
    "id": 41,
    "username": "member",
    "user_id": 7,
    "raw": "It has been a hard week.",
    "topic_id": 9,
    "topic_title": "Checking in",
    "topic_archetype": "regular",
    "post_number": 1,
    "post_type": 1,
    "post_url": "/t/checking-in/9/1",
    "created_at": "2027-01-04T09:30:00.000Z",
}
REPORT = {"type": "ReviewableFlaggedPost", "target_id": 41, "raw": FORUM_POST["raw"], "topic_id": 9}
STATUS = {
    "id": "113",
    "visibility": "public",
    "spoiler_text": "mood",
    "content": "<p>Low &amp; tired</p>",
    "account": {"id": "5", "acct": "member"},
    "url": "https://social.example/@member/113",
    "created_at": "2027-01-04T09:30:00.000Z",
}


@pytest.fixture
def connect_source(create_session_client, anonymous_client, db):
    def add_connected_source(platform, signature_header):
        admin = create_session_client("admin")
        admin.post("/admin/sources", data={"name": "site", "platform": platform})
        source_id = db.scalar(select(LiveSource.id))
        admin.post(f"/admin/sources/{source_id}/secret", data={"secret": SECRET})

        def send_event(payload, secret=SECRET, **headers):
            body = json.dumps(payload).encode()
            headers[signature_header] = "sha256=" + hmac.new(secret.encode(), body, "sha256").hexdigest()
            return anonymous_client.post(f"/hooks/{source_id}", content=body, headers=headers)

        return send_event

    return add_connected_source


@pytest.fixture
def send_discourse_event(connect_source):
    send_event = connect_source("discourse", "X-Discourse-Event-Signature")
    site = {"X-Discourse-Instance": "https://forum.example"}
    return lambda event, payload, **options: send_event(payload, **site, **{"X-Discourse-Event": event}, **options)


@pytest.fixture
def send_mastodon_event(connect_source):
    send_event = connect_source("mastodon", "X-Hub-Signature")
    return lambda event, subject: send_event({"event": event, "object": subject})


def list_posts(db):
    return db.scalars(select(Post).order_by(Post.id)).all()


def test_discourse_post_and_edit_are_stored(send_discourse_event, db):
    assert send_discourse_event("ping", {"ping": "OK"}).status_code == 200
    send_discourse_event("post_created", {"post": FORUM_POST})
    send_discourse_event("post_edited", {"post": FORUM_POST | {"raw": "Better now."}})
    first, edit = list_posts(db)
    assert (first.source, first.external_id, first.author, first.thread) == ("site", "41", "member", "9")
    assert first.text == "Checking in\n\nIt has been a hard week."
    assert first.url == "https://forum.example/t/checking-in/9/1"
    assert edit.edits_id == first.id


def test_discourse_report_marks_stored_post(send_discourse_event, db):
    send_discourse_event("post_created", {"post": FORUM_POST})
    send_discourse_event("reviewable_created", {"reviewable": REPORT})
    assert [post.reported for post in list_posts(db)] == [True]


def test_discourse_private_message_is_skipped_until_reported(send_discourse_event, db):
    assert send_discourse_event(
        "post_created", {"post": FORUM_POST | {"topic_archetype": "private_message"}}
    ).json() == {"posts": 0}
    send_discourse_event("reviewable_created", {"reviewable": REPORT})
    assert [(post.text, post.reported) for post in list_posts(db)] == [(FORUM_POST["raw"], True)]


def test_wrong_signature_is_refused_and_shown_to_admin(send_discourse_event, create_session_client, db):
    assert send_discourse_event("post_created", {"post": FORUM_POST}, secret="another").status_code == 403
    assert list_posts(db) == []
    assert "signature is missing or wrong" in create_session_client("admin").get("/admin/sources").text


@pytest.mark.parametrize("payload", [[], {}, {"post": {"id": 1}}, {"post": FORUM_POST | {"raw": "x" * 100_001}}])
def test_malformed_event_is_refused_with_message(send_discourse_event, payload):
    response = send_discourse_event("post_created", payload)
    assert response.status_code == 422
    assert "event" in response.json()["error"]["message"]


def test_mastodon_status_and_edit_are_stored(send_mastodon_event, db):
    send_mastodon_event("status.created", STATUS)
    send_mastodon_event("status.updated", STATUS | {"content": "<p>Resting</p>"})
    assert send_mastodon_event("account.created", {"id": "5"}).status_code == 200
    first, edit = list_posts(db)
    assert (first.source, first.text, first.author, first.url) == (
        "site",
        "mood\n\nLow & tired",
        "member",
        STATUS["url"],
    )
    assert edit.edits_id == first.id


@pytest.mark.parametrize(
    "overrides", [{"visibility": "direct"}, {"visibility": "private"}, {"content": "", "spoiler_text": ""}]
)
def test_mastodon_private_or_empty_status_is_skipped_until_reported(send_mastodon_event, db, overrides):
    assert send_mastodon_event("status.created", STATUS | overrides).json() == {"posts": 0}
    send_mastodon_event("report.created", {"statuses": [STATUS | overrides]})
    assert [post.reported for post in list_posts(db)] == [True]


@pytest.mark.parametrize("statuses", [[STATUS], []])
def test_mastodon_report_comment_becomes_report_reason(send_mastodon_event, db, statuses):
    report = {"id": "3", "comment": "Please check on them", "target_account": STATUS["account"], "statuses": statuses}
    send_mastodon_event("report.created", report)
    assert [(post.author, post.report_reason) for post in list_posts(db)] == [("member", "Please check on them")]


def test_discourse_edit_after_author_erasure_is_stored(send_discourse_event, db, time_machine):
    time_machine.move_to("2027-01-06T00:00:00+00:00")
    store_author_tombstones(db, "site", "7", ["member"])
    db.commit()
    time_machine.move_to("2027-01-09T00:00:00+00:00")
    send_discourse_event("post_recovered", {"post": FORUM_POST})
    assert list_posts(db) == []
    send_discourse_event(
        "post_edited", {"post": FORUM_POST | {"raw": "Worse now.", "updated_at": "2027-01-09T00:00:00Z"}}
    )
    assert len(list_posts(db)) == 1


@sqlite_only
def test_sources_page_is_accessible(open_page, db):
    add_source(db, "admin", "forum", "discourse")
    add_source(db, "admin", "social", "mastodon")
    db.commit()
    page = open_page("admin")
    assert page.goto("/admin/sources").ok
    assert_accessible(page)
