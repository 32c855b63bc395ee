from datetime import UTC, datetime

import pytest

from app.parsers import AmbiguousInputError, parse_timestamp
from tests.support.files import parse_file

TIMESTAMP = datetime(2026, 3, 25, 13, 30, tzinfo=UTC)


def build_dated_csv(*dates):
    return "date,text\n" + "".join(f"{date},hello\n" for date in dates)


@pytest.mark.parametrize(
    "value",
    [
        "2026-03-25T13:30:00Z",
        "2026-03-25 13:30",
        "2026-03-25T19:00:00.0000000+05:30",
        "2026-03-25 13:30:00 UTC",
        "2026-03-25 14:30:00 +0100",
        "2026/3/25 13:30",
        "20260325133000",
        "25/03/2026 13:30",
        "25.03.26, 13:30:00",
        "3/25/2026 1:30\u202fPM",
        "3/25/2026 9:30 AM EDT",
        "13:30 25-03-2026",
        "25-Mar-26 01:30 PM",
        "March 25, 2026 at 1:30 pm",
        "Wed Mar 25 13:30:00 +0000 2026",
        "Wed, 25 Mar 2026 08:30:00 -0500",
        "Wed Mar 25 2026 14:30:00 GMT+0100 (Central European Standard Time)",
        1774445400,
        "1774445400.0",
        1774445400000,
        1774445400000000,
        "46106.5625",
    ],
)
def test_parse_timestamp_accepts_common_formats(value):
    assert parse_timestamp(value) == TIMESTAMP


@pytest.mark.parametrize(
    "value",
    [
        None,
        "",
        "yesterday",
        "Monday",
        "13:30",
        "March 25",
        "31/02/2026",
        "03/04/2026",
        7,
        "9" * 40,
        "2026-03-25 1:30 IST",
    ],
)
def test_parse_timestamp_returns_none_for_incomplete_date(value):
    assert parse_timestamp(value) is None


def test_parse_posts_keeps_post_with_invalid_date():
    (post,) = parse_file(build_dated_csv("last Tuesday"))
    assert (post.text, post.created_at, post.warning) == ("hello", None, "The date was not understood.")


@pytest.mark.parametrize(("unambiguous_date", "month"), [("25/04/2026", 4), ("04/25/2026", 3)])
def test_parse_posts_infers_day_order_from_whole_column(unambiguous_date, month):
    assert parse_file(build_dated_csv(*["03/04/2026"] * 500, unambiguous_date))[0].created_at.month == month
    assert (
        parse_file(build_dated_csv(*["2026-01-01"] * 500, "03/04/2026", unambiguous_date))[-2].created_at.month == month
    )


@pytest.mark.parametrize("others", [["05/06/2026"], ["25/04/2026", "04/25/2026"]])
def test_parse_posts_asks_for_unresolved_day_order(others):
    data = build_dated_csv("03/04/2026", *others)
    with pytest.raises(AmbiguousInputError, match="--day-first or --month-first"):
        parse_file(data)
    assert parse_file(data, day_first=True)[0].created_at.month == 4
    assert parse_file(data, day_first=False)[0].created_at.month == 3


def test_parse_posts_does_not_ask_when_day_equals_month():
    assert parse_file(build_dated_csv("04/04/2026"))[0].created_at == datetime(2026, 4, 4, tzinfo=UTC)
