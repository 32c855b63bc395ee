import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.explanations.segments import split_into_segments
from app.explanations.service import is_explanation_pending
from app.policy.service import save_policy
from app.review.cases.service import open_cases
from app.review.policy import ClearedPostSampling
from app.screenings.queries import get_current_screening
from app.screenings.service import store_screenings
from testkit.posts import make_post, make_verdict
from tests.review.pages.helpers import get_claimant, get_page_text, list_shown_case_ids
from tests.support.audit import get_audit_entries
from tests.support.cases import make_case


@pytest.fixture
def client(create_session_client):
    return create_session_client("moderator", "sam")


def get_case_page(db, client, verdict, **post_fields):
    """Store a post with `verdict`, and return the response of its case page."""
    post_id = make_post(db, **post_fields)
    open_cases(db, store_screenings(db, "test-model", {post_id: verdict}))
    db.commit()
    return client.get(f"/cases/{post_id}").raise_for_status()


def test_case_page_shows_analysis_and_disclaimer(db, client):
    text = get_page_text(get_case_page(db, client, make_verdict(confidence=0.97)))
    assert "AI Analysis (Screening Aid Only) Urgent Possible suicide risk 97%" in text
    assert "This is not a clinical diagnosis." in text
    assert "Built-in summary" in text
    assert "Erase" not in text


def test_case_page_claims_case_and_logs_view(db, client):
    case_id = make_case(db)
    db.commit()
    client.get(f"/cases/{case_id}")
    assert get_claimant(case_id) == client.actor.id
    assert [(entry["account"], entry["case"]) for entry in get_audit_entries(db, "case_view")] == [("sam", case_id)]


@pytest.mark.parametrize(
    ("verdict", "tier"),
    [
        (make_verdict(imminent=True), "Imminent"),
        (make_verdict(), "Stated risk"),
        (make_verdict("review", "suicide"), "Possible risk"),
        (make_verdict("urgent", "threat", other_flags=["suicide"]), "Also possible suicide risk"),
    ],
)
def test_case_page_shows_tier_and_protocol_for_any_suicide_risk(db, client, verdict, tier):
    text = get_page_text(get_case_page(db, client, verdict))
    assert tier in text
    assert "Protocol for suicide risk" in text


def test_case_page_shows_other_flags_and_language(db, client):
    verdict = make_verdict(other_flags=["victim_report", "eating_disorder"], language="pt")
    text = get_page_text(get_case_page(db, client, verdict))
    assert "Also flagged Victim report 90% Eating disorder 90%" in text
    assert "Portuguese" in text


def test_case_page_offers_no_message_for_threat(db, client):
    response = get_case_page(db, client, make_verdict("urgent", "threat", other_flags=["suicide"]))
    assert re.search("emergency services.*Protect the target.*Keep the evidence", get_page_text(response))
    assert "data-copy" not in response.text


def test_victim_message_mentions_neither_post_nor_harm(db, client):
    response = get_case_page(db, client, make_verdict("review", "victim_report"))
    [message] = re.findall('data-copy="([^"]+)"', response.text)
    assert not re.search("post|harm|abus|hurt|safe|danger", message)


def test_case_page_shows_report_reason_and_attachment_count(db, client):
    response = get_case_page(db, client, make_verdict(), report_reason="<b>Worried</b>", attachment_count=2)
    assert "The reporter wrote: <b>Worried</b>" in get_page_text(response)
    assert "Not screened: 2 attachments" in get_page_text(response)


def test_blur_preference_blurs_watch_term(db, client):
    save_policy(db, "ada", ClearedPostSampling(watch_terms=["red door"]))
    db.commit()
    client.post("/preferences", data={"theme": "auto", "blur": "true"})
    response = get_case_page(db, client, make_verdict("clear"), text="Meet me at the red door.")
    assert 'Term: <bdi data-blurred aria-hidden="true">red door' in response.text


def test_case_page_escapes_text_author_and_narrative(db, client):
    case_id = make_case(db, "<script>alert(1)</script>", author="<img src=x>")
    screening = get_current_screening(db, case_id)
    screening.narrative, screening.narrative_by = "<i>Risky</i> words.", "llm"
    db.commit()
    response = client.get(f"/cases/{case_id}")
    assert "LLM Explainability Analysis Written by a language model" in get_page_text(response)
    assert not re.search("<script>|<img src=x|<i>Risky", response.text + client.get("/queue").text)


@pytest.mark.parametrize(("url", "is_linked"), [("https://example.org/1", True), ("javascript:alert(1)", False)])
def test_case_page_links_only_http_original(db, client, url, is_linked):
    assert (f'href="{url}"' in get_case_page(db, client, make_verdict(), url=url).text) == is_linked


@given(st.text(), st.lists(st.tuples(st.integers(0, 30), st.integers(0, 30), st.floats(-1, 9))))
def test_split_into_segments_preserves_text(text, spans):
    highlights = [{"start": start, "end": end, "weight": weight} for start, end, weight in spans]
    assert "".join(segment.text for segment in split_into_segments(text, highlights)) == text


def test_case_page_shows_unscreened_post(db, client):
    post_id = make_post(db)
    db.commit()
    assert "Not screened yet" in get_page_text(client.get(f"/cases/{post_id}"))


def test_cleared_post_is_explained_only_on_request(db, client):
    post_id = make_case(db, "Giving my records away this weekend.", "clear")
    db.commit()
    assert "grooming" in get_page_text(client.get(f"/cases/{post_id}"))
    assert not is_explanation_pending(db, get_current_screening(db, post_id))
    assert "Finding the words" in get_page_text(client.post(f"/cases/{post_id}/explain"))
    assert client.get(f"/cases/{post_id}/explanation?seen=highlights").status_code == 204


def test_flag_form_opens_case_and_keeps_note(db, client):
    post_id = make_case(db, lane="clear")
    db.commit()
    text = get_page_text(client.post(f"/cases/{post_id}/flag", data={"label": "threat", "note": "Names a school"}))
    assert "Urgent Possible threat" in text
    assert "Names a school" in text


def test_skip_form_keeps_note(db, client):
    case_id = make_case(db)
    db.commit()
    client.post(f"/cases/{case_id}/skip", data={"note": "Needs someone who knows the game"})
    assert "Needs someone who knows the game" in get_page_text(client.get(f"/cases/{case_id}"))


def test_opt_out_hides_category_in_queue_thread_and_case(db, client):
    avoided_id = make_case(db, "A painful sentence.", thread="t")
    reply_id = make_case(db, "My heart races.", "review", thread="t")
    db.commit()
    client.post("/preferences", data={"theme": "auto", "avoided": ["suicide"]})
    assert list_shown_case_ids(client.get("/queue")) == [reply_id]
    assert "A painful sentence" not in client.get("/queue/next").text
    assert "You opted out of this category" in get_page_text(client.get(f"/cases/{avoided_id}"))
