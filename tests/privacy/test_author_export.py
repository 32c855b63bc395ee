import json

import pytest
from click.testing import CliRunner

from app.audit.enums import AuditEvent
from app.audit.service import record_event
from app.cli import main
from app.posts.authors import Author
from app.privacy.deletion import DELETION_CHUNK_SIZE
from app.privacy.tasks.author_export import export_author
from app.privacy.tasks.erasure import erase_author_posts
from app.review.enums import FollowUpOutcome
from app.review.follow_ups.service import record_follow_up_outcome
from testkit.posts import make_post
from tests.privacy.helpers import import_csv
from tests.support.audit import export_audit_log, make_decided_case

WREN = {"source": "forum", "author": "wren", "author_id": "1"}


@pytest.fixture
def exported(db, create_api_client):
    api_client = create_api_client("admin")
    case_id = make_decided_case(db, text="mine", note="rang", **WREN)
    record_follow_up_outcome(db, api_client.actor, case_id, FollowUpOutcome.REFERRED, "to a helpline")
    make_post(db, "mine too", report_reason="They seem low", **WREN)
    for other_author in ({"author": "robin", "author_id": "2"}, {"author_id": "zqother"}, {"source": "zqother"}):
        make_post(db, "zqother", **WREN | other_author)
        record_event(db, AuditEvent.AUTHOR_VIEW, "sam", erasable=WREN | other_author)
    record_event(db, AuditEvent.AUTHOR_VIEW, "sam", erasable=WREN)
    db.commit()
    return api_client.post("/api/v1/privacy/export-author", json=WREN).json()


def test_export_contains_posts_with_everything_related(exported):
    decided, unscreened = exported["posts"]
    assert decided["text"] == "mine"
    assert decided["screenings"][0]["threat"] == 0.01
    assert decided["history"][0]["note"] == "rang"
    assert decided["follow_ups"][0]["note"] == "to a helpline"
    assert [entry["event"] for entry in decided["log"]] == ["decision", "follow_up"]
    assert unscreened["status"] == "received"
    assert unscreened["report_reason"] == "They seem low"


def test_export_contains_nothing_of_namesakes(exported):
    assert "zqother" not in json.dumps(exported)
    assert [entry["event"] for entry in exported["log"]] == ["author_view", "export"]


def test_export_command_prints_same_posts_as_api(exported):
    result = CliRunner().invoke(main, ["privacy", "export-author", "--source", "forum", "--author-id", "1"])
    assert json.loads(result.stdout)["posts"] == exported["posts"]


@pytest.mark.usefixtures("exported")
def test_erasure_removes_name_from_logged_export():
    erase_author_posts("ada", Author("forum", id="1"))
    assert b"wren" not in export_audit_log(with_text=True)


@pytest.mark.usefixtures("database")
def test_export_of_several_chunks_is_one_document():
    post_count = DELETION_CHUNK_SIZE + 1
    import_csv("author,text\n" + "".join(f"wren,Post number {index}\n" for index in range(post_count)))
    assert len(json.loads(b"".join(export_author("ada", Author("forum", "wren"))))["posts"]) == post_count
