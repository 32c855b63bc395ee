import pytest

from app.audit.enums import AuditEvent
from app.core.clock import get_utc_now
from app.insights.timeline import MAX_TIMELINE_POSTS, TimelinePoint, compare_recent_posts, get_author_timeline
from app.parsers import IncomingPost
from app.policy.schemas import SourceRules
from app.policy.service import load_policy
from app.posts.service import store_posts
from app.review.decisions.service import record_decision
from app.screenings.queries import get_current_screening
from testkit.posts import make_post
from tests.support.audit import get_audit_entries
from tests.support.cases import make_case
from tests.support.queue import CONFIRM, get_time_days_ago

SCORES_BY_SYMBOL = {
    ".": {"risk": 0.1},
    "x": {"risk": 0.9},
    "-": {"risk": 0.1, "threat": 0.1},
    "t": {"risk": 0.1, "threat": 0.9},
    "?": {},
}


def make_points(pattern):
    return [
        TimelinePoint(post_id, get_utc_now(), None, SCORES_BY_SYMBOL[symbol])
        for post_id, symbol in enumerate(pattern, 1)
    ]


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        (".........." + "..xxx", [("risk", (3, 5), (0, 10))]),  # p = 10 / 455
        (".........." + "...xx", []),  # p = 10 / 105
        ("x.x.x.x.x." + "x.xxx", []),
        ("xxxxxxxx.." + ".....", [("risk", (0, 5), (8, 10))]),
        ("." * 180 + "." * 17 + "xxx", []),  # Significant, but small.
        ("..----------" + "-tttt", [("threat", (4, 5), (0, 10))]),
        (".........." + "ttttt", []),  # The earlier model lacked the signal.
    ],
)
def test_compare_recent_posts_requires_a_large_and_significant_difference(pattern, expected):
    assert compare_recent_posts(make_points(pattern)).changes == expected


def test_compare_recent_posts_returns_none_for_too_few_scored_posts():
    assert compare_recent_posts(make_points("........." + "?" + "xxxxx")) is None


def test_compare_recent_posts_counts_an_edited_post_once():
    points = make_points("." * 14 + "xxxx")
    edits = [point._replace(edits_id=point.id - 1) for point in points[15:]]
    assert compare_recent_posts(points[:15] + edits).changes == []


def test_timeline_has_one_authors_posts_on_one_source_in_posting_order(db, moderator):
    latest_id = make_case(db, author="robin", author_id="1", created_at=get_time_days_ago(1))
    renamed_id = make_case(db, lane="clear", author="rob", author_id="1", created_at=get_time_days_ago(3))
    unscreened_id = make_post(db, author="rob", created_at=get_time_days_ago(2))
    make_case(db, author="robin", author_id="2")
    make_case(db, author="robin")  # Two ids use this name, so the post belongs to neither.
    make_case(db, author="robin", author_id="1", source="elsewhere")
    points = get_author_timeline(db, moderator, latest_id).points
    assert [(point.id, point.scores.get("risk")) for point in points] == [
        (renamed_id, 0.01),
        (unscreened_id, None),
        (latest_id, 0.9),
    ]


def test_timeline_is_truncated_to_the_latest_posts(db, moderator):
    posts = [IncomingPost(f"Post {index}", author="robin") for index in range(MAX_TIMELINE_POSTS + 1)]
    post_ids = [stored.case for stored in store_posts(db, posts)]
    timeline = get_author_timeline(db, moderator, post_ids[0])
    assert [point.id for point in timeline.points] == post_ids[1:]
    assert timeline.is_truncated


def test_timeline_omits_the_scores_of_a_report_reason(db, moderator):
    case_id = make_case(db, author="robin")
    get_current_screening(db, case_id).is_from_report = True
    db.flush()
    assert get_author_timeline(db, moderator, case_id).points[0].scores == {}


def test_timeline_displays_an_optional_signal_only_if_a_post_scores_high(db, moderator):
    timeline = get_author_timeline(db, moderator, make_case(db, flag="threat", author_id="1"))
    assert timeline.displayed_signals == ["risk", "distress", "abuse", "threat"]


def test_timeline_page_and_csv_show_decisions_and_are_logged(db, create_session_client):
    client = create_session_client("moderator", "sam")
    for day in range(15, 0, -1):
        lane = "urgent" if day <= 4 else "clear"
        case_id = make_case(db, f"<b>{day}", lane, author="<i>robin", created_at=get_time_days_ago(day))
    record_decision(db, client.actor, case_id, CONFIRM)
    db.commit()
    assert f"/cases/{case_id}/timeline" in client.get(f"/cases/{case_id}").text
    html = client.get(f"/cases/{case_id}/timeline").text
    assert "More language of possible suicide risk: in 4 of the latest 5 posts, against 0 of the 10 before." in html
    assert "Suicide risk: confirmed" in html
    assert "<i>robin" not in html
    assert "<b>1" not in html.partition("<main")[2]
    csv_text = client.get(f"/cases/{case_id}/timeline.csv").text
    assert csv_text.splitlines()[-1].endswith("decided,suicide,confirm,suicide")
    assert "robin" not in csv_text
    entries = get_audit_entries(db, AuditEvent.AUTHOR_VIEW)
    views = [(entry["account"], entry["case"], entry["quotes"]["author"]) for entry in entries]
    assert views == [("sam", case_id, "<i>robin")] * 2


@pytest.mark.parametrize(
    "form", [{}, {"timelines": "true", "excluded": "forum"}, {"timelines": "true", "others": "chat\r\n forum \r\n"}]
)
def test_admin_disables_timelines_globally_or_for_a_source(db, create_session_client, form):
    client, case_id = create_session_client("admin"), make_case(db, author="robin", source="forum")
    db.commit()
    assert 'value="forum"' in client.get("/admin/insights").text
    client.post("/admin/insights", data=form).raise_for_status()
    assert [client.get(f"/cases/{case_id}/timeline{suffix}").status_code for suffix in ("", ".csv")] == [404, 404]
    assert "/timeline" not in client.get(f"/cases/{case_id}").text
    assert load_policy(db, SourceRules).is_timeline_allowed("blog") == bool(form)


@pytest.mark.parametrize("author", [None, "N/A"])
def test_timeline_is_unavailable_for_a_post_without_an_author(db, create_session_client, author):
    client, case_id = create_session_client("moderator"), make_case(db, author=author)
    db.commit()
    assert client.get(f"/cases/{case_id}/timeline").status_code == 404
    assert "/timeline" not in client.get(f"/cases/{case_id}").text
