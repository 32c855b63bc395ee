import re

import pytest

from tests.review.pages.helpers import (
    get_field_value,
    get_page_text,
    list_shown_case_ids,
    list_stored_decisions,
    post_decision,
)
from tests.support.audit import get_audit_entries
from tests.support.cases import make_case
from tests.support.queue import get_time_days_ago


@pytest.fixture
def client(create_session_client):
    return create_session_client("moderator", "sam")


@pytest.fixture
def admin_client(create_session_client):
    return create_session_client("admin", "ada")


@pytest.fixture
def case_id(db):
    case_id = make_case(db, "My heart races.", "review")
    db.commit()
    return case_id


def test_decision_redirects_to_next_case_in_filter(db, client, case_id):
    stress_ids = [make_case(db, text, "review", "stress") for text in ("Too many deadlines.", "The bills pile up.")]
    db.commit()
    assert client.get("/queue/next?flag=stress").url.path == f"/cases/{stress_ids[0]}"
    assert post_decision(client, stress_ids[0], "confirm", "?flag=stress").url.path == f"/cases/{stress_ids[1]}"
    assert post_decision(client, stress_ids[1], "confirm", "?flag=stress").url.raw_path == b"/queue?flag=stress"


def test_duplicate_submission_decides_once(client, case_id):
    post_decision(client, case_id, "dismiss")
    assert "That decision stands" in get_page_text(post_decision(client, case_id, "confirm"))
    assert list_stored_decisions() == [(case_id, "dismiss", "none")]


def test_group_decision_excludes_later_cases_and_is_undone_together(db, client):
    def make_similar_case(number):
        similar_id = make_case(db, f"Nobody wants you here, leave @user{number}", "review", "other_abuse")
        db.commit()
        return similar_id

    group_id, *_ = (make_similar_case(number) for number in range(3))
    preview = client.get(f"/queue/matching?similar={group_id}")
    assert "Decide 3 cases together" in get_page_text(preview)
    later_id = make_similar_case(9)
    queue = client.post(
        f"/queue/matching/confirm?similar={group_id}", data={"as_of": get_field_value(preview, "as_of")}
    )
    assert list_shown_case_ids(queue) == [later_id]
    assert len(get_audit_entries(db, "decision")) == 3

    assert "Undo 3 decisions" in get_page_text(queue)
    response = client.post("/queue/undo", data={"decision": get_field_value(queue, "decision")})
    assert "3 cases back in the queue" in get_page_text(response)


def test_selection_reports_skipped_urgent_case(db, client, case_id):
    urgent_id = make_case(db)
    db.commit()
    response = client.post("/queue/selection/dismiss", data={"cases": [urgent_id, case_id]})
    assert "1 case decided. 1 left alone" in get_page_text(response)


@pytest.mark.parametrize(("lane", "flag"), [("urgent", "threat"), ("review", "suicide")])
def test_preview_warns_of_risk_and_asks_for_confirmation(db, client, lane, flag):
    make_case(db, lane=lane, flag=flag)
    make_case(db, "An old post.", lane, flag, created_at=get_time_days_ago(30))
    db.commit()
    preview = client.get(f"/queue/matching?flag={flag}")
    assert re.search("Left out: 1 live case.*Included: 1 backlog post", get_page_text(preview))
    assert 'data-confirm="Decide 1 case at once?"' in preview.text


def test_follow_up_forms_record_hand_over_and_outcomes(db, client, other_moderator):
    case_id = make_case(db, flag="threat")
    db.commit()
    post_decision(client, case_id, "confirm")
    assert list_shown_case_ids(client.get("/follow-ups?view=mine")) == [case_id]
    client.post(f"/cases/{case_id}/assign", data={"owner": other_moderator.id, "due_in_minutes": 240, "note": "Yours"})
    assert list_shown_case_ids(client.get("/follow-ups?view=mine")) == []
    assert re.search("Due in 3 h.*Threat.*Owner: kim", get_page_text(client.get("/follow-ups")))

    path = f"/cases/{case_id}/follow-up"
    assert list_shown_case_ids(client.post(path, data={"outcome": "no_reply"})) == [case_id]
    assert list_shown_case_ids(client.post(path, data={"outcome": "referred", "note": "To a nurse"})) == []
    assert list_shown_case_ids(client.get("/follow-ups?view=done")) == [case_id]
    history_pattern = "assigned to kim.*Yours.*Followed up: no reply yet.*Followed up: referred.*To a nurse"
    assert re.search(history_pattern, get_page_text(client.get(f"/cases/{case_id}")))


def test_admin_lists_and_hands_back_escalated_case(client, admin_client, case_id):
    client.post(f"/cases/{case_id}/escalate", data={"note": "I know this person"})
    assert "an admin will decide it" in get_page_text(client.get(f"/cases/{case_id}"))
    assert client.get("/follow-ups?view=escalated").status_code == 403
    assert list_shown_case_ids(admin_client.get("/follow-ups?view=escalated")) == [case_id]
    assert "I know this person" in get_page_text(admin_client.get(f"/cases/{case_id}"))
    assert list_shown_case_ids(admin_client.post(f"/cases/{case_id}/hand-back")) == []


def test_admin_lifts_hold_and_reopens_case(client, admin_client, case_id):
    assert "On hold" in get_page_text(client.post(f"/cases/{case_id}/hold"))
    post_decision(client, case_id, "dismiss")
    assert "Dismissed by sam" in get_page_text(admin_client.get(f"/cases/{case_id}"))
    assert "On hold" not in get_page_text(admin_client.post(f"/cases/{case_id}/lift-hold"))
    response = admin_client.post(f"/cases/{case_id}/reopen", data={"round": 1})
    assert get_field_value(response, "round") == "2"
    assert f'href="/admin/privacy/posts/{case_id}"' in response.text
