"""Keyboard shortcuts and repeated input, in Chromium."""

from playwright.sync_api import expect

from app.policy.service import save_policy
from app.review.policy import RequiredNoteSettings
from tests.review.pages.helpers import (
    get_button,
    get_claimant,
    list_decision_notes,
    list_stored_decisions,
    wait_for_case_page,
)
from tests.support.audit import get_audit_entries
from tests.support.cases import make_case
from tests.support.databases import sqlite_only


def test_review_flow_works_with_keyboard_only(open_page, db, review_case_ids):
    unflagged_id = make_case(db, "Selling two tickets.", "clear", reported=True)
    urgent_id, unreadable_id = make_case(db), make_case(db, "Hoy hace buen tiempo.", "unreadable")
    db.commit()
    first_id, second_id, third_id = review_case_ids
    page = open_page("moderator")
    page.goto("/queue")
    press = page.keyboard.press

    press("s")
    wait_for_case_page(page, urgent_id)
    press("?")
    expect(page.get_by_role("dialog", name="Keyboard shortcuts")).to_be_visible()
    press("d")  # Ignored while the dialog is open.
    press("Escape")
    press("c")
    wait_for_case_page(page, first_id)
    press("d")
    wait_for_case_page(page, unflagged_id)
    press("c")
    press("0")
    wait_for_case_page(page, second_id)
    press("u")
    wait_for_case_page(page, unflagged_id)
    press("e")
    wait_for_case_page(page, second_id)
    press("r")
    press("4")
    wait_for_case_page(page, third_id)
    press("s")
    wait_for_case_page(page, unreadable_id)
    press("Shift+D")
    expect(page.locator("#notices")).to_contain_text("Nothing else")

    assert list_stored_decisions() == [
        (urgent_id, "confirm", "suicide"),
        (first_id, "dismiss", "none"),
        (unflagged_id, "confirm", "other_abuse"),
        (unflagged_id, "undo", None),
        (second_id, "recategorize", "stress"),
        (unreadable_id, "dismiss", "none"),
    ]
    assert [entry["case"] for entry in get_audit_entries(db, "escalation")] == [unflagged_id]
    assert get_claimant(third_id) is None


@sqlite_only
def test_repeated_input_decides_once(open_page, db, review_case_ids):
    last_id = make_case(db, "Every noise makes me jump.", "review", confidence=0.5)
    db.commit()
    page = open_page("moderator")
    page.goto("/queue/next")
    # Repeat the input at the earliest time at which the next page can receive it.
    page.add_init_script("""addEventListener("DOMContentLoaded", () => {
        document.body.dispatchEvent(new KeyboardEvent("keydown", {key: "d", bubbles: true}));
        document.querySelector("[data-key=c]").click();
    })""")
    page.keyboard.press("d")
    page.keyboard.press("d")
    wait_for_case_page(page, review_case_ids[1])

    get_button(page, "Confirm").dblclick()
    wait_for_case_page(page, review_case_ids[2])

    page.keyboard.down("d")
    wait_for_case_page(page, last_id)
    for _ in range(5):
        page.keyboard.down("d")
    page.keyboard.up("d")
    expect(page.locator("form.htmx-request")).to_have_count(0)

    assert [decision[:2] for decision in list_stored_decisions()] == list(
        zip(review_case_ids, ["dismiss", "confirm", "dismiss"], strict=True)
    )
    assert get_claimant(last_id) == page.actor.id


@sqlite_only
def test_undo_key_reopens_only_last_decision(open_page, db, review_case_ids):
    page = open_page("moderator")
    page.goto("/queue/next")
    for next_id in review_case_ids[1:]:
        page.keyboard.press("d")
        wait_for_case_page(page, next_id)
    expect(get_button(page, f"Undo dismissal of case {review_case_ids[1]}")).to_be_visible()
    page.keyboard.press("u")
    wait_for_case_page(page, review_case_ids[1])
    expect(page.locator("#undo")).to_have_count(0)
    page.keyboard.press("u")
    page.keyboard.press("c")
    wait_for_case_page(page, review_case_ids[2])
    assert [decision[:2] for decision in list_stored_decisions()[2:]] == [
        (review_case_ids[1], "undo"),
        (review_case_ids[1], "confirm"),
    ]
    assert len(get_audit_entries(db, "undo")) == 1


@sqlite_only
def test_note_field_suppresses_shortcuts_and_is_focused_when_required(open_page, db, review_case_ids):
    save_policy(db, "ada", RequiredNoteSettings(actions=["dismiss"]))
    db.commit()
    page = open_page("moderator")
    page.goto("/queue/next")
    page.keyboard.press("d")
    expect(page.locator("#notices")).to_contain_text("requires a note")
    expect(page.get_by_label("Note")).to_be_focused()
    page.keyboard.press("Escape")
    page.keyboard.press("n")
    page.keyboard.type("cured? q 4\nsure")
    assert list_stored_decisions() == []
    page.keyboard.press("Escape")
    page.keyboard.press("Control+c")
    page.keyboard.press("d")
    wait_for_case_page(page, review_case_ids[1])
    assert list_stored_decisions() == [(review_case_ids[0], "dismiss", "none")]
    assert [note.splitlines() for note in list_decision_notes()] == [["cured? q 4", "sure"]]
    expect(page.get_by_label("Note")).to_be_empty()


@sqlite_only
def test_picker_keys_select_new_flags(open_page, db, review_case_ids):
    last_id = make_case(db, "Every noise makes me jump.", "review", confidence=0.5)
    db.commit()
    page = open_page("moderator")
    page.goto("/queue/next")
    for case_id, key in zip([*review_case_ids, last_id], "tveo", strict=True):
        wait_for_case_page(page, case_id)
        page.keyboard.type(f"r{key}")
    expect(page.locator("#notices")).to_contain_text("Nothing else")
    labels = [label for _, _, label in list_stored_decisions()]
    assert labels == ["threat", "victim_report", "eating_disorder", "other_distress"]


@sqlite_only
def test_undo_key_reverts_escalation(open_page, review_case_ids):
    page = open_page("moderator")
    page.goto("/queue/next")
    for key, next_id in zip("deu", (review_case_ids[1], review_case_ids[2], review_case_ids[1]), strict=True):
        page.keyboard.press(key)
        wait_for_case_page(page, next_id)
    expect(page.locator("#notices")).to_contain_text(f"escalation of case {review_case_ids[1]} is undone")
    assert list_stored_decisions() == [(review_case_ids[0], "dismiss", "none")]


@sqlite_only
def test_back_shows_decided_case_without_decision_buttons(open_page, review_case_ids):
    page = open_page("moderator")
    page.goto("/queue/next")
    page.keyboard.press("d")
    wait_for_case_page(page, review_case_ids[1])
    page.go_back()
    expect(page.locator(".action")).to_contain_text("Dismissed by")
    expect(get_button(page, "Confirm")).to_have_count(0)


@sqlite_only
def test_shortcuts_can_be_disabled(open_page, review_case_ids):
    page = open_page("moderator")
    page.goto("/preferences")
    page.get_by_label("Use single-key shortcuts").uncheck()
    page.goto("/queue/next")
    page.keyboard.press("d")
    get_button(page, "Confirm").press("Enter")
    wait_for_case_page(page, review_case_ids[1])
    assert list_stored_decisions() == [(review_case_ids[0], "confirm", "anxiety")]


@sqlite_only
def test_selection_is_decided_and_undone_by_keyboard(open_page, db, review_case_ids):
    make_case(db)
    db.commit()
    page = open_page("moderator")
    page.goto("/queue")
    for key in "jxjxjx":  # The first row is urgent, and cannot be selected.
        page.keyboard.press(key)
    expect(page.locator("#selection")).to_contain_text("2 selected")
    page.get_by_label(f"Select case {review_case_ids[0]}").press("Enter")
    page.keyboard.press("d")
    expect(page.locator("#notices")).to_contain_text("2 cases decided")
    assert sorted(list_stored_decisions()) == [(case_id, "dismiss", "none") for case_id in review_case_ids[:2]]
    page.wait_for_load_state()
    page.keyboard.press("u")
    expect(page.locator("#notices")).to_contain_text("2 cases back in the queue")
    expect(page.locator(".cases > li")).to_have_count(4)
