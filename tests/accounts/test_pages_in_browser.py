from playwright.sync_api import expect

from app.accounts.models import BrowserSession
from app.accounts.queries import get_user_by_name
from app.accounts.service import deactivate_user
from tests.accounts.forms import PASSWORD, make_user_with_password, set_past_timestamp
from tests.support.accessibility import assert_accessible
from tests.support.audit import get_audit_entries
from tests.support.cases import make_case
from tests.support.databases import sqlite_only


@sqlite_only
def test_admin_invites_creates_token_and_deactivates(open_page):
    invitee = open_page()
    invitee.goto("/sign-in")
    assert_accessible(invitee)

    admin = open_page("admin", "ada")
    admin.on("dialog", lambda dialog: dialog.accept())
    admin.goto("/admin/people")
    assert_accessible(admin)
    admin.get_by_role("textbox", name="Name").fill("kim")
    admin.get_by_role("radio", name="Auditor").check()
    admin.get_by_role("button", name="Make an invitation link").dblclick()
    link = admin.locator(".secret code").inner_text()
    admin.wait_for_url("**/admin/people/2")
    assert_accessible(admin)

    invitee.goto(link)
    invitee.locator("[name=password]").fill(PASSWORD)
    invitee.get_by_label("Repeat the new password").fill(PASSWORD)
    invitee.get_by_role("button", name="Save and sign in").dblclick()
    invitee.wait_for_url("**/log")

    admin.goto("/admin/tokens")
    admin.get_by_role("combobox", name="Person").select_option("kim")
    admin.get_by_role("button", name="Make a personal token").dblclick()
    expect(admin.locator(".secret code")).to_contain_text("screener_")
    assert_accessible(admin)
    admin.reload()
    expect(admin.get_by_role("button", name="Revoke")).to_have_count(1)
    invitee.goto("/account")
    assert_accessible(invitee)

    admin.goto("/admin/people/2")
    admin.get_by_role("button", name="Deactivate").click()
    expect(admin.get_by_text("kim is deactivated.")).to_be_visible()
    invitee.reload()
    expect(invitee.get_by_role("heading", name="Sign in")).to_be_visible()


@sqlite_only
def test_note_survives_session_expiry_and_deactivation_closes_page(open_page, db):
    case = make_case(db)
    make_case(db, "A second post, which a deactivated user must stop seeing")
    db.commit()
    make_user_with_password()
    page = open_page("moderator", "sam")
    page.goto(f"/cases/{case}")
    page.locator("[name=note]").first.fill("Sent the support lines")
    set_past_timestamp(BrowserSession.active_at, hours=3)
    page.get_by_role("button", name="Confirm").click()
    with page.context.expect_page() as new_tab:
        page.get_by_role("link", name="Sign in again").click()
    new_tab.value.get_by_label("Name").fill("sam")
    new_tab.value.get_by_label("Password").fill(PASSWORD)
    new_tab.value.get_by_role("button", name="Sign in").click()
    new_tab.value.wait_for_url("**/queue")
    new_tab.value.close()
    page.get_by_role("button", name="Confirm").click()
    expect(page.get_by_role("main")).to_contain_text("a deactivated user must stop seeing")
    assert [row["note"] for row in get_audit_entries(db, "decision")] == ["Sent the support lines"]

    deactivate_user(db, get_user_by_name(db, "sam"), "ada")
    db.commit()
    page.wait_for_url("**/sign-in?next=*")
