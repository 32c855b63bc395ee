import pytest

from app.core.clock import get_utc_now
from app.core.errors import AppError
from app.policy.service import save_policy
from app.review.cases.filters import CaseFilter
from app.review.claims.service import claim_case
from app.review.decisions.bulk import count_matching_cases
from app.review.decisions.schemas import BulkResult, DecisionInput, MatchingCaseCounts
from app.review.decisions.service import record_decision
from app.review.decisions.tasks import BULK_CHUNK_SIZE, decide_matching_cases, decide_selected_cases, undo_last_action
from app.review.decisions.undo import reopen_decided_case
from app.review.policy import RequiredNoteSettings
from app.review.queue.counts import get_case_totals
from tests.support.audit import get_audit_entries
from tests.support.cases import make_case
from tests.support.queue import CONFIRM, DISMISS, get_time_days_ago, list_case_ids


@pytest.mark.parametrize("decision_input", [DISMISS, DecisionInput("recategorize", "stress")])
@pytest.mark.parametrize(("lane", "flag"), [("urgent", "suicide"), ("urgent", "threat"), ("review", "suicide")])
def test_bulk_decision_skips_live_risk_and_threat(db, moderator, lane, flag, decision_input):
    case_ids = [make_case(db, lane=lane, flag=flag), make_case(db, lane="review"), make_case(db, lane="unreadable")]
    assert decide_selected_cases(db, moderator, case_ids, decision_input) == BulkResult(2, skipped_count=1)
    assert decide_matching_cases(db, moderator, CaseFilter(), get_utc_now(), decision_input).decided_count == 0
    assert list_case_ids(db, moderator) == case_ids[:1]


def test_bulk_decision_includes_backlog_risk(db, moderator):
    case_id = make_case(db, created_at=get_time_days_ago(9))
    assert decide_selected_cases(db, moderator, [case_id], CONFIRM).decided_count == 1


def test_count_matching_cases_separates_live_and_backlog_risk(db, moderator):
    for lane, flag in (("urgent", "threat"), ("review", "suicide"), ("review", "stress")):
        make_case(db, lane=lane, flag=flag)
        make_case(db, lane=lane, flag=flag, created_at=get_time_days_ago(30))
    expected = MatchingCaseCounts(decidable_count=4, live_priority_count=2, backlog_priority_count=2)
    assert count_matching_cases(db, moderator, CaseFilter()) == expected


def test_bulk_decision_of_several_chunks_is_logged_and_undone_per_case(db, moderator, admin):
    case_ids = [make_case(db, lane="review") for _ in range(BULK_CHUNK_SIZE + 5)]
    decide_matching_cases(db, moderator, CaseFilter(), get_utc_now(), CONFIRM)
    assert sorted(entry["case"] for entry in get_audit_entries(db, "decision")) == case_ids
    reopen_decided_case(db, admin, case_ids[0])
    record_decision(db, admin, case_ids[0], DISMISS)

    assert undo_last_action(db, moderator).reopened_count == len(case_ids) - 1
    assert list_case_ids(db, moderator) == case_ids[1:]
    assert +get_case_totals(db).decided == {"dismiss": 1}
    assert len(get_audit_entries(db, "undo")) == len(case_ids)


def test_bulk_decision_skips_claimed_and_later_cases(db, moderator, other_moderator):
    claimed_id, _ = make_case(db, lane="review"), make_case(db, lane="review")
    claim_case(db, other_moderator, claimed_id)
    as_of = get_utc_now()
    later_id = make_case(db, lane="review")
    assert decide_matching_cases(db, moderator, CaseFilter(), as_of, DISMISS) == BulkResult(1, skipped_count=1)
    assert list_case_ids(db, moderator) == [claimed_id, later_id]


def test_bulk_confirmation_skips_unflagged_and_missing_cases(db, moderator):
    unflagged_id, flagged_id = make_case(db, lane="unreadable"), make_case(db, lane="review")
    assert decide_selected_cases(db, moderator, [unflagged_id, flagged_id, 999], CONFIRM).skipped_count == 2
    assert list_case_ids(db, moderator) == [unflagged_id]


def test_bulk_decision_enforces_required_note(db, moderator):
    save_policy(db, "ada", RequiredNoteSettings(actions=["recategorize"]))
    with pytest.raises(AppError, match="requires a note"):
        decide_selected_cases(db, moderator, [make_case(db, lane="review")], DecisionInput("recategorize", "stress"))
