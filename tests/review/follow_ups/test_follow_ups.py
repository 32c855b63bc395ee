from datetime import timedelta

import pytest

from app.classifier.labels import FLAGS
from app.core.errors import AppError, ConflictError
from app.policy.service import save_policy
from app.review.cases.history import list_case_history
from app.review.cases.notes import add_note
from app.review.decisions.schemas import DecisionInput
from app.review.decisions.service import record_decision
from app.review.decisions.tasks import decide_selected_cases
from app.review.decisions.undo import reopen_decided_case
from app.review.follow_ups.queries import get_follow_up_page, list_case_follow_ups
from app.review.follow_ups.service import record_follow_up_outcome, set_follow_up_owner
from app.review.policy import RequiredNoteSettings
from app.review.queue.counts import get_queue_counts
from app.review.service import release_user_assignments
from testkit.users import make_user
from tests.support.audit import get_audit_entries
from tests.support.cases import make_case
from tests.support.queue import CONFIRM, DISMISS


@pytest.fixture
def confirmed_case_id(db, moderator):
    case_id = make_case(db)
    record_decision(db, moderator, case_id, CONFIRM)
    return case_id


def get_owners_by_case_id(db, viewer, **options):
    return {item.id: view.owner_name for view, item in get_follow_up_page(db, viewer, **options).items}


def test_only_suicide_threat_and_victim_report_open_follow_up(db, moderator):
    for flag in FLAGS:
        record_decision(db, moderator, make_case(db, lane="review"), DecisionInput("recategorize", flag))
    record_decision(db, moderator, make_case(db), DISMISS)
    flags = [view.follow_up.flag for view, _ in get_follow_up_page(db, moderator).items]
    assert flags == ["suicide", "threat", "victim_report"]


def test_bulk_confirmation_opens_follow_ups(db, moderator):
    case_ids = [make_case(db, lane="review", flag="victim_report") for _ in range(2)]
    decide_selected_cases(db, moderator, case_ids, CONFIRM)
    assert get_owners_by_case_id(db, moderator) == dict.fromkeys(case_ids, "sam")


def test_open_follow_up_takes_more_serious_flag(db, moderator, admin):
    case_id = make_case(db, lane="review", flag="victim_report")
    record_decision(db, moderator, case_id, CONFIRM)
    reopen_decided_case(db, admin, case_id)
    record_decision(db, admin, case_id, DecisionInput("recategorize", "suicide"))
    assert [view.follow_up.flag for view in list_case_follow_ups(db, case_id)] == ["suicide"]


def test_outcome_closes_follow_up_once(db, moderator, other_moderator, advance_clock):
    case_id = make_case(db, flag="threat")
    record_decision(db, moderator, case_id, CONFIRM)
    assert get_queue_counts(db, moderator).late_follow_ups == 0
    advance_clock(minutes=61)
    assert get_queue_counts(db, moderator).late_follow_ups == 1

    record_follow_up_outcome(db, other_moderator, case_id, "emergency_services")
    with pytest.raises(ConflictError, match="no open follow-up"):
        record_follow_up_outcome(db, moderator, case_id, "nothing_needed")
    assert get_owners_by_case_id(db, moderator) == {}
    assert get_owners_by_case_id(db, moderator, is_closed=True) == {case_id: "sam"}
    [entry] = get_audit_entries(db, "follow_up")
    assert entry.items() >= {"moderator": "kim", "action": "emergency_services", "flag": "threat"}.items()
    assert entry["facts"]["late"]


def test_no_reply_keeps_follow_up_open_until_next_check(db, moderator, confirmed_case_id, advance_clock):
    now = advance_clock(hours=2)
    follow_up = record_follow_up_outcome(db, moderator, confirmed_case_id, "no_reply")
    assert get_owners_by_case_id(db, moderator) == {confirmed_case_id: "sam"}
    assert timedelta(minutes=60) <= follow_up.due_at - now < timedelta(minutes=61)


def test_no_reply_keeps_later_due_time(db, moderator, confirmed_case_id, advance_clock):
    due_at = advance_clock(seconds=1) + timedelta(days=1)
    set_follow_up_owner(db, moderator, confirmed_case_id, moderator.id, due_at)
    assert record_follow_up_outcome(db, moderator, confirmed_case_id, "no_reply").due_at == due_at


def test_history_lists_follow_up_steps_in_time_order(db, moderator, other_moderator, confirmed_case_id):
    set_follow_up_owner(db, moderator, confirmed_case_id, other_moderator.id, note="My shift ends")
    record_follow_up_outcome(db, other_moderator, confirmed_case_id, "no_reply", "Wrote once")
    record_follow_up_outcome(db, other_moderator, confirmed_case_id, "contacted", "They answered")
    add_note(db, moderator, confirmed_case_id, "Thank you")
    history = list_case_history(db, confirmed_case_id)
    assert [(entry.kind, entry.by, entry.owner, entry.outcome, entry.note) for entry in history] == [
        ("confirm", "sam", None, None, None),
        ("follow_up_assigned", "sam", "kim", None, "My shift ends"),
        ("follow_up_no_reply", "kim", None, "no_reply", "Wrote once"),
        ("follow_up_closed", "kim", None, "contacted", "They answered"),
        ("note", "sam", None, None, "Thank you"),
    ]


def test_follow_up_stays_open_when_owner_is_removed(db, moderator, confirmed_case_id):
    release_user_assignments(db, moderator.id)
    assert get_owners_by_case_id(db, moderator) == {confirmed_case_id: None}


def test_set_follow_up_owner_requires_reviewer(db, moderator, other_moderator):
    auditor, case_id = make_user("auditor"), make_case(db)
    record_decision(db, moderator, case_id, CONFIRM)
    with pytest.raises(AppError, match="active moderator or admin"):
        set_follow_up_owner(db, moderator, case_id, auditor.id)
    set_follow_up_owner(db, moderator, case_id, other_moderator.id)
    assert get_owners_by_case_id(db, moderator, owner_id=other_moderator.id) == {case_id: "kim"}
    assert get_owners_by_case_id(db, moderator, owner_id=moderator.id) == {}


def test_outcome_enforces_required_note(db, moderator, confirmed_case_id):
    save_policy(db, "ada", RequiredNoteSettings(actions=["follow_up"]))
    with pytest.raises(AppError, match="requires a note"):
        record_follow_up_outcome(db, moderator, confirmed_case_id, "contacted")


def test_get_follow_up_page_paginates(db, moderator):
    case_ids = [make_case(db) for _ in range(3)]
    for case_id in case_ids:
        record_decision(db, moderator, case_id, CONFIRM)
    cursor = get_follow_up_page(db, moderator, page_size=2).next_cursor
    assert get_owners_by_case_id(db, moderator, page_size=2, after=cursor) == {case_ids[2]: "sam"}
