from functools import cache

import pytest

from testkit.posts import make_post
from testkit.users import create_source_token
from tests.support.audit import get_audit_entries
from tests.support.cases import make_case


@pytest.fixture
def call_api(create_api_client, db):
    """`call_api(method, path, name, role, json=...)` commits `db`, and sends the request as that user."""
    get_client = cache(create_api_client)

    def send_request(method, path, name="sam", role="moderator", **options):
        db.commit()
        return get_client(role, name).request(method, f"/api/v1{path}", **options)

    return send_request


def test_read_post_in_every_status(db, call_api):
    expected_by_id = {
        make_post(db): {"status": "received", "lane": None, "scores": None, "narrative": None},
        make_case(db, lane="clear"): {"status": "cleared", "lane": "clear", "flag": None},
        make_case(db, id="7", source="forum"): {"id": "7", "source": "forum", "status": "open", "confidence": 0.9},
    }
    for post_id, expected in expected_by_id.items():
        assert call_api("GET", f"/posts/{post_id}").json().items() >= expected.items()
    assert call_api("GET", "/posts/999").json()["error"]["code"] == "not_found"
    assert [entry["case"] for entry in get_audit_entries(db, "case_view")] == list(expected_by_id)


def test_source_token_reads_only_own_posts(db, anonymous_client):
    own_id, other_id = make_case(db, source="forum"), make_case(db, source="chat")
    db.commit()
    anonymous_client.headers["Authorization"] = f"Bearer {create_source_token('forum')}"
    paths = [f"/posts/{own_id}", f"/posts/{other_id}", f"/posts/{own_id}/history", "/posts", "/stats"]
    assert [anonymous_client.get(f"/api/v1{path}").status_code for path in paths] == [200, 404, 403, 403, 403]


def test_claim_decide_skip_and_undo(db, call_api):
    review_id, urgent_id = make_case(db, lane="review"), make_case(db)
    assert [call_api("POST", "/queue/next").json()["case"] for _ in range(2)] == [urgent_id, urgent_id]
    decisions_path = f"/posts/{urgent_id}/decisions"
    assert call_api("POST", decisions_path, "kim", json={"action": "dismiss"}).status_code == 409
    assert call_api("POST", decisions_path, json={"action": "confirm"}).status_code == 201
    assert call_api("POST", decisions_path, json={"action": "confirm"}).status_code == 409
    assert call_api("POST", "/queue/next").json()["case"] == review_id
    assert call_api("POST", f"/posts/{review_id}/skip").status_code == 204
    assert call_api("POST", "/queue/next").status_code == 204
    call_api("POST", f"/posts/{review_id}/decisions", "kim", json={"action": "recategorize", "label": "stress"})
    assert call_api("GET", f"/posts/{review_id}").json()["decision"]["label"] == "stress"
    assert call_api("POST", "/queue/undo").json() == {"undone": "decision", "reopened": 1, "case": urgent_id}
    assert call_api("GET", "/stats", "aud", "auditor").json() == {
        "waiting": {"urgent": 1, "review": 0, "unreadable": 0},
        "decided": 1,
        "confirmed": 0,
        "dismissed": 0,
        "recategorized": 1,
    }


def test_undo_reverts_named_escalation(db, call_api):
    case_id = make_case(db)
    call_api("POST", f"/posts/{case_id}/escalate")
    assert call_api("POST", "/queue/undo", json={"escalated_case": case_id + 1}).status_code == 409
    response = call_api("POST", "/queue/undo", json={"escalated_case": case_id})
    assert response.json() == {"undone": "escalation", "reopened": 0, "case": case_id}


@pytest.mark.parametrize(
    ("body", "expected_lane"),
    [
        ({"flag": "threat"}, "urgent"),
        ({"flag": "eating_disorder"}, "review"),
        ({"flag": "victim_report", "lane": "urgent"}, "urgent"),
    ],
)
def test_flag_uses_flags_lane_unless_overridden(db, call_api, body, expected_lane):
    post_id = make_case(db, lane="clear")
    call_api("POST", f"/posts/{post_id}/flag", json=body)
    assert call_api("GET", f"/posts/{post_id}").json()["lane"] == expected_lane


def test_history_lists_every_step_of_manually_flagged_post(db, call_api):
    post_id = make_case(db, "Giving away my guitars, I won't need them", "clear")
    path = f"/posts/{post_id}"
    assert [post["case"] for post in call_api("GET", "/posts?status=cleared&q=guitars").json()["posts"]] == [post_id]
    assert call_api("POST", f"{path}/decisions", json={"action": "dismiss"}).status_code == 409
    assert call_api("POST", f"{path}/flag").status_code == 204
    assert call_api("POST", f"{path}/decisions", json={"action": "confirm"}).status_code == 422
    assert call_api("POST", f"{path}/decisions", json={"action": "confirm", "label": "suicide"}).status_code == 201
    assert call_api("POST", f"{path}/follow-up", json={"outcome": "no_reply"}).json()["closed_at"] is None
    [follow_up] = call_api("GET", "/follow-ups").json()["follow_ups"]
    assert follow_up.items() >= {"case": post_id, "owner": "sam", "flag": "suicide"}.items()
    assert call_api("POST", f"{path}/follow-up", json={"outcome": "contacted"}).json()["closed_by"] == "sam"
    assert call_api("POST", f"{path}/notes", json={"note": "They replied"}).status_code == 201
    assert call_api("POST", f"{path}/escalate").status_code == 204
    assert call_api("POST", f"{path}/reopen").status_code == 403
    assert call_api("POST", f"{path}/reopen", "ada", "admin").status_code == 204

    kinds = [entry["kind"] for entry in call_api("GET", f"{path}/history").json()["history"]]
    assert kinds == ["flagged", "confirm", "follow_up_no_reply", "follow_up_closed", "note", "escalated", "undo"]


def test_list_posts_paginates(db, call_api):
    case_ids = [make_case(db) for _ in range(3)]
    first_page = call_api("GET", "/posts?limit=2&lane=urgent&flag=&from=2020-01-01").json()
    second_page = call_api("GET", f"/posts?limit=2&after={first_page['next']}").json()
    assert [post["case"] for post in first_page["posts"] + second_page["posts"]] == case_ids
    assert second_page["next"] is None
    assert call_api("GET", "/posts?from=2999-01-01").json()["posts"] == []


def test_list_posts_names_invalid_parameter(call_api):
    assert call_api("GET", f"/posts?status=any&from=2020-01-01&after={'9' * 18}_1").status_code == 422
    for name, value in {"lane": "x", "flag": "x", "batch": 2**63, "from": "soon", "after": "1", "limit": 999}.items():
        response = call_api("GET", "/posts", params={name: value})
        assert response.status_code == 422
        assert name in response.json()["error"]["message"]
