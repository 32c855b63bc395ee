from concurrent.futures import ThreadPoolExecutor
from io import BytesIO

import pytest
from click.testing import CliRunner
from sqlalchemy import select, update

from app.audit.enums import AuditEvent
from app.audit.service import record_event
from app.audit.verification import verify_export, verify_log
from app.batches.models import Batch
from app.batches.tasks import import_next_batch, upload_batch
from app.batches.uploads import UPLOAD_CHUNK_BYTES
from app.cli import main
from app.core.db import begin_transaction
from app.core.errors import ConflictError, NotFoundError
from app.notifications.enums import WebhookTopic
from app.notifications.models import Webhook
from app.posts.authors import Author
from app.privacy.tasks.erasure import erase_author_posts, erase_post_versions
from app.review.cases.notes import add_note
from app.review.decisions.escalation import clear_case_hold, set_case_hold
from app.review.decisions.schemas import DecisionInput
from app.review.decisions.service import record_decision
from app.review.enums import DecisionAction, FollowUpOutcome
from app.review.follow_ups.service import record_follow_up_outcome
from app.screenings.models import Screening
from testkit.posts import make_post
from tests.privacy.helpers import find_stored_words, import_csv, list_post_ids, list_post_texts, wait_until_scrubbed
from tests.support.audit import export_audit_log, get_audit_entries, make_decided_case
from tests.support.cases import make_case, screen_post

FORUM_CSV = (
    "id,author,text,url\n"
    "zqid1,zqwren,I gave zqmarmalade away and said my goodbyes,https://forum.example/zqlink\n"
    "2,robin,A keepsake for the recipe thread,\n"
)
PRIVATE_WORDS = [
    *("zqid1", "zqwren", "zqmarm", "zqlink", "zqnarrative"),
    *("zqnote", "zqdecision", "zqoutcome", "zqedited", "zqreason"),
]
WREN = Author("forum", "wren")


@pytest.fixture
def api_client(create_api_client):
    return create_api_client("admin")


@pytest.fixture
def private_post_id(db, api_client, moderator):
    """Store a post whose PRIVATE_WORDS reach every table that can hold them."""
    db.add(Webhook(url="https://hooks.example/", secret="s", topics=list(WebhookTopic), with_text=True))
    db.commit()
    import_csv(FORUM_CSV)
    post_id, other_post_id = list_post_ids(db)
    screen_post(db, post_id)
    screen_post(db, other_post_id, "clear")
    db.execute(
        update(Screening).filter_by(post_id=post_id).values(narrative="It quotes zqnarrative.", narrative_by="llm")
    )
    add_note(db, moderator, post_id, "zqnote")
    record_decision(db, moderator, post_id, DecisionInput(DecisionAction.CONFIRM, note="zqdecision"))
    record_follow_up_outcome(db, moderator, post_id, FollowUpOutcome.CONTACTED, "zqoutcome")
    make_post(db, "An edit, zqedited", source="forum", id="zqid1", author="zqwren", report_reason="zqreason")
    db.commit()
    for query in ({"q": "zqmarmalade"}, {"q": "zqmarm*"}, {"q": "zqreason"}, {"author": "zqwren"}, {"q": "keepsake"}):
        api_client.get("/api/v1/posts", params=query).raise_for_status()
    upload_batch("ada", BytesIO(FORUM_CSV.encode()), "draft.csv")
    return post_id


def test_erase_post_removes_private_words_from_every_file(api_client, private_post_id):
    assert find_stored_words(PRIVATE_WORDS) == PRIVATE_WORDS
    response = api_client.delete(f"/api/v1/posts/{private_post_id}").json()
    assert response["erased"] == 2
    assert response["uploads_discarded"] == 1
    wait_until_scrubbed()
    assert find_stored_words([*PRIVATE_WORDS, "marmalade", "keepsake"]) == ["keepsake"]


def test_erase_post_keeps_log_verifiable(db, private_post_id):
    erase_post_versions("ada", private_post_id)
    assert verify_log().failure is None
    assert verify_export(BytesIO(export_audit_log())).failure is None
    (decision,) = get_audit_entries(db, "decision")
    assert decision["moderator"] == "sam"
    assert decision["scores"] is None
    assert [entry["erased"] for entry in get_audit_entries(db, "search")] == [True, True, True, False]


def test_erase_author_follows_rename_and_keeps_namesakes(db):
    for name, author_id in (("wren", "1"), ("wren_2", "1"), ("wren_2", None)):
        make_post(db, source="forum", author=name, author_id=author_id)
    kept_ids = [make_post(db, source="chat", author="wren"), make_post(db, source="forum", author="Wren")]
    db.commit()
    assert erase_author_posts("ada", WREN).post_count == 3
    assert list_post_ids(db) == kept_ids


def test_erase_author_needs_id_for_shared_name(db):
    kept_id, _ = (make_post(db, source="forum", author="Alex", author_id=author_id) for author_id in "12")
    db.commit()
    with pytest.raises(ConflictError, match="2 authors"):
        erase_author_posts("ada", Author("forum", "Alex"))
    erase_author_posts("ada", Author("forum", "Alex", "2"))
    assert list_post_ids(db) == [kept_id]


@pytest.mark.usefixtures("database")
def test_erase_author_without_posts_raises_not_found():
    with pytest.raises(NotFoundError):
        erase_author_posts("ada", WREN)


def test_erase_post_keeps_other_authors_post_with_same_id(db, api_client):
    version_ids = [make_post(db, text, source="posts.csv", id="1", author="wren") for text in ("one", "two")]
    other_post_id = make_post(db, "three", source="posts.csv", id="1", author="robin")
    db.commit()
    selector = {"source": "posts.csv", "id": "1"}
    assert api_client.post("/api/v1/privacy/erase-post", json=selector).status_code == 409
    erase_post_versions("ada", version_ids[0])
    assert list_post_ids(db) == [other_post_id]
    assert api_client.post("/api/v1/privacy/erase-post", json=selector).json()["erased"] == 1
    assert api_client.post("/api/v1/privacy/erase-post", json=selector).status_code == 404


def test_hold_blocks_whole_erasure_until_lifted(db, admin):
    case_ids = [make_case(db, source="forum", author="wren") for _ in range(2)]
    set_case_hold(db, admin, case_ids[1])
    db.commit()
    with pytest.raises(ConflictError, match=f"Case {case_ids[1]} is on hold"):
        erase_author_posts("ada", WREN)
    assert list_post_ids(db) == case_ids
    clear_case_hold(db, admin, case_ids[1])
    db.commit()
    assert erase_author_posts("ada", WREN).post_count == 2


def test_running_import_blocks_erasure(db, api_client):
    case_id = make_decided_case(db)
    api_client.post("/api/v1/batches", files={"file": ("forum.csv", FORUM_CSV)})
    assert "still being read" in api_client.delete(f"/api/v1/posts/{case_id}").json()["error"]["message"]
    import_next_batch()
    assert api_client.delete(f"/api/v1/posts/{case_id}").status_code == 200


def test_notes_written_during_erasure_are_erased_and_log_verifies(db):
    case_ids = [make_case(db, source="forum", author="wren") for _ in range(4)]
    db.commit()

    def write_notes(case_id):
        for _ in range(10):
            with begin_transaction() as writer:
                record_event(writer, AuditEvent.NOTE, "sam", case=case_id, erasable={"note": "late"})

    with ThreadPoolExecutor(4) as pool:
        results = pool.map(write_notes, case_ids)
        erase_author_posts("ada", WREN)
        list(results)
    assert verify_log().failure is None
    assert {entry["note"] for entry in get_audit_entries(db, "note")} == {None}


@pytest.mark.parametrize("spelling", ["Thornquist", "thornquist", "@Thornquist", " THORNQUIST "])
def test_erase_author_removes_any_spelling_of_name_from_log(db, api_client, spelling):
    make_case(db, source="forum", author="Thornquist")
    db.commit()
    api_client.get("/api/v1/posts", params={"author": spelling}).raise_for_status()
    assert b"thornquist" in export_audit_log(with_text=True).lower()
    erase_author_posts("ada", Author("forum", "Thornquist"))
    assert b"thornquist" not in export_audit_log(with_text=True).lower()


def test_find_author_does_not_log_erased_name(db, create_session_client):
    make_case(db, source="forum", author="Thornquist")
    db.commit()
    erase_author_posts("ada", Author("forum", "Thornquist"))
    create_session_client("admin").post("/admin/privacy/authors", data={"name": "Thornquist"}).raise_for_status()
    assert b"Thornquist" not in export_audit_log(with_text=True)


@pytest.mark.parametrize(
    ("content", "is_discarded"),
    [
        ("author,text\nrobin,A recipe for plum jam\n", False),
        ("author,text\nrobin,I said my goodbyes today\n", False),
        ("author,text\nwren,Something that was never imported\n", True),
        ("author,text,date\nrobin,A recipe,03/04/2026\nwren,I said my goodbyes today,05/06/2026\n", True),
    ],
    ids=["unrelated", "same words by another author", "same author", "ambiguous dates"],
)
def test_erase_author_discards_only_drafts_with_their_posts(db, content, is_discarded):
    make_post(db, "I said my goodbyes today", source="forum", author="wren")
    db.commit()
    draft = upload_batch("ada", BytesIO(content.encode()), "draft.csv")
    assert erase_author_posts("ada", WREN).discarded_draft_count == is_discarded
    assert (db.get(Batch, draft.id) is None) == is_discarded


def test_erasure_does_not_interrupt_upload_in_progress(db):
    make_post(db, source="forum", author="wren")
    db.commit()

    class FileThatStartsErasure(BytesIO):
        def read(self, size=-1):
            if db.scalar(select(Batch.id)) and self.tell() == UPLOAD_CHUNK_BYTES and list_post_texts():
                db.commit()
                erase_author_posts("ada", WREN)
            return super().read(size)

    content = b"author,text\n" + b"wren,An earlier post of mine\n" * 50_000
    draft = upload_batch("ada", FileThatStartsErasure(content), "draft.csv")
    assert list_post_texts() == []
    assert db.scalars(select(Batch.id)).all() == [draft.id]


def test_erase_commands_ask_for_confirmation(db):
    case_ids = [make_case(db, source="forum", author=name) for name in ("wren", "robin")]
    db.commit()
    command = ["privacy", "erase-author", "wren", "--source", "forum"]
    declined = CliRunner().invoke(main, command, input="n\n")
    assert "still open: 1" in declined.stderr
    assert list_post_ids(db) == case_ids
    assert CliRunner().invoke(main, command, input="y\n").exit_code == 0
    assert CliRunner().invoke(main, ["privacy", "erase-post", str(case_ids[1]), "--yes"]).exit_code == 0
    assert list_post_ids(db) == []
    logged_erasures = [(entry["account"], entry["action"]) for entry in get_audit_entries(db, "erasure")]
    assert logged_erasures == [("command line", "author"), ("command line", "post")]
