"""Rendering of posts, in Chromium."""

import pytest
from playwright.sync_api import expect

from app.review.coverage import save_preferences
from app.review.decisions.escalation import record_escalation
from app.review.decisions.schemas import DecisionInput
from app.review.decisions.service import record_decision
from tests.review.pages.helpers import get_button, list_stored_decisions, store_highlights, wait_for_case_page
from tests.support.accessibility import assert_accessible
from tests.support.cases import make_case
from tests.support.databases import sqlite_only

pytestmark = sqlite_only

PHONE = {"viewport": {"width": 320, "height": 640}}
FILLER = "We cleared out the garage and it took all weekend. " * 60


def test_highlights_load_at_correct_offsets_after_emoji_and_crlf(open_page, db):
    text = "👨‍👩‍👧 😔 cafe\u0301\r\n\r\n<b>I feel hopeless</b> and 𝒔𝒐 alone"
    case_id = make_case(db, text)
    db.commit()
    page = open_page("moderator")
    page.clock.install()
    page.goto(f"/cases/{case_id}")
    expect(page.locator(".legend")).to_contain_text("Finding the words")
    page.get_by_label("Note").fill("Typing meanwhile")

    store_highlights(db, case_id, text, {"hopeless": 2, "alone": 0.5})
    expect(page.locator("mark")).to_have_text(["hopeless", "alone"])
    expect(page.locator(".narrative")).to_contain_text("“hopeless”")
    expect(page.locator("mark").first).to_have_css("text-decoration-line", "underline")
    expect(page.locator("#post-text")).to_contain_text("<b>I feel hopeless</b>")
    expect(page.get_by_label("Note")).to_be_focused()

    request_urls = []
    page.on("request", lambda request: request_urls.append(request.url))
    with page.expect_response("**/queue/counts"):
        page.clock.run_for(5000)
    assert not [url for url in request_urls if "explanation" in url]


@pytest.mark.parametrize("context_options", [{}, PHONE], ids=["desktop", "phone"])
def test_long_post_opens_at_strongest_highlight(open_page, db, context_options):
    text = f"I am tired. {FILLER}I cannot go on. {FILLER}"
    case_id = make_case(db, text)
    store_highlights(db, case_id, text, {"tired": 0.2, "cannot go on": 2})
    page = open_page("moderator", **context_options)
    page.goto(f"/cases/{case_id}")
    expect(page.locator("mark").last).to_be_in_viewport()
    expect(get_button(page, "Confirm")).to_be_in_viewport()
    page.keyboard.press("h")
    expect(page.locator("mark").first).to_be_in_viewport()


def test_blurred_text_must_be_revealed_before_decision(open_page, db, review_case_ids):
    page = open_page("moderator")
    page.goto("/preferences")
    page.get_by_label("Blur the text").check()
    page.get_by_label("Dark").check()
    get_button(page, "Save preferences").click()
    expect(page.locator("html")).to_have_attribute("data-theme", "dark")
    page.goto("/queue")
    expect(page.locator(".excerpt").first).not_to_have_css("filter", "none")
    page.keyboard.press("s")
    wait_for_case_page(page, review_case_ids[0])
    blurred_element = page.locator("[data-blurred]")
    expect(blurred_element).not_to_have_css("filter", "none")
    assert "heart races" not in page.locator("main").aria_snapshot()
    page.keyboard.press("d")
    expect(page.locator("#notices")).to_contain_text("Show the text")
    assert_accessible(page)

    page.keyboard.press("v")
    expect(blurred_element).to_have_css("filter", "none")
    expect(page.locator("#notices")).to_be_empty()
    page.keyboard.press("c")
    wait_for_case_page(page, review_case_ids[1])
    expect(blurred_element).not_to_have_css("filter", "none")
    assert list_stored_decisions() == [(review_case_ids[0], "confirm", "anxiety")]


def test_right_to_left_text_has_rtl_direction(open_page, db):
    case_id = make_case(db, "لا أستطيع النوم منذ أسبوع!", "unreadable", author="ليلى")
    db.commit()
    page = open_page("moderator")
    for path, text in (("/queue", ".excerpt"), (f"/cases/{case_id}", "#post-text")):
        page.goto(path)
        expect(page.locator(text)).to_have_css("direction", "rtl")


def test_shortcut_copies_support_message(open_page, db):
    make_case(db)
    db.commit()
    page = open_page("moderator", permissions=["clipboard-read", "clipboard-write"])
    page.goto("/queue/next")
    page.keyboard.press("m")
    expect(get_button(page, "Copied")).to_be_visible()
    assert "988" in page.evaluate("navigator.clipboard.readText()")


def test_pages_are_accessible_and_fit_phone_width(open_page, db, moderator):
    post_fields = {"author": "river" * 12, "thread": "t", "url": "https://example.org/1"}
    confirmed_id, cleared_id = (
        make_case(db, **post_fields),
        make_case(db, "Lovely soup. " + "o" * 200, "clear", **post_fields),
    )
    text = f"I am tired and hopeless. {FILLER}I cannot go on."
    urgent_id = make_case(db, text, report_reason="Worried", attachment_count=2, **post_fields)
    similar_ids = [make_case(db, f"Nobody wants you here, leave @a{n}", "review", "other_abuse") for n in range(2)]
    record_escalation(db, moderator, make_case(db, "My heart races.", "review"), "Second opinion, please")
    record_decision(db, moderator, confirmed_id, DecisionInput("confirm"))
    save_preferences(db, moderator, "auto", False, ["stress"])
    store_highlights(db, urgent_id, text, {"tired": 0.2, "hopeless": 1.2, "cannot go on": 2})
    page = open_page("admin")

    keys_by_path = {
        "/queue?live=true": "af",
        f"/queue/matching?similar={similar_ids[0]}": "r",
        f"/cases/{urgent_id}": "",
        f"/cases/{confirmed_id}": "",
        f"/cases/{cleared_id}": "",
        "/follow-ups": "",
        "/follow-ups?view=escalated": "",
        "/preferences": "",
        "/admin/review": "",
    }
    for path, keys in keys_by_path.items():
        page.set_viewport_size({"width": 1280, "height": 1000})
        assert page.goto(path).ok
        expect(page.locator("[aria-disabled=true]")).to_have_count(0)
        page.keyboard.type(keys)
        assert_accessible(page)
        page.set_viewport_size(PHONE["viewport"])
        assert page.evaluate("document.documentElement.scrollWidth") <= 320, path

    page.goto(f"/cases/{similar_ids[0]}")
    assert_accessible(page)
    page.keyboard.press("?")
    assert_accessible(page)
