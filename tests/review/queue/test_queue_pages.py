"""The queue, preferences and review settings pages, without a browser."""

import html
import re
from dataclasses import replace
from datetime import timedelta

import pytest
from sqlalchemy import update

from app.classifier.labels import REQUIRED_SIGNALS
from app.core.clock import get_utc_now
from app.policy.service import load_policy, save_policy
from app.review.cases.service import open_cases
from app.review.models import Case
from app.review.policy import ClearedPostSampling, RequiredNoteSettings, SlaSettings, SupportResources
from app.screenings.service import store_screenings
from testkit.posts import make_post, make_verdict
from tests.review.cases.factories import make_case_as
from tests.review.pages.helpers import store_highlights
from tests.support.queue import get_time_days_ago


@pytest.fixture
def client(create_session_client):
    return create_session_client("moderator", "sam")


@pytest.fixture
def admin_client(create_session_client):
    return create_session_client("admin", "ada")


def extract_text(markup):
    return " ".join(html.unescape(re.sub(r"<[^>]+>", " ", markup)).split())


def get_row_texts(client, path="/queue"):
    rows = re.findall(r'<li id="case-(\d+)"[^>]*>(.*?)</li>', client.get(path).text, re.DOTALL)
    return {int(case_id): extract_text(markup) for case_id, markup in rows}


def set_waiting_time(db, case_id, **duration):
    db.execute(update(Case).filter_by(id=case_id).values(opened_at=get_utc_now() - timedelta(**duration)))
    db.commit()


@pytest.mark.parametrize(
    ("kind", "verdict_fields", "expected"),
    [
        ("imminent", {}, "Imminent"),
        ("stated", {}, "Stated risk"),
        ("possible", {}, "Possible risk"),
        ("threat", {"other_flags": ["suicide"]}, "Also possible suicide risk"),
        ("stated", {"other_flags": ["threat"]}, "Also threat"),
        ("anxiety", {"language": "es"}, "Spanish"),
    ],
)
def test_row_shows_severity_other_flags_and_language(db, client, kind, verdict_fields, expected):
    case_id = make_case_as(db, kind, **verdict_fields)
    db.commit()
    row_text = get_row_texts(client)[case_id]
    assert expected in row_text
    assert "%" not in row_text
    assert "English" not in row_text


def test_row_shows_the_strongest_passage_of_a_long_post(db, client):
    text = "We cleared out the garage. " * 30 + "Honestly I cannot go on."
    case_id = make_case_as(db, "stated", text)
    store_highlights(db, case_id, text, {"garage": 0.1, "cannot go on": 2})
    assert re.search(r"…\w[^…]{0,40} cannot go on\. ", get_row_texts(client)[case_id])


def test_blurred_list_shows_a_watch_term_only_in_the_blurred_excerpt(db, client):
    save_policy(db, "ada", ClearedPostSampling(watch_terms=["red door"]))
    make_case_as(db, "clear", "Meet at the red door.")
    db.commit()
    client.post("/preferences", data={"theme": "auto", "blur": True})
    markup = client.get("/queue").text
    assert markup.count("red door") == 1
    assert re.search(r'aria-hidden="true"[^>]*>Meet at the red door', markup)


def test_invalid_filter_is_reported_and_the_form_keeps_its_values(client):
    response = client.get("/queue?from=yesterday&q=soup")
    assert response.status_code == 422
    assert "must be a date" in response.text
    assert 'name="q" value="soup"' in response.text
    assert 'name="from" value="yesterday"' in response.text


def test_missed_target_is_shown_for_live_cases_only(db, client):
    set_waiting_time(db, make_case_as(db, "anxiety", "An old post.", get_time_days_ago(30)), days=3)
    set_waiting_time(db, make_case_as(db, "stated"), minutes=20)
    page_text = extract_text(client.get("/queue").text)
    assert "1 urgent late 1 review 0 unreadable" in page_text
    assert re.findall(r"Missed the (.*?) target", page_text) == ["15 min"]
    assert page_text.count("Late · waiting") == 1


def test_late_possible_risk_is_shown_in_header_summary_and_row(db, client):
    case_id = make_case_as(db, "possible")
    set_waiting_time(db, case_id, minutes=61)
    page_text = extract_text(client.get("/queue").text)
    assert "1 possible risk late" in page_text
    assert re.findall(r"Missed the (.*?) target", page_text) == ["60 min"]
    assert "Late" in get_row_texts(client)[case_id]


def test_counts_have_no_links_for_an_auditor(db, create_session_client):
    make_case_as(db, "anxiety")
    db.commit()
    markup = create_session_client("auditor").get("/queue/counts").text
    assert "1 review" in extract_text(markup)
    assert "href" not in markup


def test_queue_warns_when_posts_wait_without_a_worker(db, client):
    assert "not being screened" not in client.get("/queue").text
    post_id = make_post(db)
    db.commit()
    assert "not being screened" in client.get("/queue").text
    assert "Not screened yet" in get_row_texts(client, "/queue?status=any")[post_id]


def test_eating_disorders_are_listed_as_unscreened_only_for_a_model_without_the_signal(db, client):
    verdict = replace(make_verdict("clear"), signals=dict.fromkeys(REQUIRED_SIGNALS, 0.01))
    open_cases(db, store_screenings(db, "three-signal-model", {make_post(db): verdict}))
    db.commit()
    assert "eating disorders" in client.get("/queue").text
    make_case_as(db, "clear")
    db.commit()
    assert "eating disorders" not in client.get("/queue").text


def test_opt_out_removes_cases_and_warns_admins(db, client, admin_client):
    make_case_as(db, "stated")
    review_id = make_case_as(db, "anxiety")
    db.commit()
    client.post("/preferences", data={"theme": "auto", "avoided": ["suicide"]})
    assert list(get_row_texts(client)) == [review_id]
    for path in ("/queue", "/admin/review"):
        assert "No one covers suicide risk (1 waiting)" in extract_text(admin_client.get(path).text)


@pytest.mark.parametrize(
    ("path", "form", "expected"),
    [
        ("targets", {"possible_risk_minutes": 30}, SlaSettings(possible_risk_minutes=30)),
        ("notes", {"actions": ["dismiss", "escalate"]}, RequiredNoteSettings(actions=["dismiss", "escalate"])),
        (
            "second-look",
            {"sample_percent": 0.5, "watch_terms": "red door\r\n\r\nmeet up"},
            ClearedPostSampling(sample_percent=0.5, watch_terms=["red door", "meet up"]),
        ),
        (
            "support",
            {"protocol": "Call Ada.\r\nThen wait.", "message": " "},
            SupportResources(protocol="Call Ada.\nThen wait."),
        ),
    ],
)
def test_admin_saves_review_settings(db, admin_client, path, form, expected):
    admin_client.post(f"/admin/review/{path}", data=form)
    assert load_policy(db, type(expected)) == expected


def test_empty_form_clears_required_notes(db, admin_client):
    admin_client.post("/admin/review/notes", data={"actions": ["dismiss"]})
    admin_client.post("/admin/review/notes")
    assert load_policy(db, RequiredNoteSettings).actions == []


def test_invalid_watch_term_is_reported(admin_client):
    response = admin_client.post("/admin/review/second-look", data={"sample_percent": 1, "watch_terms": "!!!"})
    assert response.status_code == 422
    assert "no post could match it" in response.text
