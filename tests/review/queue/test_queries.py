from dataclasses import replace
from datetime import UTC, datetime
from urllib.parse import parse_qsl

import pytest

from app.batches.models import Batch
from app.classifier.labels import FLAGS
from app.policy.service import save_policy
from app.review.cases.filters import CaseFilter
from app.review.claims.service import claim_case
from app.review.decisions.service import record_decision
from app.review.policy import SlaSettings
from app.review.queue.queries import get_queue_page, list_post_ids
from testkit.posts import make_post
from tests.review.cases.factories import make_case_as
from tests.support.audit import get_audit_entries
from tests.support.cases import make_case
from tests.support.queue import DISMISS, get_time_days_ago, list_case_ids


@pytest.mark.parametrize("status", ["open", "any"])
def test_each_filter_narrows_the_list(db, moderator, status):
    batch = Batch(name="export.csv", state="done")
    db.add(batch)
    db.flush()
    make_case(db, author="lee")
    post_fields = {"author": "pat", "source": "chat", "created_at": datetime(2026, 3, 31, 23, 30, tzinfo=UTC)}
    expected_id = make_case(db, "apples", "review", "stress", batch_id=batch.id, **post_fields)
    for filter_fields in (
        *({"lane": "review"}, {"flag": "stress"}, {"batch": batch.id}, {"author": "pat"}, {"source": "chat"}),
        *({"live": False}, {"q": "apples"}, {"until": "2026-03-31"}),
        {"since": "2026-04-01T00:00+01:00", "until": "2026-04-01"},
    ):
        assert list_case_ids(db, moderator, status=status, **filter_fields) == [expected_id], filter_fields


def test_flag_filter_matches_every_flag_as_main_or_other_flag(db, moderator):
    for flag in FLAGS:
        main_flag = "stress" if flag == "anxiety" else "anxiety"
        expected_ids = {
            make_case_as(db, "anxiety", flag=flag),
            make_case_as(db, "anxiety", flag=main_flag, other_flags=[flag]),
        }
        assert set(list_case_ids(db, moderator, flag=flag)) == expected_ids, flag
        db.rollback()


def test_each_status_lists_its_own_posts(db, moderator):
    first, second, still_open = (make_case(db) for _ in range(3))
    cleared, received = make_case(db, lane="clear"), make_post(db)
    record_decision(db, moderator, second, DISMISS)
    record_decision(db, moderator, first, DISMISS)
    assert list_case_ids(db, moderator, status="decided") == [first, second]
    assert list_case_ids(db, moderator, status="cleared") == [cleared]
    rows = get_queue_page(db, moderator, CaseFilter(status="any")).rows
    assert [(row.id, row.status, row.decided_by) for row in rows] == [
        (received, "received", None),
        (cleared, "cleared", None),
        (still_open, "open", None),
        (second, "decided", "sam"),
        (first, "decided", "sam"),
    ]


@pytest.mark.parametrize(
    "filter_fields",
    [
        {},
        {"q": "apples"},
        {"status": "any"},
        {"status": "any", "q": "apples"},
        {"status": "any", "since": "2020-01-01"},
    ],
)
def test_pagination_lists_every_post_once(db, moderator, filter_fields):
    kinds = ["imminent", "stated", "threat", "possible", "possible", "anxiety", "unreadable"]
    case_ids = [make_case_as(db, kind, "apples", get_time_days_ago(index % 3)) for index, kind in enumerate(kinds)]
    listed_ids, after = [], None
    for _ in range(3):
        page_ids, after = list_post_ids(db, moderator, CaseFilter(**filter_fields, after=after), 3)
        listed_ids += page_ids
    assert sorted(listed_ids) == case_ids
    assert after is None


def test_case_filter_with_any_status_lists_open_then_decided_cases(db, moderator):
    case_ids = [make_case(db) for _ in range(5)]
    for case_id in case_ids[:3]:
        record_decision(db, moderator, case_id, DISMISS)
    first_page, after = list_post_ids(db, moderator, CaseFilter(status="any", flag="suicide"), 3)
    second_page = list_case_ids(db, moderator, status="any", flag="suicide", after=after)
    assert first_page + second_page == case_ids[3:] + case_ids[2::-1]


def test_case_filter_round_trips_through_a_query_string_without_blanks():
    params = {"q": '"a b" & c', "from": "2026-01-01", "live": "false", "lane": "", "batch": " "}
    case_filter = CaseFilter.model_validate(params)
    assert case_filter.get_active_params() == {"q": '"a b" & c', "from": "2026-01-01", "live": False}
    assert CaseFilter.model_validate(dict(parse_qsl(case_filter.to_query_string()))) == case_filter


def test_row_has_claim_holder_and_lateness(db, moderator, other_moderator, advance_clock):
    save_policy(db, "ada", SlaSettings(urgent_minutes=2))
    claim_case(db, other_moderator, make_case(db, "apples"))
    make_case(db, created_at=get_time_days_ago(8))
    make_case(db, "pears", "review")
    advance_clock(minutes=3)
    rows = get_queue_page(db, moderator, CaseFilter()).rows
    assert [(row.holder, row.is_late) for row in rows] == [("kim", True), (None, False), (None, False)]


def test_avoided_flag_is_listed_only_on_request(db, moderator):
    urgent, unreadable = make_case_as(db, "stated"), make_case_as(db, "unreadable")
    moderator = replace(moderator, avoided_flags=("suicide",))
    assert list_case_ids(db, moderator) == [unreadable]
    assert list_case_ids(db, moderator, status="any") == [unreadable]
    assert list_case_ids(db, moderator, flag="suicide") == [urgent]
    assert list_case_ids(db, moderator, avoided=True) == [urgent, unreadable]


@pytest.mark.parametrize("filter_fields", [{}, {"flag": "threat"}, {"status": "any"}])
def test_suicide_opt_out_withholds_a_threat_with_suicide_risk(db, moderator, filter_fields):
    make_case_as(db, "threat", other_flags=["suicide"])
    threat_id = make_case_as(db, "threat")
    assert list_case_ids(db, replace(moderator, avoided_flags=("suicide",)), **filter_fields) == [threat_id]


def test_opt_out_of_a_minor_flag_does_not_withhold_a_suicide_risk(db, moderator):
    case_id = make_case_as(db, "stated", other_flags=["stress"])
    assert list_case_ids(db, replace(moderator, avoided_flags=("stress",))) == [case_id]


def test_searches_and_author_lists_are_audited(db, moderator):
    for filter_fields in ({"lane": "urgent"}, {"q": "apples"}, {"author": "pat"}, {"author_id": "7"}):
        list_case_ids(db, moderator, **filter_fields)
    assert [(entry["event"], entry["quotes"]) for entry in get_audit_entries(db)] == [
        ("search", {"words": "apples"}),
        ("author_view", {"author": "pat"}),
        ("author_view", {"author_id": "7"}),
    ]
