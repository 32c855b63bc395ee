from itertools import combinations

import pytest

from app.classifier.labels import Lane
from app.core.errors import AppError, ConflictError, NotFoundError
from app.review.cases.queries import find_case
from app.review.cases.serialization import serialize_case
from app.review.cases.service import flag_manually
from app.review.decisions.service import record_decision
from app.review.queue.counts import get_case_totals, get_queue_counts
from testkit.posts import make_post
from tests.review.cases.factories import VERDICTS, make_case_as, screen_as
from tests.support.audit import get_audit_entries
from tests.support.queue import DISMISS, get_time_days_ago, list_case_ids

SEVERITY_PAIRS = list(combinations(VERDICTS, 2))


def get_classification(db, case_id):
    case = find_case(db, case_id)
    return case.lane, case.flag, case.is_imminent


def test_rescreen_keeps_the_more_severe_verdict_in_either_order(db):
    for severe, mild in SEVERITY_PAIRS:
        expected = get_classification(db, make_case_as(db, severe))
        for first, second in ((mild, severe), (severe, mild)):
            case_id = make_case_as(db, first)
            screen_as(db, case_id, second)
            assert get_classification(db, case_id) == expected, (first, second)


def test_milder_rescreen_keeps_the_displayed_screening(db):
    case_id = make_case_as(db, "stated", confidence=0.8)
    assert screen_as(db, case_id, "anxiety") == []
    assert serialize_case(db, case_id)["risk"] == 0.8


def test_upgrade_moves_the_case_ahead(db, moderator):
    other_id, case_id = make_case_as(db, "anxiety", confidence=0.99), make_case_as(db, "anxiety", confidence=0.6)
    screen_as(db, case_id, "possible", confidence=0.2)
    assert list_case_ids(db, moderator) == [case_id, other_id]


def test_upgrade_invalidates_the_previous_round(db, moderator):
    case_id = make_case_as(db, "anxiety")
    screen_as(db, case_id, "stated")
    with pytest.raises(ConflictError):
        record_decision(db, moderator, case_id, DISMISS, 1)


def test_upgrade_from_threat_to_suicide_keeps_the_threat_and_the_waiting_time(db, advance_clock):
    case_id = make_case_as(db, "threat")
    opened_at = find_case(db, case_id).opened_at
    advance_clock(minutes=20)
    (case,) = screen_as(db, case_id, "stated")
    assert case.flags == ("suicide", "threat")
    assert case.opened_at == opened_at


@pytest.mark.parametrize(("first", "second"), [("threat", "possible"), ("possible", "threat")])
def test_threat_does_not_hide_possible_risk(db, first, second):
    case_id = make_case_as(db, first)
    screen_as(db, case_id, second)
    post_json = serialize_case(db, case_id)
    assert (post_json["flag"], post_json["other_flags"]) == ("threat", ["suicide"])


def test_upgrade_of_an_old_live_case_keeps_it_live(db, advance_clock):
    case_id = make_case_as(db, "anxiety")
    advance_clock(days=8)
    assert [case.live for case in screen_as(db, case_id, "stated")] == [True]


def test_new_urgent_report_reopens_a_dismissed_case(db, moderator, other_moderator, advance_clock):
    case_id = make_case_as(db, "stated")
    record_decision(db, moderator, case_id, DISMISS)
    advance_clock(days=8)
    (case,) = screen_as(db, case_id, "stated", is_from_report=True, has_new_reports=True)
    assert (case.status, case.live, case.round) == ("open", True, 2)
    assert get_case_totals(db).waiting["urgent"] == 1
    assert get_queue_counts(db, other_moderator).second_reviews == 0
    assert record_decision(db, moderator, case_id, DISMISS).round == 2


def test_rescreen_of_an_old_report_does_not_reopen_a_case(db, moderator):
    case_id = make_case_as(db, "stated", is_from_report=True)
    record_decision(db, moderator, case_id, DISMISS)
    assert screen_as(db, case_id, "stated", is_from_report=True) == []


@pytest.mark.parametrize(
    ("flag", "expected_lane"),
    [
        ("suicide", "urgent"),
        ("threat", "urgent"),
        ("victim_report", "review"),
        ("eating_disorder", "review"),
        (None, "review"),
    ],
)
def test_flag_manually_opens_a_live_case_in_the_lane_of_the_flag(db, moderator, flag, expected_lane):
    post_id = make_case_as(db, "clear", created_at=get_time_days_ago(30))
    flag_manually(db, moderator, post_id, flag)
    assert list_case_ids(db, moderator, lane=expected_lane, live=True, reason="by_hand") == [post_id]


def test_flag_manually_records_the_note(db, moderator):
    post_id = make_case_as(db, "clear")
    flag_manually(db, moderator, post_id, note="Reads like a threat")
    entries = get_audit_entries(db, "flag_by_hand")
    assert [(entry["case"], entry["note"]) for entry in entries] == [(post_id, "Reads like a threat")]


@pytest.mark.parametrize(
    ("kind", "arguments", "expected"),
    [
        ("anxiety", {"flag": "suicide"}, ("urgent", "suicide", False)),
        ("anxiety", {"flag": "suicide", "lane": Lane.REVIEW}, ("review", "suicide", False)),
        ("anxiety", {"lane": Lane.URGENT}, ("urgent", "anxiety", False)),
        ("threat", {"flag": "suicide"}, ("urgent", "suicide", False)),
        ("stated", {"flag": "suicide", "is_imminent": True}, ("urgent", "suicide", True)),
        ("imminent", {"flag": "threat"}, ("urgent", "suicide", True)),
    ],
)
def test_flag_manually_upgrades_an_open_case(db, moderator, kind, arguments, expected):
    case_id = make_case_as(db, kind)
    flag_manually(db, moderator, case_id, **arguments)
    assert get_classification(db, case_id) == expected


def test_flag_manually_rejects_what_it_cannot_apply(db, moderator):
    urgent, decided = make_case_as(db, "imminent"), make_case_as(db, "anxiety")
    record_decision(db, moderator, decided, DISMISS)
    for post_id, flag, error_type, message in [
        (urgent, "stress", ConflictError, "already in the queue"),
        (urgent, "suicide", ConflictError, "already in the queue"),
        (decided, "suicide", ConflictError, "has been decided"),
        (make_post(db), None, ConflictError, "not been screened"),
        (urgent, "spam", AppError, "must be one of"),
        (999, None, NotFoundError, "999"),
    ]:
        with pytest.raises(error_type, match=message):
            flag_manually(db, moderator, post_id, flag)
