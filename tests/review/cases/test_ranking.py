from datetime import UTC, datetime

from sqlalchemy import update

from app.review.cases.ranking import compute_open_rank
from app.review.models import Case
from tests.review.cases.factories import make_case_as
from tests.support.queue import get_time_days_ago, list_case_ids


def test_queue_sorts_by_lane_then_live_then_confidence(db, moderator):
    unreadable = make_case_as(db, "unreadable")
    backlog_review = make_case_as(db, "anxiety", confidence=0.99, created_at=get_time_days_ago(8))
    low_confidence = make_case_as(db, "anxiety", confidence=0.6, created_at=get_time_days_ago(6))
    high_confidence = make_case_as(db, "anxiety", confidence=0.95)
    backlog_urgent = make_case_as(db, "stated", confidence=0.99, created_at=get_time_days_ago(8))
    urgent = make_case_as(db, "stated", confidence=0.5)
    make_case_as(db, "clear")
    expected = [urgent, backlog_urgent, high_confidence, low_confidence, backlog_review, unreadable]
    assert list_case_ids(db, moderator) == expected


def test_waiting_time_outranks_confidence(db, moderator, advance_clock):
    low_confidence = make_case_as(db, "stated", confidence=0.5)
    advance_clock(minutes=20)
    second = make_case_as(db, "stated", confidence=0.99)
    advance_clock(minutes=20)
    third = make_case_as(db, "stated", confidence=0.99)
    assert list_case_ids(db, moderator) == [second, low_confidence, third]


def test_possible_risk_precedes_older_review_cases(db, moderator, advance_clock):
    anxiety = make_case_as(db, "anxiety", confidence=0.99)
    advance_clock(days=400)
    backlog_risk = make_case_as(db, "possible", confidence=0.4, created_at=get_time_days_ago(8))
    live_risk = make_case_as(db, "possible", confidence=0.1)
    backlog_threat = make_case_as(db, "threat", created_at=get_time_days_ago(8))
    assert list_case_ids(db, moderator) == [backlog_threat, live_risk, backlog_risk, anxiety]
    assert list_case_ids(db, moderator, lane="review") == [live_risk, backlog_risk, anxiety]


def test_imminent_risk_precedes_older_urgent_cases(db, moderator, advance_clock):
    stated = make_case_as(db, "stated", confidence=0.99)
    backlog_stated = make_case_as(db, "stated", created_at=get_time_days_ago(8))
    advance_clock(days=400)
    backlog_imminent = make_case_as(db, "imminent", created_at=get_time_days_ago(8))
    imminent = make_case_as(db, "imminent", confidence=0.5)
    assert list_case_ids(db, moderator, lane="urgent") == [imminent, stated, backlog_imminent, backlog_stated]


def test_ranks_stored_by_version_0_1_0_sort_among_new_cases(db, moderator):
    opened_at = datetime(2026, 1, 1, tzinfo=UTC)
    released_ranks = {"stated": 1_767_222_000_000_000, "anxiety": 21_767_182_400_000_000}
    case_ids = {kind: make_case_as(db, kind, confidence=1.0) for kind in released_ranks}
    for kind, rank in released_ranks.items():
        assert compute_open_rank(db.get(Case, case_ids[kind]), since=opened_at) == rank
        db.execute(update(Case).filter_by(id=case_ids[kind]).values(rank=rank, opened_at=opened_at))
    anxiety, possible, threat, imminent = (
        make_case_as(db, kind) for kind in ("anxiety", "possible", "threat", "imminent")
    )
    expected = [imminent, case_ids["stated"], threat, possible, case_ids["anxiety"], anxiety]
    assert list_case_ids(db, moderator) == expected
