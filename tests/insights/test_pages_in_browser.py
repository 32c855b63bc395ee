from time_machine import travel

from app.review.decisions.service import record_decision
from tests.support.accessibility import assert_accessible
from tests.support.cases import make_case
from tests.support.queue import CONFIRM, DISMISS, get_time_days_ago


def test_insights_pages_are_accessible_and_fit_a_narrow_viewport(db, open_page, moderator, other_moderator):
    for day in range(15, 0, -1):
        with travel(get_time_days_ago(day), tick=False):
            case_id = make_case(db, f"Post {day}", "urgent" if day <= 4 else "clear", author="robin")
        if day <= 4:
            record_decision(db, moderator, case_id, DISMISS if day == 1 else CONFIRM)
    for flag in ("threat", "victim_report", "eating_disorder"):
        record_decision(
            db,
            moderator,
            make_case(db, lane="review", flag=flag, author="robin", created_at=get_time_days_ago(20)),
            DISMISS,
        )
    db.commit()
    page_options = {"viewport": {"width": 360, "height": 740}}

    def assert_page_usable(page):
        assert_accessible(page)
        assert page.evaluate("document.documentElement.scrollWidth") == 360, page.url

    admin_page = open_page("admin", **page_options)
    for path in ("/admin/insights", "/admin/second-review", "/insights"):
        admin_page.goto(path)
        for summary in admin_page.locator(".figure-data summary").all():
            summary.click()
        assert_page_usable(admin_page)

    moderator_page = open_page("moderator", "kim", **page_options)
    moderator_page.goto("/insights")
    moderator_page.get_by_role("link", name="1 for second review").click()
    moderator_page.get_by_role("link", name="Timeline").click()
    moderator_page.get_by_text("Recent posts differ").wait_for()
    assert_page_usable(moderator_page)
    moderator_page.get_by_role("link", name=f"Case {case_id}").click()
    moderator_page.get_by_role("button", name="Dismiss").click()
    moderator_page.get_by_text("agrees with the first decision").wait_for()
