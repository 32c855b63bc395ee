import pytest
from sqlalchemy import select

from app.accounts.models import User
from app.audit.enums import AuditEvent
from app.core.errors import ConflictError
from app.notifications.models import Delivery, Webhook
from app.policy.service import save_policy
from app.review.cases.queries import find_case
from app.review.claims.service import claim_case, claim_next_case, record_skip, release_case_claim
from app.review.decisions.escalation import cancel_escalation
from app.review.decisions.schemas import DecisionInput
from app.review.decisions.second_review import get_second_review_stage
from app.review.decisions.service import DuplicateDecisionError, record_decision
from app.review.decisions.tasks import undo_last_action
from app.review.decisions.undo import get_undo_target, reopen_decided_case
from app.review.follow_ups.queries import get_follow_up_page, list_case_follow_ups
from app.review.follow_ups.service import record_follow_up_outcome
from app.review.models import SecondReview
from app.review.policy import SecondReviewSettings
from app.review.queries import (
    get_unclaimed_urgent_cases,
    select_batch_deletion_exempt_post_ids,
    select_retention_exempt_post_ids,
)
from app.review.queue.counts import get_queue_counts
from testkit.users import make_user
from tests.support.audit import get_audit_entries
from tests.support.cases import make_case
from tests.support.queue import CONFIRM, DISMISS, get_time_days_ago, run_concurrently

NOTE = "Only a song lyric"


def list_pending_case_ids(db):
    return sorted(db.scalars(select(SecondReview.case_id)))


def make_decided_case(db, actor, decision_input=DISMISS, **case_fields):
    case_id = make_case(db, **case_fields)
    record_decision(db, actor, case_id, decision_input)
    db.commit()
    return case_id


def submit_second_review(db, actor, case_id, decision_input):
    assert claim_case(db, actor, case_id)
    record_decision(db, actor, case_id, decision_input)


def list_open_follow_up_owners(db, case_id):
    return [view.owner_name for view in list_case_follow_ups(db, case_id) if view.follow_up.closed_at is None]


@pytest.mark.parametrize(
    ("lane", "flag", "label", "is_expected"),
    [
        ("urgent", "suicide", "none", True),
        ("urgent", "suicide", "stress", True),
        ("urgent", "suicide", "threat", True),
        ("urgent", "suicide", "suicide", False),
        ("urgent", "threat", "none", True),
        ("urgent", "threat", "other_abuse", True),
        ("urgent", "threat", "suicide", False),
        ("review", "suicide", "none", True),
        ("review", "suicide", "other_distress", True),
        ("review", "suicide", "suicide", False),
        ("review", "anxiety", "none", False),
    ],
)
def test_second_review_is_requested_when_risk_is_removed(
    db, moderator, other_moderator, lane, flag, label, is_expected
):
    case_id = make_decided_case(db, moderator, DecisionInput("recategorize", label), lane=lane, flag=flag)
    assert list_pending_case_ids(db) == ([case_id] if is_expected else [])


def test_second_review_is_not_requested_for_backlog(db, moderator, other_moderator):
    make_decided_case(db, moderator, created_at=get_time_days_ago(30))
    assert list_pending_case_ids(db) == []


def test_urgent_second_review_does_not_wait_for_follow_up(db, moderator, other_moderator):
    case_id = make_decided_case(db, moderator, DecisionInput("recategorize", "victim_report"))
    assert claim_next_case(db, other_moderator) == case_id


def test_sampled_second_review_waits_for_follow_up(db, moderator, other_moderator):
    save_policy(db, "ada", SecondReviewSettings(other_percent=100))
    case_id = make_decided_case(db, moderator, CONFIRM)
    assert claim_next_case(db, other_moderator) is None
    record_follow_up_outcome(db, moderator, case_id, "contacted")
    assert len(get_follow_up_page(db, moderator, is_closed=True).items) == 1
    assert get_follow_up_page(db, other_moderator, is_closed=True).items == []
    submit_second_review(db, other_moderator, case_id, CONFIRM)
    assert list_open_follow_up_owners(db, case_id) == []


def test_settings_select_decisions_for_second_review(db, moderator, other_moderator, create_session_client):
    client = create_session_client("admin")
    client.post("/admin/second-review", data={"other_percent": 0}).raise_for_status()
    make_decided_case(db, moderator)
    client.post("/admin/second-review", data={"other_percent": 100}).raise_for_status()
    sampled_id = make_decided_case(db, moderator, CONFIRM, lane="review")
    assert list_pending_case_ids(db) == [sampled_id]


@pytest.mark.parametrize("attributes", [{"active": False}, {"avoided_flags": ["suicide"]}, {"role": "admin"}])
def test_second_review_is_not_requested_without_eligible_moderator(db, moderator, other_moderator, attributes):
    for name, value in attributes.items():
        setattr(db.get(User, other_moderator.id), name, value)
    make_decided_case(db, moderator)
    assert list_pending_case_ids(db) == []


def test_admins_and_earlier_deciders_are_not_eligible(db, moderator, other_moderator, admin):
    third_moderator = make_user("moderator", "lee")
    case_id = make_decided_case(db, other_moderator)
    undo_last_action(db, other_moderator)
    release_case_claim(db, other_moderator, case_id)
    record_decision(db, moderator, case_id, DISMISS)
    for actor in (moderator, other_moderator, admin):
        assert claim_next_case(db, actor) is None
        assert not claim_case(db, actor, case_id)
    actors = (moderator, other_moderator, third_moderator, admin)
    assert [get_queue_counts(db, actor).second_reviews for actor in actors] == [0, 0, 1, 1]
    assert claim_next_case(db, third_moderator) == case_id


def test_second_review_ranks_between_urgent_and_review_lanes(db, moderator, other_moderator):
    review_id, dismissed_id = make_case(db, lane="review"), make_decided_case(db, moderator)
    urgent_id = make_case(db, confidence=0.5)
    claimed_ids = []
    while case_id := claim_next_case(db, other_moderator):
        claimed_ids.append(case_id)
        record_skip(db, other_moderator, case_id)
    assert claimed_ids == [urgent_id, dismissed_id, review_id]


def test_concurrent_claims_assign_second_review_once(db, moderator, other_moderator):
    third_moderator = make_user("moderator", "lee")
    case_id = make_decided_case(db, moderator)
    claimed_ids = run_concurrently(
        lambda db: claim_next_case(db, other_moderator), lambda db: claim_next_case(db, third_moderator)
    )
    assert set(claimed_ids) == {case_id, None}


def test_api_hides_first_decision_from_second_reviewer(db, moderator, create_api_client):
    client = create_api_client("moderator", "kim")
    case_id = make_decided_case(db, moderator, DecisionInput("dismiss", note=NOTE))
    path = f"/api/v1/posts/{case_id}"
    unclaimed_response = client.post(f"{path}/decisions", json={"action": "confirm"})
    responses = [client.get(url) for url in (path, f"{path}/history", "/api/v1/posts?status=decided")]
    claim_response = client.post("/api/v1/queue/next")

    assert unclaimed_response.status_code == 409
    assert claim_response.json().items() >= {"case": case_id, "status": "open", "second_review": True}.items()
    text = " ".join(response.text for response in (unclaimed_response, *responses, claim_response))
    assert [word for word in ("sam", NOTE, "dismiss") if word in text] == []
    assert create_api_client("admin").get(path).json()["decision"]["action"] == "dismiss"


def test_api_records_second_review_once_without_changing_stats(db, moderator, create_api_client):
    client = create_api_client("moderator", "kim")
    path = f"/api/v1/posts/{make_decided_case(db, moderator)}"
    stats = client.get("/api/v1/stats").json()
    client.post("/api/v1/queue/next")
    assert client.post(f"{path}/decisions", json={"action": "confirm"}).status_code == 201
    assert client.post(f"{path}/decisions", json={"action": "confirm"}).status_code == 409
    assert client.post("/api/v1/queue/next").status_code == 204
    assert client.get("/api/v1/stats").json() == stats
    assert [entry["kind"] for entry in client.get(f"{path}/history").json()["history"]] == ["dismiss", "second_confirm"]


def test_pages_hide_first_decision_from_second_reviewer(db, create_session_client):
    first_decider, client = make_user("moderator", "zoltan"), create_session_client("moderator", "kim")
    case_id = make_decided_case(db, first_decider, DecisionInput("dismiss", note=NOTE), author="member-1", thread="t")
    neighbor_id = make_case(db, "Another post", lane="review", author="member-1", thread="t")
    db.commit()
    paths = ["/queue?status=decided", "/queue?status=any", f"/cases/{neighbor_id}", f"/cases/{case_id}/timeline"]
    for path in [*paths, f"/cases/{case_id}/timeline.csv", "/queue/second-review"]:
        html = client.get(path).raise_for_status().text
        assert [word for word in ("zoltan", NOTE.lower(), "dismissed", ",dismiss") if word in html.lower()] == [], path
    assert "Second review." in html
    assert "goes to an admin" in client.post(f"/cases/{case_id}/decide/confirm", data={"round": 1}).text
    assert "Two moderators disagree" in create_session_client("admin").get(f"/cases/{case_id}").text


def test_pending_urgent_second_review_exempts_post_from_deletion(db, moderator, other_moderator):
    case_id = make_decided_case(db, moderator)
    assert list(db.scalars(select_retention_exempt_post_ids())) == [case_id]
    assert list(db.scalars(select_batch_deletion_exempt_post_ids())) == [case_id]


def test_agreement_is_final_and_logged_as_second_review(db, moderator, other_moderator):
    earlier_id = make_decided_case(db, other_moderator, lane="review")
    case_id = make_decided_case(db, moderator)
    submit_second_review(db, other_moderator, case_id, DecisionInput("dismiss", note="Agreed"))

    assert list_pending_case_ids(db) == []
    assert find_case(db, case_id).escalated_at is None
    assert get_undo_target(db, other_moderator) is None
    with pytest.raises(DuplicateDecisionError):
        record_decision(db, other_moderator, case_id, CONFIRM)
    assert [entry["case"] for entry in get_audit_entries(db, AuditEvent.DECISION)] == [earlier_id, case_id]
    [entry] = get_audit_entries(db, AuditEvent.SECOND_REVIEW)
    assert entry.items() >= {"moderator": "kim", "action": "dismiss", "note": "Agreed"}.items()
    assert entry["facts"]["agrees"]


@pytest.mark.parametrize("flag", ["suicide", "threat"])
def test_disputed_risk_opens_follow_up_and_alerts_until_admin_rules(db, moderator, other_moderator, admin, flag):
    case_id = make_decided_case(db, moderator, flag=flag)
    db.add(Webhook(url="http://127.0.0.1/", secret="s", topics=["case.urgent"], with_text=False))
    submit_second_review(db, other_moderator, case_id, CONFIRM)
    assert get_second_review_stage(db, find_case(db, case_id)) == "disputed"
    assert get_queue_counts(db, admin).escalated == 1
    assert get_unclaimed_urgent_cases(db).count == 1
    assert db.scalar(select(Delivery.data))["reason"] == "second_review"

    cancel_escalation(db, admin, case_id)
    assert get_second_review_stage(db, find_case(db, case_id)) is None
    assert get_unclaimed_urgent_cases(db) is None
    assert list_open_follow_up_owners(db, case_id) == ["kim"]


@pytest.mark.parametrize("decision_input", [CONFIRM, DISMISS])
def test_admin_decision_after_dispute_is_final(db, moderator, other_moderator, admin, decision_input):
    make_user("moderator", "lee")
    case_id = make_decided_case(db, moderator)
    submit_second_review(db, other_moderator, case_id, CONFIRM)
    reopen_decided_case(db, admin, case_id)
    record_decision(db, admin, case_id, decision_input)
    assert list_pending_case_ids(db) == []
    assert get_queue_counts(db, admin).escalated == 0
    assert list_open_follow_up_owners(db, case_id) == ["kim"]


def test_undo_by_first_decider_keeps_dispute_escalated(db, moderator, other_moderator):
    case_id = make_decided_case(db, moderator)
    submit_second_review(db, other_moderator, case_id, CONFIRM)
    undo_last_action(db, moderator)
    with pytest.raises(ConflictError, match="escalated"):
        record_decision(db, moderator, case_id, DISMISS)
    assert list_open_follow_up_owners(db, case_id) == ["kim"]
    assert get_unclaimed_urgent_cases(db).count == 1


def test_undo_cancels_claimed_second_review(db, moderator, other_moderator):
    case_id = make_decided_case(db, moderator)
    assert claim_next_case(db, other_moderator) == case_id
    undo_last_action(db, moderator)
    assert list_pending_case_ids(db) == []
    with pytest.raises(ConflictError, match="sam is reviewing"):
        record_decision(db, other_moderator, case_id, CONFIRM)


def test_admin_waives_pending_second_review(db, moderator, other_moderator, create_session_client):
    case_id, client = make_decided_case(db, moderator), create_session_client("admin")
    assert "Dismissed by <bdi>sam</bdi>" in client.get("/admin/second-review").text
    assert "None is waiting" in client.post(f"/admin/second-review/{case_id}/waive").text
    assert client.post(f"/admin/second-review/{case_id}/waive").status_code == 409
    assert "Second review waived" in client.get(f"/cases/{case_id}").text
    assert [entry["action"] for entry in get_audit_entries(db, AuditEvent.SECOND_REVIEW)] == ["waived"]
