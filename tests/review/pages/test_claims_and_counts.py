"""Claims, colleagues and live counts, in Chromium."""

from datetime import timedelta

from playwright.sync_api import expect
from sqlalchemy import update

from app.accounts.models import BrowserSession
from app.accounts.service import create_sign_in_link
from app.core.clock import get_utc_now
from app.review.claims.service import release_case_claim
from testkit.processes import wait_until
from tests.review.pages.helpers import (
    get_button,
    get_claimant,
    list_decision_notes,
    list_stored_decisions,
    wait_for_case_page,
)
from tests.support.accessibility import assert_accessible
from tests.support.cases import make_case
from tests.support.databases import sqlite_only


def test_moderators_claim_different_cases_and_stale_decision_is_rejected(
    open_page, db, create_api_client, review_case_ids
):
    first_page, second_page = open_page("moderator", "sam"), open_page("moderator", "kim")
    for page in (first_page, second_page):
        page.goto("/queue")
    for page in (first_page, second_page):
        page.keyboard.press("s")
    for page in (first_page, second_page):
        page.wait_for_url("**/cases/*")
    first_id, second_id = (int(page.url.rsplit("/", 1)[1]) for page in (first_page, second_page))
    assert {first_id, second_id} == set(review_case_ids[:2])

    second_page.goto(f"/cases/{first_id}")
    expect(second_page.get_by_text("sam is reviewing this case.")).to_be_visible()
    expect(get_button(second_page, "Confirm")).to_have_count(0)

    release_case_claim(db, first_page.actor, first_id)  # Equivalent to an expired claim.
    db.commit()
    second_page.reload()
    second_page.keyboard.press("c")
    wait_for_case_page(second_page, second_id)
    first_page.get_by_label("Note").fill("Looks harmless")
    get_button(first_page, "Dismiss").click()
    expect(first_page.locator("#notices")).to_contain_text("kim has already decided this case.")
    expect(first_page.get_by_label("Note")).to_have_value("Looks harmless")
    stats = create_api_client("admin").get("/api/v1/stats").json()
    assert stats.items() >= {"decided": 1, "confirmed": 1}.items()
    first_page.keyboard.press("s")
    wait_for_case_page(first_page, review_case_ids[2])


@sqlite_only
def test_claim_survives_reload_and_is_released_on_leaving(open_page, review_case_ids):
    page = open_page("moderator")
    page.goto("/queue/next")
    page.reload()
    page.wait_for_timeout(300)  # Lets the old page's release request arrive.
    assert get_claimant(review_case_ids[0]) == page.actor.id

    page.keyboard.press("q")
    assert wait_until(lambda: get_claimant(review_case_ids[0]) is None, 10)

    tab = page.context.new_page()
    tab.goto("/queue/next")
    assert get_claimant(review_case_ids[0]) == page.actor.id
    tab.close(run_before_unload=True)
    assert wait_until(lambda: get_claimant(review_case_ids[0]) is None, 10)


@sqlite_only
def test_idle_claim_on_urgent_case_expires_and_is_retaken(open_page, db):
    case_id = make_case(db)
    db.commit()
    page = open_page("moderator")
    page.clock.install()
    page.goto("/queue/next")
    with page.expect_response("**/renew") as response_info:
        page.clock.fast_forward("04:00")
    assert response_info.value.request.headers["x-background"] == "1"
    assert get_claimant(case_id) == page.actor.id

    page.clock.fast_forward("01:10")
    expect(page.locator("#claim")).to_contain_text("went back to the queue")
    assert get_claimant(case_id) is None
    page.mouse.move(200, 200)
    expect(page.locator("#claim")).to_be_empty()
    assert get_claimant(case_id) == page.actor.id


@sqlite_only
def test_note_draft_survives_expired_session(open_page, db, review_case_ids):
    page = open_page("moderator")
    page.clock.install()
    page.goto("/queue/next")
    page.get_by_label("Note").fill("Half a thought")
    db.execute(update(BrowserSession).values(active_at=get_utc_now() - timedelta(days=1)))
    link = create_sign_in_link(db, page.actor)
    db.commit()
    page.clock.fast_forward(5000)
    expect(page).to_have_title(f"Not updating · Case {review_case_ids[0]} · Screener")
    with page.expect_response("**/decide/confirm") as response_info:
        get_button(page, "Confirm").click()
    assert response_info.value.status == 401
    expect(page.get_by_role("link", name="Sign in again")).to_be_visible()

    page.goto(link)  # Even in the same tab.
    page.goto(f"/cases/{review_case_ids[0]}")
    get_button(page, "Confirm").click()
    wait_for_case_page(page, review_case_ids[1])
    assert list_decision_notes() == ["Half a thought"]


@sqlite_only
def test_network_error_keeps_note_and_allows_retry(open_page, review_case_ids):
    page = open_page("moderator")
    page.goto("/queue/next")
    page.get_by_label("Note").fill("Worth keeping")
    page.route("**/decide/*", lambda route: route.abort(), times=1)
    get_button(page, "Dismiss").click()
    expect(page.locator("#notices")).to_contain_text("did not answer")
    get_button(page, "Dismiss").click()
    wait_for_case_page(page, review_case_ids[1])
    assert list_stored_decisions() == [(review_case_ids[0], "dismiss", "none")]
    assert list_decision_notes() == ["Worth keeping"]


@sqlite_only
def test_new_urgent_case_alerts_in_page_title_and_desktop(open_page, db, review_case_ids):
    page = open_page("moderator")
    page.clock.install()
    page.add_init_script("""window.shown = [];
        window.Notification = class { static permission = "granted"; constructor(...all) { shown.push(all); } }""")
    page.goto("/queue")
    page.keyboard.press("j")
    expect(page.locator("#urgent-cue")).to_be_empty()

    case_id = make_case(db, "A private sentence.")
    db.commit()
    page.clock.fast_forward(5000)
    expect(page.locator("#urgent-cue")).to_contain_text("New urgent case")
    expect(page.locator("#counts")).to_contain_text("1 urgent")
    expect(page.locator(".cases > li").first).to_contain_text("A private sentence.")
    expect(page.locator("#lane-urgent b")).to_have_text("1")
    assert page.title() == "● New urgent case · (1 urgent) Queue · Screener"  # Unchanged by the list refresh.
    expect(page.locator(f"#case-{review_case_ids[0]} [data-row]")).to_be_focused()
    with page.expect_response("**/queue/counts"):
        page.clock.fast_forward(5000)
    [notification] = page.evaluate("shown")
    assert notification[0] == "New urgent case"
    assert "private" not in str(notification)

    assert_accessible(page)
    page.keyboard.press("g")
    wait_for_case_page(page, case_id)
    expect(page.locator("#urgent-cue")).to_be_empty()
