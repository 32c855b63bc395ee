from datetime import UTC, datetime

import pytest

from app.core.errors import AppError
from app.core.time_range import TimeRange, parse_time_range


def make_utc_time(*parts):
    return datetime(*parts, tzinfo=UTC)


def test_time_range_until_a_date_takes_in_that_whole_day():
    assert parse_time_range("2027-03-31", "2027-03-31") == TimeRange(
        make_utc_time(2027, 3, 31), make_utc_time(2027, 4, 1)
    )


@pytest.mark.parametrize("offset", ["+01:00", " 01:00", "+0100", "+01"])
def test_time_range_offset_is_accepted_even_when_its_plus_became_a_space(offset):
    assert parse_time_range(f"2027-03-31T10:00:00{offset}", None).start == make_utc_time(2027, 3, 31, 9)


def test_time_range_until_a_minute_or_a_second_takes_in_all_of_it():
    assert parse_time_range("", "2027-03-31 10:00").end == make_utc_time(2027, 3, 31, 10, 1)
    assert parse_time_range(None, "2027-03-31T10:00:05Z").end == make_utc_time(2027, 3, 31, 10, 0, 6)


def test_time_range_last_day_of_the_calendar_means_no_end():
    assert parse_time_range(None, "9999-12-31") == TimeRange()


@pytest.mark.parametrize("given", ["03/04/2027", "2027-02-30", "yesterday", "0001-01-01T00:00+05:00"])
def test_time_range_what_is_no_date_is_refused_with_examples(given):
    with pytest.raises(AppError, match='"from" must be a date'):
        parse_time_range(given, None)


def test_time_range_period_that_runs_backwards_is_refused():
    with pytest.raises(AppError, match="later than"):
        parse_time_range("2027-04-01", "2027-03-31")
