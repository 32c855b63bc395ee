from concurrent.futures import ThreadPoolExecutor

import anyio
import pytest
from fastapi.testclient import TestClient
from sqlalchemy import func, select

from app.core.jobs import JobType
from app.parsers import IncomingPost
from app.posts.models import Post
from app.posts.service import store_posts
from app.posts.tombstones import store_post_tombstones
from app.worker.drain import drain_jobs
from testkit.processes import wait_until
from testkit.users import create_source_token
from tests.support.screenings import BENIGN_TEXT, HIGH_RISK_TEXT

JSON_HEADERS = {"Content-Type": "application/json"}


@pytest.fixture
def client(create_api_client):
    return create_api_client("admin")


def submit_posts(client, *posts, **params):
    response = client.post("/api/v1/posts", json={"posts": posts}, params=params)
    assert response.status_code == 202, response.text
    return response.json()["posts"]


def get_fields(client, receipt, *names):
    post = client.get(f"/api/v1/posts/{receipt['case']}").json()
    return [post[name] for name in names]


def count_posts(db):
    return db.scalar(select(func.count(Post.id)))


def test_submit_stores_post_before_responding(client):
    post = {"text": BENIGN_TEXT, "id": 1234567890123456789, "author": "a", "created_at": "2027-01-04T10:30:00+01:00"}
    (receipt,) = submit_posts(client, post)
    assert receipt == {"case": receipt["case"], "duplicate": False}
    assert get_fields(client, receipt, "status", "source", "lane") == ["received", "api", None]
    assert get_fields(client, receipt, "id", "created_at") == ["1234567890123456789", "2027-01-04T09:30:00Z"]


def test_submit_stores_parent_attachments_and_report_reason(client):
    (receipt,) = submit_posts(client, {"text": "Look", "parent_id": 7, "attachment_count": 2, "report_reason": "Spam"})
    names = ("parent_id", "attachment_count", "report_reason", "reported")
    assert get_fields(client, receipt, *names) == ["7", 2, "Spam", True]


def test_duplicate_needs_same_source_id_author_and_text(client):
    post = {"text": BENIGN_TEXT, "id": "1", "author": "a", "source": "forum"}
    first, duplicate, *others = submit_posts(client, post, post, post | {"author": "b"}, post | {"source": "chat"})
    assert duplicate == {"case": first["case"], "duplicate": True}
    assert [other["duplicate"] for other in others] == [False, False]
    assert submit_posts(client, post) == [duplicate]


def test_edit_links_to_previous_version(client, db):
    version_ids = [submit_posts(client, {"text": text, "id": "1"})[0]["case"] for text in ("one", "two", "three")]
    (other_source,) = submit_posts(client, {"text": "four", "id": "1", "source": "chat"})
    assert [db.get(Post, post_id).edits_id for post_id in version_ids] == [None, *version_ids[:2]]
    assert db.get(Post, other_source["case"]).edits_id is None


def test_report_opens_case_for_cleared_post(client):
    (receipt,) = submit_posts(client, {"text": BENIGN_TEXT, "id": "1"})
    drain_jobs(JobType.SCORE_LIVE)
    assert get_fields(client, receipt, "status") == ["cleared"]
    assert submit_posts(client, {"text": BENIGN_TEXT, "id": "1", "reported": True})[0]["duplicate"]
    drain_jobs(JobType.SCORE_LIVE)
    assert get_fields(client, receipt, "status", "lane") == ["open", "review"]


def test_benign_edit_keeps_urgent_case_open(client):
    (receipt,) = submit_posts(client, {"text": HIGH_RISK_TEXT, "id": "1"})
    submit_posts(client, {"text": BENIGN_TEXT, "id": "1"})
    drain_jobs(JobType.SCORE_LIVE)
    assert get_fields(client, receipt, "status", "lane") == ["open", "urgent"]


@pytest.mark.parametrize(
    ("invalid_post", "expected_message"),
    [
        ({"id": "2"}, "posts.1.text"),
        ({"text": "x" * 100_001}, "100"),
        ({"text": "x", "created_at": "teatime"}, "posts.1.created_at"),
        ({"text": "x", "id": 9.06e17}, "posts.1.id"),
        ({"text": "x", "attachment_count": -1}, "posts.1.attachment_count"),
    ],
)
def test_invalid_post_rejects_whole_request(client, db, invalid_post, expected_message):
    response = client.post("/api/v1/posts", json={"posts": [{"text": BENIGN_TEXT}, invalid_post]})
    assert response.status_code == 422
    assert expected_message in response.json()["error"]["message"]
    assert count_posts(db) == 0


def test_submit_limits_post_count(client):
    assert len(submit_posts(client, *({"text": str(index)} for index in range(1000)))) == 1000
    response = client.post("/api/v1/posts", json={"posts": [{"text": "x"}] * 1001})
    assert response.status_code == 422
    assert "1000" in response.text.replace(",", "")


def test_submit_rejects_deep_nesting(client):
    response = client.post("/api/v1/posts", content="[" * 100_000, headers=JSON_HEADERS)
    assert response.status_code == 422
    assert "nested" in response.text


def test_submit_rejects_millions_of_posts_before_reading_them(app, client):
    chunks = iter([b'{"posts": [', *[b'{"text":"x"},' * 10_000] * 900])
    sent_messages = []

    async def receive_message():
        return {"type": "http.request", "body": next(chunks), "more_body": True}

    async def send_message(message):
        sent_messages.append(message)

    headers = [(b"authorization", client.headers["authorization"].encode()), (b"content-type", b"application/json")]
    scope = {"type": "http", "method": "POST", "path": "/api/v1/posts", "query_string": b"", "headers": headers}
    anyio.run(app, scope | {"scheme": "http", "client": ("127.0.0.1", 1)}, receive_message, send_message)
    assert sent_messages[0]["status"] == 422
    assert b"1000 posts" in sent_messages[1]["body"]
    assert len(list(chunks)) > 880


def test_submit_replaces_nul_and_lone_surrogates(client):
    body = r'{"posts": [{"text": "a\u0000b\ud800c", "author": "\u0000"}]}'
    (receipt,) = client.post("/api/v1/posts", content=body, headers=JSON_HEADERS).json()["posts"]
    drain_jobs(JobType.SCORE_LIVE)
    assert get_fields(client, receipt, "text", "author") == ["a\ufffdb\ufffdc", "\ufffd"]
    assert get_fields(client, receipt, "lane") != [None]


def test_wait_returns_received_status_on_timeout(client):
    assert submit_posts(client, {"text": BENIGN_TEXT}, wait=0.05)[0]["post"]["status"] == "received"


def test_wait_returns_verdict(client):
    with ThreadPoolExecutor(1) as pool:
        request = pool.submit(submit_posts, client, {"text": HIGH_RISK_TEXT}, wait=30)
        while not request.done():
            drain_jobs(JobType.SCORE_LIVE)
    assert request.result()[0]["post"]["lane"] == "urgent"


def test_wait_bounds_request_while_database_is_locked(client, db):
    submit_posts(client)  # The token's first use writes to the database.
    store_posts(db, [IncomingPost(BENIGN_TEXT, id="1")])  # Uncommitted, so inserting the same post blocks.
    with client:
        response = client.post("/api/v1/posts?wait=0.1", json={"posts": [{"text": BENIGN_TEXT, "id": "1"}]})
        assert response.status_code == 503
        db.rollback()
        wait_until(lambda: count_posts(db) == 1)


def test_source_token_submits_only_as_its_source(app, db):
    forum_client = TestClient(app, headers={"Authorization": f"Bearer {create_source_token('forum')}"})
    (receipt,) = submit_posts(forum_client, {"text": BENIGN_TEXT})
    assert db.get(Post, receipt["case"]).source == "forum"
    assert forum_client.post("/api/v1/posts", json={"posts": [{"text": "x", "source": "chat"}]}).status_code == 403


def test_erased_post_is_not_stored_under_another_source(client, db):
    store_post_tombstones(db, [Post(source="old.csv", external_id="1", author="a", text=BENIGN_TEXT)])
    db.commit()
    assert submit_posts(client, {"text": BENIGN_TEXT, "id": "1", "author": "a"}) == [{"case": None, "duplicate": True}]
    assert count_posts(db) == 0
