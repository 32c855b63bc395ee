import pytest
from sqlalchemy import delete

from app.core.errors import ConflictError, ForbiddenError
from app.posts.models import Post
from app.review.cases.history import list_case_history
from app.review.cases.queries import find_case
from app.review.claims.service import claim_case, claim_next_case
from app.review.decisions.escalation import cancel_escalation, record_escalation
from app.review.decisions.second_review import record_second_review_waiver
from app.review.decisions.service import record_decision
from app.review.decisions.tasks import decide_selected_cases, undo_last_action
from app.review.decisions.undo import get_undo_target, reopen_decided_case
from app.review.follow_ups.queries import list_case_follow_ups
from app.review.follow_ups.service import record_follow_up_outcome, set_follow_up_owner
from app.review.queue.counts import get_case_totals
from tests.support.audit import get_audit_entries
from tests.support.cases import make_case
from tests.support.queue import CONFIRM, DISMISS, list_case_ids, run_concurrently


def list_history_kinds(db, case_id):
    return [entry.kind for entry in list_case_history(db, case_id)]


def list_follow_up_owners(db, case_id):
    return [view.owner_name for view in list_case_follow_ups(db, case_id)]


def test_undo_reopens_and_claims_last_case(db, moderator, other_moderator):
    case_ids = [make_case(db) for _ in range(3)]
    record_decision(db, moderator, case_ids[0], DISMISS)
    decision = record_decision(db, moderator, case_ids[1], DISMISS)
    assert claim_next_case(db, moderator) == case_ids[2]

    assert undo_last_action(db, moderator, decision_id=decision.id).case_id == case_ids[1]
    assert list_case_ids(db, moderator) == case_ids[1:]
    assert claim_next_case(db, moderator) == case_ids[1]
    assert claim_next_case(db, other_moderator) == case_ids[2]
    assert get_case_totals(db).decided.total() == 1
    assert list_history_kinds(db, case_ids[1]) == ["dismiss", "undo"]
    assert [entry["facts"]["decision"] for entry in get_audit_entries(db, "undo")] == [decision.id]


def test_undo_rejects_earlier_decision_and_other_user(db, moderator, other_moderator):
    first, second = (record_decision(db, moderator, make_case(db), DISMISS) for _ in range(2))
    with pytest.raises(ConflictError, match="Only your last action"):
        undo_last_action(db, moderator, decision_id=first.id)
    with pytest.raises(ConflictError, match="nothing to undo"):
        undo_last_action(db, other_moderator, decision_id=second.id)


def test_concurrent_undos_reopen_one_case(db, moderator):
    first, _ = (record_decision(db, moderator, make_case(db), DISMISS) for _ in range(2))
    db.commit()
    results = run_concurrently(*[lambda db: undo_last_action(db, moderator)] * 3)
    assert sum(isinstance(result, ConflictError) for result in results) == 2
    assert list_case_ids(db, moderator, status="decided") == [first.case_id]


def test_decision_from_round_before_undo_is_rejected(db, moderator):
    case_id = make_case(db)
    record_decision(db, moderator, case_id, DISMISS, round=1)
    undo_last_action(db, moderator)
    with pytest.raises(ConflictError, match="reopened"):
        record_decision(db, moderator, case_id, DISMISS, round=1)
    assert record_decision(db, moderator, case_id, CONFIRM, round=2).round == 2


def test_undo_after_escalation_reverts_only_escalation(db, moderator):
    decided_id, escalated_id = make_case(db), make_case(db)
    decision = record_decision(db, moderator, decided_id, DISMISS)
    record_escalation(db, moderator, escalated_id)
    with pytest.raises(ConflictError, match="Only your last action"):
        undo_last_action(db, moderator, decision_id=decision.id)

    assert undo_last_action(db, moderator).kind == "escalation"
    assert find_case(db, escalated_id).escalated_at is None
    assert find_case(db, escalated_id).claimed_by == moderator.id
    assert list_history_kinds(db, escalated_id) == ["escalated", "escalation_undone"]
    assert find_case(db, decided_id).status == "decided"
    assert get_undo_target(db, moderator) is None


def test_undo_does_not_revert_later_escalation_by_other_user(db, moderator, other_moderator, admin):
    case_id = make_case(db)
    record_escalation(db, moderator, case_id)
    cancel_escalation(db, admin, case_id)
    record_escalation(db, other_moderator, case_id)
    assert get_undo_target(db, moderator) is None


def test_undo_of_escalation_is_rejected_after_admin_decision(db, moderator, admin):
    case_id = make_case(db)
    record_escalation(db, moderator, case_id)
    record_decision(db, admin, case_id, CONFIRM)
    with pytest.raises(ConflictError, match="admin has ruled"):
        undo_last_action(db, moderator)


def test_undo_after_erasure_does_not_reach_earlier_case(db, moderator):
    earlier_id, erased_id = make_case(db), make_case(db)
    for case_id in (earlier_id, erased_id):
        record_decision(db, moderator, case_id, DISMISS)
    db.execute(delete(Post).filter_by(id=erased_id))
    with pytest.raises(ConflictError, match="nothing to undo"):
        undo_last_action(db, moderator)


def test_undo_is_rejected_after_admin_ends_dispute(db, moderator, other_moderator, admin):
    case_id = make_case(db)
    record_decision(db, moderator, case_id, DISMISS)
    claim_case(db, other_moderator, case_id)
    record_decision(db, other_moderator, case_id, CONFIRM)
    cancel_escalation(db, admin, case_id)
    with pytest.raises(ConflictError, match="admin has ruled"):
        undo_last_action(db, moderator)


def test_undo_is_rejected_after_admin_waives_second_review(db, moderator, other_moderator, admin):
    case_id = make_case(db)
    record_decision(db, moderator, case_id, DISMISS)
    record_second_review_waiver(db, admin, case_id)
    assert get_undo_target(db, moderator) is None


def test_undo_is_allowed_for_decision_made_after_hand_back(db, moderator, admin):
    case_id = make_case(db)
    record_escalation(db, moderator, case_id)
    cancel_escalation(db, admin, case_id)
    record_decision(db, moderator, case_id, DISMISS)
    assert undo_last_action(db, moderator).case_id == case_id


def test_bulk_undo_skips_case_that_admin_ruled_on(db, moderator, other_moderator, admin):
    case_ids = [make_case(db, lane="review") for _ in range(3)]
    decide_selected_cases(db, moderator, case_ids, DISMISS)
    record_escalation(db, other_moderator, case_ids[0])
    cancel_escalation(db, admin, case_ids[0])
    assert get_undo_target(db, moderator).case_count == 2
    assert undo_last_action(db, moderator).reopened_count == 2
    assert list_case_ids(db, moderator, status="decided") == case_ids[:1]


def test_undo_cancels_own_follow_up(db, moderator):
    case_id = make_case(db, flag="threat")
    record_decision(db, moderator, case_id, CONFIRM)
    undo_last_action(db, moderator)
    assert list_case_follow_ups(db, case_id) == []
    assert list_history_kinds(db, case_id) == ["confirm", "undo", "follow_up_cancelled"]


@pytest.mark.parametrize("outcome", ["contacted", "no_reply"])
def test_undo_keeps_follow_up_with_recorded_outcome(db, moderator, outcome):
    case_id = make_case(db)
    record_decision(db, moderator, case_id, CONFIRM)
    record_follow_up_outcome(db, moderator, case_id, outcome)
    undo_last_action(db, moderator)
    assert list_follow_up_owners(db, case_id) == ["sam"]


def test_undo_keeps_follow_up_of_other_owner(db, moderator, other_moderator):
    case_id = make_case(db)
    record_decision(db, moderator, case_id, CONFIRM)
    set_follow_up_owner(db, moderator, case_id, other_moderator.id)
    undo_last_action(db, moderator)
    assert list_follow_up_owners(db, case_id) == ["kim"]


def test_reopen_keeps_moderators_follow_up(db, moderator, admin):
    case_id = make_case(db)
    record_decision(db, moderator, case_id, CONFIRM)
    reopen_decided_case(db, admin, case_id)
    assert list_follow_up_owners(db, case_id) == ["sam"]


def test_reopen_requires_admin_and_ends_undo(db, moderator, other_moderator, admin):
    case_id = make_case(db)
    record_decision(db, moderator, case_id, DISMISS)
    with pytest.raises(ForbiddenError):
        reopen_decided_case(db, other_moderator, case_id)
    reopen_decided_case(db, admin, case_id, "Look at the last line")
    with pytest.raises(ConflictError, match="already open"):
        reopen_decided_case(db, admin, case_id)
    record_decision(db, other_moderator, case_id, CONFIRM)

    assert get_undo_target(db, moderator) is None
    [entry] = get_audit_entries(db, "undo")
    assert entry.items() >= {"moderator": "ada", "note": "Look at the last line"}.items()
