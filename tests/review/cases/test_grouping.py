from datetime import timedelta

import pytest

from app.review.cases.filters import CaseFilter
from app.review.cases.service import open_cases
from app.review.queue.queries import get_queue_page
from app.screenings.service import store_screenings
from testkit.posts import make_post, make_verdict
from tests.review.cases.factories import make_case_as
from tests.support.cases import make_case
from tests.support.queue import get_time_days_ago, list_case_ids

REPEATED_TEXT = "Everyone here knows you are a fraud and you should leave this forum for good"
DISTINCT_TEXTS = ["apples", "pears", "plums", "figs"]


def list_rows(db, actor, size=50, **filter_fields):
    """Return the id of each row, with the kind and size of its group."""
    rows = get_queue_page(db, actor, CaseFilter(**filter_fields), size).rows
    return [(row.id, row.group and (row.group.kind, row.group.size)) for row in rows]


def test_near_identical_posts_collapse_to_one_row(db, moderator):
    variants = [
        REPEATED_TEXT,
        f"@pat {REPEATED_TEXT.upper()}!!! https://x.example/1",
        REPEATED_TEXT.replace("fraud", "liar"),
        f"{REPEATED_TEXT} 4711 lol",
    ]
    group_ids = [make_case(db, text, "review") for text in variants]
    other_id = make_case(db, "Everyone here knows that the forum is slow and should be fixed", "review")
    assert list_rows(db, moderator) == [(group_ids[0], ("similar", 4)), (other_id, None)]
    assert list_rows(db, moderator, similar=group_ids[0]) == [(case_id, None) for case_id in group_ids]


def test_group_larger_than_a_page_does_not_hide_later_cases(db, moderator):
    verdicts = {make_post(db, f"{REPEATED_TEXT} {number}"): make_verdict("review") for number in range(12)}
    open_cases(db, store_screenings(db, "test-model", verdicts))
    later_ids = [make_case(db, text, "review") for text in DISTINCT_TEXTS[:3]]
    page = get_queue_page(db, moderator, CaseFilter(), 3)
    assert [row.id for row in page.rows] == [min(verdicts), *later_ids[:2]]
    assert page.rows[0].group.size == 12
    assert list_rows(db, moderator, 3, after=page.next) == [(later_ids[2], None)]


def test_burst_by_one_author_collapses_to_one_row(db, moderator):
    start = get_time_days_ago(1)

    def make_timed_case(text, minutes, **fields):
        fields = {"author": "pat", "created_at": start + timedelta(minutes=minutes)} | fields
        return make_case(db, text, "review", **fields)

    burst_ids = [make_timed_case(text, 25 * index) for index, text in enumerate(DISTINCT_TEXTS)]
    other_ids = [
        make_timed_case("kiwis", 300),
        make_timed_case("limes", 5, author="lee"),
        make_timed_case("dates", 5, source="elsewhere"),
    ]
    assert list_rows(db, moderator) == [(burst_ids[0], ("burst", 4)), *((case_id, None) for case_id in other_ids)]


def test_namesakes_with_different_ids_are_different_authors(db, moderator):
    case_ids = [make_case(db, text, "review", author="Alex", author_id=text) for text in DISTINCT_TEXTS]
    assert list_rows(db, moderator) == [(case_id, None) for case_id in case_ids]
    for status in ("open", "any"):
        assert list_case_ids(db, moderator, status=status, author_id="pears") == [case_ids[1]]


def test_renamed_author_stays_in_one_burst(db, moderator):
    case_ids = [make_case(db, text, "review", author=text, author_id="7") for text in DISTINCT_TEXTS]
    assert list_rows(db, moderator) == [(case_ids[0], ("burst", 4))]


@pytest.mark.parametrize("placeholder", ["N/A", "\\N"])
def test_placeholder_is_not_an_author(db, moderator, placeholder):
    case_ids = [make_case(db, text, "review", author=placeholder, author_id=placeholder) for text in DISTINCT_TEXTS]
    assert list_rows(db, moderator) == [(case_id, None) for case_id in case_ids]


@pytest.mark.parametrize("kind", ["stated", "threat", "possible"])
def test_live_priority_cases_keep_their_own_rows(db, moderator, kind):
    case_ids = [make_case_as(db, kind, REPEATED_TEXT) for _ in range(3)]
    rows = get_queue_page(db, moderator, CaseFilter()).rows
    assert [(row.id, row.group, row.allows_bulk) for row in rows] == [(case_id, None, False) for case_id in case_ids]
