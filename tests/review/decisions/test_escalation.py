import pytest

from app.core.errors import AppError, ConflictError, ForbiddenError
from app.policy.service import save_policy
from app.review.claims.service import claim_next_case
from app.review.decisions.escalation import cancel_escalation, clear_case_hold, record_escalation, set_case_hold
from app.review.decisions.service import record_decision
from app.review.policy import RequiredNoteSettings
from app.review.queries import (
    get_unclaimed_urgent_cases,
    select_batch_deletion_exempt_post_ids,
    select_retention_exempt_post_ids,
)
from app.review.queue.counts import get_queue_counts
from tests.support.audit import get_audit_entries
from tests.support.cases import make_case
from tests.support.queue import CONFIRM, DISMISS, list_case_ids


def test_escalation_rejects_case_claimed_by_other_user(db, moderator, other_moderator):
    case_id = make_case(db)
    claim_next_case(db, moderator)
    with pytest.raises(ConflictError, match="sam is reviewing"):
        record_escalation(db, other_moderator, case_id)


def test_escalated_case_keeps_alerting_until_admin_decides(db, moderator, other_moderator, admin):
    case_id = make_case(db)
    claim_next_case(db, moderator)
    record_escalation(db, moderator, case_id, "Names a school")
    assert claim_next_case(db, other_moderator) is None
    with pytest.raises(ConflictError, match="escalated"):
        record_decision(db, other_moderator, case_id, DISMISS)
    assert get_unclaimed_urgent_cases(db).count == 1
    assert get_queue_counts(db, admin).escalated == 1

    assert claim_next_case(db, admin) == case_id
    record_decision(db, admin, case_id, CONFIRM)
    assert get_queue_counts(db, admin).escalated == 0
    assert [entry["note"] for entry in get_audit_entries(db, "escalation")] == ["Names a school"]


def test_escalation_of_decided_case_is_cancelled_only_by_admin(db, moderator, admin):
    case_id = make_case(db)
    record_decision(db, moderator, case_id, DISMISS)
    record_escalation(db, moderator, case_id)
    assert list_case_ids(db, admin, status="decided", escalated=True) == [case_id]
    with pytest.raises(ForbiddenError):
        cancel_escalation(db, moderator, case_id)
    cancel_escalation(db, admin, case_id)
    assert list_case_ids(db, admin, status="any", escalated=True) == []


def test_escalation_enforces_required_note(db, moderator):
    save_policy(db, "ada", RequiredNoteSettings(actions=["escalate"]))
    with pytest.raises(AppError, match="requires a note"):
        record_escalation(db, moderator, make_case(db))


def test_open_cases_follow_ups_and_holds_are_exempt_from_deletion(db, moderator):
    urgent_id, follow_up_id, held_id, dismissed_id = (make_case(db) for _ in range(4))
    review_id = make_case(db, lane="review")
    for case_id, decision_input in ((follow_up_id, CONFIRM), (held_id, DISMISS), (dismissed_id, DISMISS)):
        record_decision(db, moderator, case_id, decision_input)
    set_case_hold(db, moderator, held_id, "The police have asked")
    assert set(db.scalars(select_retention_exempt_post_ids())) == {urgent_id, follow_up_id, held_id, review_id}
    assert set(db.scalars(select_batch_deletion_exempt_post_ids())) == {urgent_id, follow_up_id, held_id}


def test_hold_is_cleared_only_by_admin(db, moderator, admin):
    case_id = make_case(db)
    record_decision(db, moderator, case_id, DISMISS)
    set_case_hold(db, moderator, case_id)
    with pytest.raises(ForbiddenError):
        clear_case_hold(db, moderator, case_id)
    clear_case_hold(db, admin, case_id)
    assert list(db.scalars(select_retention_exempt_post_ids())) == []
    assert [entry["action"] for entry in get_audit_entries(db, "hold")] == ["held", "hold_lifted"]
